#include "passes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "member.h"
#include "output.h"
#include "text.h"

static const char *purpose_words(const char *purpose) {
    static const char *const words[][2] = {
        {"deliver", "gives"},        {"save", "writes"},         {"survey", "measures"},
        {"keep", "keeps in memory"}, {"spill", "keeps on disk"}, {"whole", "computes all of"},
    };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcmp(words[i][0], purpose) == 0)
            return words[i][1];
    return purpose;
}

/* "image: spacing, flip; writes 1 x 96 x 96" */
static char *describe_work(const json_t *pass) {
    const json_t *steps = json_object_get(pass, "steps"), *shape = json_object_get(pass, "shape");
    const char *key = member_text(pass, "key");
    char *text = text_format("%s%s", key, *key ? ": " : "");
    for (size_t i = 0, count = json_array_size(steps); i < count; i++)
        text_append(&text, "%s%s", member_text(json_array_get(steps, i), "operation"),
                    i + 1 < count ? ", " : "; ");
    corelane_view view = {0};
    for (; view.ndim < CORELANE_MAX_DIMS && (size_t)view.ndim < json_array_size(shape); view.ndim++)
        view.shape[view.ndim] = json_integer_value(json_array_get(shape, (size_t)view.ndim));
    text_append(&text, "%s %s", purpose_words(member_text(pass, "purpose")),
                figure_shape(&view).text);
    if (member_integer(pass, "tiles") > 1)
        text_append(&text, " in %" PRId64 " tiles", member_integer(pass, "tiles"));
    return text;
}

static void print_reading(const struct batch *batch, size_t sample, const json_t *pass) {
    const json_t *files = json_object_get(pass, "files");
    if (json_array_size(files) == 0)
        return;
    char *names = NULL;
    for (size_t i = 0; i < json_array_size(files); i++) {
        corelane_error respelt;
        error_format(&respelt, "%s", json_string_value(json_array_get(files, i)) ?: "a file");
        work_respell(&batch->work, sample, respelt.message);
        text_append(&names, "%s%s", i ? ", " : "", respelt.message);
    }
    print_line("      reads %s of %s from %s",
               figure_bytes(member_integer(pass, "read_bytes")).text,
               figure_bytes(member_integer(pass, "file_bytes")).text, names);
    free(names);
}

void passes_print(const struct batch *batch, size_t sample) {
    json_t *plan = json_loads(batch->items[sample].plan, 0, NULL);
    const json_t *passes = json_object_get(plan, "passes");
    print_line("Passes over %s%s:", dataset_lead(&batch->work.dataset, sample)->path,
               batch->counts[OUTCOME_PLANNED] > 1 ? ", which needs the most memory" : "");
    for (size_t i = 0; i < json_array_size(passes); i++) {
        char *work = describe_work(json_array_get(passes, i));
        print_line("  %2zu. %s", i + 1, work);
        print_reading(batch, sample, json_array_get(passes, i));
        free(work);
    }
    uint64_t bytes = member_integer(plan, "scratch_bytes") + member_integer(plan, "block_bytes");
    if (bytes > 0)
        print_line("  Peak: %s", figure_bytes(bytes).text);
    if (json_is_true(json_object_get(plan, "is_estimate")))
        print_line("  A step's result depends on the values, so the figures are estimates.");
    json_decref(plan);
}

void passes_blame(const char *plan_json, corelane_error *err) {
    json_t *plan = json_loads(plan_json, 0, NULL);
    const json_t *passes = json_object_get(plan, "passes"), *largest = NULL;
    for (size_t i = 0; i < json_array_size(passes); i++) {
        const json_t *pass = json_array_get(passes, i);
        if (strcmp(member_text(pass, "purpose"), "whole") == 0 &&
            member_integer(pass, "scratch_bytes") >= member_integer(largest, "scratch_bytes"))
            largest = pass;
    }
    const json_t *steps = json_object_get(largest, "steps");
    const json_t *step = json_array_get(steps, json_array_size(steps) - 1);
    corelane_error cause = *err;
    if (step)
        error_format(err, "%s; step %" PRId64 " (%s) needs its whole input at once", cause.message,
                     member_integer(step, "step"), member_text(step, "operation"));
    json_decref(plan);
}

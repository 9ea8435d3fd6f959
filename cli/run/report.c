#include "report.h"

#include <stdlib.h>
#include <string.h>

#include "describe.h"
#include "member.h"
#include "output.h"
#include "outputs.h"
#include "passes.h"
#include "pool.h"
#include "text.h"

static const char *const outcome_names[OUTCOME_ELSEWHERE] = {
    [OUTCOME_PENDING] = "not_run",       [OUTCOME_DONE] = "done",
    [OUTCOME_UP_TO_DATE] = "up_to_date", [OUTCOME_FAILED] = "failed",
    [OUTCOME_PLANNED] = "planned",
};

/* ---- JSON ---- */

static json_t *json_inputs(const struct dataset *dataset, size_t sample) {
    const struct sample_input *input = dataset->inputs + dataset->samples[sample].first;
    json_t *keys = json_object();
    for (const struct sample_input *end = input + dataset->samples[sample].count; input < end;) {
        struct key_slot slot = input->slot;
        json_t *value = slot.channel < 0 ? json_from_text(input++->path) : json_array();
        for (; input < end && input->slot.key == slot.key; input++)
            json_array_append_new(value, json_from_text(input->path));
        json_object_set_new(keys, dataset->keys[slot.key].name, value);
    }
    return keys;
}

static json_t *json_item(const struct batch *batch, size_t sample) {
    const struct batch_item *item = &batch->items[sample];
    struct sample_outputs outputs = outputs_list(batch, sample);
    json_t *files = json_array();
    for (size_t i = 0; i < outputs.count; i++) {
        const char *path = outputs.files[i].path;
        json_t *file = item->outcome == OUTCOME_PLANNED
                           ? describe_file(path, &item->planned[i])
                           : json_pack("{so}", "path", json_from_text(path));
        json_object_set_new(file, "key", json_from_text(outputs.files[i].key));
        json_array_append_new(files, file);
    }
    outputs_free(&outputs);
    json_t *value =
        json_pack("{sI ss so so sf si}", "index", (json_int_t)sample, "status",
                  outcome_names[item->outcome], "inputs", json_inputs(&batch->work.dataset, sample),
                  "outputs", files, "seconds", (double)item->seconds, "attempts", item->attempts);
    if (item->outcome == OUTCOME_FAILED)
        json_object_set_new(value, "error", json_from_text(item->error));
    if (item->warnings)
        json_object_set(value, "warnings", item->warnings);
    return value;
}

static void print_member(const char *lead, json_t *value) {
    fputs(lead, stdout);
    json_dumpf(value, stdout, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    json_decref(value);
}

/* The members that are JSON already go out as they are, with all their digits. */
static void print_item(const struct batch *batch, size_t sample, const char *lead) {
    const char *plain = batch->work.dataset.samples[sample].plain,
               *plan = batch->items[sample].plan;
    json_t *item = json_item(batch, sample);
    printf("%s{", lead);
    json_dumpf(item, stdout, JSON_EMBED | JSON_REAL_PRECISION(9));
    json_decref(item);
    if (plain)
        printf(", \"plain\": %s", plain);
    if (plan)
        printf(", \"plan\": %s", plan);
    putchar('}');
}

/* Items are printed one at a time, so a long list takes no memory. */
static void print_document(const struct batch *batch) {
    json_t *summary = json_pack("{sI}", "total", (json_int_t)batch_size(batch));
    for (size_t i = 0; i < COUNT_OF(outcome_names); i++)
        json_object_set_new(summary, outcome_names[i], json_integer((json_int_t)batch->counts[i]));
    json_object_set_new(summary, "seconds", json_real(now_seconds() - batch->start_seconds));
    json_object_set_new(summary, "interrupted", json_boolean(is_interrupted()));
    if (batch->is_dry_run)
        json_object_set_new(summary, "sample_memory_bytes",
                            json_integer((json_int_t)batch->needs_bytes));
    json_t *steps = json_object_get(batch->counters, "steps");
    printf("{\"version\": %d", REPORT_VERSION);
    print_member(",\n \"summary\": ", summary);
    print_member(",\n \"layout\": ", batch->layout ? json_incref(batch->layout) : json_null());
    print_member(",\n \"steps\": ", steps ? json_incref(steps) : json_array());
    fputs(",\n \"items\": [", stdout);
    for (size_t sample = 0, count = 0; sample < batch->work.dataset.sample_count; sample++)
        if (batch->items[sample].outcome != OUTCOME_ELSEWHERE)
            print_item(batch, sample, count++ ? ",\n  " : "\n  ");
    fputs("]}\n", stdout);
}

static void merge_step(json_t *steps, json_t *step) {
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const char *name;
        json_t *ours = json_array_get(steps, i), *value;
        if (strcmp(member_text(ours, "name"), member_text(step, "name")) != 0)
            continue;
        json_object_foreach(ours, name, value) {
            const json_t *theirs = json_object_get(step, name);
            if (json_is_integer(value))
                json_integer_set(value, json_integer_value(value) + json_integer_value(theirs));
            else if (json_is_real(value))
                json_real_set(value, json_real_value(value) + json_number_value(theirs));
        }
        return;
    }
    json_array_append(steps, step);
}

static void merge_item(struct batch *batch, size_t sample, enum item_outcome outcome,
                       const json_t *entry) {
    struct batch_item *item = &batch->items[sample];
    batch_settle(batch, sample, outcome, member_text(entry, "error"));
    item->warnings = json_incref(json_object_get(entry, "warnings"));
    item->seconds = (float)member_number(entry, "seconds");
    item->attempts = (uint16_t)member_integer(entry, "attempts");
    struct sample_outputs destinations = outputs_for_patches(batch, sample, 0);
    if (batch->patch_count > 0 && destinations.count > 0)
        item->patch_count =
            (int32_t)(json_array_size(json_object_get(entry, "outputs")) / destinations.count);
    outputs_free(&destinations);
}

void report_merge(struct batch *batch, const json_t *report) {
    if (member_number(report, "version") != REPORT_VERSION)
        return;
    size_t index;
    json_t *entry;
    json_array_foreach(json_object_get(report, "items"), index, entry) {
        size_t sample = (size_t)member_integer(entry, "index");
        if (sample >= batch->work.dataset.sample_count ||
            batch->items[sample].outcome != OUTCOME_PENDING)
            continue;
        /* The folder may have changed between our listing and theirs. */
        json_t *inputs = json_inputs(&batch->work.dataset, sample);
        bool is_ours = json_equal(inputs, json_object_get(entry, "inputs"));
        json_decref(inputs);
        for (int outcome = OUTCOME_DONE; is_ours && outcome <= OUTCOME_FAILED; outcome++)
            if (strcmp(member_text(entry, "status"), outcome_names[outcome]) == 0)
                merge_item(batch, sample, (enum item_outcome)outcome, entry);
    }
    if (!batch->counters)
        batch->counters = json_pack("{s[]}", "steps");
    json_array_foreach(json_object_get(report, "steps"), index, entry) {
        merge_step(json_object_get(batch->counters, "steps"), entry);
    }
}

/* ---- For people ---- */

/* Returns the number of samples that have any. */
static size_t print_warnings(const struct batch *batch) {
    size_t count = 0;
    for (size_t sample = 0; sample < batch->work.dataset.sample_count; sample++) {
        const json_t *warnings = batch->items[sample].warnings;
        for (size_t i = 0; i < json_array_size(warnings); i++)
            print_warning("%s", json_string_value(json_array_get(warnings, i)) ?: "");
        count += warnings != NULL;
    }
    return count;
}

static void print_failures(const struct batch *batch) {
    for (size_t sample = 0; sample < batch->work.dataset.sample_count; sample++) {
        const struct batch_item *item = &batch->items[sample];
        if (item->outcome != OUTCOME_FAILED)
            continue;
        const char *path = dataset_lead(&batch->work.dataset, sample)->path;
        if (strstr(item->error, path))
            print_error("%s", item->error);
        else
            print_error("%s: %s", path, item->error);
    }
}

static void print_plan(const struct batch *batch) {
    for (size_t sample = 0; sample < batch->work.dataset.sample_count; sample++) {
        const struct batch_item *item = &batch->items[sample];
        if (item->outcome != OUTCOME_PLANNED && item->outcome != OUTCOME_UP_TO_DATE)
            continue;
        struct sample_outputs outputs = outputs_list(batch, sample);
        for (size_t i = 0; i < outputs.count; i++) {
            char *text = item->outcome == OUTCOME_PLANNED ? describe_tensor(&item->planned[i])
                                                          : text_copy("up to date");
            print_line("%s  %s", outputs.files[i].path, text);
            free(text);
        }
        outputs_free(&outputs);
    }
    if (batch->counts[OUTCOME_PLANNED])
        passes_print(batch, batch->neediest);
    const json_t *workers = json_object_get(batch->layout, "workers");
    size_t count = json_array_size(workers), threads = 0;
    size_t planned = batch->counts[OUTCOME_PLANNED] + batch->counts[OUTCOME_FAILED];
    for (size_t i = 0; i < count; i++)
        threads += (size_t)member_number(json_array_get(workers, i), "threads");
    printf("Layout: %zu worker%s, %zu thread%s in all\n", count, plural(count), threads,
           plural(threads));
    /* A tiny sample runs in memory that each worker has anyway, and asks for none. */
    fputs("Memory: ", stdout);
    if (batch->needs_bytes)
        printf("up to %s for a sample and %s at once, of ", figure_bytes(batch->needs_bytes).text,
               figure_bytes(batch->needs_bytes * (planned < count ? planned : count)).text);
    printf("a budget of %s\n", figure_bytes(batch_budget_bytes(batch)).text);
    fflush(stdout);
}

static void print_times(const json_t *counters) {
    const json_t *steps = json_object_get(counters, "steps"), *step;
    double total = 0;
    size_t index;
    json_array_foreach(steps, index, step) {
        total += member_number(step, "seconds");
    }
    if (total <= 0)
        return;
    char *text = text_format("Time in workers, %s:", figure_seconds(total).text);
    const char *separator = " ";
    json_array_foreach(steps, index, step) {
        double percent = 100 * member_number(step, "seconds") / total;
        if (percent < 0.5)
            continue;
        text_append(&text, "%s%s %.0f%%", separator, member_text(step, "name"), percent);
        separator = ", ";
    }
    print_note("%s", text);
    free(text);
}

static void print_counts(const struct batch *batch, size_t warned) {
    const size_t *counts = batch->counts;
    double seconds = now_seconds() - batch->start_seconds;
    if (counts[OUTCOME_UP_TO_DATE] == batch_size(batch)) {
        print_note("nothing to do: %zu up to date", batch_size(batch));
        return;
    }
    char *text = batch->is_dry_run ? text_format("%zu to do", counts[OUTCOME_PLANNED])
                                   : text_format("%zu done in %s", counts[OUTCOME_DONE],
                                                 figure_seconds(seconds).text);
    if (warned)
        text_append(&text, " (%zu with warnings)", warned);
    if (counts[OUTCOME_UP_TO_DATE])
        text_append(&text, ", %zu up to date", counts[OUTCOME_UP_TO_DATE]);
    if (counts[OUTCOME_FAILED])
        text_append(&text, ", %zu %s", counts[OUTCOME_FAILED],
                    batch->is_dry_run ? "would fail" : "failed");
    if (counts[OUTCOME_PENDING])
        text_append(&text, ", %zu not run", counts[OUTCOME_PENDING]);
    print_note("%zu sample%s: %s", batch_size(batch), plural(batch_size(batch)), text);
    free(text);
}

void report_print(const struct batch *batch) {
    if (batch->arguments->json)
        print_document(batch);
    else if (batch->is_dry_run && batch->layout && !is_interrupted())
        print_plan(batch);
    size_t warned = print_warnings(batch);
    print_failures(batch);
    if (!is_interrupted()) {
        print_counts(batch, warned);
        print_times(batch->counters);
    }
}

/* `corelane info`: what a file's header says. */
#include <inttypes.h>
#include <stdlib.h>

#include "catalogue.h"
#include "dataset/folder.h"
#include "dataset/series.h"
#include "describe.h"
#include "descriptor.h"
#include "member.h"
#include "output.h"
#include "path.h"
#include "pool.h"
#include "text.h"

static void print_series(const json_t *entry) {
    char *text = text_copy(member_text(entry, "modality"));
    if (json_is_integer(json_object_get(entry, "number")))
        text_append(&text, " number %" PRId64, member_integer(entry, "number"));
    if (*member_text(entry, "description"))
        text_append(&text, " \"%s\"", member_text(entry, "description"));
    size_t files = (size_t)member_integer(entry, "files"),
           frames = (size_t)member_integer(entry, "frames");
    text_append(&text, ", %zu file%s with ", files, plural(files));
    if (frames)
        text_append(&text, "%zu frame%s of %" PRId64 " x %" PRId64, frames, plural(frames),
                    member_integer(entry, "columns"), member_integer(entry, "rows"));
    else
        text_append(&text, "no pixels that can be read");
    print_line("  series       %s", text);
    print_line("  UID          %s", member_text(entry, "uid"));
    free(text);
}

static void print_tensor(const struct description *tensor) {
    const corelane_view *view = &tensor->view;
    struct geometry geometry = describe_geometry(view);
    uint64_t bytes = (uint64_t)corelane_view_count(view) * corelane_dtype_size(view->dtype);
    printf("  shape        %s\n", figure_shape(view).text);
    printf("  type         %s, %s in memory\n", corelane_dtype_name(view->dtype),
           figure_bytes(bytes).text);
    if (!geometry.axis_count)
        return;
    printf("  spacing      ");
    for (int axis = 0; axis < geometry.axis_count; axis++)
        printf("%s%g", axis ? " x " : "", geometry.spacing[axis]);
    if (tensor->millimetres > 0 && tensor->millimetres != 1)
        printf(" %s", figure_unit(tensor->millimetres).text);
    printf("\n  orientation  %s\n", geometry.orientation);
    for (int row = 0; row < 3; row++) {
        const double *values = view->affine[row];
        printf("  %-12s %9.4f %9.4f %9.4f %10.4f\n", row ? "" : "affine", values[0] + 0.0,
               values[1] + 0.0, values[2] + 0.0, values[3] + 0.0);
    }
}

struct report {
    corelane_pool *pool;
    bool is_label;
    const char *series; /* --series */
    json_t *files;      /* with --json, each description or error is added here */
};

/* `entry` describes a series, or is NULL. Without a tensor, only that is shown. */
static void show(const struct report *report, const char *path, const json_t *entry,
                 const struct description *tensor) {
    if (report->files) {
        json_t *file =
            tensor ? describe_file(path, tensor) : json_pack("{so}", "path", json_from_text(path));
        if (entry) {
            json_t *series = json_deep_copy(entry);
            json_object_del(series, "name");
            json_object_set_new(file, "series", series);
        }
        json_array_append_new(report->files, file);
        return;
    }
    print_line("%s", path);
    if (entry)
        print_series(entry);
    if (tensor)
        print_tensor(tensor);
}

static bool report_file(const struct report *report, const char *path, const json_t *entry) {
    corelane_tensor *file = NULL;
    struct description tensor;
    corelane_error err;
    corelane_job *job = NULL;
    corelane_param series = corelane_text("series", report->series);
    bool is_read =
        descriptor_settle(path, &err) &&
        corelane_tensor_file(&path, 1, &series, report->series != NULL, &file, &err) == CORELANE_OK;
    if (is_read)
        corelane_tensor_set_label(file, report->is_label);
    is_read = is_read && pool_describe(report->pool, file, &tensor.view, &job, &err);
    if (is_read)
        tensor.millimetres = describe_millimetres(job, "image");
    else
        path_respell(err.message, path);
    corelane_error warning;
    for (size_t i = 0; pool_job_warning(job, i, &warning); i++) {
        path_respell(warning.message, path);
        print_warning("%s", warning.message);
    }
    if (is_read || entry || report->files)
        show(report, path, entry, is_read ? &tensor : NULL);
    if (!is_read && report->files)
        json_object_set_new(json_array_get(report->files, json_array_size(report->files) - 1),
                            "error", json_from_text(err.message));
    if (!is_read && !is_interrupted())
        print_error("%s", err.message);
    corelane_job_release(job);
    corelane_tensor_release(file);
    return is_read;
}

/* The chosen series at or below a folder, each as a list of its path and its entry. A folder that
 * cannot be listed has only its path, and reading that will meet the failure again. */
static json_t *find_series(const struct report *report, const char *root) {
    json_t *found = json_array();
    struct listing folders;
    corelane_error err;
    if (!folder_find_slices(root, &folders, &err))
        print_warning("%s", err.message);
    for (size_t i = 0; i < folders.count && !is_interrupted(); i++) {
        char *folder = listing_path(root, folders.names[i]);
        json_t *entries = series_ask(report->pool, folder, &err);
        if (!entries)
            json_array_append_new(found, json_pack("[o]", json_string_nocheck(folder)));
        for (size_t j = 0; j < json_array_size(entries); j++) {
            json_t *entry = json_array_get(entries, j);
            char *path = listing_path(folder, member_text(entry, "name"));
            if (series_is_chosen(entry, report->series))
                json_array_append_new(found, json_pack("[oO]", json_string_nocheck(path), entry));
            free(path);
        }
        json_decref(entries);
        free(folder);
    }
    listing_free(&folders);
    return found;
}

/* One series is described in full. Of several, each is only listed. */
static bool report_operand(const struct report *report, const char *operand) {
    json_t *found = path_is_folder(operand) ? find_series(report, operand) : NULL;
    size_t count = json_array_size(found);
    bool is_read = count > 0 || report_file(report, operand, NULL);
    for (size_t i = 0; i < count; i++) {
        const char *path = json_string_value(json_array_get(json_array_get(found, i), 0));
        const json_t *entry = json_array_get(json_array_get(found, i), 1);
        if (count == 1 || !entry)
            is_read &= report_file(report, path, entry);
        else
            show(report, path, entry, NULL);
    }
    json_decref(found);
    return is_read;
}

static int run_info(const struct arguments *arguments) {
    if (arguments->operand_count == 0)
        return usage_error(arguments->command, "info needs a file");
    corelane_pool *pool;
    int status = catalogue_open_pool(&arguments->pool, &pool);
    if (status == EXIT_DONE)
        status = catalogue_ask_formats(pool);
    if (status != EXIT_DONE) {
        pool_close(pool);
        return status;
    }
    json_t *files = arguments->json ? json_array() : NULL;
    struct report report = {pool, arguments->label, arguments_value(arguments, "series"), files};
    for (size_t i = 0; i < arguments->operand_count && !is_interrupted(); i++)
        if (!report_operand(&report, arguments->operands[i]))
            status = EXIT_FAILED;
    if (files)
        print_json(files);
    json_decref(files);
    pool_close(pool);
    return is_interrupted() ? EXIT_INTERRUPTED : status;
}

const struct command command_info = {
    .name = "info",
    .synopsis = "FILE...",
    .summary = "Show a file's shape, type and geometry",
    .details = "Reads only the header, and shows the tensor as steps see it: channels first. "
               "For a folder, it lists the DICOM series in it and below it, each under the path "
               "that loads it.",
    .flags =
        (const struct flag[]){{"series", "UID|NUMBER", "Show only this DICOM series."}, {NULL}},
    .takes = TAKES_LABEL | TAKES_JSON,
    .run = run_info,
};

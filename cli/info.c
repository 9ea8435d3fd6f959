/* `corelane info`: what a file's header says. */
#include <stdlib.h>

#include "catalogue.h"
#include "describe.h"
#include "descriptor.h"
#include "output.h"
#include "path.h"
#include "pool.h"
#include "text.h"

static void print_view(const char *path, const corelane_view *view) {
    struct geometry geometry = describe_geometry(view);
    uint64_t bytes = (uint64_t)corelane_view_count(view) * corelane_dtype_size(view->dtype);
    print_line("%s", path);
    printf("  shape        %s\n", figure_shape(view).text);
    printf("  type         %s, %s in memory\n", corelane_dtype_name(view->dtype),
           figure_bytes(bytes).text);
    if (!geometry.axis_count)
        return;
    printf("  spacing      ");
    for (int axis = 0; axis < geometry.axis_count; axis++)
        printf("%s%g", axis ? " x " : "", geometry.spacing[axis]);
    printf("\n  orientation  %s\n", geometry.orientation);
    for (int row = 0; row < 3; row++) {
        const double *values = view->affine[row];
        printf("  %-12s %9.4f %9.4f %9.4f %10.4f\n", row ? "" : "affine", values[0] + 0.0,
               values[1] + 0.0, values[2] + 0.0, values[3] + 0.0);
    }
}

/* With `files`, the description or the error is added there. */
static bool report_file(corelane_pool *pool, const char *path, bool is_label, json_t *files) {
    corelane_tensor *file = NULL;
    corelane_view view;
    corelane_error err;
    corelane_job *job = NULL;
    bool is_read = descriptor_settle(path, &err) &&
                   corelane_tensor_file(&path, 1, NULL, 0, &file, &err) == CORELANE_OK;
    if (is_read)
        corelane_tensor_set_label(file, is_label);
    is_read = is_read && pool_describe(pool, file, &view, &job, &err);
    if (!is_read)
        path_respell(err.message, path);
    corelane_error warning;
    for (size_t i = 0; pool_job_warning(job, i, &warning); i++) {
        path_respell(warning.message, path);
        print_warning("%s", warning.message);
    }
    if (is_read && files)
        json_array_append_new(files, describe_file(path, &view));
    else if (is_read)
        print_view(path, &view);
    else if (files)
        json_array_append_new(files, json_pack("{so so}", "path", json_from_text(path), "error",
                                               json_from_text(err.message)));
    if (!is_read && !is_interrupted())
        print_error("%s", err.message);
    corelane_job_release(job);
    corelane_tensor_release(file);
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
    for (size_t i = 0; i < arguments->operand_count && !is_interrupted(); i++)
        if (!report_file(pool, arguments->operands[i], arguments->label, files))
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
    .details = "Reads only the header, and shows the tensor as steps see it: channels first.",
    .takes = TAKES_LABEL | TAKES_JSON,
    .run = run_info,
};

/* Tells the command, and any program, which series a folder holds. */
#include <stdlib.h>
#include <string.h>

#include "kernels/io/list_output.h"
#include "kernels/io/module.h"

static corelane_status list_folder(const char *folder, json_t **list, corelane_error *err) {
    for (const struct format *const *each = format_table; *each; each++) {
        const struct format *format = *each;
        if (format->slice_signature && format->claims_folder(folder)) {
            TRY(module_load(&format, err));
            return format->list_series(folder, list, err);
        }
    }
    struct input input;
    corelane_status status = input_open(&input, folder, err);
    input_close(&input);
    *list = json_array();
    return status
               ?: input.kind == INPUT_FOLDER ? CORELANE_OK
                                             : fail(err, CORELANE_INVALID, "is not a folder");
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const char *folder = step->args[0]->text;
    if (*folder != '/')
        return fail(err, CORELANE_INVALID, "the path '%s' is not absolute", excerpt(folder).text);
    json_t *list = NULL;
    corelane_status status = list_folder(folder, &list, err);
    char *text = status == CORELANE_OK ? json_dumps(list, JSON_COMPACT) : NULL;
    json_decref(list);
    if (status != CORELANE_OK) {
        error_prefix(err, "%s", folder);
        return status;
    }
    status = text ? list_output_plan(step, text, strlen(text), err) : fail_memory(err);
    free(text);
    return status;
}

const corelane_operation op_list_series = {
    .size = sizeof(corelane_operation),
    .name = "list_series",
    .help = "Lists the DICOM series in a folder, without its subfolders. It reads only headers.",
    .kind = CORELANE_OP_OPERANDS,
    .outputs = (const corelane_port[]){{"output",
                                        "uint8, the text of a JSON list. Each entry has uid, "
                                        "number, modality, description, files, frames, columns, "
                                        "rows and name. The name is what loads it, joined to the "
                                        "folder's path, and is null for an object without pixels."},
                                       {0}},
    .params =
        (const corelane_arg_info[]){
            {"folder", CORELANE_ARG_TEXT, NULL, "The folder's absolute path."},
            {0},
        },
    .plan = plan,
};

/* Tells a cache or a resume record which files to watch. */
#include <string.h>

#include "kernels/io/list_output.h"
#include "kernels/io/reader_open.h"
#include "proto/writer.h"

static void add_path(void *list, const char *path) {
    writer_add(list, path, strlen(path) + 1);
}

static void add_source(struct writer *list, const char *path) {
    struct read_options options = {.channel_dim = CHANNEL_DIM_UNSET,
                                   .monai_channel_dim = CHANNEL_DIM_UNSET};
    struct reader reader;
    corelane_error ignored;
    if (reader_open(&reader, path, &options, &ignored) == CORELANE_OK)
        reader_list_files(&reader, add_path, list);
    reader_close(&reader);
    add_path(list, "");
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_arg *paths = step->args[0];
    for (size_t i = 0; i < paths->count; i++)
        if (paths->items[i]->text[0] != '/')
            return fail(err, CORELANE_INVALID, "the path '%s' is not absolute",
                        excerpt(paths->items[i]->text).text);
    struct writer list = {0};
    for (size_t i = 0; i < paths->count; i++)
        add_source(&list, paths->items[i]->text);
    corelane_status status =
        list.failed ? fail_memory(err) : list_output_plan(step, list.data, list.size, err);
    writer_free(&list);
    return status;
}

const corelane_operation op_list_files = {
    .size = sizeof(corelane_operation),
    .name = "list_files",
    .help = "Lists the files that inputs are made of, such as a header and its data, or a store's "
            "chunks. It reads only headers.",
    .kind = CORELANE_OP_OPERANDS,
    .outputs = (const corelane_port[]){{"output",
                                        "uint8. A zero byte ends each path, and one more ends each "
                                        "input's list. An input that cannot be read has no files."},
                                       {0}},
    .params =
        (const corelane_arg_info[]){
            {"paths", CORELANE_ARG_TEXTS, NULL, "The inputs' absolute paths."},
            {0},
        },
    .plan = plan,
};

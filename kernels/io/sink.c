#include "kernels/io/sink.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernels/io/input.h"
#include "kernels/io/writer.h"

/* Enough that a system call costs little beside the copying. */
#define GOOD_SLAB_BYTES (256 << 10)

enum { SAVE_QUALITY, SAVE_COMPRESS };

const corelane_operation op_save = {
    .size = sizeof(corelane_operation),
    .name = "save",
    .help = "Writes a file in the format that the path's suffix names. The file is absent or whole "
            "whatever happens.",
    .kind = CORELANE_OP_OPERANDS,
    .params =
        (const corelane_arg_info[]){
            {"quality", CORELANE_ARG_INTEGER, "95",
             "For JPEG files. Below 90, colour is stored at half the resolution.",
             .flags = CORELANE_ARG_RANGE, .min = 1, .max = 100},
            {"compress", CORELANE_ARG_BOOL, "true",
             "For NRRD, MetaImage and TIFF files. Without it they are larger, but faster to write "
             "and to crop."},
            {0},
        },
};

struct sink {
    const char *path;
    char *data_path; /* of a detached header's elements, or NULL */
    const struct format_writer *format;
    struct file_writer writer;
    bool has_begun, is_finished;
    int64_t elements_left;
    /* The start of a row that the last slab left unfinished. It lies before the format's scratch.
     */
    uint8_t *row;
    size_t row_filled_bytes;
};

static size_t row_scratch_bytes(const struct file_writer *writer) {
    return writer->row_bytes > 1 ? round_up(writer->row_bytes, 64) : 0;
}

static corelane_status name_failure(const char *path, corelane_status status, corelane_error *err) {
    if (status != CORELANE_OK)
        error_prefix(err, "%s", path);
    return status;
}

static corelane_status plan_sink(struct sink *sink, corelane_error *err) {
    const struct format *format;
    TRY(format_for_output(sink->path, &format, err));
    sink->format = format->writer;
    struct file_writer *writer = &sink->writer;
    for (int i = 0; i < CORELANE_MAX_DIMS; i++)
        writer->info.order[i] = i;
    TRY(sink->format->plan(writer, err));
    writer->info.scratch_bytes += row_scratch_bytes(writer);
    char *path = NULL;
    if (writer->data_suffix && asprintf(&path, "%.*s%s", (int)sink_stem_length(sink->path),
                                        sink->path, writer->data_suffix) < 0)
        return fail_memory(err);
    sink->data_path = path;
    return CORELANE_OK;
}

corelane_status sink_open(const char *path, const corelane_view *view, const struct header *header,
                          const corelane_arg *const *args, int thread_count, struct sink **sink,
                          corelane_error *err) {
    struct sink *made = malloc(sizeof *made);
    if (!made)
        return fail_memory(err);
    *made = (struct sink){
        .path = path,
        .elements_left = corelane_view_count(view),
        .writer = {.path = path,
                   .view = *view,
                   .header = header ? *header : (struct header){0},
                   .quality = (int)args[SAVE_QUALITY]->integer,
                   .thread_count = thread_count,
                   .compresses = args[SAVE_COMPRESS]->flag,
                   .packing = path_has_suffix(path, ".gz") ? PACK_GZIP_ALL : PACK_NOTHING,
                   .info = {.dtype = view->dtype, .good_slab_bytes = GOOD_SLAB_BYTES},
                   .row_bytes = 1,
                   .output.fd = -1,
                   .data.fd = -1},
    };
    corelane_status status = plan_sink(made, err);
    if (status == CORELANE_OK)
        *sink = made;
    else
        sink_close(made);
    return name_failure(path, status, err);
}

const struct sink_info *sink_info(const struct sink *sink) {
    return &sink->writer.info;
}

const char *sink_data_path(const struct sink *sink) {
    return sink->data_path;
}

corelane_status sink_begin(struct sink *sink, void *scratch, corelane_error *err) {
    struct file_writer *writer = &sink->writer;
    CHECK(!sink->has_begun);
    sink->row = scratch;
    writer->scratch = scratch ? sink->row + row_scratch_bytes(writer) : NULL;
    occupant_check_fn *check = sink->format->check_occupant;
    corelane_status status = check ? output_folder_open(&writer->folder, sink->path, check, err)
                                   : output_open(&writer->output, sink->path, err);
    TRY(name_failure(sink->path, status, err));
    if (sink->data_path)
        TRY(name_failure(sink->data_path, output_open(&writer->data, sink->data_path, err), err));
    sink->has_begun = true;
    return name_failure(sink->path, sink->format->begin(writer, err), err);
}

static corelane_status write_rows(struct sink *sink, const uint8_t *data, size_t bytes,
                                  corelane_threads *threads, corelane_error *err) {
    struct file_writer *writer = &sink->writer;
    while (bytes > 0) {
        size_t taken = bytes - bytes % writer->row_bytes;
        if (sink->row_filled_bytes == 0 && taken > 0) {
            TRY(sink->format->write(writer, data, taken, threads, err));
        } else {
            size_t missing = writer->row_bytes - sink->row_filled_bytes;
            taken = bytes < missing ? bytes : missing;
            memcpy(sink->row + sink->row_filled_bytes, data, taken);
            sink->row_filled_bytes = (sink->row_filled_bytes + taken) % writer->row_bytes;
            if (taken == missing)
                TRY(sink->format->write(writer, sink->row, writer->row_bytes, threads, err));
        }
        data += taken;
        bytes -= taken;
    }
    return CORELANE_OK;
}

corelane_status sink_write_slab(struct sink *sink, const void *data, int64_t count,
                                corelane_threads *threads, corelane_error *err) {
    CHECK(sink->has_begun && count >= 0 && count <= sink->elements_left);
    CHECK(corelane_threads_count(threads) <= sink->writer.thread_count);
    sink->elements_left -= count;
    size_t bytes = (size_t)count * corelane_dtype_size(sink->writer.info.dtype);
    return name_failure(sink->path, write_rows(sink, data, bytes, threads, err), err);
}

static void close_format(struct sink *sink) {
    if (sink->has_begun && sink->format->close)
        sink->format->close(&sink->writer);
    sink->has_begun = false;
}

corelane_status sink_finish(struct sink *sink, corelane_threads *threads, corelane_error *err) {
    CHECK(sink->has_begun && sink->elements_left == 0);
    TRY(name_failure(sink->path, sink->format->finish(&sink->writer, threads, err), err));
    close_format(sink);
    sink->is_finished = true;
    return CORELANE_OK;
}

/* An earlier header goes first and the new one comes last, so none ever names another's data. */
static corelane_status publish_pair(struct sink *sink, corelane_error *err) {
    if (unlink(sink->path) != 0 && errno != ENOENT)
        return fail_errno(err, CORELANE_IO, "cannot replace");
    TRY(name_failure(sink->data_path, output_commit(&sink->writer.data, err), err));
    corelane_status status = output_commit(&sink->writer.output, err);
    if (status != CORELANE_OK)
        unlink(sink->data_path);
    return status;
}

corelane_status sink_publish(struct sink *sink, corelane_error *err) {
    CHECK(sink->is_finished);
    if (sink->data_path)
        return name_failure(sink->path, publish_pair(sink, err), err);
    if (sink->format->check_occupant)
        return name_failure(sink->path, output_folder_commit(&sink->writer.folder, err), err);
    return name_failure(sink->path, output_commit(&sink->writer.output, err), err);
}

void sink_close(struct sink *sink) {
    if (!sink)
        return;
    close_format(sink);
    output_close(&sink->writer.output);
    output_close(&sink->writer.data);
    free(sink->data_path);
    output_folder_close(&sink->writer.folder);
    free(sink);
}

size_t sink_stem_length(const char *path) {
    const struct format *format;
    const struct format_suffix *suffix = format_find_suffix(path, &format);
    return strlen(path) - (suffix ? strlen(suffix->text) : 0);
}

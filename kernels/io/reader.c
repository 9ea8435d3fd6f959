#include "kernels/io/reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/io/gzip_read.h"
#include "proto/os.h"

/* ISA-L unpacks all that it is given, up to 64 KiB, so a peek gives it little at a time. */
#define PEEK_FETCH_BYTES 512
#define GZIP_FETCH_BYTES (256 << 10)

struct gzip_place {
    struct gzip_reader gzip;
    uint8_t buffer[];
};

/* ---- Opening ---- */

corelane_status reader_refuse_folder(corelane_error *err) {
    return fail(err, CORELANE_IO, "is a folder, not a file");
}

corelane_status reader_open_data_file(struct reader *reader, corelane_error *err) {
    const char *path = reader->path, *name = reader->format->name;
    if (reader->input.kind == INPUT_MEMORY)
        return fail(err, CORELANE_FORMAT, "this is only the header of a %s pair", name);
    input_close(&reader->input);
    if (!reader->partner_path) {
        const struct format_suffix *suffix = reader->format->suffixes;
        while (suffix->role != SUFFIX_DATA)
            suffix++;
        char data[PATH_MAX];
        if (!suffix_find_partner(reader->format->suffixes, path, SUFFIX_HEADER, data))
            return fail(err, CORELANE_IO, "this %s header has no %s file beside it", name,
                        suffix->text);
        path = reader->partner_path = strdup(data);
        if (!path)
            return fail_memory(err);
    }
    TRY(input_open(&reader->input, path, err));
    /* Bare elements can start with any bytes, so here the name has a say. */
    reader->is_gzip = gzip_has_magic(&reader->input) && path_has_suffix(path, ".gz");
    return reader->input.kind == INPUT_FOLDER ? reader_refuse_folder(err) : CORELANE_OK;
}

corelane_status reader_find_packed(struct reader *reader, int64_t offset, corelane_error *err) {
    reader->is_gzip = true;
    return gzip_find_start(&reader->input, offset, &reader->packed, err);
}

corelane_status reader_set_stored(struct reader *reader, corelane_dtype dtype, int ndim,
                                  const int64_t *shape, corelane_error *err) {
    if (corelane_view_init(&reader->stored, NULL, dtype, ndim, shape, err) != CORELANE_OK)
        return fail(err, CORELANE_FORMAT, "the header claims more than the limit of %s",
                    bytes_text(VIEW_MAX_BYTES).text);
    reader->axes = axis_choice_identity(ndim);
    return CORELANE_OK;
}

corelane_status reader_place_channels(struct reader *reader, corelane_error *err) {
    struct axis_choice *axes = &reader->axes;
    int channel_dim = reader->options.channel_dim, ndim = axes->ndim;
    reader->is_array = true;
    if (channel_dim == CHANNEL_DIM_UNSET)
        return CORELANE_OK;
    bool is_added = channel_dim == CHANNEL_DIM_NONE || channel_dim == CHANNEL_DIM_AUTO;
    if (is_added && ndim == CORELANE_MAX_DIMS)
        return fail(err, CORELANE_INVALID, "an array of %d axes has no room for a channel axis",
                    ndim);
    if (!is_added && (channel_dim < -ndim || channel_dim >= ndim))
        return fail(err, CORELANE_INVALID, "channel_dim is %d but the array's shape is %s",
                    channel_dim, shape_text(ndim, reader_view(reader).shape).text);
    int place = is_added ? axes->ndim++ : (channel_dim + ndim) % ndim;
    int channels = is_added ? AXIS_ADDED : axes->from[place];
    memmove(axes->from + 1, axes->from, (size_t)place * sizeof *axes->from);
    axes->from[0] = channels;
    return CORELANE_OK;
}

static void forget_place(struct reader *reader) {
    free(reader->place);
    reader->place = NULL;
}

void reader_close(struct reader *reader) {
    if (reader->format && reader->format->close)
        reader->format->close(reader);
    forget_place(reader);
    facts_clear(&reader->facts);
    input_close(&reader->input);
    free(reader->partner_path);
}

struct folder_listing {
    const char *folder;
    source_file_fn *visit;
    void *context;
};

static void list_file(void *context, const char *name, const struct stat *status) {
    (void)status;
    const struct folder_listing *listing = context;
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", listing->folder, name);
    listing->visit(listing->context, path);
}

void reader_list_files(const struct reader *reader, source_file_fn *visit, void *context) {
    if (reader->input.kind == INPUT_MEMORY)
        return;
    if (reader->format->list_files) {
        reader->format->list_files(reader, visit, context);
        return;
    }
    if (reader->input.kind == INPUT_FOLDER) {
        struct folder_listing listing = {reader->path, visit, context};
        os_walk_files(reader->path, NULL, list_file, &listing);
        if (reader->format->folder_markers)
            os_walk_above(reader->path, reader->format->folder_markers, list_file, &listing);
        return;
    }
    visit(context, reader->path);
    if (reader->partner_path)
        visit(context, reader->partner_path);
}

/* ---- The contents ---- */

corelane_status reader_peek(const struct reader *reader, void *to, size_t bytes, size_t *done,
                            corelane_error *err) {
    memset(to, 0, bytes);
    if (!reader->is_gzip) {
        *done = (size_t)min_i64((int64_t)bytes, reader->input.size_bytes);
        return input_read(&reader->input, 0, to, *done, err);
    }
    struct gzip_reader gzip;
    uint8_t buffer[PEEK_FETCH_BYTES];
    gzip_reader_init(&gzip, &reader->input, reader->packed, buffer, sizeof buffer);
    return gzip_read_some(&gzip, to, bytes, done, err);
}

static corelane_status read_gzip(struct reader *reader, int64_t offset, void *to, size_t bytes,
                                 corelane_error *err) {
    size_t buffer_bytes = (size_t)min_i64(reader->input.size_bytes, GZIP_FETCH_BYTES);
    bool starts_again = !reader->place || offset < reader->place->gzip.position;
    if (!reader->place && !(reader->place = malloc(sizeof *reader->place + buffer_bytes)))
        return fail_memory(err);
    struct gzip_reader *gzip = &reader->place->gzip;
    if (starts_again)
        gzip_reader_init(gzip, &reader->input, reader->packed, reader->place->buffer, buffer_bytes);
    if (reader->checksum == CHECKSUM_UNNEEDED)
        reader->checksum = CHECKSUM_DUE;
    TRY(gzip_read_at(gzip, offset, to, bytes, err));
    if (gzip->position < reader->contents_bytes)
        return CORELANE_OK;
    TRY(gzip_reader_finish(gzip, err));
    reader->checksum = CHECKSUM_PASSED;
    reader->has_surplus = gzip->position > reader->contents_bytes + MAX_TRAILING_BYTES;
    forget_place(reader);
    return CORELANE_OK;
}

corelane_status reader_read_contents(struct reader *reader, int64_t offset, void *to, size_t bytes,
                                     corelane_error *err) {
    if (!reader->is_gzip)
        return input_read(&reader->input, offset, to, bytes, err);
    corelane_status status = read_gzip(reader, offset, to, bytes, err);
    if (status != CORELANE_OK)
        forget_place(reader);
    return status;
}

corelane_status reader_verify(struct reader *reader, corelane_error *err) {
    if (reader->checksum != CHECKSUM_DUE)
        return CORELANE_OK;
    TRY(input_reopen(&reader->input, err));
    return reader_read_contents(reader, reader->contents_bytes, NULL, 0, err);
}

void reader_warn_of_surplus(const struct reader *reader) {
    if (reader->has_surplus)
        warnings_add(reader->options.warnings, reader->path,
                     "the file has more data than its header describes, and the rest is ignored; "
                     "the header's shape, type or offset may be wrong");
}

corelane_status reader_suspend(struct reader *reader, corelane_error *err) {
    corelane_status status = reader_verify(reader, err);
    forget_place(reader);
    input_close(&reader->input);
    return status;
}

/* ---- Boxes ---- */

corelane_view reader_view(const struct reader *reader) {
    corelane_view stored = reader->stored;
    stored.is_label = reader->options.is_label;
    for (int i = 0; i < stored.ndim; i++)
        if (reader->is_reversed[i])
            stored.strides[i] = -stored.strides[i];
    return axis_choice_view(&reader->axes, &stored);
}

bool reader_is_sequential(const struct reader *reader) {
    return reader->is_gzip && !reader->is_read_whole;
}

/* Mirrors a box in the stored axes along those that are reversed. */
static corelane_box mirror_box(const struct reader *reader, corelane_box box) {
    for (int i = 0; i < reader->stored.ndim; i++) {
        int64_t begin = box.begin[i];
        if (reader->is_reversed[i]) {
            box.begin[i] = reader->stored.shape[i] - box.end[i];
            box.end[i] = reader->stored.shape[i] - begin;
        }
    }
    return box;
}

struct read_plan reader_plan_read(const struct reader *reader, const corelane_box *box,
                                  int thread_count) {
    corelane_box stored = reader->is_read_whole
                              ? box_whole(&reader->stored)
                              : mirror_box(reader, axis_choice_box_to_array(&reader->axes, box));
    struct read_plan plan = reader->format->plan_read(reader, &stored, thread_count);
    stored = mirror_box(reader, plan.box);
    plan.box = axis_choice_box_to_tensor(&reader->axes, &stored);
    return plan;
}

corelane_status reader_read_box(struct reader *reader, const corelane_box *box, void *memory,
                                void *scratch, corelane_threads *threads, corelane_error *err) {
    corelane_box stored = mirror_box(reader, axis_choice_box_to_array(&reader->axes, box));
    TRY(input_reopen(&reader->input, err));
    return reader->format->read_box(reader, &stored, memory, scratch, threads, err);
}

#include "kernels/io/volume_read.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/io/text_elements.h"
#include "kernels/io/units.h"

/* Of a file that has channels on both its fastest and its slowest axes. */
#define MAX_INTERLEAVED 65536
#define PARSE_NS_PER_BYTE 10

corelane_status volume_set_axes(struct reader *reader, const struct volume_axes *axes,
                                corelane_error *err) {
    /* channels[i] is the product of the other axes that lie just before spatial axis i. */
    int64_t channels[4] = {1, 1, 1, 1}, lengths[3], total = 1;
    int spatial = 0, places = 0, place = 0;
    for (int i = 0; i < axes->count; i++) {
        if (__builtin_mul_overflow(total, axes->lengths[i], &total))
            return reader_set_stored(reader, reader->raw.dtype, 1, (int64_t[]){INT64_MAX}, err);
        CHECK(spatial < 3 || !axes->is_spatial[i]);
        if (axes->is_spatial[i])
            lengths[spatial++] = axes->lengths[i];
        else
            channels[spatial] *= axes->lengths[i];
    }
    if (spatial == 0)
        return fail(err, CORELANE_FORMAT, "the header has no spatial axis");
    for (int i = 0; i <= spatial; i++)
        if (channels[i] > 1)
            places++, place = i;
    place = places == 0 ? spatial : place;
    reader->raw.samples = 1;
    if (places == 2 && place == spatial && channels[0] > 1 && channels[0] <= MAX_INTERLEAVED &&
        !reader->raw.is_scaled) {
        reader->raw.samples = (int)channels[0];
        channels[place] *= channels[0];
    } else if (places > 1) {
        return fail(err, CORELANE_FORMAT,
                    "the header has channels in several places among its spatial axes, which is "
                    "not supported");
    }

    int64_t shape[4];
    struct axis_choice choice = {spatial + 1, {spatial - place}};
    shape[choice.from[0]] = channels[place];
    for (int i = 0; i < spatial; i++) {
        choice.from[i + 1] = spatial - i - (i >= place);
        shape[choice.from[i + 1]] = lengths[i];
    }
    TRY(reader_set_stored(reader, reader->raw.is_scaled ? CORELANE_FLOAT32 : reader->raw.dtype,
                          spatial + 1, shape, err));
    reader->axes = choice;
    reader->has_channels = places > 0;
    return CORELANE_OK;
}

void volume_set_unit(struct reader *reader, const char *name) {
    reader->millimetres = unit_millimetres(name);
    if (*name && reader->millimetres == 0)
        warnings_add(reader->options.warnings, reader->path,
                     "the unit '%s' is not known, so the affine has none", excerpt(name).text);
}

static corelane_status open_data_file(struct reader *reader, const char *name,
                                      corelane_error *err) {
    if (reader->input.kind == INPUT_MEMORY)
        return fail(err, CORELANE_FORMAT,
                    "this %s header has its data in the file '%s', and bytes in memory never open "
                    "a file",
                    reader->format->name, excerpt(name).text);
    const char *header = reader->input.path, *slash = strrchr(header, '/');
    char *path;
    if (asprintf(&path, "%.*s%s", slash && *name != '/' ? (int)(slash + 1 - header) : 0, header,
                 name) < 0)
        return fail_memory(err);
    input_close(&reader->input);
    free(reader->partner_path);
    TRY(input_open(&reader->input, reader->partner_path = path, err));
    if (reader->input.kind == INPUT_FOLDER)
        return fail(err, CORELANE_IO, "is a folder, not a file");
    return CORELANE_OK;
}

static corelane_status skip_lines(const struct input *input, int64_t count, int64_t *offset,
                                  corelane_error *err) {
    while (count > 0) {
        uint8_t chunk[INPUT_HEAD_BYTES];
        int64_t bytes = min_i64(input->size_bytes - *offset, sizeof chunk), at = 0;
        if (bytes <= 0)
            return fail(err, CORELANE_FORMAT, "the file ends within the lines that are skipped");
        TRY(input_read(input, *offset, chunk, (size_t)bytes, err));
        while (at < bytes && count > 0)
            count -= chunk[at++] == '\n';
        *offset += at;
    }
    return CORELANE_OK;
}

static int64_t element_bytes(const struct reader *reader) {
    return corelane_view_count(&reader->stored) * (int64_t)corelane_dtype_size(reader->raw.dtype);
}

static corelane_status open_text(struct reader *reader, corelane_error *err) {
    int64_t count = corelane_view_count(&reader->stored);
    int64_t least = reader->raw.encoding == RAW_HEX ? 2 * element_bytes(reader) : 2 * count - 1;
    if (reader->raw.offset_bytes + least > reader->input.size_bytes)
        return fail(err, CORELANE_FORMAT,
                    "the file is truncated: it is too short for %" PRId64 " values as text", count);
    reader->is_read_whole = true;
    return CORELANE_OK;
}

static corelane_status find_elements(struct reader *reader, const struct volume_data *data,
                                     corelane_error *err) {
    struct raw_layout *raw = &reader->raw;
    if (data->file_name)
        TRY(open_data_file(reader, data->file_name, err));
    int64_t offset = data->offset_bytes;
    TRY(skip_lines(&reader->input, data->skipped_lines, &offset, err));
    if (data->is_compressed) {
        TRY(reader_find_packed(reader, offset, err));
        offset = 0;
    }
    raw->offset_bytes = data->skipped_bytes == SKIP_TO_LAST_BYTES
                            ? max_i64(reader->input.size_bytes - element_bytes(reader), offset)
                            : offset + data->skipped_bytes;
    return raw->encoding == RAW_BINARY ? raw_open(reader, err) : open_text(reader, err);
}

corelane_status volume_open_data(struct reader *reader, const struct volume_data *data,
                                 corelane_error *err) {
    if (data->skipped_bytes == SKIP_TO_LAST_BYTES &&
        (data->is_compressed || reader->raw.encoding != RAW_BINARY))
        return fail(err, CORELANE_FORMAT,
                    "a skip of -1 is supported only for raw data, whose size is known");
    corelane_status status = find_elements(reader, data, err);
    if (status != CORELANE_OK && reader->partner_path)
        error_prefix(err, "its data file %s", reader->partner_path);
    return status;
}

/* ---- Boxes. Text is parsed whole into scratch, and then read from there as a raw file is. ---- */

static size_t text_bytes(const struct reader *reader) {
    return (size_t)(reader->input.size_bytes - reader->raw.offset_bytes);
}

struct read_plan volume_plan_read(const struct reader *reader, const corelane_box *box,
                                  int thread_count) {
    struct read_plan plan = raw_plan_read(reader, box, thread_count);
    if (reader->raw.encoding != RAW_BINARY) {
        plan.scratch_bytes +=
            round_up((uint64_t)element_bytes(reader), 64) + text_bytes(reader) + 1;
        plan.file_bytes = (int64_t)text_bytes(reader);
        plan.cost_ns += (double)plan.file_bytes * PARSE_NS_PER_BYTE;
    }
    return plan;
}

corelane_status volume_read_box(struct reader *reader, const corelane_box *box, void *memory,
                                void *scratch, corelane_threads *threads, corelane_error *err) {
    if (reader->raw.encoding == RAW_BINARY)
        return raw_read_box(reader, box, memory, scratch, threads, err);
    size_t bytes = (size_t)element_bytes(reader);
    /* Once the text is parsed, its place is the raw reader's scratch. */
    char *text = (char *)scratch + round_up(bytes, 64);
    TRY(input_read(&reader->input, reader->raw.offset_bytes, text, text_bytes(reader), err));
    text[text_bytes(reader)] = '\0';
    const char *rest = text;
    TRY(reader->raw.encoding == RAW_HEX
            ? text_elements_hex(&rest, scratch, bytes, err)
            : text_elements_decimal(&rest, reader->raw.dtype, scratch,
                                    corelane_view_count(&reader->stored), err));
    reader->has_surplus = *rest != '\0';
    struct reader parsed = *reader;
    input_open_memory(&parsed.input, reader->path, scratch, bytes);
    parsed.raw.offset_bytes = 0;
    return raw_read_box(&parsed, box, memory, text, threads, err);
}

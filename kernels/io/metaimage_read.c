#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "kernels/io/metaimage_names.h"
#include "kernels/io/volume_read.h"

#define LAST_KEY "ElementDataFile"
#define MAX_META_AXES 10

enum meta_field {
    META_NDIMS,
    META_DIM_SIZE,
    META_TYPE,
    META_DATA_FILE,
    META_OBJECT,
    META_CHANNELS,
    META_MATRIX,
    META_OFFSET,
    META_SPACING,
    META_ELEMENT_SIZE,
    META_UNITS,
    META_BINARY,
    META_COMPRESSED,
    META_DATA_MSB,
    META_ELEMENT_MSB,
    META_HEADER_SIZE,
    META_FIELD_COUNT
};

/* A header may have any other key too. */
static const char *const keys[META_FIELD_COUNT][3] = {
    [META_NDIMS] = {"NDims"},
    [META_DIM_SIZE] = {"DimSize"},
    [META_TYPE] = {"ElementType"},
    [META_DATA_FILE] = {LAST_KEY},
    [META_OBJECT] = {"ObjectType"},
    [META_CHANNELS] = {"ElementNumberOfChannels"},
    [META_MATRIX] = {"TransformMatrix", "Rotation", "Orientation"},
    [META_OFFSET] = {"Offset", "Position", "Origin"},
    [META_SPACING] = {"ElementSpacing"},
    [META_ELEMENT_SIZE] = {"ElementSize"},
    [META_UNITS] = {"DistanceUnits"},
    [META_BINARY] = {"BinaryData"},
    [META_COMPRESSED] = {"CompressedData"},
    [META_DATA_MSB] = {"BinaryDataByteOrderMSB"},
    [META_ELEMENT_MSB] = {"ElementByteOrderMSB"},
    [META_HEADER_SIZE] = {"HeaderSize"},
};

static bool has_key(const char *line, size_t length, const char *key) {
    const char *end = line + length;
    while (line < end && (*line == ' ' || *line == '\t'))
        line++;
    if ((size_t)(end - line) <= strlen(key) || memcmp(line, key, strlen(key)) != 0)
        return false;
    for (line += strlen(key); line < end - 1 && (*line == ' ' || *line == '\t');)
        line++;
    return *line == '=';
}

/* There is no signature, so a line with one of the keys that come early stands for it. */
static bool probe(const struct file_head *head) {
    const char *line = (const char *)head->data, *end = line + strnlen(line, head->bytes);
    while (line < end) {
        const char *line_end = memchr(line, '\n', (size_t)(end - line)) ?: end;
        size_t length = (size_t)(line_end - line);
        if (has_key(line, length, "NDims") || has_key(line, length, "ObjectType"))
            return true;
        line = line_end + (line_end < end);
    }
    return false;
}

static bool is_last_line(const char *line, size_t length) {
    return has_key(line, length, LAST_KEY);
}

static corelane_status read_fields(struct text_header *header, const char **fields,
                                   corelane_error *err) {
    for (char *value; (value = text_header_next(header));) {
        const char *key = text_trim(strsep(&value, "="));
        for (int i = 0; i < 3 * META_FIELD_COUNT; i++) {
            const char *known = keys[i / 3][i % 3], **field = &fields[i / 3];
            size_t length = known ? strlen(known) : 0;
            if (known && strncmp(key, known, length) == 0 && !value && strchr(" \t:", key[length]))
                return fail(err, CORELANE_FORMAT, "the header's %s has no '='", known);
            if (!known || strcmp(key, known) != 0)
                continue;
            if (*field && strcmp(*field, text_trim(value)) != 0)
                return fail(err, CORELANE_FORMAT, "the header gives its %s as both '%s' and '%s'",
                            keys[i / 3][0], excerpt(*field).text, excerpt(text_trim(value)).text);
            *field = text_trim(value);
        }
    }
    if (fields[META_OBJECT] && strcmp(fields[META_OBJECT], "Image") != 0)
        return fail(err, CORELANE_FORMAT, "this MetaIO file holds a '%s', which is no image",
                    excerpt(fields[META_OBJECT]).text);
    for (int field = META_NDIMS; field <= META_DATA_FILE; field++)
        if (!fields[field])
            return fail(err, CORELANE_FORMAT, "the header has no %s", keys[field][0]);
    return CORELANE_OK;
}

static bool is_true(const char *value) {
    return value && *value && strchr("Tt1", *value);
}

static corelane_status read_type(const char *const *fields, struct raw_layout *raw,
                                 corelane_error *err) {
    const char *name = fields[META_TYPE];
    raw->dtype = metaimage_find_type(name);
    if (!raw->dtype)
        return fail(err, CORELANE_FORMAT, "the type '%s' is not supported", excerpt(name).text);
    if (fields[META_BINARY] && !is_true(fields[META_BINARY]) && !is_true(fields[META_COMPRESSED]))
        raw->encoding = RAW_DECIMAL;
    else
        raw->is_swapped = is_true(fields[META_DATA_MSB]) || is_true(fields[META_ELEMENT_MSB]);
    return CORELANE_OK;
}

static corelane_status read_numbers(const char *const *fields, enum meta_field field, int count,
                                    double *numbers, corelane_error *err) {
    return fields[field] ? text_numbers(keys[field][0], fields[field], count, numbers, err)
                         : CORELANE_OK;
}

static corelane_status read_placement(struct reader *reader, const char *const *fields, int count,
                                      corelane_error *err) {
    struct placement placement = {WORLD_LPS, count};
    double spacing[MAX_META_AXES], matrix[MAX_META_AXES * MAX_META_AXES] = {0};
    for (int axis = 0; axis < count; axis++)
        spacing[axis] = matrix[axis * count + axis] = 1;
    TRY(read_numbers(fields, fields[META_SPACING] ? META_SPACING : META_ELEMENT_SIZE, count,
                     spacing, err));
    TRY(read_numbers(fields, META_MATRIX, count * count, matrix, err));
    TRY(read_numbers(fields, META_OFFSET, count, placement.origin, err));
    for (int axis = 0; axis < count; axis++)
        for (int i = 0; i < count; i++)
            placement.steps[axis][i] = matrix[axis * count + i] * spacing[axis];
    const char *unit = fields[META_UNITS] ?: "";
    volume_set_unit(reader, strcmp(unit, "?") == 0 ? "" : unit);
    return placement_to_view(&placement, &reader->stored, err);
}

static corelane_status read_geometry(struct reader *reader, const char *const *fields,
                                     corelane_error *err) {
    int64_t count;
    TRY(text_integers("NDims", fields[META_NDIMS], 1, 1, &count, err));
    if (count > MAX_META_AXES)
        return fail(err, CORELANE_FORMAT, "the header claims %" PRId64 " axes", count);
    struct volume_axes axes = {(int)count + 1, .is_spatial = {false, true, true, true}};
    TRY(text_integers(keys[META_CHANNELS][0], fields[META_CHANNELS] ?: "1", 1, 1, axes.lengths,
                      err));
    TRY(text_integers("DimSize", fields[META_DIM_SIZE], (int)count, 1, axes.lengths + 1, err));
    if (reader->monai_reader && count > 3 &&
        (count > 4 || axes.lengths[0] > 1 || axes.lengths[4] == 1))
        return monai_refuse(reader->monai_reader, "a MetaImage with such further axes", err);
    TRY(volume_set_axes(reader, &axes, err));
    return read_placement(reader, fields, (int)count, err);
}

static corelane_status find_data(const char *const *fields, int64_t header_bytes,
                                 struct volume_data *data, corelane_error *err) {
    const char *name = fields[META_DATA_FILE];
    if (strcmp(name, "LIST") == 0 || strncmp(name, "LIST ", 5) == 0 || strchr(name, '%'))
        return fail(err, CORELANE_FORMAT,
                    "MetaImage data in a LIST or a numbered pattern of files is not supported; "
                    "save it as one file");
    bool is_local = strcasecmp(name, "LOCAL") == 0;
    *data = (struct volume_data){is_local ? NULL : name, is_local ? header_bytes : 0,
                                 .is_compressed = is_true(fields[META_COMPRESSED])};
    int64_t start;
    TRY(text_integers("HeaderSize", fields[META_HEADER_SIZE] ?: "0", 1, SKIP_TO_LAST_BYTES, &start,
                      err));
    if (start > 0 && start < data->offset_bytes)
        return fail(err, CORELANE_FORMAT, "the header is longer than its HeaderSize of %" PRId64,
                    start);
    if (start == SKIP_TO_LAST_BYTES)
        data->skipped_bytes = start;
    else if (start > 0)
        data->offset_bytes = start;
    return CORELANE_OK;
}

static corelane_status describe(struct reader *reader, struct text_header *header,
                                corelane_error *err) {
    const char *fields[META_FIELD_COUNT] = {0};
    struct volume_data data;
    TRY(read_fields(header, fields, err));
    TRY(read_type(fields, &reader->raw, err));
    TRY(read_geometry(reader, fields, err));
    TRY(find_data(fields, header->bytes, &data, err));
    return volume_open_data(reader, &data, err);
}

static corelane_status open_metaimage(struct reader *reader, const struct file_head *head,
                                      corelane_error *err) {
    (void)head;
    struct text_header header;
    corelane_status status = text_header_read(&reader->input, is_last_line, &header, err)
                                 ?: describe(reader, &header, err);
    free(header.text);
    return status;
}

const struct format format_metaimage = {
    .name = "MetaImage",
    .suffixes =
        (const struct format_suffix[]){{".mha"}, {".mhd", .written_data = {".raw", ".zraw"}}, {0}},
    .monai_readers = MONAI_ITK,
    .probe = probe,
    .open = open_metaimage,
    .plan_read = volume_plan_read,
    .read_box = volume_read_box,
    .writer = &metaimage_writer,
};

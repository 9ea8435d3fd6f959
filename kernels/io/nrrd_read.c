/* A NRRD header's fields, and where its data lies. nrrd_geometry.c reads its axes. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "kernels/io/nrrd_geometry.h"
#include "kernels/io/nrrd_names.h"

/* In the order of enum nrrd_field and without their spaces, and then those that we do not need. */
static const char field_names[] =
    "type|dimension|sizes|encoding|endian|datafile|lineskip|byteskip|kinds|space|spacedimension|"
    "spacedirections|spaceorigin|spaceunits|spacings|axismins|axismaxs|centers|units|"
    "content|number|blocksize|thicknesses|labels|min|max|oldmin|oldmax|sampleunits|"
    "measurementframe";

static bool probe(const struct file_head *head) {
    return memcmp(head->data, "NRRD00", 6) == 0;
}

static bool is_blank(const char *line, size_t length) {
    return length == 0 || (length == 1 && *line == '\r');
}

/* -1 for a name that the format does not have. */
static int find_field(const char *name, size_t length) {
    char joined[24];
    size_t kept = 0;
    for (size_t i = 0; i < length && kept < sizeof joined - 1; i++)
        if (name[i] != ' ')
            joined[kept++] = name[i];
    joined[kept] = '\0';
    return strcasecmp(joined, "centerings") == 0 ? NRRD_CENTERS
                                                 : nrrd_find_word(joined, field_names);
}

static corelane_status check_data_file(const char *name, corelane_error *err) {
    const char *percent = strchr(name, '%');
    if (strcmp(name, "LIST") == 0 || strncmp(name, "LIST ", 5) == 0 ||
        (percent && percent[1 + strspn(percent + 1, "0123456789")] == 'd'))
        return fail(err, CORELANE_FORMAT,
                    "NRRD data in a LIST or a numbered pattern of files is not supported; join "
                    "them with `unu save`");
    return CORELANE_OK;
}

/* A field that we do not know is an error, since it may be a misspelt part of the geometry. */
static corelane_status read_fields(struct text_header *header, char *fields[NRRD_FIELD_COUNT],
                                   corelane_error *err) {
    text_header_next(header);
    for (char *line; (line = text_header_next(header));) {
        size_t length = strcspn(line, ":");
        int field = line[length] && line[length + 1] != '=' ? find_field(line, length) : -1;
        if (!*line || *line == '#' || field >= NRRD_FIELD_COUNT ||
            (field < 0 && strstr(line, ":=")))
            continue;
        if (field < 0)
            return fail(err, CORELANE_FORMAT, "NRRD has no such field as '%s'", excerpt(line).text);
        if (fields[field])
            return fail(err, CORELANE_FORMAT, "the header has '%.*s' twice", (int)length, line);
        fields[field] = text_trim(line + length + 1);
        if (field == NRRD_DATA_FILE)
            TRY(check_data_file(fields[field], err));
    }
    for (int field = NRRD_TYPE; field <= NRRD_ENCODING; field++)
        if (!fields[field])
            return fail(err, CORELANE_FORMAT, "the header has no '%s'",
                        ((const char *[]){"type", "dimension", "sizes", "encoding"})[field]);
    return CORELANE_OK;
}

static corelane_status read_encoding(char *const *fields, struct raw_layout *raw,
                                     struct volume_data *data, corelane_error *err) {
    const char *type = fields[NRRD_TYPE], *encoding = fields[NRRD_ENCODING];
    raw->dtype = nrrd_find_type(type);
    if (!raw->dtype)
        return fail(err, CORELANE_FORMAT, "the type '%s' is not supported", excerpt(type).text);
    data->is_compressed = nrrd_find_word(encoding, "gzip|gz") >= 0;
    if (nrrd_find_word(encoding, "ascii|text|txt") >= 0)
        raw->encoding = RAW_DECIMAL;
    else if (strcasecmp(encoding, "hex") == 0)
        raw->encoding = RAW_HEX;
    else if (!data->is_compressed && strcasecmp(encoding, "raw") != 0)
        return fail(err, CORELANE_FORMAT,
                    "the encoding '%s' is not supported; save it as gzip or raw",
                    excerpt(encoding).text);
    if (raw->encoding == RAW_DECIMAL || corelane_dtype_size(raw->dtype) == 1)
        return CORELANE_OK;
    int endian = nrrd_find_word(fields[NRRD_ENDIAN] ?: "", "little|big");
    if (endian < 0)
        return fail(err, CORELANE_FORMAT, "the header has no 'endian' of little or big for its %s",
                    corelane_dtype_name(raw->dtype));
    raw->is_swapped = endian == 1;
    return CORELANE_OK;
}

static corelane_status describe(struct reader *reader, struct text_header *header,
                                corelane_error *err) {
    char *fields[NRRD_FIELD_COUNT] = {0};
    TRY(read_fields(header, fields, err));
    struct volume_data data = {fields[NRRD_DATA_FILE], fields[NRRD_DATA_FILE] ? 0 : header->bytes};
    TRY(read_encoding(fields, &reader->raw, &data, err));
    TRY(text_integers("line skip", fields[NRRD_LINE_SKIP] ?: "0", 1, 0, &data.skipped_lines, err));
    TRY(text_integers("byte skip", fields[NRRD_BYTE_SKIP] ?: "0", 1, SKIP_TO_LAST_BYTES,
                      &data.skipped_bytes, err));
    int64_t count;
    TRY(text_integers("dimension", fields[NRRD_DIMENSION], 1, 1, &count, err));
    if (count > VOLUME_MAX_AXES)
        return fail(err, CORELANE_FORMAT, "the header claims %" PRId64 " axes", count);
    struct volume_axes axes = {(int)count};
    TRY(text_integers("sizes", fields[NRRD_SIZES], axes.count, 1, axes.lengths, err));
    TRY(nrrd_read_geometry(reader, fields, &axes, err));
    return volume_open_data(reader, &data, err);
}

static corelane_status open_nrrd(struct reader *reader, const struct file_head *head,
                                 corelane_error *err) {
    (void)head;
    struct text_header header;
    corelane_status status =
        text_header_read(&reader->input, is_blank, &header, err) ?: describe(reader, &header, err);
    free(header.text);
    return status;
}

const struct format format_nrrd = {
    .name = "NRRD",
    .suffixes = (const struct format_suffix[]){{".nrrd"},
                                               {".nhdr", .written_data = {".raw", ".raw.gz"}},
                                               {0}},
    .monai_readers = MONAI_NRRD | MONAI_ITK,
    .probe = probe,
    .open = open_nrrd,
    .plan_read = volume_plan_read,
    .read_box = volume_read_box,
    .writer = &nrrd_writer,
};

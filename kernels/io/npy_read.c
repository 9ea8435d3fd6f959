/* An npy header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2,)} */
#include <stdlib.h>
#include <string.h>

#include "kernels/io/raw_read.h"

#define NPY_MAX_HEADER_BYTES (1 << 20)

struct npy_text {
    const char *at, *end;
};

struct npy_header {
    corelane_dtype dtype;
    bool is_swapped, is_fortran;
    bool has_order, has_shape;
    int ndim;
    int64_t shape[CORELANE_MAX_DIMS];
};

static corelane_status fail_syntax(corelane_error *err) {
    return fail(err, CORELANE_FORMAT, "the npy header is damaged");
}

static void skip_space(struct npy_text *cursor) {
    while (cursor->at < cursor->end && *cursor->at && strchr(" \t\r\n", *cursor->at))
        cursor->at++;
}

static bool accept(struct npy_text *cursor, const char *word) {
    skip_space(cursor);
    size_t length = strlen(word);
    if ((size_t)(cursor->end - cursor->at) < length || memcmp(cursor->at, word, length) != 0)
        return false;
    cursor->at += length;
    return true;
}

/* A quoted string of printable ASCII that fits `text`. */
static bool accept_string(struct npy_text *cursor, char *text, size_t capacity) {
    accept(cursor, "u");
    if (!accept(cursor, "'") && !accept(cursor, "\""))
        return false;
    char quote = cursor->at[-1];
    for (size_t length = 0; length < capacity && cursor->at < cursor->end; length++) {
        char letter = *cursor->at++;
        text[length] = letter == quote ? 0 : letter;
        if (letter == quote)
            return true;
        if (letter < ' ' || letter > '~')
            return false;
    }
    return false;
}

static bool accept_length(struct npy_text *cursor, int64_t *length) {
    skip_space(cursor);
    const char *start = cursor->at;
    for (*length = 0; cursor->at < cursor->end && *cursor->at >= '0' && *cursor->at <= '9';)
        *length = min_i64(*length * 10 + (*cursor->at++ - '0'), VIEW_MAX_BYTES + 1);
    bool has_digits = cursor->at > start;
    accept(cursor, "L"); /* Python 2's long integers */
    return has_digits;
}

static corelane_status parse_shape(struct npy_text *cursor, struct npy_header *header,
                                   corelane_error *err) {
    if (!accept(cursor, "("))
        return fail_syntax(err);
    header->has_shape = true;
    header->ndim = 0;
    for (int64_t length; accept_length(cursor, &length);) {
        if (header->ndim == CORELANE_MAX_DIMS)
            return fail(err, CORELANE_FORMAT, "the array has more than %d axes", CORELANE_MAX_DIMS);
        header->shape[header->ndim++] = length;
        if (!accept(cursor, ","))
            break;
    }
    return accept(cursor, ")") ? CORELANE_OK : fail_syntax(err);
}

static corelane_status parse_type(struct npy_text *cursor, struct npy_header *header,
                                  corelane_error *err) {
    char descr[32] = "";
    if (accept(cursor, "["))
        return fail(err, CORELANE_FORMAT, "structured arrays are not supported");
    if (!accept_string(cursor, descr, sizeof descr))
        return fail_syntax(err);
    header->is_swapped = descr[0] == '>';
    const char *code = descr + (descr[0] && strchr("<>|=", descr[0]));
    for (header->dtype = CORELANE_BOOL; header->dtype <= CORELANE_FLOAT64; header->dtype++) {
        char kind = corelane_dtype_name(header->dtype)[0];
        char size = (char)('0' + corelane_dtype_size(header->dtype));
        if (strcmp(code, (char[]){kind, size, 0}) == 0)
            return CORELANE_OK;
    }
    const char *kind = code[0] == 'O'                     ? "object"
                       : code[0] == 'c'                   ? "complex"
                       : code[0] == 'U' || code[0] == 'S' ? "text"
                                                          : "such";
    return fail(err, CORELANE_FORMAT, "the element type is '%s'; %s arrays are not supported",
                excerpt(descr).text, kind);
}

static corelane_status parse_header(struct npy_text cursor, struct npy_header *header,
                                    corelane_error *err) {
    if (!accept(&cursor, "{"))
        return fail_syntax(err);
    for (char key[16] = ""; accept_string(&cursor, key, sizeof key);) {
        if (!accept(&cursor, ":"))
            return fail_syntax(err);
        if (strcmp(key, "descr") == 0) {
            TRY(parse_type(&cursor, header, err));
        } else if (strcmp(key, "shape") == 0) {
            TRY(parse_shape(&cursor, header, err));
        } else if (strcmp(key, "fortran_order") == 0) {
            header->is_fortran = accept(&cursor, "True");
            header->has_order = header->is_fortran || accept(&cursor, "False");
        } else {
            return fail_syntax(err);
        }
        if (!accept(&cursor, ","))
            break;
    }
    bool is_whole = accept(&cursor, "}") && header->dtype && header->has_order && header->has_shape;
    return is_whole ? CORELANE_OK : fail_syntax(err);
}

static corelane_status read_header(const struct reader *reader, const uint8_t *head,
                                   size_t head_bytes, size_t start, size_t end,
                                   struct npy_header *header, corelane_error *err) {
    if (end <= head_bytes)
        return parse_header((struct npy_text){(const char *)head + start, (const char *)head + end},
                            header, err);
    char *text = malloc(end);
    if (!text)
        return fail_memory(err);
    size_t done;
    corelane_status status = reader_peek(reader, text, end, &done, err);
    if (status == CORELANE_OK)
        status = done < end
                     ? fail(err, CORELANE_FORMAT, "the npy header is truncated")
                     : parse_header((struct npy_text){text + start, text + end}, header, err);
    free(text);
    return status;
}

static corelane_status lay_out(struct reader *reader, const struct npy_header *header,
                               corelane_error *err) {
    int ndim = header->ndim;
    int64_t shape[CORELANE_MAX_DIMS] = {0};
    for (int i = 0; i < ndim; i++)
        shape[i] = header->shape[header->is_fortran ? ndim - 1 - i : i];
    TRY(reader_set_stored(reader, header->dtype, ndim, shape, err));
    for (int i = 0; header->is_fortran && i < ndim; i++)
        reader->axes.from[i] = ndim - 1 - i;
    return reader_place_channels(reader, err);
}

static bool probe(const struct file_head *head) {
    return memcmp(head->data, "\x93NUMPY", 6) == 0;
}

static corelane_status open_npy(struct reader *reader, const struct file_head *head,
                                corelane_error *err) {
    int version = head->data[6];
    if (version < 1 || version > 3)
        return fail(err, CORELANE_FORMAT, "npy version %d is not supported", version);
    uint32_t length = 0;
    size_t length_bytes = version == 1 ? 2 : 4, start = 8 + length_bytes;
    memcpy(&length, head->data + 8, length_bytes);
    if (length > NPY_MAX_HEADER_BYTES)
        return fail(err, CORELANE_FORMAT, "the npy header is over the limit of %s",
                    bytes_text(NPY_MAX_HEADER_BYTES).text);
    struct npy_header header = {0};
    TRY(read_header(reader, head->data, head->bytes, start, start + length, &header, err));
    reader->raw = (struct raw_layout){.offset_bytes = (int64_t)(start + length),
                                      .dtype = header.dtype,
                                      .samples = 1,
                                      .is_swapped = header.is_swapped};
    TRY(lay_out(reader, &header, err));
    return raw_open(reader, err);
}

const struct format format_npy = {
    .name = "npy",
    .suffixes = (const struct format_suffix[]){{".npy"}, {".npy.gz"}, {0}},
    .reads_gzip = true,
    .is_primary = true,
    .is_self_contained = true,
    .monai_readers = MONAI_NUMPY,
    .probe = probe,
    .open = open_npy,
    .plan_read = raw_plan_read,
    .read_box = raw_read_box,
    .writer = &npy_writer,
};

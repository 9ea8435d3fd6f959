#include "kernels/io/dicom/elements.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/io/convert.h"

#define TAG_META_GROUP 0x00020000
#define TAG_ITEM_END 0xFFFEE00D
#define TAG_SEQUENCE_END 0xFFFEE0DD
#define SHORT_HEADER_BYTES 8
#define LONG_HEADER_BYTES 12
/* The standard allows a number 16 characters, and some writers take more. */
#define NUMBER_MAX_BYTES 48
#define NO_END (-1)

/* ---- The window ---- */

/* Makes `bytes` at `offset` visible, or as many as there are. It never reads anything twice, since
 * a deflated file could not go back. */
static corelane_status look(struct walker *walker, int64_t offset, size_t bytes,
                            const uint8_t **data, size_t *seen, corelane_error *err) {
    int64_t end = walker->window_at + (int64_t)walker->window_bytes;
    if (offset < walker->window_at || offset + (int64_t)bytes > end) {
        size_t kept = offset >= walker->window_at && offset < end ? (size_t)(end - offset) : 0,
               done;
        memmove(walker->window, walker->window + walker->window_bytes - kept, kept);
        TRY(contents_read_some(walker->contents, offset + (int64_t)kept, walker->window + kept,
                               sizeof walker->window - kept, &done, err));
        walker->window_at = offset;
        walker->window_bytes = kept + done;
    }
    size_t skipped = (size_t)(offset - walker->window_at);
    *data = walker->window + skipped;
    *seen = min_u64(bytes, walker->window_bytes - skipped);
    return CORELANE_OK;
}

/* ---- Walking ---- */

static uint32_t get_number(const uint8_t *data, int bytes, bool is_big_endian) {
    uint32_t number = 0;
    for (int i = 0; i < bytes; i++)
        number = number << 8 | data[is_big_endian ? i : bytes - 1 - i];
    return number;
}

static bool is_capital(uint8_t letter) {
    return letter >= 'A' && letter <= 'Z';
}

static bool has_long_length(const char vr[2]) {
    return vr[0] == 'O' || (vr[0] == 'S' && (vr[1] == 'Q' || vr[1] == 'V')) ||
           (vr[0] == 'U' && strchr("CNRTV", vr[1]));
}

static corelane_status parse_header(const uint8_t *data, size_t bytes, struct element *element,
                                    corelane_error *err) {
    bool is_big = element->encoding.is_big_endian;
    if (bytes < SHORT_HEADER_BYTES)
        return fail_cut_short(err);
    element->tag = get_number(data, 2, is_big) << 16 | get_number(data + 2, 2, is_big);
    element->at += SHORT_HEADER_BYTES;
    /* Some writers declare explicit VR and then leave it out. */
    if (element->encoding.is_implicit || element->tag >= TAG_ITEM || !is_capital(data[4]) ||
        !is_capital(data[5])) {
        element->bytes = get_number(data + 4, 4, is_big);
        return CORELANE_OK;
    }
    memcpy(element->vr, data + 4, 2);
    if (!has_long_length(element->vr)) {
        element->bytes = get_number(data + 6, 2, is_big);
        return CORELANE_OK;
    }
    if (bytes < LONG_HEADER_BYTES)
        return fail_cut_short(err);
    element->bytes = get_number(data + SHORT_HEADER_BYTES, 4, is_big);
    element->at += LONG_HEADER_BYTES - SHORT_HEADER_BYTES;
    if (memcmp(element->vr, "UN", 2) == 0)
        element->encoding = (struct encoding){.is_implicit = true};
    return CORELANE_OK;
}

/* Sequences hold items, and items hold anything else. */
static bool belongs(const struct element *element) {
    return (element->tag == TAG_ITEM) == (element->parent && element->parent->tag != TAG_ITEM);
}

/* `model` has what the elements of one level share. Without `visit`, they are only stepped over. */
static corelane_status walk_level(struct walker *walker, const struct element *model, int64_t end,
                                  element_fn *visit, void *context, corelane_error *err) {
    if (model->depth > ELEMENT_MAX_DEPTH)
        return fail(err, CORELANE_FORMAT, "the DICOM file nests sequences more than %d deep",
                    ELEMENT_MAX_DEPTH / 2);
    bool is_meta = model->tag == TAG_META_GROUP;
    for (struct element element = *model;
         !element.is_last && (end == NO_END || walker->at < end);) {
        element = *model;
        int64_t start = element.at = walker->at;
        const uint8_t *header;
        size_t seen;
        TRY(look(walker, start, LONG_HEADER_BYTES, &header, &seen, err));
        if ((seen == 0 && !model->parent) ||
            (is_meta && (seen < 2 || memcmp(header, "\2", 2) != 0)))
            return CORELANE_OK;
        TRY(parse_header(header, seen, &element, err));
        walker->at = element.at;
        if (element.tag == TAG_ITEM_END || element.tag == TAG_SEQUENCE_END) {
            element.is_last = end == NO_END && model->parent;
            continue;
        }
        bool is_delimited = element.bytes == ELEMENT_UNDEFINED_LENGTH;
        int64_t value_end = is_delimited ? NO_END : element.at + element.bytes;
        if (!belongs(&element) || (end != NO_END && value_end > end))
            return fail(err, CORELANE_FORMAT, "the DICOM file is damaged at byte %" PRId64, start);
        if (value_end > contents_most_bytes(walker->contents))
            return fail_cut_short(err);
        if (visit)
            TRY(visit(context, &element, err));
        if (element.is_entered || is_delimited) {
            struct element inner = {
                .encoding = element.encoding, .parent = &element, .depth = element.depth + 1};
            TRY(walk_level(walker, &inner, value_end, element.is_entered ? visit : NULL, context,
                           err));
        }
        walker->at = is_delimited ? walker->at : value_end;
    }
    return CORELANE_OK;
}

corelane_status elements_walk_meta(struct walker *walker, element_fn *visit, void *context,
                                   corelane_error *err) {
    return walk_level(walker, &(struct element){TAG_META_GROUP}, NO_END, visit, context, err);
}

corelane_status elements_walk(struct walker *walker, struct encoding encoding, element_fn *visit,
                              void *context, corelane_error *err) {
    return walk_level(walker, &(struct element){.encoding = encoding}, NO_END, visit, context, err);
}

/* ---- Values ---- */

static size_t value_bytes(const struct element *element) {
    return element->bytes == ELEMENT_UNDEFINED_LENGTH ? 0 : element->bytes;
}

corelane_status element_read(struct walker *walker, const struct element *element, void *to,
                             size_t bytes, corelane_error *err) {
    size_t wanted = min_u64(bytes, value_bytes(element));
    memset((uint8_t *)to + wanted, 0, bytes - wanted);
    for (size_t done = 0, seen; done < wanted; done += seen) {
        const uint8_t *data;
        TRY(look(walker, element->at + (int64_t)done, min_u64(wanted - done, sizeof walker->window),
                 &data, &seen, err));
        if (seen == 0)
            return fail_cut_short(err);
        memcpy((uint8_t *)to + done, data, seen);
    }
    return CORELANE_OK;
}

corelane_status element_read_text(struct walker *walker, const struct element *element, char *text,
                                  size_t capacity, corelane_error *err) {
    text[capacity - 1] = '\0';
    TRY(element_read(walker, element, text, capacity - 1, err));
    size_t begin = strspn(text, " "), end = begin;
    while ((uint8_t)text[end] >= ' ')
        end++;
    while (end > begin && text[end - 1] == ' ')
        end--;
    memmove(text, text + begin, end - begin);
    text[end - begin] = '\0';
    return CORELANE_OK;
}

/* A worker stays in the C locale, in which strtod takes a decimal point. */
static corelane_status parse_numbers(struct walker *walker, const struct element *element,
                                     double *numbers, int count, int *found, corelane_error *err) {
    struct element rest = *element;
    rest.bytes = (uint32_t)value_bytes(element);
    for (*found = 0; *found < count; ++*found) {
        char text[NUMBER_MAX_BYTES + 1] = "", *end;
        TRY(element_read(walker, &rest, text, NUMBER_MAX_BYTES, err));
        size_t length = strspn(text, "0123456789+-.eE ");
        double number = strtod(text, &end);
        if (*found == 0 && !text[strspn(text, " \\")])
            *found = -1;
        if (end == text || !isfinite(number) || end + strspn(end, " ") != text + length ||
            (text[length] && text[length] != '\\'))
            break;
        numbers[*found] = number;
        length = min_u64(length + 1, rest.bytes);
        rest.at += (int64_t)length;
        rest.bytes -= (uint32_t)length;
    }
    return CORELANE_OK;
}

corelane_status element_read_numbers(struct walker *walker, const struct element *element,
                                     enum number_type type, double *numbers, int count, int *found,
                                     corelane_error *err) {
    if (type == NUMBER_TEXT)
        return parse_numbers(walker, element, numbers, count, found, err);
    size_t size = type == NUMBER_US ? 2 : type == NUMBER_UL ? 4 : 8;
    struct element one = *element;
    *found = value_bytes(element) ? 0 : -1;
    for (; *found >= 0 && *found < count && (size_t)(*found + 1) * size <= value_bytes(element);
         ++*found, one.at += (int64_t)size) {
        union {
            uint16_t half;
            uint32_t word;
            double real;
        } value;
        TRY(element_read(walker, &one, &value, size, err));
        if (element->encoding.is_big_endian)
            convert_swap(&value, size, 1);
        double number = size == 2 ? value.half : size == 4 ? value.word : value.real;
        if (!isfinite(number))
            break;
        numbers[*found] = number;
    }
    return CORELANE_OK;
}

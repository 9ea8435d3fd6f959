/* Walks the elements of a DICOM data set by their structure. It needs no dictionary of tags: the
 * visitor knows the few that it wants, and all else is stepped over. */
#pragma once

#include "kernels/io/dicom/contents.h"

#define ELEMENT_MAX_DEPTH 64 /* a sequence and its item count as two */
#define ELEMENT_UNDEFINED_LENGTH UINT32_MAX
#define TAG_ITEM 0xFFFEE000

struct encoding {
    bool is_implicit, is_big_endian;
};

/* A sequence's items, and the fragments of compressed pixels, are elements too. */
struct element {
    uint32_t tag; /* the group, and then the number in it */
    char vr[2];   /* zeros if implicit */
    uint32_t bytes;
    int64_t at; /* of the value */
    struct encoding encoding;
    const struct element *parent; /* NULL at the top */
    int depth;

    /* The visitor sets these. */
    bool is_entered; /* what it holds is visited too */
    bool is_last;    /* the walk ends after it */
};

typedef corelane_status element_fn(void *context, struct element *element, corelane_error *err);

struct walker {
    struct contents *contents;
    int64_t at; /* of the next element */

    int64_t window_at;
    size_t window_bytes;
    uint8_t window[INPUT_HEAD_BYTES];
};

/* Goes from `walker->at` through the meta group, which is always explicit and little-endian. */
corelane_status elements_walk_meta(struct walker *walker, element_fn *visit, void *context,
                                   corelane_error *err);

/* Goes from `walker->at` to the end of the contents, or to an element that is marked as last. */
corelane_status elements_walk(struct walker *walker, struct encoding encoding, element_fn *visit,
                              void *context, corelane_error *err);

/* Copies the start of the value, and pads `to` with zeros. */
corelane_status element_read(struct walker *walker, const struct element *element, void *to,
                             size_t bytes, corelane_error *err);

/* The text up to its first control character, without the spaces around it. So a length that
 * reaches too far never brings in another element's text. */
corelane_status element_read_text(struct walker *walker, const struct element *element, char *text,
                                  size_t capacity, corelane_error *err);

enum number_type { NUMBER_TEXT, NUMBER_US, NUMBER_UL, NUMBER_FD };

/* Reads the first `count` numbers. `*found` is how many there were before any that is missing or
 * malformed, or -1 if the value is empty. */
corelane_status element_read_numbers(struct walker *walker, const struct element *element,
                                     enum number_type type, double *numbers, int count, int *found,
                                     corelane_error *err);

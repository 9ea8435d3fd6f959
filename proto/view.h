/* Element types and strided views: sizes, layouts and names. Nothing here touches the data. */
#pragma once

#include "proto/error.h"
#include "proto/integers.h"

/* No tensor is larger, so a few sizes can be added without overflow. */
#define VIEW_MAX_BYTES ((int64_t)1 << 46)

/* The `space` of an affine whose world points left, to the back and up, as ITK's does. NIfTI's
 * worlds all point right, to the front and up. */
#define SPACE_LPS (-1)

/* Returns 0 for an unknown name. */
corelane_dtype dtype_from_name(const char *name);

static inline bool dtype_is_float(corelane_dtype dtype) {
    return dtype >= CORELANE_FLOAT16;
}

static inline bool dtype_is_signed_integer(corelane_dtype dtype) {
    return dtype == CORELANE_INT8 || dtype == CORELANE_INT16 || dtype == CORELANE_INT32 ||
           dtype == CORELANE_INT64;
}

/* The smallest type that holds the values of both, as in NumPy, though never float16 for a mix. */
corelane_dtype dtype_common(corelane_dtype a, corelane_dtype b);

/* Rejects a bad type, rank or length, and a size or stride beyond VIEW_MAX_BYTES or not a multiple
 * of the element's size. The other functions take views that passed. */
corelane_status view_check(const corelane_view *view, corelane_error *err);

/* The size of the elements laid side by side. */
int64_t view_bytes(const corelane_view *view);

/* The bytes that the view reaches are [data + *low, data + *high). Both are 0 if it is empty. */
void view_span(const corelane_view *view, int64_t *low, int64_t *high);

bool view_is_contiguous(const corelane_view *view);
bool view_same_shape(const corelane_view *a, const corelane_view *b);
/* The same, but the numbers of channels may differ. */
bool view_same_spatial_shape(const corelane_view *a, const corelane_view *b);

/* Whether two views of one shape have the same strides wherever an axis has several elements. */
bool view_same_strides(const corelane_view *a, const corelane_view *b);

/* The same elements in the same places, with the same marks. */
bool view_is_same(const corelane_view *a, const corelane_view *b);

/* The axes from the slowest in memory to the fastest. An axis that has no say (one element, or
 * stride 0) keeps its place. */
void view_axis_order(const corelane_view *view, int order[CORELANE_MAX_DIMS]);

/* Sets gapless positive strides: in C order, or with the axes in the order that `model` has. */
void view_set_contiguous(corelane_view *view);
void view_set_strides_like(corelane_view *view, const corelane_view *model);

/* The label mark, the affine and its space. */
void view_copy_marks(corelane_view *to, const corelane_view *from);

/* Adds an axis of length 1 at `place`. The view has fewer than CORELANE_MAX_DIMS. */
void view_insert_axis(corelane_view *view, int place);

/* Repeats the view to `shape` by NumPy's rule. Returns false, unchanged, if it does not fit. */
bool view_broadcast(corelane_view *view, int ndim, const int64_t *shape);

/* "(1, 200, 200)". Use as shape_text(...).text within one expression. */
struct shape_text {
    char text[CORELANE_MAX_DIMS * 22 + 4];
};
struct shape_text shape_text(int ndim, const int64_t *shape);

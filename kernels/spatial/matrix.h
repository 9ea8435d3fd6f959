/* Affine maps of up to three axes. A map of fewer leaves the other axes as they are. */
#pragma once

#include "corelane_types.h"

/* Point p goes to at[i][0] * p[0] + at[i][1] * p[1] + at[i][2] * p[2] + at[i][3]. */
struct matrix {
    double at[3][4];
};

static inline struct matrix matrix_identity(void) {
    return (struct matrix){{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}};
}

/* Applies `second` to the result of `first`. */
struct matrix matrix_product(struct matrix second, struct matrix first);

/* Returns false for a map that is singular or not finite. */
bool matrix_invert(struct matrix map, struct matrix *inverse);

/* A view's map from index to world. */
struct matrix matrix_of_view(const corelane_view *view);
void matrix_to_view(struct matrix map, corelane_view *view);

/* The products of the first `axes` columns of `a` with those of `b` and with its offset: the
 * transpose of a's linear part, applied after b. */
struct matrix matrix_project(struct matrix a, struct matrix b, int axes);

/* The map with its results multiplied by `factor`. */
struct matrix matrix_scaled(struct matrix map, double factor);

/* What takes a length in one unit to another, given the millimetres in each. A unit that is not
 * stated, and so 0, is taken to be the other. */
static inline double unit_ratio(double from, double to) {
    return from > 0 && to > 0 ? from / to : 1;
}

/* Products of any size and layout on one thread, by our own kernels or by the BLAS. */
#pragma once

#include "kernels/linalg/matrices.h"

/* Chosen for a whole product and used for each of its parts, so that the bytes which our own
 * kernels give do not depend on where it was cut. */
struct product_method {
    bool uses_blas, packs_a, packs_b;
    size_t scratch_bytes; /* a multiple of 64 */
};

/* These two look at no data. */
struct product_method product_choose(const struct product *product);
double product_cost_ns(const struct product *product);

void product_run(const struct product *product, const struct product_method *method, void *scratch);

/* The rows [row, row + m) and columns [column, column + n) of the result. */
static inline struct product product_part(struct product p, int64_t row, int64_t m, int64_t column,
                                          int64_t n) {
    p.a = matrices_from(p.a, 0, row, 0);
    p.b = matrices_from(p.b, 0, 0, column);
    p.c = matrices_from(p.c, 0, row, column);
    p.m = m;
    p.n = n;
    return p;
}

/* The product of an LU's pivots, which may leave the range of a double on its way. */
#pragma once

#include <math.h>
#include <stdbool.h>

/* Start with a fraction of 1. */
struct determinant {
    double fraction;
    long exponent;
};

static inline void determinant_take(struct determinant *product, double pivot, bool was_exchanged) {
    pivot = was_exchanged ? -pivot : pivot;
    if (!isnormal(product->fraction * pivot) && isfinite(pivot) && isfinite(product->fraction)) {
        int of_product, of_pivot;
        product->fraction = frexp(product->fraction, &of_product);
        pivot = frexp(pivot, &of_pivot);
        product->exponent += of_product + of_pivot;
    }
    product->fraction *= pivot;
}

/* A singular matrix has +0. */
static inline double determinant_value(struct determinant product) {
    return (product.exponent ? scalbln(product.fraction, product.exponent) : product.fraction) +
           0.0;
}

/* The inner loop of argmin and argmax. */
#pragma once

#include "kernels/simd/isa.h"

struct candidates {
    const void *values;
    int64_t count;
    const double *places; /* or NULL for first, first + step, ... */
    double first, step;
};

struct best_kernels {
    /* Each candidate takes the place of its `best` if it is greater, or less with `is_least`. NaN
     * beats any number, and among equals the lower place wins. */
    void (*keep)(double *best, double *places, const struct candidates *row, bool is_least);
};
ISA_DECLARE(best_kernels)

/* The same for 64-bit integers. */
void best_keep_integers(uint64_t *best, double *places, const struct candidates *row, bool is_least,
                        bool is_unsigned);

/* One element at a time, for the references that tests compare kernels with. A place counts the
 * elements of a view in C order, whatever its strides. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "kernels/pointwise/stage.h"
#include "kernels/simd/isa.h"
#include "tests/support/check.h"

static inline void *element_at(const corelane_view *view, int64_t place) {
    char *at = view->data;
    for (int axis = view->ndim - 1; axis >= 0; place /= view->shape[axis--])
        at += place % view->shape[axis] * view->strides[axis];
    return at;
}

static inline double value_at(const corelane_view *view, int64_t place) {
    double value;
    cast_row(view->dtype, element_at(view, place), CORELANE_FLOAT64, &value, 1);
    return value;
}

static inline void set_value_at(const corelane_view *view, int64_t place, double value) {
    cast_row(CORELANE_FLOAT64, &value, view->dtype, element_at(view, place), 1);
}

/* Gives the index along each axis. */
static inline void position_of(const corelane_view *view, int64_t place, int64_t *position) {
    for (int axis = view->ndim - 1; axis >= 0; place /= view->shape[axis--])
        position[axis] = place % view->shape[axis];
}

static inline int64_t place_of(const corelane_view *view, const int64_t *position) {
    int64_t place = 0;
    for (int axis = 0; axis < view->ndim; axis++)
        place = place * view->shape[axis] + position[axis];
    return place;
}

/* Exactly `bytes`, so that a sanitizer sees any access beyond. Every float in it starts as NaN. */
static inline void *allocate_nans(size_t bytes) {
    void *memory;
    require(posix_memalign(&memory, LINE_BYTES, bytes) == 0);
    return memset(memory, 0xff, bytes);
}

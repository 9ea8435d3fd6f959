/* Arithmetic on places and directions in space. */
#pragma once

#include <math.h>

static inline double vector_dot(const double a[3], const double b[3]) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static inline double vector_length(const double a[3]) {
    return sqrt(vector_dot(a, a));
}

static inline double vector_distance(const double a[3], const double b[3]) {
    return vector_length((double[]){a[0] - b[0], a[1] - b[1], a[2] - b[2]});
}

static inline void vector_cross(const double a[3], const double b[3], double product[3]) {
    for (int i = 0; i < 3; i++)
        product[i] = a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3];
}

/* The size of a voxel along an axis. */
static inline double column_length(const double affine[4][4], int axis) {
    return hypot(hypot(affine[0][axis], affine[1][axis]), affine[2][axis]);
}

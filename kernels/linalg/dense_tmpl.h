/* The table of vector kernels for one type. The including file defines `real`, `vec`, the integers
 * of their size `lane_int` and `vec_int`, VEC(function) and DENSE_TABLE. */
#pragma once

#include "kernels/linalg/dense.h"
#include "kernels/simd/halves.h"
#include "kernels/simd/transpose.h"

#define REAL_BYTES ((int64_t)sizeof(real))
#define WORDS (REAL_BYTES / 4)
#define LANES (VEC_BYTES / REAL_BYTES)
#define IS_FLOAT (REAL_BYTES == 4)
#define QUAD (16 / REAL_BYTES) /* the elements that one transposed access takes from a line */

/* Unrolling keeps arrays of vectors in registers. */
#if SIMD_IS_CHECKING
#define UNROLLED(...) for (__VA_ARGS__)
#define UNROLLED_4(...) for (__VA_ARGS__)
#define ROLLED(...) for (__VA_ARGS__)
#else
#define UNROLLED(...) _Pragma("GCC unroll 16") for (__VA_ARGS__)
#define UNROLLED_4(...) _Pragma("GCC unroll 4") for (__VA_ARGS__)
#define ROLLED(...) _Pragma("GCC unroll 1") for (__VA_ARGS__)
#endif

SIMD_INLINE real *real_at(char *data) {
    return (real *)data;
}

SIMD_INLINE vec_int lane_numbers(void) {
    vec_int numbers = {0};
    UNROLLED (int l = 0; l < LANES; l++)
        numbers[l] = l;
    return numbers;
}

/* NaN in each lane where `mark` is NaN or `v` is not finite; otherwise 0. */
SIMD_INLINE vec mark_non_finite(vec mark, vec v) {
    return (vec)((vec_int)mark | (vec_int)(v * 0));
}

SIMD_INLINE vec_int is_marked(vec mark) {
    return ~(vec_int)(mark == 0);
}

/* These may point past an array, so they add as integers. */
SIMD_INLINE void fetch_to_l1(const char *base, int64_t offset) {
    __builtin_prefetch((const void *)((intptr_t)base + offset), 0, 3); /* NOLINT(*-int-to-ptr) */
}

SIMD_INLINE void fetch_to_l2(const char *base, int64_t offset) {
    __builtin_prefetch((const void *)((intptr_t)base + offset), 0, 2); /* NOLINT(*-int-to-ptr) */
}

/* Later parts use earlier ones. */
#include "kernels/linalg/lanes_tmpl.h"
#include "kernels/linalg/tiles_tmpl.h"

#include "kernels/linalg/blocks_tmpl.h"
#include "kernels/linalg/dots_tmpl.h"
#include "kernels/linalg/jacobi_tmpl.h"
#include "kernels/linalg/panel_tmpl.h"
#include "kernels/linalg/problems_tmpl.h"
#include "kernels/linalg/squares_tmpl.h"
#include "kernels/linalg/substitute_tmpl.h"
#include "kernels/linalg/tiny_tmpl.h"

/* Copies LANES columns of `from`, which are contiguous, and returns how many rows that covered. */
static int64_t copy_transposed_strip(struct matrices to, struct matrices from, int64_t rows) {
    char *lines[LANES];
    for (int l = 0; l < LANES; l++)
        lines[l] = from.data + l * from.column;
    int64_t i = 0;
    for (; i + QUAD <= rows; i += QUAD) {
        vec v[QUAD];
        VEC(load_transposed)(v, lines, i * REAL_BYTES);
        for (int e = 0; e < QUAD; e++)
            VEC(store)(to.data + (i + e) * to.row, v[e]);
    }
    return i;
}

static void copy_elements(struct matrices to, struct matrices from, int64_t rows, int64_t columns) {
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            real_at(to.data + i * to.row)[j] = *real_at(matrices_from(from, 0, i, j).data);
}

static void copy(corelane_dtype dtype, struct matrices to, struct matrices from, int64_t rows,
                 int64_t columns) {
    enum { BAND_ROWS = 128 }; /* whose half-written cache lines wait in L1 for the next strip */
    (void)dtype;
    if (from.column == REAL_BYTES) {
        for (int64_t i = 0; i < rows; i++, to.data += to.row, from.data += from.row) {
            int64_t j = 0;
            for (; j + LANES <= columns; j += LANES)
                VEC(store)(real_at(to.data) + j, VEC(load)(real_at(from.data) + j));
            if (j < columns) {
                vec tail = VEC(load_first)(real_at(from.data) + j, columns - j);
                VEC(store_first)(real_at(to.data) + j, tail, columns - j);
            }
        }
        return;
    }
    for (int64_t i = 0; i < rows; i += BAND_ROWS) {
        int64_t height = min_i64(rows - i, BAND_ROWS), j = 0;
        for (; from.row == REAL_BYTES && j + LANES <= columns; j += LANES) {
            int64_t done = copy_transposed_strip(matrices_from(to, 0, i, j),
                                                 matrices_from(from, 0, i, j), height);
            copy_elements(matrices_from(to, 0, i + done, j), matrices_from(from, 0, i + done, j),
                          height - done, LANES);
        }
        copy_elements(matrices_from(to, 0, i, j), matrices_from(from, 0, i, j), height,
                      columns - j);
    }
}

static bool is_finite(corelane_dtype dtype, struct matrices x, int64_t rows, int64_t columns) {
    (void)dtype;
    vec mark = {0};
    for (int64_t i = 0; i < rows; i++) {
        const real *row = real_at(x.data + i * x.row);
        int64_t j = 0;
        for (; j + LANES <= columns; j += LANES)
            mark = mark_non_finite(mark, VEC(load)(row + j));
        if (j < columns)
            mark = mark_non_finite(mark, VEC(load_first)(row + j, columns - j));
    }
    return !vec_any((vi32)is_marked(mark));
}

static void exchange(struct matrices x, int64_t columns, const int32_t *pivots, int64_t first,
                     int64_t end) {
    for (int64_t i = first; i < end; i++) {
        real *a = real_at(x.data + i * x.row), *b = real_at(x.data + pivots[i] * x.row);
        int64_t j = 0;
        for (; j + LANES <= columns; j += LANES) {
            vec from_a = VEC(load)(a + j);
            VEC(store)(a + j, VEC(load)(b + j));
            VEC(store)(b + j, from_a);
        }
        if (j < columns) {
            vec from_a = VEC(load_first)(a + j, columns - j);
            VEC(store_first)(a + j, VEC(load_first)(b + j, columns - j), columns - j);
            VEC(store_first)(b + j, from_a, columns - j);
        }
    }
}

const struct DENSE_TABLE SIMD_NAME(DENSE_TABLE) = {{
    .lanes = LANES,
    .multiply = multiply,
    .multiply_tiny = multiply_tiny,
    .multiply_dots = multiply_dots,
    .multiply_large = multiply_large,
    .substitute = substitute,
    .solve = solve,
    .solve_problems = solve_problems,
    .factor_leaf = factor_leaf,
    .copy = copy,
    .is_finite = is_finite,
    .exchange = exchange,
}};

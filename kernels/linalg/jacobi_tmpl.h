/* Jacobi's rotations, with one matrix in each lane. Part of dense_tmpl.h.
 *
 * Sweeps go on until no lane turns. A lane that is done turns by exactly nothing, so its result
 * does not depend on its neighbours, but for the signs of zeros. */
#pragma once

#include <float.h>

#define REAL_EPSILON ((real)(IS_FLOAT ? FLT_EPSILON : DBL_EPSILON))
/* The sweeps converge quadratically, and a dozen is many. */
#define MAX_SWEEPS 60

struct rotation {
    vec tangent, cosine, sine;
};

/* The smaller turn that makes the symmetric (pp, pq; pq, qq) diagonal, in the lanes that turn. */
SIMD_INLINE struct rotation rotation_for(vec pp, vec qq, vec pq, vec_int turns) {
    vec gap = qq - pp, twice = pq + pq, root = VEC(sqrt)(VEC(fma)(gap, gap, twice * twice));
    vec tangent = VEC(select)(turns, twice / (gap + VEC(select)(gap < 0, -root, root)), (vec){0});
    vec cosine = 1 / VEC(sqrt)(VEC(fma)(tangent, tangent, VEC(splat)(1)));
    return (struct rotation){tangent, cosine, tangent * cosine};
}

SIMD_INLINE void rotate(struct rotation by, vec *p, vec *q) {
    vec from_p = *p, from_q = *q;
    *p = VEC(fma)(by.cosine, from_p, -by.sine * from_q);
    *q = VEC(fma)(by.cosine, from_q, by.sine * from_p);
}

SIMD_INLINE void rotate_columns(struct rotation by, struct grid x, int64_t rows, int64_t p,
                                int64_t q) {
    for (int64_t i = 0; i < rows; i++)
        rotate(by, grid_at(x, i, p), grid_at(x, i, q));
}

SIMD_INLINE void set_identity(struct grid x, int64_t n) {
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++)
            *grid_at(x, i, j) = VEC(splat)((real)(i == j));
}

/* Divides each lane by a power of two that brings its largest element near 1, so that no square
 * overflows, and returns that power. Lanes that are `bad` become 0. */
SIMD_INLINE vec normalise(vec *elements, int64_t count, vec_int is_bad) {
    vec largest = VEC(splat)((real)(IS_FLOAT ? FLT_MIN : DBL_MIN));
    for (int64_t at = 0; at < count; at++) {
        elements[at] = VEC(select)(is_bad, (vec){0}, elements[at]);
        largest = VEC(max)(magnitude(elements[at]), largest);
    }
    vec power = (vec)((vec_int)largest & (vec_int)VEC(splat)(INFINITY)), factor = 1 / power;
    for (int64_t at = 0; at < count; at++)
        elements[at] *= factor;
    return power;
}

SIMD_INLINE vec *lower_at(struct grid a, int64_t i, int64_t j) {
    return i > j ? grid_at(a, i, j) : grid_at(a, j, i);
}

/* Makes a normalised symmetric matrix, held in its lower triangle, diagonal. The first `rows` rows
 * of v turn with it. */
SIMD_INLINE void diagonalise(struct grid a, int64_t n, struct grid v, int64_t rows) {
    bool has_turned = true;
    for (int sweep = 0; has_turned && sweep < MAX_SWEEPS; sweep++) {
        has_turned = false;
        for (int64_t p = 0; p < n; p++)
            for (int64_t q = p + 1; q < n; q++) {
                vec *pp = grid_at(a, p, p), *qq = grid_at(a, q, q), pq = *grid_at(a, q, p);
                vec_int turns = magnitude(pq) > REAL_EPSILON / 8;
                if (!vec_any((vi32)turns))
                    continue;
                has_turned = true;
                struct rotation by = rotation_for(*pp, *qq, pq, turns);
                *pp = VEC(fma)(-by.tangent, pq, *pp);
                *qq = VEC(fma)(by.tangent, pq, *qq);
                *grid_at(a, q, p) = VEC(select)(turns, (vec){0}, pq);
                for (int64_t i = 0; i < n; i++)
                    if (i != p && i != q)
                        rotate(by, lower_at(a, i, p), lower_at(a, i, q));
                rotate_columns(by, v, rows, p, q);
            }
    }
}

SIMD_INLINE vec column_dot(struct grid a, int64_t p, struct grid b, int64_t q, int64_t rows) {
    vec sum = {0};
    for (int64_t i = 0; i < rows; i++)
        sum = VEC(fma)(*grid_at(a, i, p), *grid_at(b, i, q), sum);
    return sum;
}

/* Turns the columns of a normalised (m, n) until they are orthogonal, and those of v (n, n) with
 * them. Their lengths are then the singular values. */
static void orthogonalise(struct grid a, int64_t m, int64_t n, struct grid v) {
    /* What is left of a dependent column is rounding, which would turn for ever. */
    const real noise = REAL_EPSILON * REAL_EPSILON / 64;
    const real tolerance = REAL_EPSILON * REAL_EPSILON * (real)m;
    bool has_turned = true;
    for (int sweep = 0; has_turned && sweep < MAX_SWEEPS; sweep++) {
        has_turned = false;
        for (int64_t p = 0; p < n; p++)
            for (int64_t q = p + 1; q < n; q++) {
                vec pp = {0}, qq = {0}, pq = {0};
                for (int64_t i = 0; i < m; i++) {
                    vec from_p = *grid_at(a, i, p), from_q = *grid_at(a, i, q);
                    pp = VEC(fma)(from_p, from_p, pp);
                    qq = VEC(fma)(from_q, from_q, qq);
                    pq = VEC(fma)(from_p, from_q, pq);
                }
                vec_int turns = (VEC(min)(pp, qq) > noise) & (pq * pq > tolerance * pp * qq);
                if (!vec_any((vi32)turns))
                    continue;
                has_turned = true;
                struct rotation by = rotation_for(pp, qq, pq, turns);
                rotate_columns(by, a, m, p, q);
                rotate_columns(by, v, n, p, q);
            }
    }
}

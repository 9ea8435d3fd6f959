/* Products with one column, for which a tile would use one lane. Part of dense_tmpl.h. */
#pragma once

/* Row i of LANES products with one column, one product in each lane. */
SIMD_INLINE vec dots_sum(const struct product *p, int64_t item, int64_t i) {
    char *a[LANES], *b[LANES];
    UNROLLED (int l = 0; l < LANES; l++) {
        a[l] = matrices_from(p->a, item + l, i, 0).data;
        b[l] = matrices_from(p->b, item + l, 0, 0).data;
    }
    vec sum = {0};
    for (int64_t done = 0; done < p->k; done += QUAD) {
        int64_t first = min_i64(done, p->k - QUAD); /* the last quad may repeat terms */
        vec from_a[QUAD], from_b[QUAD];
        VEC(load_transposed)(from_a, a, first * REAL_BYTES);
        VEC(load_transposed)(from_b, b, first * REAL_BYTES);
        UNROLLED (int e = 0; e < QUAD; e++)
            if (first + e >= done)
                sum = VEC(fma)(from_a[e], from_b[e], sum);
    }
    return sum;
}

/* For short sums. They are those of the tiles, term for term, so the bytes are the same. */
static bool try_short_dots(struct product p) {
    if (p.n != 1 || p.k < QUAD || p.count < LANES || p.a.column != REAL_BYTES ||
        p.b.row != REAL_BYTES)
        return false;
    for (int64_t done = 0; done < p.count; done += LANES) {
        int64_t item = min_i64(done, p.count - LANES);
        for (int64_t i = 0; i < p.m; i++) {
            vec sum = dots_sum(&p, item, i);
            char *c = matrices_from(p.c, item, i, 0).data;
            if (p.c.item == REAL_BYTES)
                VEC(store)(c, sum);
            else
                for (int l = 0; l < LANES; l++)
                    *real_at(c + l * p.c.item) = sum[l];
        }
    }
    return true;
}

SIMD_INLINE real sum_of_lanes(vec v) {
    real __attribute__((vector_size(16))) quads[VEC_BYTES / 16];
    memcpy(quads, &v, sizeof v);
    UNROLLED (int step = VEC_BYTES / 32; step > 0; step /= 2)
        UNROLLED (int q = 0; q < step; q++)
            quads[q] += quads[q + step];
    real sum = quads[0][0];
    UNROLLED (int e = 1; e < QUAD; e++)
        sum += quads[0][e];
    return sum;
}

SIMD_INLINE real long_dot(const real *a, const real *b, int64_t k) {
    enum { SUMS = 4 };
    vec sum = {0};
    int64_t t = 0;
    if (k >= SUMS * LANES) {
        vec sums[SUMS] = {0};
        ROLLED (; t + SUMS * LANES <= k; t += SUMS * LANES)
            UNROLLED (int s = 0; s < SUMS; s++)
                sums[s] =
                    VEC(fma)(VEC(load)(a + t + s * LANES), VEC(load)(b + t + s * LANES), sums[s]);
        sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
    ROLLED (; t + LANES <= k; t += LANES)
        sum = VEC(fma)(VEC(load)(a + t), VEC(load)(b + t), sum);
    if (t < k)
        sum = VEC(fma)(VEC(load_first)(a + t, k - t), VEC(load_first)(b + t, k - t), sum);
    return sum_of_lanes(sum);
}

static void multiply_dots(const struct product *product) {
    const struct product p = *product;
    for (int64_t item = 0; item < p.count; item++)
        for (int64_t i = 0; i < p.m; i++)
            *real_at(matrices_from(p.c, item, i, 0).data) =
                long_dot(real_at(matrices_from(p.a, item, i, 0).data),
                         real_at(matrices_from(p.b, item, 0, 0).data), p.k);
}

#include "kernels/linalg/product.h"

#include <stdatomic.h>
#include <unistd.h>

#include "kernels/linalg/blas.h"
#include "kernels/linalg/dense.h"

/* The most of b that the tiles sweep at once. */
#define TILES_BLOCK_BYTES (64 << 10)
/* Small matrices of b are packed so many bytes at a time, to be multiplied while still in L1. */
#define PACKED_GROUP_BYTES (8 << 10)
/* The side of the blocks in which operands are copied for the BLAS, if it cannot read them. */
#define BLAS_BLOCK 512

/* Our packed kernel has been measured ahead of OpenBLAS only with AVX-512 and so large an L2. */
bool product_has_large_kernel(void) {
    static atomic_long l2_bytes;
#ifdef _SC_LEVEL2_CACHE_SIZE
    if (l2_bytes == 0)
        l2_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE) | 1;
#endif
    return isa_current() == ISA_AVX512 && l2_bytes >= 2 * DENSE_BLOCK_BYTES;
}

/* The bounds between tiles, blocks and the BLAS are where their times crossed on an Ice Lake, with
 * AVX-512 and with AVX2. */
static enum product_engine engine_for(const struct product *p) {
    int64_t size = real_bytes(p->dtype);
    bool are_dots = p->n == 1 && p->mode == PRODUCT_SETS && p->a.column == size && p->b.row == size;
    if (are_dots && p->k >= 16 && (p->k < 32 || p->m < 4 || p->m * p->k < 512))
        return ENGINE_DOTS;
    if (p->n == 1 && p->k >= 32 && p->m * p->k >= 512)
        return ENGINE_BLAS;
    if (p->k * p->n * size <= TILES_BLOCK_BYTES || p->k <= 16)
        return ENGINE_TILES;
    int64_t least_columns = p->a.column == size ? 1 : 48; /* to pay for a copy of a */
    bool packing_pays = p->m >= (p->n >= 16 ? 4 : 48) && p->n >= least_columns;
    return packing_pays && product_has_large_kernel() ? ENGINE_BLOCKS : ENGINE_BLAS;
}

static int64_t tiles_block_columns(const struct product *p) {
    int64_t columns = TILES_BLOCK_BYTES / (max_i64(p->k, 1) * real_bytes(p->dtype));
    return min_i64(p->n, max_i64(columns / 64 * 64, 64));
}

struct product_method product_choose(const struct product *p) {
    struct product_method method = {engine_for(p)};
    int64_t size = real_bytes(p->dtype);
    if (method.engine == ENGINE_BLOCKS) {
        method.packs_a = p->a.column != size;
        method.scratch_bytes = DENSE_BLOCK_BYTES + method.packs_a * DENSE_BANDS_BYTES;
    } else if (method.engine == ENGINE_BLAS) {
        method.packs_a = !blas_takes(p->dtype, p->a, p->m, p->k);
        method.packs_b = !blas_takes(p->dtype, p->b, p->k, p->n);
        method.scratch_bytes = (method.packs_a + method.packs_b) * size * BLAS_BLOCK * BLAS_BLOCK;
    } else if (method.engine == ENGINE_TILES && p->b.column != size) {
        method.packs_b = true;
        method.scratch_bytes =
            round_up(max_i64(p->k * tiles_block_columns(p) * size, PACKED_GROUP_BYTES), 64);
    }
    return method;
}

double product_cost_ns(const struct product *p) {
    double m = (double)p->m, n = (double)p->n, k = (double)p->k;
    double per_element = (m * k + k * n + m * n) / 30, per_term = m * n * k / 280;
    return (double)p->count * (2 + (per_element + per_term) * (double)real_bytes(p->dtype));
}

static struct matrices pack(corelane_dtype dtype, void *scratch, struct matrices x, int64_t count,
                            int64_t rows, int64_t columns) {
    struct matrices packed = matrices_dense(dtype, scratch, rows, columns);
    for (int64_t item = 0; item < count; item++)
        dense_for(isa_current(), dtype)
            ->copy(dtype, matrices_from(packed, item, 0, 0), matrices_from(x, item, 0, 0), rows,
                   columns);
    return packed;
}

static void run_tiles_packed(const struct product *p, void *scratch) {
    bool is_shared = p->b.item == 0;
    int64_t bytes = p->k * p->n * real_bytes(p->dtype);
    int64_t group = is_shared ? p->count : max_i64(PACKED_GROUP_BYTES / bytes, 1);
    for (int64_t item = 0; item < p->count; item += group) {
        struct product part = product_items(*p, item, min_i64(group, p->count - item));
        part.b = pack(p->dtype, scratch, part.b, is_shared ? 1 : part.count, p->k, p->n);
        if (is_shared)
            part.b.item = 0;
        dense_for(isa_current(), p->dtype)->multiply(&part);
    }
}

static void run_tiles(const struct product *p, const struct product_method *method, void *scratch) {
    if (dense_for(isa_current(), p->dtype)->multiply_tiny(p))
        return;
    int64_t block = tiles_block_columns(p);
    for (int64_t j = 0; j < p->n; j += block) {
        struct product part = product_part(*p, 0, p->m, j, min_i64(block, p->n - j));
        if (method->packs_b && p->k > 0)
            run_tiles_packed(&part, scratch);
        else
            dense_for(isa_current(), p->dtype)->multiply(&part);
    }
}

/* Copies for the BLAS the terms [first, first + k) of one product, as far as it needs that. */
static void run_blas_terms(const struct product *p, const struct product_method *method,
                           char *scratch, int64_t first, int64_t k) {
    struct product part = product_terms(*p, first, k);
    if (method->packs_b) {
        part.b = pack(p->dtype, scratch, part.b, 1, k, p->n);
        scratch += real_bytes(p->dtype) * BLAS_BLOCK * BLAS_BLOCK;
    }
    int64_t block = method->packs_a ? BLAS_BLOCK : BLAS_MAX_LENGTH;
    /* The library cannot step from one row of c to the next if they are too far apart. */
    if (p->c.row / real_bytes(p->dtype) > BLAS_MAX_LENGTH)
        block = 1;
    for (int64_t i = 0; i < p->m; i += block) {
        struct product band = product_part(part, i, min_i64(block, p->m - i), 0, p->n);
        if (method->packs_a)
            band.a = pack(p->dtype, scratch, band.a, 1, band.m, k);
        blas_multiply(&band);
    }
}

static void run_blas(const struct product *p, const struct product_method *method, void *scratch) {
    int64_t columns = method->packs_b ? BLAS_BLOCK : BLAS_MAX_LENGTH;
    int64_t terms = method->packs_a || method->packs_b ? BLAS_BLOCK : BLAS_MAX_LENGTH;
    for (int64_t item = 0; item < p->count; item++)
        for (int64_t j = 0; j < p->n; j += columns) {
            struct product part =
                product_part(product_items(*p, item, 1), 0, p->m, j, min_i64(columns, p->n - j));
            for (int64_t first = 0; first < p->k; first += terms)
                run_blas_terms(&part, method, scratch, first, min_i64(terms, p->k - first));
        }
}

void product_run(const struct product *p, const struct product_method *method, void *scratch) {
    if (p->m == 0 || p->n == 0)
        return;
    switch (method->engine) {
    case ENGINE_TILES:
        run_tiles(p, method, scratch);
        break;
    case ENGINE_DOTS:
        dense_for(isa_current(), p->dtype)->multiply_dots(p);
        break;
    case ENGINE_BLOCKS:
        for (int64_t item = 0; item < p->count; item++) {
            struct product one = product_items(*p, item, 1);
            dense_for(isa_current(), p->dtype)->multiply_large(&one, scratch);
        }
        break;
    case ENGINE_BLAS:
        run_blas(p, method, scratch);
        break;
    }
}

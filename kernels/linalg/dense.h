/* Our own dense kernels, for each instruction set and type. An element's value depends neither on
 * the other matrices of a call nor on how a product is cut into calls. */
#pragma once

#include "kernels/linalg/matrices.h"
#include "kernels/simd/isa.h"

/* The most systems that `solve` handles side by side. */
#define DENSE_MAX_LANES 16

/* The packed block of `multiply_large`, which must stay in L2. A larger one gains a few percent
 * alone, and loses nearly half when two threads of one core share that cache. */
#define DENSE_BLOCK_BYTES (512 << 10)

/* What it needs after that block, if the rows of a are not contiguous. */
#define DENSE_BANDS_BYTES (128 << 10)

#define DENSE_LEAF_BYTES 64

/* LU of a panel no wider than DENSE_LEAF_BYTES, whose rows are contiguous and padded to 16 bytes.
 * It overwrites that padding. The rows stay where they are, for `exchange` to move. The pivots
 * count from 0. */
struct leaf {
    corelane_dtype dtype;
    int64_t rows, columns;
    struct matrices a;
    int32_t *pivots;
    const char *upcoming; /* each column fetches the next `upcoming_bytes` from here */
    int64_t upcoming_bytes;
};

struct dense_kernels {
    int lanes;
    /* Packs nothing, so it is fast while b stays in the cache. The rows of b are contiguous. */
    void (*multiply)(const struct product *product);
    /* For any b. Returns false, having done nothing, unless it has a kernel for so small a shape.
     */
    bool (*multiply_tiny)(const struct product *product);
    /* Sets one column, with vectors along each sum. The rows of a and the column of b are
     * contiguous. */
    void (*multiply_dots)(const struct product *product);
    /* One product of any a and b, through the scratch described above. No length is 0. */
    void (*multiply_large)(const struct product *product, void *scratch);
    void (*substitute)(const struct triangle *triangle);
    /* One system in each lane, by LU with partial pivoting. n is at least 1. */
    void (*solve)(const struct systems *systems, void *scratch);
    /* One problem in each lane. Each matrix of x and `extra` has no gaps. The plain table has NULL,
     * since large_solve is its twin. */
    void (*solve_problems)(const struct problems *problems, void *scratch);
    void (*factor_leaf)(const struct leaf *leaf, void *scratch);
    /* The rows of `to` and `x` are contiguous. */
    void (*copy)(corelane_dtype dtype, struct matrices to, struct matrices from, int64_t rows,
                 int64_t columns);
    bool (*is_finite)(corelane_dtype dtype, struct matrices x, int64_t rows, int64_t columns);
    /* Exchanges each row of x from `first` to `end`, in turn, with the row that `pivots` names. */
    void (*exchange)(struct matrices x, int64_t columns, const int32_t *pivots, int64_t first,
                     int64_t end);
};

struct dense_f32 {
    struct dense_kernels kernels;
};
struct dense_f64 {
    struct dense_kernels kernels;
};
ISA_DECLARE(dense_f32)
ISA_DECLARE(dense_f64)

static inline const struct dense_kernels *dense_for(enum isa isa, corelane_dtype dtype) {
    return dtype == CORELANE_FLOAT32 ? &dense_f32_for(isa)->kernels : &dense_f64_for(isa)->kernels;
}

/* Vectors from one row of a system to the next. Rows a multiple of 8 apart share few cache sets. */
static inline int64_t dense_solve_lead(int64_t columns) {
    return columns > 16 && columns % 8 == 0 ? columns + 2 : columns;
}

static inline size_t dense_leaf_scratch_bytes(int64_t rows) {
    return round_up(rows, DENSE_MAX_LANES) * (DENSE_LEAF_BYTES + sizeof(double) + sizeof(int32_t));
}

/* Enough for the widest set: a, b and the pivots, 64 bytes for each element. */
static inline size_t dense_solve_scratch_bytes(int64_t n, int64_t k) {
    return (size_t)(n * (dense_solve_lead(n) + dense_solve_lead(k) + 1)) * 64;
}

/* Likewise a, b, x, a matrix of turns and two rows. */
static inline size_t dense_problems_scratch_bytes(const struct problems *p) {
    return (size_t)((p->m + p->n) * (dense_solve_lead(p->n) + p->k) + 2 * p->n) * 64;
}

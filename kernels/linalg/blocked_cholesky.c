/* The first phase copies a. Then each column of blocks takes two: its blocks lose what the columns
 * on their left add to them, and the top one is factored; and the others are divided by that
 * factor. */
#include "kernels/linalg/blocked_cholesky.h"

#include <string.h>

#include "kernels/linalg/blas.h"
#include "kernels/linalg/dense.h"
#include "kernels/linalg/lapack.h"

#define BLOCK 256

static int64_t count_blocks(int64_t n) {
    return (n + BLOCK - 1) / BLOCK;
}

static int64_t block_length(const struct cholesky *c, int64_t block) {
    return min_i64(BLOCK, c->n - block * BLOCK);
}

static struct matrices block_at(const struct cholesky *c, int64_t row, int64_t column) {
    return matrices_from(c->l, 0, row * BLOCK, column * BLOCK);
}

int32_t cholesky_phase_count(int64_t n) {
    return (int32_t)(2 * count_blocks(n));
}

int64_t cholesky_phase_extent(int64_t n, int32_t phase) {
    return count_blocks(n) - phase / 2;
}

static void load_rows(const struct cholesky *c, int64_t row) {
    const struct dense_kernels *kernels = dense_for(isa_current(), c->dtype);
    int64_t first = row * BLOCK, end = first + block_length(c, row);
    struct matrices to = block_at(c, row, 0);
    kernels->copy(c->dtype, to, matrices_from(c->a, 0, first, 0), end - first, end);
    for (int64_t i = first; i < end; i++)
        memset(matrices_from(c->l, 0, i, i + 1).data, 0, (size_t)((c->n - i - 1) * c->l.column));
    c->statuses[row] =
        kernels->is_finite(c->dtype, to, end - first, end) ? SOLVE_DONE : SOLVE_NOT_FINITE;
}

static void factor_diagonal(const struct cholesky *c, int64_t column) {
    int64_t width = block_length(c, column);
    struct matrices diagonal = block_at(c, column, column);
    lapack_subtract_square(c->dtype, width, column * BLOCK, block_at(c, column, 0), diagonal);
    /* Some libraries take NaN, which an overflow can leave, for a positive number. */
    bool is_definite =
        lapack_cholesky(c->dtype, width, diagonal) &&
        dense_for(isa_current(), c->dtype)->is_finite(c->dtype, diagonal, width, width);
    if (!is_definite && c->statuses[column] == SOLVE_DONE)
        c->statuses[column] = SOLVE_SINGULAR;
}

void cholesky_run_unit(const struct cholesky *c, int32_t phase, int64_t unit) {
    int64_t column = (phase - 1) / 2, row = phase / 2 + unit;
    if (phase == 0)
        load_rows(c, count_blocks(c->n) - 1 - unit);
    else if (row == column)
        factor_diagonal(c, column);
    else if (phase % 2 == 0)
        lapack_divide_right(c->dtype, block_length(c, row), BLOCK, block_at(c, column, column),
                            block_at(c, row, column));
    else if (column > 0)
        blas_multiply(&(struct product){c->dtype, PRODUCT_SUBTRACTS, 1, block_length(c, row), BLOCK,
                                        column * BLOCK, block_at(c, row, 0),
                                        matrices_transposed(block_at(c, column, 0)),
                                        block_at(c, row, column)});
}

enum solve_status cholesky_status(const struct cholesky *c) {
    int64_t worst = SOLVE_DONE;
    for (int64_t block = 0; block < count_blocks(c->n); block++)
        worst = max_i64(worst, c->statuses[block]);
    return (enum solve_status)worst;
}

enum solve_status cholesky_factor(const struct cholesky *c) {
    for (int32_t phase = 0; phase < cholesky_phase_count(c->n); phase++)
        for (int64_t unit = 0; unit < cholesky_phase_extent(c->n, phase); unit++)
            cholesky_run_unit(c, phase, unit);
    return cholesky_status(c);
}

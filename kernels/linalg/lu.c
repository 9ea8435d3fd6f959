#include "kernels/linalg/lu.h"

#include <math.h>
#include <stdatomic.h>

#include "kernels/linalg/blas.h"
#include "kernels/linalg/dense.h"
#include "kernels/linalg/product.h"
#include "kernels/threads.h"

#define LOAD_ROWS 32
/* Columns are dealt to threads in multiples of this. */
#define STRIP 64

static const struct dense_kernels *kernels_of(const struct lu *lu) {
    return dense_for(isa_current(), lu->dtype);
}

int64_t lu_line_bytes(corelane_dtype dtype, int64_t n) {
    return (int64_t)round_up(n * real_bytes(dtype), 64) | 64;
}

static int64_t panel_columns(int64_t n) {
    return min_i64(n, n < 512 ? 32 : n < 1024 ? 64 : 128);
}

size_t lu_scratch_bytes(corelane_dtype dtype, int64_t n) {
    return (n + panel_columns(n)) * lu_line_bytes(dtype, n) + round_up(n * sizeof(int32_t), 64);
}

struct lu lu_over(corelane_dtype dtype, int64_t n, void *scratch) {
    int64_t line = lu_line_bytes(dtype, n);
    struct lu lu = {dtype, n, panel_columns(n), {scratch, 0, line, real_bytes(dtype)}};
    lu.panel = lu.factors.data + n * line;
    lu.pivots = (int32_t *)(lu.panel + lu.panel_columns * line);
    return lu;
}

static int64_t panel_width(const struct lu *lu, int64_t first) {
    return min_i64(lu->panel_columns, lu->n - first);
}

static void subtract_product(corelane_dtype dtype, struct matrices c, struct matrices a,
                             struct matrices b, int64_t m, int64_t n, int64_t k) {
    struct product p = {dtype, PRODUCT_SUBTRACTS, 1, m, n, k, a, b, c};
    if (m == 0 || n == 0)
        return;
    struct product_method method = product_choose(&p);
    CHECK(method.scratch_bytes == 0);
    product_run(&p, &method, NULL);
}

static void exchange_rows(const struct lu *lu, int64_t first, struct matrices x, int64_t columns) {
    for (int64_t i = first; i < first + panel_width(lu, first); i++)
        if (lu->pivots[i] != i)
            kernels_of(lu)->exchange(x.data + i * x.row, x.data + lu->pivots[i] * x.row,
                                     columns * x.column);
}

/* Applies the panel at `first` to x (n, columns): its exchanges, its triangle, the rows below. */
static void eliminate(const struct lu *lu, int64_t first, struct matrices x, int64_t columns) {
    int64_t width = panel_width(lu, first), below = first + width;
    struct matrices top = matrices_from(x, 0, first, 0);
    exchange_rows(lu, first, x, columns);
    kernels_of(lu)->substitute(&(struct triangle){
        lu->dtype, true, width, columns, matrices_from(lu->factors, 0, first, first), top});
    subtract_product(lu->dtype, matrices_from(x, 0, below, 0),
                     matrices_from(lu->factors, 0, below, first), top, lu->n - below, columns,
                     width);
}

static void factor_panel(const struct lu *lu, int64_t first) {
    int64_t rows = lu->n - first, width = panel_width(lu, first), size = real_bytes(lu->dtype);
    struct matrices place = matrices_from(lu->factors, 0, first, first);
    struct matrices columns = {lu->panel, 0, lu_line_bytes(lu->dtype, rows), size};
    kernels_of(lu)->copy(lu->dtype, columns, matrices_transposed(place), width, rows);
    blas_factor(lu->dtype, rows, width, lu->panel, columns.row / size, lu->pivots + first);
    kernels_of(lu)->copy(lu->dtype, place, matrices_transposed(columns), rows, width);
    for (int64_t i = first; i < first + width; i++)
        lu->pivots[i] += (int32_t)first - 1;
}

/* Applies one panel to the columns on its right. Task 0 takes the next panel's and goes on to
 * factor them, so that the other threads do not wait for that. */
struct step {
    const struct lu *lu;
    int64_t first, block_columns;
};

static void step_task(void *context, int64_t index, int thread) {
    const struct step *step = context;
    const struct lu *lu = step->lu;
    (void)thread;
    int64_t next = step->first + lu->panel_columns, width = panel_width(lu, next);
    int64_t column = index == 0 ? next : next + width + (index - 1) * step->block_columns;
    eliminate(lu, step->first, matrices_from(lu->factors, 0, 0, column),
              index == 0 ? width : min_i64(step->block_columns, lu->n - column));
    if (index == 0)
        factor_panel(lu, next);
}

static void run_step(const struct lu *lu, int64_t first, corelane_threads *threads) {
    int64_t next = first + lu->panel_columns, rest = lu->n - next - panel_width(lu, next);
    int count = corelane_threads_count(threads);
    int64_t blocks = count == 1 ? 1 : 3 * count;
    struct step step = {lu, first, (int64_t)round_up(rest / blocks + 1, STRIP)};
    corelane_parallel(threads, 1 + (rest + step.block_columns - 1) / step.block_columns, step_task,
                      &step);
}

struct load {
    const struct lu *lu;
    struct matrices a;
    atomic_bool has_non_finite;
};

static void load_task(void *context, int64_t index, int thread) {
    struct load *load = context;
    const struct lu *lu = load->lu;
    (void)thread;
    int64_t first = index * LOAD_ROWS, rows = min_i64(LOAD_ROWS, lu->n - first);
    struct matrices to = matrices_from(lu->factors, 0, first, 0);
    kernels_of(lu)->copy(lu->dtype, to, matrices_from(load->a, 0, first, 0), rows, lu->n);
    if (!kernels_of(lu)->is_finite(lu->dtype, to, rows, lu->n))
        load->has_non_finite = true;
}

enum solve_status lu_factor(const struct lu *lu, struct matrices a, corelane_threads *threads) {
    struct load load = {lu, a};
    corelane_parallel(threads, (lu->n - 1) / LOAD_ROWS + 1, load_task, &load);
    factor_panel(lu, 0);
    for (int64_t first = 0; first + lu->panel_columns < lu->n; first += lu->panel_columns)
        run_step(lu, first, threads);
    bool is_singular = false, is_finite = !load.has_non_finite;
    for (int64_t i = 0; i < lu->n; i++) {
        double pivot = matrix_get(lu->dtype, lu->factors, i, i);
        is_singular |= pivot == 0;
        is_finite &= isfinite(pivot) != 0;
    }
    return !is_finite ? SOLVE_NOT_FINITE : is_singular ? SOLVE_SINGULAR : SOLVE_DONE;
}

static void solve_columns(const struct lu *lu, struct matrices x, int64_t columns) {
    int64_t first = 0;
    for (; first < lu->n; first += lu->panel_columns)
        eliminate(lu, first, x, columns);
    while ((first -= lu->panel_columns) >= 0) {
        int64_t width = panel_width(lu, first), below = first + width;
        struct matrices part = matrices_from(x, 0, first, 0);
        subtract_product(lu->dtype, part, matrices_from(lu->factors, 0, first, below),
                         matrices_from(x, 0, below, 0), width, columns, lu->n - below);
        struct triangle upper = triangle_upper(lu->dtype, width, columns,
                                               matrices_from(lu->factors, 0, first, first), part);
        kernels_of(lu)->substitute(&upper);
    }
}

struct sides {
    const struct lu *lu;
    struct matrices x;
    int64_t columns, block_columns;
};

static void sides_task(void *context, int64_t index, int thread) {
    const struct sides *sides = context;
    (void)thread;
    int64_t first = index * sides->block_columns;
    solve_columns(sides->lu, matrices_from(sides->x, 0, 0, first),
                  min_i64(sides->block_columns, sides->columns - first));
}

void lu_solve(const struct lu *lu, struct matrices x, int64_t columns, corelane_threads *threads) {
    enum { MAX_BLOCK_COLUMNS = 1024 };
    int64_t share = (int64_t)round_up(columns / corelane_threads_count(threads) + 1, STRIP);
    struct sides sides = {lu, x, columns, min_i64(share, MAX_BLOCK_COLUMNS)};
    corelane_parallel(threads, (columns + sides.block_columns - 1) / sides.block_columns,
                      sides_task, &sides);
}

void lu_export(const struct lu *lu, struct matrices factors, struct matrices pivots, int64_t item) {
    if (factors.data) {
        factors = matrices_from(factors, item, 0, 0);
        kernels_of(lu)->copy(lu->dtype, factors, lu->factors, lu->n, lu->n);
        for (int64_t first = lu->panel_columns; first < lu->n; first += lu->panel_columns)
            exchange_rows(lu, first, factors, first);
    }
    for (int64_t i = 0; pivots.data && i < lu->n; i++)
        ((int32_t *)matrices_from(pivots, item, 0, 0).data)[i] = lu->pivots[i] + 1;
}

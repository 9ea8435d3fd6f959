#include "kernels/linalg/lu.h"

#include <math.h>

#include "kernels/linalg/dense.h"
#include "kernels/linalg/product.h"

#define LOAD_ROWS 32

static const struct dense_kernels *kernels_of(const struct lu *lu) {
    return dense_for(isa_current(), lu->dtype);
}

int64_t lu_line_bytes(corelane_dtype dtype, int64_t n) {
    return (int64_t)round_up(n * real_bytes(dtype), 64) | 64;
}

/* A small matrix is one panel. A large one has wider panels, for longer sums in its products. */
static int64_t panel_columns(int64_t n) {
    return n <= 256 ? n : n < 1500 ? 128 : 192;
}

/* Each thread's scratch for products. */
static size_t block_bytes(void) {
    return product_has_large_kernel() ? DENSE_BLOCK_BYTES : 0;
}

static size_t pivot_bytes(int64_t n) {
    return round_up(n * sizeof(int32_t), 64);
}

static int64_t count_loads(int64_t n) {
    return (n - 1) / LOAD_ROWS + 1;
}

size_t lu_factors_bytes(corelane_dtype dtype, int64_t n) {
    return n * lu_line_bytes(dtype, n) + pivot_bytes(n) + round_up(count_loads(n), 64);
}

size_t lu_scratch_bytes(int64_t n, int threads) {
    return dense_leaf_scratch_bytes(n) + threads * block_bytes();
}

struct lu lu_over(corelane_dtype dtype, int64_t n, void *factors, void *scratch) {
    int64_t line = lu_line_bytes(dtype, n);
    struct lu lu = {dtype, n, panel_columns(n), {factors, 0, line, real_bytes(dtype)}};
    lu.pivots = (int32_t *)(lu.factors.data + n * line);
    lu.are_rows_finite = (bool *)lu.pivots + pivot_bytes(n);
    lu.leaf = scratch;
    lu.blocks = lu.leaf + dense_leaf_scratch_bytes(n);
    return lu;
}

static int64_t panel_width(const struct lu *lu, int64_t first) {
    return min_i64(lu->panel_columns, lu->n - first);
}

static struct matrices factors_at(const struct lu *lu, int64_t row, int64_t column) {
    return matrices_from(lu->factors, 0, row, column);
}

/* Takes from the rows [row, end) of x what its `width` solved rows from `first` add to them. */
static void subtract_solved(const struct lu *lu, struct matrices x, int64_t columns, int64_t first,
                            int64_t width, int64_t row, int64_t end, int thread) {
    if (row == end)
        return;
    struct product p = {.dtype = lu->dtype,
                        .mode = PRODUCT_SUBTRACTS,
                        .count = 1,
                        .m = end - row,
                        .n = columns,
                        .k = width,
                        .a = factors_at(lu, row, first),
                        .b = matrices_from(x, 0, first, 0),
                        .c = matrices_from(x, 0, row, 0)};
    struct product_method method = product_choose(&p);
    /* Our two engines give the same sums, so the bytes do not depend on how x was cut. */
    if (method.engine == ENGINE_BLAS && product_has_large_kernel())
        method.engine = ENGINE_TILES;
    CHECK(method.scratch_bytes <= block_bytes());
    product_run(&p, &method, lu->blocks + thread * block_bytes());
}

/* Applies `width` columns of L, from `first`, to x (n, columns), whose rows are in their order. */
static void eliminate(const struct lu *lu, int64_t first, int64_t width, struct matrices x,
                      int64_t columns, int thread) {
    kernels_of(lu)->substitute(&(struct triangle){lu->dtype, true, width, columns,
                                                  factors_at(lu, first, first),
                                                  matrices_from(x, 0, first, 0)});
    subtract_solved(lu, x, columns, first, width, first + width, lu->n, thread);
}

static void apply_panel(const struct lu *lu, int64_t first, struct matrices x, int64_t columns,
                        int thread) {
    int64_t width = panel_width(lu, first);
    kernels_of(lu)->exchange(x, columns, lu->pivots, first, first + width);
    eliminate(lu, first, width, x, columns, thread);
}

/* Factors a leaf at a time. After leaf i, counted from 1, the last i & -i leaves are applied to as
 * many on their right: the order of a recursion by halves, in which most work is wide products. */
static void factor_panel(const struct lu *lu, int64_t first, int thread) {
    int64_t leaf = DENSE_LEAF_BYTES / real_bytes(lu->dtype), end = first + panel_width(lu, first);
    for (int64_t i = 1, left = first; left < end; i++, left += leaf) {
        int64_t right = min_i64(left + leaf, end), span = (i & -i) * leaf;
        struct leaf part = {lu->dtype, lu->n - left, right - left, factors_at(lu, left, left),
                            lu->pivots + left};
        if (lu->upcoming) {
            part.upcoming_bytes = lu->n * real_bytes(lu->dtype);
            part.upcoming = lu->upcoming + left * part.upcoming_bytes;
        }
        kernels_of(lu)->factor_leaf(&part, lu->leaf);
        for (int64_t row = left; row < right; row++)
            lu->pivots[row] += (int32_t)left;
        kernels_of(lu)->exchange(factors_at(lu, 0, first), end - first, lu->pivots, left, right);
        if (right < end)
            eliminate(lu, right - span, span, factors_at(lu, 0, right), min_i64(span, end - right),
                      thread);
    }
}

/* Applies the panel at `first` to the columns [begin, end) on its right. The task that takes the
 * next panel's goes on to factor them, so that nobody waits for that. The other tasks take ever
 * fewer columns, so that the threads end together. */
struct update {
    const struct lu *lu;
    int64_t first, begin, end;
    int threads;
};

static bool is_next_panel(const struct update *update, int64_t column) {
    return column == update->first + update->lu->panel_columns;
}

static int64_t task_columns(const struct update *update, int64_t column) {
    int64_t left = update->end - column;
    if (is_next_panel(update, column))
        return panel_width(update->lu, column);
    return update->threads == 1
               ? left
               : min_i64(left, (int64_t)round_up(left / (update->threads + 1) + 1, LU_STRIP));
}

static void update_task(void *context, int64_t index, int thread) {
    const struct update *update = context;
    const struct lu *lu = update->lu;
    int64_t column = update->begin;
    for (int64_t i = 0; i < index; i++)
        column += task_columns(update, column);
    apply_panel(lu, update->first, factors_at(lu, 0, column), task_columns(update, column), thread);
    if (is_next_panel(update, column))
        factor_panel(lu, column, thread);
}

/* An update's first unit is the next panel, and each further one is a strip. */
static int64_t unit_column(const struct lu *lu, int64_t first, int64_t unit) {
    int64_t next = first + lu->panel_columns;
    return min_i64(unit == 0 ? next : next + lu->panel_columns + (unit - 1) * LU_STRIP, lu->n);
}

static void run_update(const struct lu *lu, int64_t first, int64_t begin, int64_t end,
                       corelane_threads *threads) {
    struct update update = {lu, first, unit_column(lu, first, begin), unit_column(lu, first, end),
                            corelane_threads_count(threads)};
    int64_t tasks = 0;
    for (int64_t column = update.begin; column < update.end; tasks++)
        column += task_columns(&update, column);
    corelane_parallel(threads, tasks, update_task, &update);
}

struct lu_load {
    const struct lu *lu;
    struct matrices a;
    int64_t begin;
};

static void load_task(void *context, int64_t index, int thread) {
    const struct lu_load *load = context;
    const struct lu *lu = load->lu;
    (void)thread;
    int64_t first = (load->begin + index) * LOAD_ROWS, rows = min_i64(LOAD_ROWS, lu->n - first);
    struct matrices to = matrices_from(lu->factors, 0, first, 0);
    kernels_of(lu)->copy(lu->dtype, to, matrices_from(load->a, 0, first, 0), rows, lu->n);
    lu->are_rows_finite[load->begin + index] =
        kernels_of(lu)->is_finite(lu->dtype, to, rows, lu->n);
}

enum { PHASE_LOAD, PHASE_FIRST_PANEL, PHASE_UPDATES };

int32_t lu_phase_count(int64_t n) {
    return PHASE_UPDATES + (int32_t)((n - 1) / panel_columns(n));
}

int64_t lu_phase_extent(int64_t n, int32_t phase) {
    if (phase < PHASE_UPDATES)
        return phase == PHASE_LOAD ? count_loads(n) : 1;
    int64_t beyond_next_panel = max_i64(n - (phase - PHASE_UPDATES + 2) * panel_columns(n), 0);
    return 1 + (beyond_next_panel + LU_STRIP - 1) / LU_STRIP;
}

void lu_run_phase(const struct lu *lu, struct matrices a, int32_t phase, int64_t begin, int64_t end,
                  corelane_threads *threads) {
    if (phase == PHASE_LOAD)
        corelane_parallel(threads, end - begin, load_task, &(struct lu_load){lu, a, begin});
    else if (phase == PHASE_FIRST_PANEL)
        factor_panel(lu, 0, 0);
    else
        run_update(lu, (phase - PHASE_UPDATES) * lu->panel_columns, begin, end, threads);
}

enum solve_status lu_factor(const struct lu *lu, struct matrices a, corelane_threads *threads) {
    for (int32_t phase = 0; phase < lu_phase_count(lu->n); phase++)
        lu_run_phase(lu, a, phase, 0, lu_phase_extent(lu->n, phase), threads);
    return lu_status(lu);
}

enum solve_status lu_status(const struct lu *lu) {
    bool is_singular = false, is_finite = true;
    for (int64_t i = 0; i < count_loads(lu->n); i++)
        is_finite &= lu->are_rows_finite[i];
    for (int64_t i = 0; i < lu->n; i++) {
        double pivot = matrix_get(lu->dtype, lu->factors, i, i);
        is_singular |= pivot == 0;
        is_finite &= isfinite(pivot) != 0;
    }
    return !is_finite ? SOLVE_NOT_FINITE : is_singular ? SOLVE_SINGULAR : SOLVE_DONE;
}

static void solve_columns(const struct lu *lu, struct matrices x, int64_t columns, int thread) {
    int64_t first = 0;
    for (; first < lu->n; first += lu->panel_columns)
        apply_panel(lu, first, x, columns, thread);
    while ((first -= lu->panel_columns) >= 0) {
        int64_t width = panel_width(lu, first);
        struct triangle upper = triangle_upper(
            lu->dtype, width, columns, factors_at(lu, first, first), matrices_from(x, 0, first, 0));
        kernels_of(lu)->substitute(&upper);
        subtract_solved(lu, x, columns, first, width, 0, first, thread);
    }
}

struct sides {
    const struct lu *lu;
    struct matrices x;
    int64_t columns, block_columns;
};

static void sides_task(void *context, int64_t index, int thread) {
    const struct sides *sides = context;
    int64_t first = index * sides->block_columns;
    solve_columns(sides->lu, matrices_from(sides->x, 0, 0, first),
                  min_i64(sides->block_columns, sides->columns - first), thread);
}

void lu_solve(const struct lu *lu, struct matrices x, int64_t columns, corelane_threads *threads) {
    enum { MAX_BLOCK_COLUMNS = 1024 };
    int64_t share = (int64_t)round_up(columns / corelane_threads_count(threads) + 1, LU_STRIP);
    struct sides sides = {lu, x, columns, min_i64(share, MAX_BLOCK_COLUMNS)};
    corelane_parallel(threads, (columns + sides.block_columns - 1) / sides.block_columns,
                      sides_task, &sides);
}

void lu_export(const struct lu *lu, struct matrices factors, struct matrices pivots, int64_t item) {
    if (factors.data) {
        factors = matrices_from(factors, item, 0, 0);
        kernels_of(lu)->copy(lu->dtype, factors, lu->factors, lu->n, lu->n);
        for (int64_t first = lu->panel_columns; first < lu->n; first += lu->panel_columns)
            kernels_of(lu)->exchange(factors, first, lu->pivots, first,
                                     first + panel_width(lu, first));
    }
    for (int64_t i = 0; pivots.data && i < lu->n; i++)
        ((int32_t *)matrices_from(pivots, item, 0, 0).data)[i] = lu->pivots[i] + 1;
}

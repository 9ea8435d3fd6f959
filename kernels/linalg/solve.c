/* Batched linear systems. Many small ones go side by side through the lanes of vectors; the others
 * go one at a time through lu.h. */
#include "kernels/linalg/solve.h"

#include <math.h>
#include <string.h>

#include "kernels/linalg/blas.h"
#include "kernels/linalg/dense.h"
#include "kernels/linalg/lu.h"
#include "kernels/linalg/outcomes.h"
#include "kernels/linalg/product.h"
#include "kernels/threads.h"

/* Right-hand sides that share a matrix are solved together, up to so many columns a thread. */
#define GATHERED_COLUMNS 256
/* With this many columns, a system is solved where its x lies. */
#define WIDE_SIDES 64
/* One matrix of at least this size is factored in phases, which several workers can share. */
#define PHASED_SIDE 512

enum { VECTOR, ON_SINGULAR };
enum { OUT_X, OUT_LU, OUT_PIVOTS, OUT_STATUS };
enum { A, B, X, LU, PIVOTS, STATUS };

struct solve {
    struct matrix_batch batch;
    corelane_dtype dtype;
    int64_t n, k;
    bool uses_lanes;
    bool shares_threads;  /* all work on one system, rather than each on its own */
    bool has_phases;      /* the factors are made first, and lie in `shared` */
    int64_t gathered;     /* how many systems that share their a are solved together */
    size_t scratch_bytes; /* for one thread, or for all if they share */
    size_t lu_bytes;      /* the part of it before the gathered sides */
    double item_ns;
    int64_t unit; /* the systems in one unit of work */

    corelane_threads *threads;
    int64_t begin, end, chunk;
    char *scratch, *shared;
    struct first_failure failure;
};

static int rank_of_b(const corelane_work *given) {
    return given->args[VECTOR]->flag || given->inputs[B]->ndim == 1 ? 1 : 2;
}

static corelane_status gather_operands(struct solve *work, const corelane_work *given,
                                       corelane_error *err) {
    const corelane_view *a = given->inputs[A], *b = given->inputs[B], *x = given->outputs[OUT_X];
    const corelane_view *status = given->outputs[OUT_STATUS];
    struct matrix_batch *batch = &work->batch;
    int b_rank = rank_of_b(given);
    work->dtype = a->dtype;
    work->n = a->shape[a->ndim - 1];
    TRY(batch_init(batch, a, b, b_rank, err));
    /* With no b to solve for, the factors of a may still be wanted. */
    corelane_view nothing, places;
    if (batch->count == 0 && (given->outputs[OUT_LU] || given->outputs[OUT_PIVOTS])) {
        TRY(corelane_view_init(&nothing, a->data, a->dtype, 2, (int64_t[]){work->n, 0}, err));
        b = x = &nothing;
        b_rank = 2;
        status = NULL;
        TRY(batch_init(batch, a, b, b_rank, err));
    }
    work->k = b_rank == 1 ? 1 : b->shape[b->ndim - 1];
    TRY(corelane_view_init(&places, NULL, CORELANE_INT32, batch->ndim, batch->shape, err));
    batch_add(batch, x, b_rank);
    batch_add(batch, given->outputs[OUT_LU], 2);
    batch_add(batch, given->outputs[OUT_PIVOTS], 1);
    batch_add(batch, status ? status : &places, 0);
    batch_simplify(batch);
    return CORELANE_OK;
}

/* The bounds are where the two methods' times crossed on an Ice Lake. Lanes would factor a
 * repeated matrix anew each time, and take as long for one system as for a full vector. */
static bool is_for_lanes(const struct solve *work, int64_t repeats) {
    if (repeats >= 8 && work->n >= 8)
        return false;
    return work->n + work->k <= 88 && work->n <= 4 + 5 * batch_run_length(&work->batch);
}

/* Only `shares_threads` and the sizes of the scratch depend on the threads. */
static void choose_method(struct solve *work, int threads) {
    struct matrix_batch repeating = work->batch;
    int64_t repeats = batch_prefer_repeats(&repeating, A) ? batch_run_length(&repeating) : 1;
    double n = (double)work->n, k = (double)work->k, size = (double)real_bytes(work->dtype);
    work->uses_lanes = is_for_lanes(work, repeats);
    work->unit = 1;
    if (work->uses_lanes) {
        work->item_ns = 5 + (n * (n + k) / 8 + n * n * (n / 3 + k) / 100) * size;
        work->scratch_bytes = dense_solve_scratch_bytes(work->n, work->k);
        return;
    }
    work->batch = repeating;
    double factor_ns = 800 + (n * n / 3 + n * n * n / 750) * size;
    double sides_ns = 20 + (n * k / 8 + n * n * k / 150) * size;
    work->item_ns = factor_ns / (double)repeats + sides_ns;
    /* Each range that is dealt out factors a repeated matrix again, so it must be worth that. */
    work->unit = (int64_t)fmin((double)repeats, 1 + 4 * factor_ns / sides_ns);
    work->shares_threads = work->batch.count / repeats < 2 * threads &&
                           (work->n >= 256 || work->batch.count < threads);
    int64_t columns = GATHERED_COLUMNS * (work->shares_threads ? threads : 1);
    work->gathered = work->k > 0 && work->k < WIDE_SIDES ? min_i64(repeats, columns / work->k) : 1;
    work->has_phases = work->n >= PHASED_SIDE && repeats == work->batch.count;
    work->lu_bytes = lu_scratch_bytes(work->n, work->shares_threads ? threads : 1) +
                     (work->has_phases ? 0 : lu_factors_bytes(work->dtype, work->n));
    work->scratch_bytes = work->lu_bytes;
    if (work->k < WIDE_SIDES)
        work->scratch_bytes += work->n * lu_line_bytes(work->dtype, work->gathered * work->k);
}

/* How many of the `count` systems from `item` write their factors: one for each matrix of a. */
static int64_t factored_count(const struct solve *work, int64_t item, int64_t count,
                              const struct matrices *runs) {
    int operand = runs[LU].data ? LU : PIVOTS;
    if (!runs[operand].data || !batch_is_first_use(&work->batch, operand, item))
        return 0;
    return runs[operand].item == 0 ? 1 : count;
}

static void run_in_lanes(struct solve *work, int64_t item, int64_t end, void *scratch) {
    int32_t statuses[STATUS_ITEMS];
    for (int64_t count; item < end; item += count) {
        struct matrices runs[BATCH_MAX_OPERANDS];
        count = batch_run(&work->batch, item, min_i64(end, item + STATUS_ITEMS), runs);
        struct systems systems = {.dtype = work->dtype,
                                  .count = count,
                                  .n = work->n,
                                  .k = work->k,
                                  .a = runs[A],
                                  .b = runs[B],
                                  .x = runs[X],
                                  .status = statuses,
                                  .factored_count = factored_count(work, item, count, runs),
                                  .lu = runs[LU],
                                  .pivots = runs[PIVOTS]};
        dense_for(isa_current(), work->dtype)->solve(&systems, scratch);
        outcomes_report(&work->failure, &work->batch, STATUS, item, count, runs[STATUS], statuses);
    }
}

/* Moves the right-hand sides of `count` systems to or from one matrix that has them side by side.
 * The `item` of that matrix steps from the columns of one system to the next. */
static void move_sides(const struct solve *work, struct matrices to, struct matrices from,
                       int64_t count) {
    const struct dense_kernels *kernels = dense_for(isa_current(), work->dtype);
    int64_t size = real_bytes(work->dtype);
    if (work->k != 1) {
        for (int64_t i = 0; i < count; i++)
            kernels->copy(work->dtype, matrices_from(to, i, 0, 0), matrices_from(from, i, 0, 0),
                          work->n, work->k);
        return;
    }
    to.column = to.item;
    from.column = from.item;
    if (to.column == size || count == 1)
        kernels->copy(work->dtype, to, from, work->n, count);
    else
        kernels->copy(work->dtype, matrices_transposed(to), matrices_transposed(from), count,
                      work->n);
}

/* Solves `count` systems that share the factors. Narrow sides are gathered in `spare` and padded
 * to whole vectors, since a load must wait long for a partial store. */
static void solve_sides(const struct solve *work, const struct lu *lu, const struct matrices *runs,
                        int64_t count, void *spare) {
    if (work->k >= WIDE_SIDES) {
        move_sides(work, runs[X], runs[B], 1);
        lu_solve(lu, runs[X], work->k, work->threads);
        return;
    }
    int64_t size = real_bytes(work->dtype);
    int64_t columns =
        (int64_t)round_up(count * work->k, dense_for(isa_current(), work->dtype)->lanes);
    struct matrices sides = {spare, work->k * size, lu_line_bytes(work->dtype, columns), size};
    memset(spare, 0, work->n * sides.row);
    move_sides(work, sides, runs[B], count);
    lu_solve(lu, sides, columns, work->threads);
    move_sides(work, runs[X], sides, count);
}

static bool is_finite(const struct solve *work, struct matrices x) {
    return dense_for(isa_current(), work->dtype)->is_finite(work->dtype, x, 1, work->n * work->k);
}

static enum solve_status finish_system(const struct solve *work, enum solve_status of_factors,
                                       struct matrices b, struct matrices x) {
    if (of_factors == SOLVE_SINGULAR)
        move_sides(work, x, b, 1);
    enum solve_status status =
        of_factors == SOLVE_NOT_FINITE || !is_finite(work, x) ? SOLVE_NOT_FINITE : of_factors;
    if (status != SOLVE_DONE)
        matrix_fill(work->dtype, x, work->n, work->k, NAN);
    return status;
}

static struct lu lu_of(const struct solve *work, char *scratch) {
    if (work->has_phases)
        return lu_over(work->dtype, work->n, work->shared, scratch);
    return lu_over(work->dtype, work->n, scratch, scratch + lu_factors_bytes(work->dtype, work->n));
}

/* The many columns of one system are solved in a phase of their own, a strip to each unit. */
static int64_t count_strips(const struct solve *work) {
    bool has_strips = work->has_phases && work->batch.count == 1 && work->k >= WIDE_SIDES;
    return has_strips ? (work->k + LU_STRIP - 1) / LU_STRIP : 0;
}

static void run_by_lu(struct solve *work, int64_t item, int64_t end, char *scratch) {
    struct lu lu = lu_of(work, scratch);
    const char *factored = NULL;
    enum solve_status of_factors = work->has_phases ? lu_status(&lu) : SOLVE_DONE;
    int32_t statuses[STATUS_ITEMS];
    for (int64_t count; item < end; item += count) {
        struct matrices runs[BATCH_MAX_OPERANDS];
        count = batch_run(&work->batch, item, min_i64(end, item + work->gathered), runs);
        /* A small matrix would otherwise spend longer arriving than being factored. */
        lu.upcoming = work->n <= 256 && item + count < end && runs[A].item > 0
                          ? runs[A].data + runs[A].item
                          : NULL;
        if (runs[A].data != factored && !work->has_phases)
            of_factors = lu_factor(&lu, runs[A], work->threads);
        factored = runs[A].data;
        for (int64_t i = factored_count(work, item, count, runs) - 1; i >= 0; i--)
            lu_export(&lu, runs[LU], runs[PIVOTS], i);
        if (of_factors == SOLVE_DONE && count_strips(work) == 0)
            solve_sides(work, &lu, runs, count, scratch + work->lu_bytes);
        for (int64_t first = 0; first < count; first += STATUS_ITEMS) {
            int64_t part = min_i64(count - first, STATUS_ITEMS);
            for (int64_t i = 0; i < part; i++)
                statuses[i] =
                    finish_system(work, of_factors, matrices_from(runs[B], first + i, 0, 0),
                                  matrices_from(runs[X], first + i, 0, 0));
            struct matrices to = runs[STATUS];
            outcomes_report(&work->failure, &work->batch, STATUS, item + first, part,
                            to.data ? matrices_from(to, first, 0, 0) : to, statuses);
        }
    }
}

static void run_task(void *context, int64_t index, int thread) {
    struct solve *work = context;
    int64_t item = work->begin + index * work->chunk, end = min_i64(item + work->chunk, work->end);
    char *scratch = work->scratch + thread * work->scratch_bytes;
    if (work->uses_lanes)
        run_in_lanes(work, item, end, scratch);
    else
        run_by_lu(work, item, end, scratch);
}

/* A task refactors a matrix that it shares with another, so those tasks are few. */
static int64_t chunk_for(const struct solve *work, int threads) {
    int64_t items = work->end - work->begin;
    if (threads == 1 || work->batch.operands[A].strides[work->batch.ndim - 1] == 0)
        return (items + threads - 1) / threads;
    int64_t chunk = max_i64((int64_t)(BATCH_TASK_NS / work->item_ns), items / threads / 16) + 1;
    return work->uses_lanes ? (int64_t)round_up(chunk, DENSE_MAX_LANES) : chunk;
}

static corelane_status name_failure(const corelane_work *given, const struct first_failure *failure,
                                    corelane_error *err) {
    const corelane_view *x = given->outputs[OUT_X];
    enum solve_status status = failure_status(failure);
    if (status == SOLVE_DONE || given->args[ON_SINGULAR]->integer == ON_SINGULAR_NAN ||
        corelane_view_count(x) == 0)
        return CORELANE_OK;
    int ndim = x->ndim - rank_of_b(given);
    return fail(err, CORELANE_DATA, "the system%s is %s%s",
                failure_place(failure, ndim, x->shape).text,
                status == SOLVE_SINGULAR
                    ? "singular"
                    : "non-finite: a or b holds NaN or infinity, or the solution overflows",
                ndim > 0 ? "; set on_singular to nan to solve the others" : "");
}

/* The phases are those of the factors, then the strips, and at last the systems. */
static int64_t phase_extent(const void *context, int32_t phase) {
    const struct solve *work = context;
    int32_t factoring = lu_phase_count(work->n);
    return phase < factoring    ? lu_phase_extent(work->n, phase)
           : phase == factoring ? count_strips(work)
                                : (work->batch.count + work->unit - 1) / work->unit;
}

static void run_early_phase(const struct solve *work, const corelane_work *given) {
    struct lu lu = lu_of(work, work->scratch);
    struct matrices runs[BATCH_MAX_OPERANDS];
    batch_run(&work->batch, 0, 1, runs);
    if (given->phase < lu_phase_count(work->n)) {
        lu_run_phase(&lu, runs[A], given->phase, given->begin, given->end, given->threads);
    } else if (lu_status(&lu) == SOLVE_DONE) {
        int64_t first = given->begin * LU_STRIP;
        int64_t columns = min_i64(given->end * LU_STRIP, work->k) - first;
        struct matrices x = matrices_from(runs[X], 0, 0, first);
        dense_for(isa_current(), work->dtype)
            ->copy(work->dtype, x, matrices_from(runs[B], 0, 0, first), work->n, columns);
        lu_solve(&lu, x, columns, given->threads);
    }
}

static corelane_status run(const corelane_work *given, corelane_error *err) {
    struct solve work = {.scratch = given->scratch, .shared = given->shared};
    TRY(gather_operands(&work, given, err));
    if (work.batch.count == 0 || work.n == 0) {
        const corelane_view *status = given->outputs[OUT_STATUS];
        if (status && view_bytes(status) > 0)
            memset(status->data, 0, view_bytes(status));
        return CORELANE_OK;
    }
    choose_method(&work, corelane_threads_count(given->threads));
    if (work.has_phases && given->phase <= lu_phase_count(work.n)) {
        if (!product_has_large_kernel())
            TRY(blas_check_room(corelane_threads_count(given->threads), err));
        run_early_phase(&work, given);
        return CORELANE_OK;
    }
    work.begin = given->begin * work.unit;
    work.end = min_i64(given->end * work.unit, work.batch.count);
    corelane_threads *threads =
        threads_for_cost(given->threads, (double)(work.end - work.begin) * work.item_ns);
    if (!work.uses_lanes && !product_has_large_kernel())
        TRY(blas_check_room(corelane_threads_count(threads), err));
    if (work.shares_threads) {
        work.threads = threads_for_cost(threads, work.item_ns * (double)work.gathered);
        threads = NULL;
    }
    work.chunk = chunk_for(&work, corelane_threads_count(threads));
    corelane_parallel(threads, (work.end - work.begin + work.chunk - 1) / work.chunk, run_task,
                      &work);
    return name_failure(given, &work.failure, err);
}

corelane_status solve_describe(corelane_step *step, const corelane_work *planned,
                               corelane_whole *whole, corelane_error *err) {
    struct solve work = {0};
    const struct matrix_batch *batch = &work.batch;
    TRY(gather_operands(&work, planned, err));
    *whole = (corelane_whole){sizeof *whole, run};
    if (batch->count == 0 || work.n == 0)
        return CORELANE_OK;
    const corelane_view *a = planned->inputs[A];
    if ((double)work.n * (double)work.n > (double)VIEW_MAX_BYTES)
        return fail(err, CORELANE_NO_MEMORY, "a is %s, too large to factor",
                    shape_text(a->ndim, a->shape).text);
    choose_method(&work, step->thread_count);
    whole->extent = (batch->count + work.unit - 1) / work.unit;
    whole->cost_ns = (double)batch->count * work.item_ns;
    whole->scratch_bytes = work.scratch_bytes * (work.shares_threads ? 1 : step->thread_count);
    if (!work.has_phases)
        return CORELANE_OK;
    struct solve *planned_work = corelane_step_memory(step, sizeof work);
    if (!(whole->context = planned_work))
        return fail_memory(err);
    memcpy(planned_work, &work, sizeof work);
    whole->phase_count = lu_phase_count(work.n) + 2;
    whole->phase_extent = phase_extent;
    whole->shared_bytes = lu_factors_bytes(work.dtype, work.n);
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *a = step->inputs[A], *b = step->inputs[B];
    corelane_view *out[OUT_STATUS + 1];
    const corelane_work planned = {sizeof planned, .args = step->args, .inputs = step->inputs,
                                   .outputs = (const corelane_view *const *)out};
    int b_rank = rank_of_b(&planned), leading = a->ndim - 2;
    struct matrix_batch batch;
    TRY(batch_check_types(a, b, err));
    TRY(batch_check_square(a, err));
    TRY(batch_check_sides(a, b, b_rank, err));
    TRY(batch_init(&batch, a, b, b_rank, err));
    const int64_t *square = a->shape + leading, *sides = b->shape + b->ndim - b_rank;
    TRY(batch_output(step, OUT_X, a->dtype, batch.ndim, batch.shape, b_rank, sides, &out[OUT_X],
                     err));
    TRY(batch_output(step, OUT_LU, a->dtype, leading, a->shape, 2, square, &out[OUT_LU], err));
    TRY(batch_output(step, OUT_PIVOTS, CORELANE_INT32, leading, a->shape, 1, square,
                     &out[OUT_PIVOTS], err));
    TRY(batch_output(step, OUT_STATUS, CORELANE_INT32, batch.ndim, batch.shape, 0, NULL,
                     &out[OUT_STATUS], err));
    corelane_whole whole;
    TRY(solve_describe(step, &planned, &whole, err));
    return corelane_step_whole(step, &whole, err);
}

const corelane_operation op_solve = {
    .size = sizeof(corelane_operation),
    .name = "solve",
    .help = "Solves a x = b in float32 or float64, by LU with partial pivoting. Leading axes "
            "broadcast as in NumPy.",
    .kind = CORELANE_OP_OPERANDS,
    .inputs = (const corelane_port[]){{"a", "Square matrices (..., n, n)."},
                                      {"b", "Right-hand sides (..., n, k), or vectors (..., n)."},
                                      {0}},
    .outputs =
        (const corelane_port[]){
            {"x", "The solutions, each shaped like its b."},
            {"lu", "The factors in the shape of a: L below the diagonal, U on and above it.", true},
            {"pivots", "int32 (..., n): the row, from 1, that each row was exchanged with.", true},
            {"status", "int32 for each system: 0 solved, 1 singular, 2 non-finite.", true},
            {0}},
    .params =
        (const corelane_arg_info[]){
            {"vector", CORELANE_ARG_BOOL, "false",
             "Whether b is (..., n). A b with one axis is always a vector."},
            {"on_singular", CORELANE_ARG_CHOICE, "\"error\"",
             "Whether a singular or non-finite system fails the job, or gets a solution of NaN.",
             "error|nan"},
            {0}},
    .plan = plan,
};

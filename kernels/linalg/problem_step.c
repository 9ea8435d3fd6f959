#include "kernels/linalg/problem_step.h"

#include <float.h>
#include <math.h>

#include "kernels/linalg/blas.h"
#include "kernels/linalg/blocked_cholesky.h"
#include "kernels/linalg/dense.h"
#include "kernels/linalg/large.h"
#include "kernels/linalg/outcomes.h"
#include "kernels/threads.h"

#define SHARED_MIN_VECTORS 32 /* so many vectors that share their a become the columns of one b */
#define PHASED_SIDE 512       /* one Cholesky factor of this size is shared among workers */
/* LAPACK counts its work space in an int, and needs up to four elements for each of the matrix. */
#define MAX_MATRIX_ELEMENTS ((int64_t)20000 * 20000)

enum { A, B, X, EXTRA, STATUS };

/* A unit of work is one strip of the columns of one problem's b. */
struct problem_work {
    struct problem_step step;
    struct matrix_batch batch;
    bool uses_lanes;
    int64_t strips, strip_columns;
    size_t scratch_bytes; /* for each thread */
    double unit_ns;

    int64_t begin, end, chunk;
    char *scratch;
    struct first_failure failure;
};

static bool has_sides(const struct problems *p) {
    return p->kind == PROBLEM_TRIANGULAR || p->kind == PROBLEM_LSTSQ;
}

static int rank_of_b(const struct problem_step *step, const corelane_view *b) {
    return has_sides(&step->problems) && (step->has_vectors || b->ndim == 1) ? 1 : 2;
}

static int rank_of_x(const struct problems *p, int b_rank) {
    return p->kind == PROBLEM_DET ? 0 : p->kind == PROBLEM_EIGH ? 1 : b_rank;
}

static int rank_of_extra(const struct problems *p) {
    return p->kind == PROBLEM_EIGH ? 2 : 0;
}

static void join_vectors(struct problem_work *work) {
    struct matrix_batch joined = work->batch;
    if (work->step.problems.k != 1 || !batch_prefer_repeats(&joined, STATUS) ||
        batch_run_length(&joined) < SHARED_MIN_VECTORS)
        return;
    int last = joined.ndim - 1;
    for (int operand = B; operand <= X; operand++)
        joined.operands[operand].first.column = joined.operands[operand].strides[last];
    work->step.problems.k = joined.shape[last];
    joined.count /= joined.shape[last];
    joined.shape[last] = 1;
    work->batch = joined;
}

/* The bounds depend on nothing but the sizes, and so neither do a matrix's bytes. */
static void choose_method(struct problem_work *work) {
    struct problems *p = &work->step.problems;
    int64_t most_for_lanes = p->kind == PROBLEM_LSTSQ ? 12 : p->kind == PROBLEM_EIGH ? 20 : 32;
    work->uses_lanes = p->n <= most_for_lanes && p->m <= 256 && p->k < SHARED_MIN_VECTORS &&
                       dense_for(isa_current(), p->dtype)->solve_problems;
    /* Each strip of a fit decomposes a anew, so it must be worth that. */
    work->strip_columns = p->kind == PROBLEM_LSTSQ ? max_i64(8192, 32 * min_i64(p->m, p->n)) : 512;
    work->strips = max_i64((p->k + work->strip_columns - 1) / work->strip_columns, 1);
    struct problems strip = *p;
    strip.k = min_i64(p->k, work->strip_columns);
    work->scratch_bytes =
        work->uses_lanes ? dense_problems_scratch_bytes(p) : large_scratch_bytes(&strip);
    static const double cubes[] = {
        [PROBLEM_CHOLESKY] = 0.2, [PROBLEM_DET] = 0.4, [PROBLEM_LSTSQ] = 10, [PROBLEM_EIGH] = 10};
    double m = (double)p->m, n = (double)p->n,
           terms = m * n * (cubes[p->kind] * fmin(m, n) + (double)strip.k);
    work->unit_ns = (work->uses_lanes ? 5 : 1000) +
                    (m * (n + (double)strip.k) / 8 + terms / 100) * (double)real_bytes(p->dtype);
}

static corelane_status prepare(struct problem_work *work, const corelane_view *const *inputs,
                               const corelane_view *const *outputs, corelane_error *err) {
    const struct problem_step *step = &work->step;
    struct problems *p = &work->step.problems;
    struct matrix_batch *batch = &work->batch;
    const corelane_view *a = inputs[A], *b = has_sides(p) ? inputs[B] : a, *x = outputs[0];
    const corelane_view *status = step->on_singular ? outputs[1 + step->has_extra] : NULL;
    int b_rank = rank_of_b(step, b);
    TRY(batch_init(batch, a, b, b_rank, err));
    /* With no b to solve for, the status and rank of a may still be wanted. */
    corelane_view nothing, places;
    if (batch->count == 0 && has_sides(p)) {
        TRY(corelane_view_init(&nothing, a->data, a->dtype, 2, (int64_t[]){p->m, 0}, err));
        b = x = &nothing;
        TRY(batch_init(batch, a, b, b_rank = 2, err));
    }
    p->k = !has_sides(p) ? 0 : b_rank == 1 ? 1 : b->shape[b->ndim - 1];
    TRY(corelane_view_init(&places, NULL, CORELANE_INT32, a->ndim - 2, a->shape, err));
    batch_add(batch, x, rank_of_x(p, b_rank));
    batch_add(batch, step->has_extra ? outputs[1] : NULL, rank_of_extra(p));
    batch_add(batch, status ?: &places, 0);
    if (step->reads_upper)
        batch->operands[A].first = matrices_transposed(batch->operands[A].first);
    if (step->reads_upper && p->kind == PROBLEM_CHOLESKY)
        batch->operands[X].first = matrices_transposed(batch->operands[X].first);
    batch_simplify(batch);
    join_vectors(work);
    choose_method(work);
    return CORELANE_OK;
}

/* Solves up to STATUS_ITEMS problems from `item` on, and returns how many. */
static int64_t run_items(struct problem_work *work, int64_t item, int64_t end, int64_t strip,
                         void *scratch) {
    struct matrices runs[BATCH_MAX_OPERANDS];
    int32_t statuses[STATUS_ITEMS];
    struct problems p = work->step.problems;
    p.count = batch_run(&work->batch, item, min_i64(end, item + STATUS_ITEMS), runs);
    if (strip > 0 || !batch_is_first_use(&work->batch, STATUS, item))
        runs[EXTRA].data = runs[STATUS].data = NULL;
    int64_t first = strip * work->strip_columns;
    p.k = min_i64(p.k - first, work->strip_columns);
    p.a = runs[A];
    p.b = matrices_from(runs[B], 0, 0, first);
    p.x = matrices_from(runs[X], 0, 0, first);
    p.extra = runs[EXTRA];
    p.status = statuses;
    if (work->uses_lanes)
        dense_for(isa_current(), p.dtype)->solve_problems(&p, scratch);
    else
        large_solve(&p, scratch);
    outcomes_report(&work->failure, &work->batch, STATUS, item, p.count, runs[STATUS], statuses);
    return p.count;
}

static void run_task(void *context, int64_t index, int thread) {
    struct problem_work *work = context;
    int64_t unit = work->begin + index * work->chunk, end = min_i64(unit + work->chunk, work->end);
    char *scratch = work->scratch + thread * work->scratch_bytes;
    while (unit < end) {
        int64_t item = unit / work->strips;
        unit +=
            run_items(work, item, work->strips > 1 ? item + 1 : end, unit % work->strips, scratch);
    }
}

static corelane_status name_failure(const struct problem_work *work, const corelane_view *a,
                                    corelane_error *err) {
    enum solve_status status = failure_status(&work->failure);
    if (status == SOLVE_DONE || work->step.on_singular->integer == ON_SINGULAR_NAN)
        return CORELANE_OK;
    return fail(err, CORELANE_DATA, "the matrix%s %s%s",
                failure_place(&work->failure, a->ndim - 2, a->shape).text,
                status == SOLVE_SINGULAR ? work->step.singular_text : "holds NaN or infinity",
                a->ndim > 2 ? "; set on_singular to nan to get the others" : "");
}

static corelane_status run(const corelane_work *given, corelane_error *err) {
    struct problem_work work = {*(const struct problem_step *)given->context,
                                .scratch = given->scratch};
    TRY(prepare(&work, given->inputs, given->outputs, err));
    work.begin = given->begin;
    work.end = min_i64(given->end, work.batch.count * work.strips);
    int64_t units = work.end - work.begin;
    corelane_threads *threads = threads_for_cost(given->threads, (double)units * work.unit_ns);
    if (!work.uses_lanes)
        TRY(blas_check_room(corelane_threads_count(threads), err));
    work.chunk = max_i64((int64_t)(BATCH_TASK_NS / work.unit_ns),
                         units / corelane_threads_count(threads) / 16) +
                 1;
    work.chunk = (int64_t)round_up(work.chunk, work.uses_lanes ? DENSE_MAX_LANES : 1);
    corelane_parallel(threads, (units + work.chunk - 1) / work.chunk, run_task, &work);
    return name_failure(&work, given->inputs[A], err);
}

/* ---- One large Cholesky factor ---- */

struct cholesky_phase {
    struct cholesky cholesky;
    const corelane_work *given;
};

/* One more phase reports. */
static int64_t count_phase_units(const void *context, int32_t phase) {
    int64_t n = ((const struct problem_step *)context)->problems.n;
    return phase < cholesky_phase_count(n) ? cholesky_phase_extent(n, phase) : 1;
}

static void run_phase_unit(void *context, int64_t index, int thread) {
    const struct cholesky_phase *phase = context;
    (void)thread;
    cholesky_run_unit(&phase->cholesky, phase->given->phase, phase->given->begin + index);
}

static corelane_status run_phase(const corelane_work *given, corelane_error *err) {
    struct problem_work work = {*(const struct problem_step *)given->context};
    struct matrices runs[BATCH_MAX_OPERANDS];
    TRY(prepare(&work, given->inputs, given->outputs, err));
    batch_run(&work.batch, 0, 1, runs);
    const struct problems *p = &work.step.problems;
    struct cholesky_phase phase = {{p->dtype, p->n, runs[A], runs[X], given->shared}, given};
    if (given->phase < cholesky_phase_count(p->n)) {
        TRY(blas_check_room(corelane_threads_count(given->threads), err));
        corelane_parallel(given->threads, given->end - given->begin, run_phase_unit, &phase);
        return CORELANE_OK;
    }
    int32_t status = cholesky_status(&phase.cholesky);
    if (status != SOLVE_DONE)
        matrix_fill(p->dtype, runs[X], p->n, p->n, NAN);
    outcomes_report(&work.failure, &work.batch, STATUS, 0, 1, runs[STATUS], &status);
    return name_failure(&work, given->inputs[A], err);
}

/* ---- Planning ---- */

static corelane_status check_shapes(const struct problem_step *step, const corelane_view *a,
                                    const corelane_view *b, corelane_error *err) {
    if (step->problems.kind != PROBLEM_LSTSQ)
        TRY(batch_check_square(a, err));
    if (a->ndim < 2)
        return fail(err, CORELANE_INVALID, "a is %s, but it needs at least two axes",
                    shape_text(a->ndim, a->shape).text);
    const int64_t *sides = a->shape + a->ndim - 2;
    if ((double)sides[0] * (double)sides[1] > (double)MAX_MATRIX_ELEMENTS ||
        max_i64(sides[0], sides[1]) > MAX_MATRIX_ELEMENTS)
        return fail(err, CORELANE_INVALID, "a is %s, but a matrix has at most %" PRId64 " elements",
                    shape_text(a->ndim, a->shape).text, MAX_MATRIX_ELEMENTS);
    return b ? batch_check_sides(a, b, rank_of_b(step, b), err) : CORELANE_OK;
}

static corelane_status declare_outputs(corelane_step *step, const struct problem_step *problem,
                                       corelane_view **out, corelane_error *err) {
    const struct problems *p = &problem->problems;
    const corelane_view *a = step->inputs[A], *b = has_sides(p) ? step->inputs[B] : a;
    int b_rank = rank_of_b(problem, b), leading = a->ndim - 2;
    struct matrix_batch batch;
    TRY(batch_init(&batch, a, b, b_rank, err));
    const int64_t item[] = {p->n, b->shape[b->ndim - 1]};
    TRY(batch_output(step, 0, p->dtype, batch.ndim, batch.shape, rank_of_x(p, b_rank), item,
                     &out[0], err));
    if (problem->reads_upper && p->kind == PROBLEM_CHOLESKY) {
        out[0]->strides[leading + 1] = out[0]->strides[leading];
        out[0]->strides[leading] = real_bytes(p->dtype);
    }
    if (problem->has_extra)
        TRY(batch_output(step, 1, p->kind == PROBLEM_EIGH ? p->dtype : CORELANE_INT32, leading,
                         a->shape, rank_of_extra(p), item, &out[1], err));
    int port = 1 + problem->has_extra;
    return problem->on_singular ? batch_output(step, port, CORELANE_INT32, leading, a->shape, 0,
                                               NULL, &out[port], err)
                                : CORELANE_OK;
}

corelane_status problem_plan(corelane_step *step, struct problem_step problem,
                             corelane_error *err) {
    struct problems *p = &problem.problems;
    const corelane_view *a = step->inputs[A];
    TRY(check_shapes(&problem, a, step->inputs[B], err));
    p->dtype = a->dtype;
    p->m = a->shape[a->ndim - 2];
    p->n = a->shape[a->ndim - 1];
    if (p->rcond < 0)
        p->rcond = (p->dtype == CORELANE_FLOAT32 ? FLT_EPSILON : DBL_EPSILON) *
                   (double)max_i64(p->m, p->n);
    corelane_view *out[3] = {NULL};
    struct problem_work work = {problem};
    TRY(declare_outputs(step, &problem, out, err));
    TRY(prepare(&work, step->inputs, (const corelane_view *const *)out, err));
    struct problem_step *context = corelane_step_memory(step, sizeof problem);
    if (!context)
        return fail_memory(err);
    *context = problem;
    corelane_whole whole = {sizeof whole, run, context,
                            work.scratch_bytes * (size_t)step->thread_count,
                            work.batch.count * work.strips};
    whole.cost_ns = (double)whole.extent * work.unit_ns;
    if (p->kind == PROBLEM_CHOLESKY && p->n >= PHASED_SIDE && work.batch.count == 1) {
        whole.run = run_phase;
        whole.phase_count = cholesky_phase_count(p->n) + 1;
        whole.phase_extent = count_phase_units;
        whole.shared_bytes = (size_t)p->n;
    }
    return corelane_step_whole(step, &whole, err);
}

#include "kernels/intensity/measure.h"

#include <math.h>

#include "kernels/intensity/flat.h"
#include "kernels/threads.h"
#include "proto/view.h"

/* The blocks are cut into pieces by their number alone, and the pieces merge in order. */
#define MAX_PIECES 256
#define MEASURE_NS 0.2

struct measurement {
    struct flat flat;
    const struct pass *through;
    bool skips_zeros;
    int64_t piece_count;
    struct moments moments[MAX_PIECES];
    struct bounds bounds[MAX_PIECES];
};

/* Chan, Golub and LeVeque's update. */
static struct moments merge_moments(struct moments a, struct moments b) {
    if (a.count == 0 || b.count == 0)
        return a.count == 0 ? b : a;
    double count = a.count + b.count, gap = b.mean - a.mean, share = b.count / count;
    return (struct moments){count, a.mean + gap * share,
                            a.squares + b.squares + gap * gap * a.count * share};
}

static struct bounds merge_bounds(struct bounds a, struct bounds b) {
    if (isnan(a.low) || isnan(b.low))
        return (struct bounds){NAN, NAN};
    return (struct bounds){fminf(a.low, b.low), fmaxf(a.high, b.high)};
}

static int64_t first_block(const struct measurement *job, int64_t piece) {
    return piece_start(flat_block_count(&job->flat), job->piece_count, piece);
}

static void piece_moments(void *context, int64_t piece, int thread) {
    (void)thread;
    struct measurement *job = context;
    struct moments total = {0};
    struct block room;
    for (int64_t i = first_block(job, piece), end = first_block(job, piece + 1); i < end; i++) {
        const void *values = flat_read(&job->flat, i, CORELANE_FLOAT32, &room);
        int64_t count = flat_block_length(&job->flat, i);
        if (job->through) {
            pass_run_row(job->through, CORELANE_FLOAT32, values, &room, count);
            values = &room;
        }
        total = merge_moments(
            total, scan_kernels_for(isa_current())->moments(values, count, job->skips_zeros));
    }
    job->moments[piece] = total;
}

static void piece_bounds(void *context, int64_t piece, int thread) {
    (void)thread;
    struct measurement *job = context;
    struct bounds total = {INFINITY, -INFINITY};
    struct block room;
    for (int64_t i = first_block(job, piece), end = first_block(job, piece + 1); i < end; i++) {
        const float *values = flat_read(&job->flat, i, CORELANE_FLOAT32, &room);
        int64_t count = flat_block_length(&job->flat, i);
        total = merge_bounds(total, scan_kernels_for(isa_current())->bounds(values, count));
    }
    job->bounds[piece] = total;
}

static void run_pieces(struct measurement *job, const corelane_view *view, corelane_task_fn *task,
                       corelane_threads *threads) {
    flat_init(&job->flat, view);
    job->piece_count = min_i64(MAX_PIECES, (flat_block_count(&job->flat) + 15) / 16);
    corelane_parallel(threads_for_cost(threads, (double)job->flat.count * MEASURE_NS),
                      job->piece_count, task, job);
}

struct moments measure_moments(const corelane_view *view, const struct pass *through,
                               bool skips_zeros, corelane_threads *threads) {
    struct measurement job = {.through = through, .skips_zeros = skips_zeros};
    run_pieces(&job, view, piece_moments, threads);
    struct moments total = {0};
    for (int64_t i = 0; i < job.piece_count; i++)
        total = merge_moments(total, job.moments[i]);
    return total;
}

struct bounds measure_bounds(const corelane_view *view, corelane_threads *threads) {
    struct measurement job = {0};
    run_pieces(&job, view, piece_bounds, threads);
    struct bounds total = {INFINITY, -INFINITY};
    for (int64_t i = 0; i < job.piece_count; i++)
        total = merge_bounds(total, job.bounds[i]);
    return total;
}

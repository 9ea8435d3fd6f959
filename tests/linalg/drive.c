#include "tests/linalg/drive.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/step.h"
#include "kernels/threads.h"
#include "proto/writer.h"
#include "tests/support/elements.h"

#define MAX_BLOCKS 256
#define MAX_THREADS 6

static void *blocks[MAX_BLOCKS];
static int block_count;
static corelane_threads *pools[MAX_THREADS + 1];
static msgpack_zone *zone;
static uint64_t value_seed = 1;

static void *allocate(size_t bytes) {
    require(block_count < MAX_BLOCKS);
    return blocks[block_count++] = allocate_nans(bytes);
}

int release_all(void **state) {
    (void)state;
    while (block_count > 0)
        free(blocks[--block_count]);
    msgpack_zone_free(zone);
    zone = NULL;
    for (int i = 0; i <= MAX_THREADS; i++) {
        threads_destroy(pools[i]);
        pools[i] = NULL;
    }
    return 0;
}

corelane_view array_of(corelane_dtype dtype, int ndim, const int64_t *shape, const double *values) {
    corelane_view view;
    corelane_error err;
    assert_ok(corelane_view_init(&view, NULL, dtype, ndim, shape, &err));
    view.data = allocate(view_bytes(&view));
    int64_t count = dtype >= CORELANE_FLOAT32 ? corelane_view_count(&view) : 0;
    for (int64_t i = 0; i < count; i++)
        matrix_set(dtype, matrices_dense(dtype, view.data, 1, count), 0, i,
                   values ? values[i] : random_between(&value_seed, -1, 1));
    return view;
}

corelane_view array_scattered(const corelane_view *view, uint64_t *seed) {
    int64_t count = corelane_view_count(view);
    if (count == 0 || random_below(seed, 3) == 0)
        return *view;
    corelane_view out = *view;
    int order[CORELANE_MAX_DIMS] = {0}, ndim = view->ndim;
    for (int i = 0; i < ndim; i++)
        order[i] = i;
    for (int i = ndim - 1; i > 0; i--) {
        int other = random_below(seed, 2) ? i : i - 1, moved = order[other];
        order[other] = order[i];
        order[i] = moved;
    }
    int64_t stride = real_bytes(view->dtype) << (random_below(seed, 6) == 0), offset = 0;
    for (int i = ndim - 1; i >= 0; i--) {
        int axis = order[i];
        bool is_reversed = random_below(seed, 6) == 0;
        out.strides[axis] = is_reversed ? -stride : stride;
        offset += is_reversed ? stride * (view->shape[axis] - 1) : 0;
        stride *= view->shape[axis] + (random_below(seed, 4) == 0);
    }
    out.data = (char *)allocate(stride) + offset;
    for (int64_t i = 0; i < count; i++)
        memcpy(element_at(&out, i), element_at(view, i), real_bytes(view->dtype));
    return out;
}

struct matrices matrix_at(const corelane_view *view, int view_rank, const corelane_view *whole,
                          int rank, int64_t item) {
    int leading = view->ndim - view_rank;
    struct matrices x = {view->data, 0, view_rank > 0 ? view->strides[leading] : 0,
                         view_rank > 1 ? view->strides[leading + 1] : 0};
    for (int back = 1; back <= leading; back++) {
        int64_t length = whole->shape[whole->ndim - rank - back];
        if (view->shape[leading - back] > 1)
            x.data += item % length * view->strides[leading - back];
        item /= length;
    }
    return x;
}

int64_t item_count(const corelane_view *view, int rank) {
    int64_t count = 1;
    for (int axis = 0; axis < view->ndim - rank; axis++)
        count *= view->shape[axis];
    return count;
}

void assert_values(const corelane_view *view, const double *expected) {
    for (int64_t i = 0; i < corelane_view_count(view); i++)
        assert_near(value_at(view, i), expected[i], 0);
}

corelane_status job_run(struct job *job, const corelane_operation *op, const corelane_view *a,
                        const corelane_view *b, corelane_error *err) {
    if (job->threads > 1 && !pools[job->threads])
        TRY(threads_create(job->threads, NULL, &pools[job->threads], err));
    struct step_input planned[] = {{*a}, {*b}};
    planned[0].view.data = planned[1].view.data = NULL;
    corelane_arg vector = {.flag = job->is_vector}, on_singular = {.integer = job->gives_nan};
    struct step_call call = {{sizeof call.base, (const corelane_arg *[]){&vector, &on_singular},
                              (const corelane_view *[]){&planned[0].view, &planned[1].view, NULL},
                              .thread_count = corelane_threads_count(pools[job->threads])},
                             op};
    int output_count = job->wants_all ? 4 : 1;
    for (int i = 0; i < output_count; i++)
        call.is_wanted[i] = true;
    require((call.zone = zone = zone ?: msgpack_zone_new(ZONE_CHUNK_BYTES)));
    TRY(op->plan(&call.base, err));
    require(call.kind == RESULT_WHOLE);
    job->extent = call.whole.extent;
    job->scratch_bytes = call.whole.scratch_bytes;

    const corelane_view *outputs[CORELANE_MAX_PORTS] = {0};
    for (int i = 0; i < output_count; i++) {
        job->outputs[i] = call.outputs[i];
        job->outputs[i].data = allocate(view_bytes(&call.outputs[i]));
        outputs[i] = &job->outputs[i];
    }
    corelane_work work = {sizeof work,
                          call.whole.context,
                          call.base.args,
                          (const corelane_view *[]){a, b, NULL},
                          .outputs = outputs,
                          .threads = pools[job->threads],
                          .scratch = allocate(job->scratch_bytes),
                          .shared = allocate(call.whole.shared_bytes)};
    for (; work.phase < call.whole.phase_count; work.phase++) {
        int64_t extent = call.whole.phase_extent
                             ? call.whole.phase_extent(call.whole.context, work.phase)
                             : job->extent;
        int64_t pieces = min_i64(max_i64(job->pieces, 1), extent);
        for (int64_t piece = pieces - 1; piece >= 0; piece--) {
            work.begin = piece_start(extent, pieces, piece);
            work.end = piece_start(extent, pieces, piece + 1);
            TRY(call.whole.run(&work, err));
        }
    }
    return CORELANE_OK;
}

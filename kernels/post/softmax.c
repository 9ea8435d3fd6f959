#include "kernels/intensity/labels.h"
#include "kernels/post/channels.h"
#include "kernels/post/rows.h"
#include "kernels/threads.h"

enum { DIM };

static const corelane_arg_info params[] = {[DIM] = DIM_PARAM, {NULL}};

#define SCORE_COST_NS 0.25

/* A thread's scratch has a block of each channel, and then two pointers for each. */
static size_t block_bytes(const corelane_view *in) {
    int64_t length = min_i64(corelane_view_count(in) / in->shape[0], BLOCK_LENGTH);
    return round_up((size_t)length * sizeof(float), LINE_BYTES);
}

static size_t thread_bytes(const corelane_view *in) {
    return round_up((size_t)in->shape[0] * (block_bytes(in) + 2 * sizeof(float *)), LINE_BYTES);
}

static size_t scratch_bytes(const corelane_work *work) {
    return thread_bytes(work->inputs[0]) * (size_t)corelane_threads_count(work->threads);
}

struct scores {
    const corelane_work *work;
    struct flat flat; /* of channel 0 */
};

static void run_block(void *context, int64_t index, int thread) {
    const struct scores *job = context;
    const corelane_work *work = job->work;
    const corelane_view *in = work->inputs[0];
    int64_t channels = in->shape[0];
    size_t room_bytes = block_bytes(in);
    char *room = (char *)work->scratch + (size_t)thread * thread_bytes(in);
    float **to = (float **)(room + (size_t)channels * room_bytes);
    const float **from = (const float **)(to + channels);
    struct flat channel = job->flat;
    for (int64_t c = 0; c < channels; c++, room += room_bytes, channel.data += in->strides[0]) {
        from[c] = flat_read(&channel, index, CORELANE_FLOAT32, (struct block_room *)room);
        bool is_wanted = c >= work->box->begin[0] && c < work->box->end[0];
        to[c] = is_wanted ? labels_output(work, c, index) : (void *)room;
    }
    post_kernels_for(isa_current())
        ->softmax(from, to, channels, flat_block_length(&channel, index));
}

static corelane_status run(const corelane_work *work, corelane_error *err) {
    (void)err;
    struct scores job = {work};
    labels_flat(work, &job.flat);
    double cost_ns = SCORE_COST_NS * (double)corelane_view_count(work->inputs[0]);
    corelane_parallel(threads_for_cost(work->threads, cost_ns), flat_block_count(&job.flat),
                      run_block, &job);
    return CORELANE_OK;
}

static corelane_status plan_channels(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    if (in->ndim == 0 || in->shape[0] == 0)
        return fail(err, CORELANE_INVALID, "it needs an axis of classes, but the shape is %s",
                    shape_text(in->ndim, in->shape).text);
    if (in->shape[0] == 1)
        corelane_step_warn(step, "there is one class, so every value becomes 1; the scores of one "
                                 "class want sigmoid");
    corelane_stencil stencil = {sizeof stencil,
                                CORELANE_FLOAT32,
                                in->shape[0],
                                .kind = CORELANE_KIND_IMAGE,
                                .run = run,
                                .cost_ns = SCORE_COST_NS,
                                .scratch_bytes = scratch_bytes};
    return corelane_step_stencil(step, &stencil, err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return channels_plan_across(step, step->args[DIM], plan_channels, err);
}

const corelane_operation op_softmax = {
    .size = sizeof(corelane_operation),
    .name = "softmax",
    .help = "Turns each voxel's scores into probabilities that add up to 1, in float32.",
    .kind = CORELANE_OP_INTENSITY,
    .params = params,
    .plan = plan,
};

#include "kernels/post/channels.h"

#include "kernels/simd/isa.h"

corelane_status channels_plan_across(corelane_step *step, const corelane_arg *dim,
                                     corelane_plan_fn *plan, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    int64_t axes = max_i64(in->ndim, 1), axis = dim->integer + (dim->integer < 0 ? axes : 0);
    if (axis < 0 || axis >= axes)
        return fail(err, CORELANE_INVALID, "dim is %" PRId64 ", but the shape is %s", dim->integer,
                    shape_text(in->ndim, in->shape).text);
    if (axis == 0)
        return plan(step, err);
    corelane_map swap;
    corelane_map_init(&swap, sizeof swap, step);
    corelane_map_swap(&swap, 0, (int)axis);
    TRY(step->round == 1 ? plan(step, err) : corelane_step_map(step, &swap, err));
    step->continues = step->round < 2;
    return CORELANE_OK;
}

bool channels_list_has(const corelane_arg *list, int64_t channel, int64_t channels) {
    for (size_t i = 0; i < list->count; i++)
        if (channel_listed(list, i, channels) == channel)
            return true;
    return false;
}

corelane_status channels_check_list(const corelane_step *step, const corelane_arg *list,
                                    const char *name, corelane_error *err) {
    int64_t channels = step->inputs[0]->shape[0];
    for (size_t i = 0; i < list->count; i++) {
        int64_t channel = channel_listed(list, i, channels);
        if (channel < 0 || channel >= channels)
            return fail(err, CORELANE_INVALID,
                        "%s has %.0f, but names channels of a one-hot label, which has %" PRId64,
                        name, list->numbers[i], channels);
    }
    return CORELANE_OK;
}

/* A thread's scratch has a block of each channel, and then two pointers for each. */
static size_t block_bytes(const corelane_view *in) {
    int64_t length = min_i64(corelane_view_count(in) / in->shape[0], BLOCK_LENGTH);
    return round_up((size_t)length * sizeof(float), LINE_BYTES);
}

static size_t thread_bytes(const corelane_view *in) {
    return round_up((size_t)in->shape[0] * (block_bytes(in) + 2 * sizeof(float *)), LINE_BYTES);
}

size_t channel_rows_scratch_bytes(const corelane_work *work) {
    return thread_bytes(work->inputs[0]) * (size_t)corelane_threads_count(work->threads);
}

void channel_rows_start(struct channel_rows *rows, const corelane_work *work,
                        const struct flat *flat, int64_t block, int thread) {
    const corelane_view *in = work->inputs[0];
    char *room = (char *)work->scratch + (size_t)thread * thread_bytes(in);
    float **spare = (float **)(room + (size_t)in->shape[0] * block_bytes(in));
    *rows = (struct channel_rows){(const float **)(spare + in->shape[0]),
                                  spare,
                                  in->shape[0],
                                  .flat = flat,
                                  .block = block,
                                  .channel_stride = in->strides[0],
                                  .room = room,
                                  .room_bytes = block_bytes(in)};
}

bool channel_rows_next(struct channel_rows *rows) {
    rows->first += rows->count;
    rows->count = flat_block_length(rows->flat, rows->block) - rows->first;
    if (rows->count == 0)
        return false;
    for (int64_t c = 0; c < rows->channels; c++)
        rows->spare[c] = (float *)(rows->room + (size_t)c * rows->room_bytes);
    if (flat_has_runs(rows->flat, CORELANE_FLOAT32)) {
        const char *run =
            flat_run(rows->flat, rows->block * BLOCK_LENGTH + rows->first, &rows->count);
        for (int64_t c = 0; c < rows->channels; c++)
            rows->in[c] = (const float *)(run + c * rows->channel_stride);
        return true;
    }
    struct flat channel = *rows->flat;
    for (int64_t c = 0; c < rows->channels; c++, channel.data += rows->channel_stride)
        rows->in[c] =
            flat_read(&channel, rows->block, CORELANE_FLOAT32, (struct block_room *)rows->spare[c]);
    return true;
}

#include "kernels/intensity/channel_rows.h"

#include <stdatomic.h>

#include "kernels/pointwise/convert.h"
#include "kernels/simd/isa.h"
#include "kernels/threads.h"

struct rows_job {
    const corelane_work *work;
    channel_rows_fn *use;
    struct flat flat; /* of channel 0 */
    atomic_bool has_failed;
};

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

/* Long runs of float32 are read where they lie, so a piece ends with its run. */
static void read_piece(const struct flat *flat, int64_t block, struct channel_rows *rows) {
    int64_t stride = rows->work->inputs[0]->strides[0];
    if (flat_has_runs(flat, CORELANE_FLOAT32)) {
        const char *run = flat_run(flat, rows->first, &rows->count);
        for (int64_t c = 0; c < rows->channels; c++)
            rows->in[c] = (const float *)(run + c * stride);
        return;
    }
    struct flat channel = *flat;
    for (int64_t c = 0; c < rows->channels; c++, channel.data += stride)
        rows->in[c] =
            flat_read(&channel, block, CORELANE_FLOAT32, (struct block_room *)rows->spare[c]);
}

static void run_block(void *context, int64_t block, int thread) {
    struct rows_job *job = context;
    const corelane_view *in = job->work->inputs[0];
    int64_t channels = in->shape[0], first = block * BLOCK_LENGTH;
    int64_t end = first + flat_block_length(&job->flat, block);
    size_t row_bytes = block_bytes(in);
    char *room = (char *)job->work->scratch + (size_t)thread * thread_bytes(in);
    float **spare = (float **)(room + (size_t)channels * row_bytes);
    struct channel_rows rows = {job->work, (const float **)(spare + channels), spare, channels};
    for (rows.first = first; rows.first < end; rows.first += rows.count) {
        rows.count = end - rows.first;
        for (int64_t c = 0; c < channels; c++)
            spare[c] = (float *)(room + (size_t)c * row_bytes);
        read_piece(&job->flat, block, &rows);
        if (!job->use(&rows))
            job->has_failed = true;
    }
}

bool channel_rows_run(const corelane_work *work, double element_ns, channel_rows_fn *use) {
    struct rows_job job = {work, use};
    flat_of_work(&job.flat, work);
    double cost_ns = element_ns * (double)corelane_view_count(work->inputs[0]);
    corelane_parallel(threads_for_cost(work->threads, cost_ns), flat_block_count(&job.flat),
                      run_block, &job);
    return !job.has_failed;
}

void *channel_rows_output(const struct channel_rows *rows, int64_t channel) {
    return flat_output(rows->work, channel, rows->first);
}

void channel_rows_put(const struct channel_rows *rows, int64_t channel, const float *values) {
    cast_row(CORELANE_FLOAT32, values, rows->work->outputs[0]->dtype,
             channel_rows_output(rows, channel), rows->count);
}

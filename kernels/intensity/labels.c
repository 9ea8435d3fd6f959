#include "kernels/intensity/labels.h"

#include <math.h>
#include <string.h>

#include "kernels/threads.h"

#define BLOCKS_PER_TASK 32

union element {
    int64_t whole;
    double real;
};

corelane_status labels_plan_channels(corelane_call *call, corelane_dtype dtype, int64_t channels,
                                     corelane_error *err) {
    corelane_view one = channel_view(call->inputs[0], 0);
    one.shape[0] = channels;
    TRY(corelane_call_output(call, 0, dtype, one.ndim, one.shape, err));
    one.shape[0] = 1;
    corelane_view *out = call->outputs[0];
    view_set_strides_like(out, &one);
    out->is_label = true;
    labels_plan_work(call, corelane_view_count(&one),
                     0.15 * (double)(call->inputs[0]->shape[0] + channels));
    return CORELANE_OK;
}

void labels_plan_work(corelane_call *call, int64_t count, double each_ns) {
    call->extent = max_i64(1, (count + BLOCK_LENGTH - 1) / BLOCK_LENGTH);
    call->cost_ns = (double)count * each_ns;
}

struct block_tasks {
    block_fn *task;
    void *context;
    int64_t begin, end;
};

static void run_blocks(void *context, int64_t index, int thread) {
    (void)thread;
    const struct block_tasks *tasks = context;
    int64_t first = tasks->begin + index * BLOCKS_PER_TASK;
    for (int64_t block = first; block < min_i64(first + BLOCKS_PER_TASK, tasks->end); block++)
        tasks->task(tasks->context, block);
}

void labels_run(corelane_call *call, block_fn *task, void *context) {
    if (corelane_view_count(call->outputs[0]) == 0)
        return;
    int64_t count = call->end - call->begin;
    double cost_ns = call->cost_ns * (double)count / (double)call->extent;
    struct block_tasks tasks = {task, context, call->begin, call->end};
    corelane_parallel(threads_for_cost(call->threads, cost_ns),
                      (count + BLOCKS_PER_TASK - 1) / BLOCKS_PER_TASK, run_blocks, &tasks);
}

void *labels_output(const corelane_call *call, int64_t channel, int64_t block) {
    const corelane_view *out = call->outputs[0];
    return (char *)out->data + channel * out->strides[0] +
           block * BLOCK_LENGTH * (int64_t)corelane_dtype_size(out->dtype);
}

void label_block_read(struct label_block *block, const struct flat *flat, int64_t index,
                      bool finds_bounds) {
    block->dtype = flat->dtype;
    block->values = flat_read(flat, index, flat->dtype, &block->room);
    block->count = flat_block_length(flat, index);
    block->bounds = (struct bounds){-INFINITY, INFINITY};
    if (finds_bounds) {
        float floats[BLOCK_LENGTH];
        cast_row(block->dtype, block->values, CORELANE_FLOAT32, floats, block->count);
        block->bounds = scan_kernels_for(isa_current())->bounds(floats, block->count);
    }
}

static void mark_bits(const struct label_block *block, double label, uint8_t *marks) {
    union element wanted;
    cast_row(CORELANE_FLOAT64, &label, block->dtype, &wanted, 1);
    int size = (int)corelane_dtype_size(block->dtype);
    scan_kernels_for(isa_current())->mark(block->values, size, &wanted, marks, block->count);
}

void label_block_mark(const struct label_block *block, double label, uint8_t *marks) {
    bool is_float = dtype_is_float(block->dtype);
    if (is_float || dtype_holds(block->dtype, label))
        mark_bits(block, label, marks);
    /* A float has two zeros. */
    if (is_float && label == 0)
        mark_bits(block, -label, marks);
}

void label_block_write_mask(const struct label_block *block, const double *labels, size_t count,
                            corelane_dtype dtype, void *out) {
    uint8_t marks[BLOCK_LENGTH];
    bool has_marks = false;
    for (size_t i = 0; i < count; i++) {
        if (!label_block_may_hold(block, labels[i]))
            continue;
        if (!has_marks)
            memset(marks, 0, sizeof marks);
        has_marks = true;
        label_block_mark(block, labels[i], marks);
    }
    if (has_marks)
        cast_row(CORELANE_UINT8, marks, dtype, out, block->count);
    else
        memset(out, 0, (size_t)block->count * corelane_dtype_size(dtype));
}

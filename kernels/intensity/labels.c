#include "kernels/intensity/labels.h"

#include <math.h>
#include <string.h>

#include "kernels/threads.h"

#define BLOCKS_PER_TASK 16
#define CHANNEL_COST_NS 0.1

union label_number {
    int64_t whole;
    double real;
};

corelane_status labels_plan_channels(corelane_step *step, corelane_dtype dtype, int64_t channels,
                                     corelane_work_fn *run, corelane_error *err) {
    double read_channels = (double)step->inputs[0]->shape[0] / (double)channels;
    corelane_stencil stencil = {sizeof stencil, dtype,
                                channels,       .kind = CORELANE_KIND_LABEL,
                                .run = run,     .cost_ns = CHANNEL_COST_NS * (read_channels + 1)};
    return corelane_step_stencil(step, &stencil, err);
}

corelane_status labels_plan_channel_axis(corelane_step *step, corelane_error *err) {
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    corelane_map_add_axis(&map, 0);
    step->continues = true;
    return corelane_step_map(step, &map, err);
}

struct block_tasks {
    block_fn *task;
    void *context;
    int64_t count;
};

static void run_blocks(void *context, int64_t index, int thread) {
    (void)thread;
    const struct block_tasks *tasks = context;
    int64_t first = index * BLOCKS_PER_TASK;
    for (int64_t block = first; block < min_i64(first + BLOCKS_PER_TASK, tasks->count); block++)
        tasks->task(tasks->context, block);
}

void labels_run(const corelane_work *work, const struct flat *flat, block_fn *task, void *context) {
    int64_t channels = work->inputs[0]->shape[0] + work->outputs[0]->shape[0];
    struct block_tasks tasks = {task, context, flat_block_count(flat)};
    corelane_parallel(
        threads_for_cost(work->threads, CHANNEL_COST_NS * (double)(flat->count * channels)),
        (tasks.count + BLOCKS_PER_TASK - 1) / BLOCKS_PER_TASK, run_blocks, &tasks);
}

void label_block_find_bounds(struct label_block *block) {
    float floats[BLOCK_LENGTH];
    cast_row(block->dtype, block->values, CORELANE_FLOAT32, floats, block->count);
    block->bounds = scan_kernels_for(isa_current())->bounds(floats, block->count);
}

void label_block_read(struct label_block *block, const struct flat *flat, int64_t index,
                      bool finds_bounds) {
    block->dtype = flat->dtype;
    block->values = flat_read(flat, index, flat->dtype, &block->room);
    block->count = flat_block_length(flat, index);
    block->bounds = (struct bounds){-INFINITY, INFINITY};
    if (finds_bounds)
        label_block_find_bounds(block);
}

static void mark_bits(const struct label_block *block, double label, uint8_t *marks) {
    union label_number wanted;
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

#include "worker/pull/survey.h"

#include "kernels/io/tasks.h"
#include "kernels/step.h"
#include "kernels/threads.h"

#define BLOCK_ELEMENTS 65536
#define BATCH_BLOCKS 64 /* that are measured side by side */
#define ELEMENT_NS 0.2

static bool takes_all_channels(const struct survey_run *run) {
    bool takes_all = run->survey.flags & CORELANE_SURVEY_ALL_CHANNELS;
    for (int i = 1; i < run->node_count; i++)
        takes_all |= run->nodes[i]->view.shape[0] != run->nodes[0]->view.shape[0];
    return takes_all;
}

static bool has_any_order(const struct survey_run *run) {
    return run->survey.flags & CORELANE_SURVEY_ANY_ORDER;
}

void survey_choose_blocks(struct survey_run *run, const corelane_box *box, const int *order) {
    int ndim = run->node_count ? run->nodes[0]->view.ndim : 0;
    int64_t room = BLOCK_ELEMENTS;
    for (int axis = 0; axis < CORELANE_MAX_DIMS; axis++)
        run->block_lengths[axis] = max_i64(box_length(box, axis), 1);
    for (int i = ndim - 1; i >= 0 && !survey_has_one_block(run); i--) {
        int64_t *length = &run->block_lengths[order[i]];
        if (order[i] == 0 && takes_all_channels(run))
            continue;
        *length = min_i64(*length, room);
        room /= *length;
    }
}

corelane_box survey_input_box(const struct survey_run *run, int index, const corelane_box *box) {
    const corelane_view *view = &run->nodes[index]->view;
    if (survey_has_one_block(run) && !run->survey.box)
        return box_whole(view);
    corelane_box own = *box;
    if (takes_all_channels(run)) {
        own.begin[0] = 0;
        own.end[0] = view->shape[0];
    }
    return own;
}

static char *partial_at(const struct survey_run *run, int64_t index) {
    return run->total + (size_t)index * round_up(run->survey.total_bytes, SCRATCH_ALIGNMENT);
}

static char *shared_partial_at(const struct survey_run *run, int64_t index) {
    return run->share.partials +
           (size_t)index * round_up(run->survey.total_bytes, SCRATCH_ALIGNMENT);
}

static int64_t count_blocks(const struct survey_run *run, int axis) {
    return (box_length(&run->share.box, axis) + run->block_lengths[axis] - 1) /
           run->block_lengths[axis];
}

/* Its place in the order of merging. */
static int64_t number_block(const struct survey_run *run, const corelane_box *block) {
    int64_t number = 0;
    for (int i = 0; i < run->nodes[0]->view.ndim; i++) {
        int axis = run->share.order[i];
        number = number * count_blocks(run, axis) +
                 (block->begin[axis] - run->share.box.begin[axis]) / run->block_lengths[axis];
    }
    return number;
}

/* Where order does not matter, each thread adds to its own, and the first thread's is the total. */
void survey_begin(struct survey_run *run, struct puller *puller, const corelane_box *box) {
    size_t bytes = round_up(run->survey.total_bytes, SCRATCH_ALIGNMENT);
    double cost_ns =
        ELEMENT_NS * (double)box_count(box, run->node_count ? run->nodes[0]->view.ndim : 0);
    bool gains_from_threads = !survey_has_one_block(run) && cost_ns > (double)bytes;
    run->threads = gains_from_threads ? threads_for_cost(puller->threads, cost_ns) : NULL;
    int64_t threads = corelane_threads_count(run->threads);
    run->partial_count = has_any_order(run) || survey_has_one_block(run) ? threads
                         : threads == 1                                  ? 2
                                                                         : 1 + BATCH_BLOCKS;
    run->total = puller_take(puller, bytes * (size_t)run->partial_count);
    if (!puller->is_dry)
        memset(run->total, 0, bytes * (size_t)run->partial_count);
}

struct batch_of_blocks {
    const struct survey_run *run;
    const corelane_view *views;
    const corelane_box *boxes;
    corelane_threads *threads; /* for the one block of a survey that has no more */
    corelane_box blocks[BATCH_BLOCKS];
};

static corelane_status measure_block(void *context, int64_t index, int thread,
                                     corelane_error *err) {
    const struct batch_of_blocks *batch = context;
    const struct survey_run *run = batch->run;
    corelane_view views[CORELANE_MAX_PORTS];
    corelane_box boxes[CORELANE_MAX_PORTS];
    const corelane_view *inputs[CORELANE_MAX_PORTS + 1] = {0};
    const corelane_box *input_boxes[CORELANE_MAX_PORTS + 1] = {0};
    for (int i = 0; i < run->node_count; i++) {
        views[i] = batch->views[i];
        boxes[i] = survey_input_box(run, i, &batch->blocks[index]);
        view_narrow(&views[i], &batch->boxes[i], &boxes[i]);
        inputs[i] = &views[i];
        input_boxes[i] = &boxes[i];
    }
    corelane_work work = {sizeof work,
                          run->survey.context,
                          run->args,
                          inputs,
                          input_boxes,
                          (const corelane_view *const[]){NULL},
                          &batch->blocks[index],
                          batch->threads,
                          .end = 1};
    bool adds_up = has_any_order(run) || survey_has_one_block(run);
    err->message[0] = '\0';
    return operation_outcome(
        run->survey.partial(&work, partial_at(run, adds_up ? thread : 1 + index), err), err);
}

corelane_status survey_add_tile(struct survey_run *run, const corelane_box *tile, const int *order,
                                const corelane_view *views, const corelane_box *boxes,
                                corelane_threads *threads, corelane_error *err) {
    struct batch_of_blocks batch;
    batch.run = run;
    batch.views = views;
    batch.boxes = boxes;
    batch.threads = survey_has_one_block(run) ? threads : NULL;
    batch.blocks[0] = *tile;
    if (survey_has_one_block(run))
        return measure_block(&batch, 0, 0, err);
    int64_t most = has_any_order(run) ? BATCH_BLOCKS : run->partial_count - 1, count;
    struct box_grid grid;
    box_grid_start(&grid, tile, run->nodes[0]->view.ndim, order, run->block_lengths);
    do {
        for (count = 0; count < most && box_grid_next(&grid); count++)
            batch.blocks[count] = grid.cell;
        TRY(tasks_run(run->threads, count, measure_block, &batch, err));
        for (int64_t i = 1; !has_any_order(run) && i <= count; i++) {
            if (run->share.parts > 0)
                memcpy(shared_partial_at(run, number_block(run, &batch.blocks[i - 1])),
                       partial_at(run, i), run->survey.total_bytes);
            else
                run->survey.merge(run->survey.context, run->total, partial_at(run, i));
            memset(partial_at(run, i), 0, run->survey.total_bytes);
        }
    } while (count == most);
    return CORELANE_OK;
}

void survey_end(struct survey_run *run) {
    for (int64_t i = 1; has_any_order(run) && i < run->partial_count; i++)
        run->survey.merge(run->survey.context, run->total, partial_at(run, i));
    if (run->share.parts > 0 && (has_any_order(run) || survey_has_one_block(run)))
        memcpy(shared_partial_at(run, run->share.part), run->total, run->survey.total_bytes);
}

/* The cut is along the axis that has the most blocks. */
size_t survey_share(struct survey_run *run, corelane_box *box, int part, int parts) {
    int ndim = run->node_count ? run->nodes[0]->view.ndim : 0, cut_axis = 0;
    run->share.part = part;
    run->share.parts = parts;
    run->share.box = *box;
    if (run->node_count)
        view_axis_order(&run->nodes[0]->view, run->share.order);
    survey_choose_blocks(run, box, run->share.order);
    int64_t block_count = 1;
    for (int axis = 0; axis < ndim; axis++) {
        block_count *= count_blocks(run, axis);
        cut_axis = count_blocks(run, axis) > count_blocks(run, cut_axis) ? axis : cut_axis;
    }
    run->share.partial_count = survey_has_one_block(run) ? 1
                               : has_any_order(run)      ? parts
                                                         : block_count;
    if (!survey_has_one_block(run)) {
        int64_t count = count_blocks(run, cut_axis), length = run->block_lengths[cut_axis];
        int64_t begin = box->begin[cut_axis], end = box->end[cut_axis];
        box->begin[cut_axis] = min_i64(begin + piece_start(count, parts, part) * length, end);
        box->end[cut_axis] = min_i64(begin + piece_start(count, parts, part + 1) * length, end);
    }
    size_t bytes;
    return __builtin_mul_overflow(round_up(run->survey.total_bytes, SCRATCH_ALIGNMENT),
                                  run->share.partial_count, &bytes)
               ? SIZE_MAX
               : bytes;
}

void survey_merge_parts(const struct survey_run *run, char *total) {
    if (survey_has_one_block(run)) {
        memcpy(total, run->share.partials, run->survey.total_bytes);
        return;
    }
    memset(total, 0, run->survey.total_bytes);
    for (int64_t i = 0; i < run->share.partial_count; i++)
        run->survey.merge(run->survey.context, total, shared_partial_at(run, i));
}

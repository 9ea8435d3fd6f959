#include "worker/pull/demand.h"

#include "kernels/step.h"
#include "worker/pull/pull.h"
#include "worker/pull/spill.h"

/* Outputs from these sizes up are written past the caches, which saves reading each line first. One
 * that this core reads next is left in them for as long as it might fit. */
#define STREAM_DELIVERED_BYTES (512 << 10)
#define STREAM_KEPT_BYTES (16 << 20)

#define MAX_WHOLE_INPUTS (CORELANE_MAX_PORTS + CORELANE_MAX_ARGS)

struct node *const *demand_inputs(const struct demand *demand, int *count) {
    const struct node *node = demand->node;
    bool fills = demand->goal >= GOAL_KEEP;
    *count = demand->goal == GOAL_SURVEY ? demand->survey->node_count
             : fills                     ? node->input_count
                                         : 1;
    return demand->goal == GOAL_SURVEY ? demand->survey->nodes
           : fills                     ? node->inputs
                                       : &demand->node;
}

size_t demand_whole_bytes(const struct demand *demand) {
    if (demand->goal == GOAL_SURVEY && survey_has_one_block(demand->survey))
        return demand->stack_bytes;
    if (demand->goal != GOAL_WHOLE)
        return 0;
    size_t bytes = demand->stack_bytes + (size_t)view_bytes(&demand->node->view);
    for (int i = 0; i < demand->node->input_count; i++)
        bytes += demand->node->inputs[i]->kind == NODE_MEMORY
                     ? 0
                     : (size_t)view_bytes(&demand->node->inputs[i]->view);
    return bytes;
}

bool demand_rules(struct demand *demand, int64_t least[CORELANE_MAX_DIMS]) {
    for (int axis = 0; axis < CORELANE_MAX_DIMS; axis++)
        least[axis] = demand->goal == GOAL_WHOLE ? max_i64(box_length(&demand->box, axis), 1) : 1;
    if (demand->goal == GOAL_SAVE)
        memcpy(demand->order, sink_info(demand->sink)->order, sizeof demand->order);
    else if (demand->node)
        view_axis_order(&demand->node->view, demand->order);
    if (demand->goal == GOAL_SURVEY) {
        if (demand->survey->share.parts == 0)
            survey_choose_blocks(demand->survey, &demand->box, demand->order);
        memcpy(least, demand->survey->block_lengths, sizeof demand->survey->block_lengths);
    }
    return demand->goal == GOAL_SAVE || demand->goal == GOAL_SURVEY || demand->goal == GOAL_SPILL;
}

static corelane_status deliver(struct puller *puller, const struct demand *demand,
                               const corelane_box *tile, corelane_error *err) {
    struct node *node = demand->node;
    if (node->store.kind == STORE_OUTPUT && node->store.output == demand->to) {
        puller_count_reading(puller, node, tile);
        return CORELANE_OK;
    }
    corelane_box whole = box_whole(&node->view);
    corelane_view to = *demand->to;
    view_narrow(&to, &whole, tile);
    return pull_into(puller, node, tile, &to, view_bytes(demand->to) >= STREAM_DELIVERED_BYTES,
                     err);
}

static corelane_status keep(struct puller *puller, struct node *node, const corelane_box *tile,
                            corelane_error *err) {
    corelane_view to;
    puller_store_view(puller, node, &to);
    bool bypasses_cache = view_bytes(&to) >= STREAM_KEPT_BYTES;
    view_narrow(&to, &node->store.box, tile);
    return pull_into(puller, node, tile, &to, bypasses_cache, err);
}

static corelane_status spill(struct puller *puller, struct node *node, const corelane_box *tile,
                             corelane_error *err) {
    corelane_view view;
    TRY(pull_view(puller, node, tile, &view, err));
    return spill_write(puller, node, tile, &view, err);
}

static corelane_status save(struct puller *puller, const struct demand *demand,
                            const corelane_box *tile, corelane_error *err) {
    corelane_view in_file = demand->node->view, slab;
    int64_t stride = (int64_t)corelane_dtype_size(in_file.dtype);
    for (int i = in_file.ndim - 1; i >= 0; i--) {
        in_file.strides[demand->order[i]] = stride;
        stride *= in_file.shape[demand->order[i]];
    }
    TRY(pull_gapless(puller, demand->node, tile, &in_file, &slab, err));
    if (puller->is_dry)
        return CORELANE_OK;
    uint64_t start_ns = meter_start(puller->meter, demand->maker, NULL);
    TRY(sink_write_slab(demand->sink, slab.data, corelane_view_count(&slab), puller->threads, err));
    meter_stop(puller->meter, demand->maker, start_ns, view_bytes(&slab));
    return CORELANE_OK;
}

static corelane_status measure(struct puller *puller, const struct demand *demand,
                               const corelane_box *tile, corelane_error *err) {
    struct survey_run *run = demand->survey;
    corelane_view views[CORELANE_MAX_PORTS];
    corelane_box boxes[CORELANE_MAX_PORTS];
    for (int i = 0; i < run->node_count; i++) {
        boxes[i] = survey_input_box(run, i, tile);
        TRY(pull_view(puller, run->nodes[i], &boxes[i], &views[i], err));
        view_copy_marks(&views[i], run->survey.inputs[i]);
    }
    if (puller->is_dry)
        return CORELANE_OK;
    uint64_t start_ns =
        meter_start(puller->meter, demand->maker, demand->node ? &demand->node->view : NULL);
    if (survey_add_tile(run, tile, demand->order, views, boxes, puller->threads, err) !=
        CORELANE_OK)
        return maker_blame(demand->maker, err);
    meter_stop(puller->meter, demand->maker, start_ns, 0);
    return CORELANE_OK;
}

/* Gives the step's function its inputs, and its parameters their tensors. */
static corelane_status call_whole(struct puller *puller, const struct demand *demand,
                                  const corelane_view *views, corelane_work *work,
                                  corelane_error *err) {
    const struct node *node = demand->node;
    const struct whole_call *call = node->whole;
    const struct step_arguments *arguments = &call->arguments;
    corelane_view made[CORELANE_MAX_PORTS];
    corelane_box boxes[CORELANE_MAX_PORTS];
    const corelane_view *inputs[CORELANE_MAX_PORTS + 1] = {0},
                                                     *outputs[CORELANE_MAX_PORTS + 1] = {0};
    const corelane_box *input_boxes[CORELANE_MAX_PORTS + 1] = {0};
    for (int i = 0; i < arguments->port_count; i++) {
        boxes[i] = box_whole(inputs[i] = &views[i]);
        input_boxes[i] = &boxes[i];
    }
    for (int i = 0, next = arguments->port_count; i < arguments->count; i++)
        if (arguments->args[i].tensor)
            arguments->args[i].tensor = &views[next++];
    for (int i = 0; i < CORELANE_MAX_PORTS; i++) {
        if (call->outputs[i]) {
            puller_store_view(puller, call->outputs[i], &made[i]);
            outputs[i] = &made[i];
        }
    }
    corelane_box box = box_whole(&made[0]);
    work->inputs = inputs;
    work->input_boxes = input_boxes;
    work->outputs = outputs;
    work->box = &box;
    uint64_t start_ns = meter_start(puller->meter, node->maker, inputs[0]);
    err->message[0] = '\0';
    if (operation_outcome(call->whole.run(work, err), err) != CORELANE_OK)
        return maker_blame(node->maker, err);
    meter_stop(puller->meter, node->maker, start_ns,
               work->phase == 0 && work->begin == 0 ? view_bytes(&made[0]) / demand->parts : 0);
    return CORELANE_OK;
}

/* Takes ever fewer units, so that the parts end together. Returns false once none is left. */
static bool take_units(const struct demand *demand, int64_t extent, corelane_work *work) {
    long long begin = *demand->phase->next_unit;
    do {
        work->begin = begin;
        work->end =
            begin + (begin == 0 ? 1 : (extent - begin + demand->parts) / (demand->parts + 1));
    } while (begin < extent &&
             !atomic_compare_exchange_weak(demand->phase->next_unit, &begin, work->end));
    return begin < extent;
}

static corelane_status run_phase(struct puller *puller, const struct demand *demand,
                                 const corelane_view *views, corelane_work *work,
                                 corelane_error *err) {
    const corelane_whole *whole = &demand->node->whole->whole;
    int64_t extent = whole_extent(whole, work->phase);
    if (puller->is_dry) {
        bool can_be_shared = extent > 1 || whole->phase_count > 1;
        puller->cost_ns += can_be_shared ? whole->cost_ns / whole->phase_count : 0;
        return CORELANE_OK;
    }
    if (demand->phase && demand->phase->next_unit) {
        while (take_units(demand, extent, work))
            TRY(call_whole(puller, demand, views, work, err));
        return CORELANE_OK;
    }
    work->begin = piece_start(extent, demand->parts, demand->part);
    work->end = piece_start(extent, demand->parts, demand->part + 1);
    return work->begin == work->end ? CORELANE_OK : call_whole(puller, demand, views, work, err);
}

static corelane_status run_whole(struct puller *puller, const struct demand *demand,
                                 corelane_error *err) {
    const struct node *node = demand->node;
    const corelane_whole *whole = &node->whole->whole;
    corelane_view views[MAX_WHOLE_INPUTS];
    for (int i = 0; i < node->input_count; i++) {
        corelane_box box = box_whole(&node->inputs[i]->view);
        TRY(pull_view(puller, node->inputs[i], &box, &views[i], err));
        view_copy_marks(&views[i], node->whole->arguments.shown[i]);
    }
    corelane_work work = {sizeof work, whole->context, node->whole->arguments.list,
                          .threads = puller->threads,
                          .scratch = puller_take(puller, whole->scratch_bytes)};
    if (whole->shared_bytes > 0)
        work.shared =
            demand->phase ? demand->phase->shared : puller_take(puller, whole->shared_bytes);
    int32_t end = demand->phase ? demand->phase->number + 1 : whole->phase_count;
    for (work.phase = demand->phase ? demand->phase->number : 0; work.phase < end; work.phase++)
        TRY(run_phase(puller, demand, views, &work, err));
    return CORELANE_OK;
}

static corelane_status meet_goal(struct puller *puller, const struct demand *demand,
                                 const corelane_box *tile, corelane_error *err) {
    switch (demand->goal) {
    case GOAL_DELIVER:
        return deliver(puller, demand, tile, err);
    case GOAL_SAVE:
        return save(puller, demand, tile, err);
    case GOAL_SURVEY:
        return measure(puller, demand, tile, err);
    case GOAL_KEEP:
        return keep(puller, demand->node, tile, err);
    case GOAL_SPILL:
        return spill(puller, demand->node, tile, err);
    case GOAL_WHOLE:
        break;
    }
    return run_whole(puller, demand, err);
}

corelane_status demand_meet_tile(struct puller *puller, const struct demand *demand,
                                 const corelane_box *tile, corelane_error *err) {
    struct stack_mark mark = puller_mark(puller);
    puller->demand = demand;
    puller->filling = demand->goal >= GOAL_KEEP ? demand->node : NULL;
    corelane_status status = meet_goal(puller, demand, tile, err);
    puller_release(puller, mark);
    return status;
}

static corelane_status meet_tiles(struct puller *puller, const struct demand *demand,
                                  corelane_error *err) {
    bool is_one_call = demand->goal == GOAL_WHOLE ||
                       (demand->goal == GOAL_SURVEY && survey_has_one_block(demand->survey)) ||
                       (demand->goal == GOAL_DELIVER && demand->node->store.output == demand->to);
    if (is_one_call)
        return demand_meet_tile(puller, demand, &demand->box, err); /* even if the box is empty */
    struct box_grid grid;
    box_grid_start(&grid, &demand->box, demand_ndim(demand), demand->order, demand->lengths);
    while (box_grid_next(&grid))
        TRY(demand_meet_tile(puller, demand, &grid.cell, err));
    return CORELANE_OK;
}

static corelane_status write_file(struct puller *puller, const struct demand *demand,
                                  corelane_error *err) {
    void *scratch = puller_take(puller, sink_info(demand->sink)->scratch_bytes);
    if (puller->is_dry)
        return meet_tiles(puller, demand, err);
    TRY(sink_begin(demand->sink, scratch, err));
    TRY(meet_tiles(puller, demand, err));
    uint64_t start_ns = meter_start(puller->meter, demand->maker, NULL);
    TRY(sink_finish(demand->sink, puller->threads, err));
    meter_stop(puller->meter, demand->maker, start_ns, 0);
    return CORELANE_OK;
}

corelane_status demand_meet(struct puller *puller, const struct demand *demand,
                            corelane_error *err) {
    if (demand->goal == GOAL_SAVE)
        return write_file(puller, demand, err);
    if (demand->goal != GOAL_SURVEY)
        return meet_tiles(puller, demand, err);
    survey_begin(demand->survey, puller, &demand->box);
    TRY(meet_tiles(puller, demand, err));
    if (!puller->is_dry)
        survey_end(demand->survey);
    return CORELANE_OK;
}

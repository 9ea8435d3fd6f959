#include "worker/pull/pull.h"

#include <stdlib.h>

#include "kernels/step.h"
#include "worker/pull/files.h"
#include "worker/pull/padding.h"
#include "worker/pull/spill.h"

#define WARP_SETUP_NS 2000
#define STENCIL_SETUP_NS 5000
/* A warp's box is cut up while it needs more input than this, and that many times its own size. */
#define WARP_REACH_BYTES (1 << 20)
#define WARP_REACH_RATIO 8

/* ---- Going down through strides and stages ---- */

/* The way from a box down to the first node that has work of its own, or is stored. */
struct descent {
    int ndim;
    int64_t shape[CORELANE_MAX_DIMS]; /* of the box */
    struct node *base;
    struct index_map map; /* from an index in the box to the base's */
    corelane_box base_box;
    const struct maker *maker; /* the last step on the way, which pays for the pass */

    /* The stages, from the last to the first until they are turned round. */
    struct pass pass;
    struct node *operands[PASS_MAX_STAGES];
    struct index_map operand_maps[PASS_MAX_STAGES];
    bool has_channels, has_field;
};

/* Numbers the box's elements by their indices in the base, each axis of which has a weight. */
static struct numbering number_elements(const struct index_map *map, const int64_t *weights) {
    struct numbering numbering = {0};
    for (int a = 0; a < map->ndim; a++) {
        numbering.first += map->starts[a] * weights[a];
        numbering.steps[map->axes[a]] += map->steps[a] * weights[a];
    }
    return numbering;
}

/* Returns false if the base, which is a stage, cannot share the pass. */
static bool join_stage(struct descent *descent) {
    const struct node *node = descent->base;
    const corelane_stage *stage = node->stage;
    struct pass *pass = &descent->pass;
    if (pass->count == PASS_MAX_STAGES)
        return false;
    struct numbering channel = pass->channel, element = pass->element;
    if (stage->constants_per_channel)
        channel = number_elements(&descent->map, (const int64_t[CORELANE_MAX_DIMS]){1});
    if (stage->field) {
        corelane_view places = node->view;
        places.dtype = CORELANE_UINT8;
        view_set_contiguous(&places);
        element = number_elements(&descent->map, places.strides);
    }
    if ((descent->has_channels && memcmp(&channel, &pass->channel, sizeof channel) != 0) ||
        (descent->has_field && memcmp(&element, &pass->element, sizeof element) != 0))
        return false;
    pass->channel = channel;
    pass->element = element;
    descent->has_channels |= stage->constants_per_channel > 0;
    descent->has_field |= stage->field != NULL;
    descent->operands[pass->count] = stage->operand ? node->inputs[1] : NULL;
    if (stage->operand)
        descent->operand_maps[pass->count] = descent->map;
    pass->stages[pass->count++] = stage;
    return true;
}

/* `map` takes an index in a box of `shape` to one of the node's. */
static void descend(struct puller *puller, struct node *node, const struct index_map *map, int ndim,
                    const int64_t *shape, bool joins_stages, struct descent *descent) {
    descent->ndim = ndim;
    memcpy(descent->shape, shape, sizeof descent->shape);
    descent->map = *map;
    descent->maker = NULL;
    descent->pass = (struct pass){0};
    descent->has_channels = descent->has_field = false;
    for (descent->base = node; !puller_finds_stored(puller, node);
         descent->base = node = node->inputs[0]) {
        if (node->kind == NODE_STRIDES) {
            index_map_extend(&descent->map, node->strides);
        } else if (node->kind != NODE_STAGE || !joins_stages || !join_stage(descent)) {
            break;
        } else if (puller->is_dry) {
            index_map_reach(&descent->map, shape, &descent->base_box);
            puller_count_work(puller, node, &descent->base_box);
        }
        descent->maker = descent->maker ? descent->maker : node->maker;
    }
    index_map_reach(&descent->map, shape, &descent->base_box);
    descent->maker = descent->maker ? descent->maker : node->maker;
    for (int i = 0, last = descent->pass.count - 1; i < last - i; i++) {
        const corelane_stage *stage = descent->pass.stages[i];
        descent->pass.stages[i] = descent->pass.stages[last - i];
        descent->pass.stages[last - i] = stage;
    }
}

static void descend_from_box(struct puller *puller, struct node *node, const corelane_box *box,
                             bool joins_stages, struct descent *descent) {
    int64_t shape[CORELANE_MAX_DIMS] = {0};
    for (int axis = 0; axis < node->view.ndim; axis++)
        shape[axis] = box_length(box, axis);
    struct index_map map = index_map_of_box(box, node->view.ndim);
    descend(puller, node, &map, node->view.ndim, shape, joins_stages, descent);
}

/* ---- Nodes that have work of their own ---- */

/* One box of such a node. `to` has the type that `epilogue` gives. */
struct box_request {
    struct node *node;
    const corelane_box *box;
    const corelane_view *to;
    const struct pass *epilogue;
};

static corelane_status compute_pad(struct puller *puller, const struct box_request *request,
                                   corelane_error *err) {
    struct node *node = request->node;
    corelane_box in_box, parts[2];
    corelane_view view = *request->to;
    if (padding_cut_at_seam(node, request->box, parts)) {
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            struct stack_mark mark = puller_mark(puller);
            view = *request->to;
            view_narrow(&view, request->box, &parts[i]);
            TRY(compute_pad(puller,
                            &(struct box_request){node, &parts[i], &view, request->epilogue}, err));
            puller_release(puller, mark);
        }
        return CORELANE_OK;
    }
    padding_reach(node, request->box, &in_box);
    if (node->pad->edge == CORELANE_EDGE_CONSTANT) {
        padding_fill(puller, node, request->box, &in_box, &view);
        return pull_into(puller, node->inputs[0], &in_box, &view, request->epilogue->bypasses_cache,
                         err);
    }
    TRY(pull_view(puller, node->inputs[0], &in_box, &view, err));
    padding_repeat(puller, node, &view, &in_box, request->box, request->to);
    return CORELANE_OK;
}

/* Each input writes its own part. */
static corelane_status compute_join(struct puller *puller, const struct box_request *request,
                                    corelane_error *err) {
    const struct node *node = request->node;
    int axis = *node->join_axis;
    corelane_box span = *request->box;
    span.end[axis] = 0;
    for (int i = 0; i < node->input_count; i++) {
        span.begin[axis] = span.end[axis];
        span.end[axis] += node->inputs[i]->view.shape[axis];
        corelane_box part = span;
        box_intersect(&part, request->box, node->view.ndim);
        if (box_count(&part, node->view.ndim) == 0)
            continue;
        corelane_view to = *request->to;
        view_narrow(&to, request->box, &part);
        part.begin[axis] -= span.begin[axis];
        part.end[axis] -= span.begin[axis];
        TRY(pull_into(puller, node->inputs[i], &part, &to, request->epilogue->bypasses_cache, err));
    }
    return CORELANE_OK;
}

static corelane_status compute_sampling(struct puller *puller, const struct box_request *request,
                                        corelane_error *err) {
    const struct node *node = request->node;
    bool is_warp = node->kind == NODE_WARP;
    corelane_box in_box;
    corelane_view in;
    if (is_warp)
        warper_reach(node->warper, request->box, &in_box);
    else
        resampler_reach(node->resampler, request->box, &in_box);
    TRY(pull_view(puller, node->inputs[0], &in_box, &in, err));
    struct spatial_task task = {&in,          request->to,       &in_box,
                                request->box, request->epilogue, puller->threads};
    task.scratch = puller_take(puller, is_warp ? warper_scratch_bytes(node->warper, &task)
                                               : resampler_scratch_bytes(node->resampler, &task));
    if (puller->is_dry) {
        puller->cost_ns +=
            is_warp ? WARP_SETUP_NS : resampler_setup_ns(node->resampler, request->box);
        return CORELANE_OK;
    }
    uint64_t start_ns = meter_start(puller->meter, node->maker, &node->inputs[0]->view);
    if (is_warp)
        warper_run(node->warper, &task);
    else
        resampler_run(node->resampler, &task);
    meter_stop(puller->meter, node->maker, start_ns, view_bytes(request->to));
    return CORELANE_OK;
}

static void stencil_reach(const corelane_stencil *stencil, const corelane_view *in, bool is_first,
                          const corelane_box *box, corelane_box *in_box) {
    *in_box = box_whole(in);
    bool reads_all_channels = stencil->channels > 0 || !is_first;
    for (int axis = reads_all_channels; axis < in->ndim; axis++) {
        in_box->begin[axis] = max_i64(box->begin[axis] - stencil->halo[axis], 0);
        in_box->end[axis] = min_i64(box->end[axis] + stencil->halo[axis], in->shape[axis]);
    }
}

static corelane_status compute_stencil(struct puller *puller, const struct box_request *request,
                                       corelane_error *err) {
    const struct node *node = request->node;
    const corelane_stencil *stencil = &node->stencil->stencil;
    corelane_view views[CORELANE_MAX_PORTS];
    corelane_box boxes[CORELANE_MAX_PORTS];
    const corelane_view *inputs[CORELANE_MAX_PORTS + 1] = {0}, *outputs[] = {request->to, NULL};
    const corelane_box *input_boxes[CORELANE_MAX_PORTS + 1] = {0};
    for (int i = 0; i < node->input_count; i++) {
        stencil_reach(stencil, &node->inputs[i]->view, i == 0, request->box, &boxes[i]);
        TRY(pull_view(puller, node->inputs[i], &boxes[i], &views[i], err));
        view_copy_marks(&views[i], node->stencil->arguments.shown[i]);
        inputs[i] = &views[i];
        input_boxes[i] = &boxes[i];
    }
    corelane_work work = {sizeof work,  stencil->context, node->stencil->arguments.list,
                          inputs,       input_boxes,      outputs,
                          request->box, puller->threads,  .end = 1};
    work.scratch = puller_take(puller, stencil->scratch_bytes ? stencil->scratch_bytes(&work) : 0);
    if (puller->is_dry) {
        puller->cost_ns += STENCIL_SETUP_NS;
        return CORELANE_OK;
    }
    uint64_t start_ns = meter_start(puller->meter, node->maker, &node->inputs[0]->view);
    err->message[0] = '\0';
    if (operation_outcome(stencil->run(&work, err), err) != CORELANE_OK)
        return maker_blame(node->maker, err);
    meter_stop(puller->meter, node->maker, start_ns, view_bytes(request->to));
    return CORELANE_OK;
}

static bool has_gapless_channels(const struct box_request *request) {
    corelane_view gapless;
    view_of_box(&gapless, &request->node->view, request->box, NULL);
    gapless.strides[0] = request->to->strides[0];
    return view_same_strides(&gapless, request->to);
}

/* Whether the node can write the request's result itself, with no tile between. */
static bool can_compute(const struct box_request *request) {
    const struct node *node = request->node;
    const struct spatial_task task = {
        .out = request->to, .box = request->box, .epilogue = request->epilogue};
    if (node->kind == NODE_RESAMPLE)
        return pass_suits_rows(request->epilogue) && resampler_takes(node->resampler, &task);
    if (node->kind == NODE_WARP)
        return pass_suits_rows(request->epilogue) && warper_takes(node->warper, &task);
    if (request->epilogue->count > 0)
        return false;
    if (node->kind == NODE_FILE)
        return file_fills(node, request->box, request->to);
    return node->kind == NODE_PAD || node->kind == NODE_JOIN ||
           (node->kind == NODE_STENCIL && has_gapless_channels(request));
}

static corelane_status compute(struct puller *puller, const struct box_request *request,
                               corelane_error *err) {
    struct node *node = request->node;
    if (node->kind == NODE_FILE)
        return file_read_into(puller, node, request->box, request->to, err);
    struct stack_mark mark = puller_mark(puller);
    puller_count_work(puller, node, request->box);
    corelane_status status = node->kind == NODE_PAD       ? compute_pad(puller, request, err)
                             : node->kind == NODE_JOIN    ? compute_join(puller, request, err)
                             : node->kind == NODE_STENCIL ? compute_stencil(puller, request, err)
                                                          : compute_sampling(puller, request, err);
    puller_release(puller, mark);
    return status;
}

/* ---- Holding a box ---- */

static bool is_in_memory(const struct puller *puller, const struct node *node) {
    return node->kind == NODE_MEMORY ||
           (puller_finds_stored(puller, node) && node->store.kind != STORE_SPILL);
}

/* A file is written in slabs, and the box around a tilted slab is most of the volume. */
static bool warps_thin_slab(struct puller *puller, const struct descent *descent) {
    const struct node *node = descent->base;
    if (node->kind != NODE_WARP || puller_finds_stored(puller, node))
        return false;
    corelane_box in_box;
    warper_reach(node->warper, &descent->base_box, &in_box);
    int64_t count = box_count(&in_box, node->view.ndim);
    if (count * (int64_t)corelane_dtype_size(node->inputs[0]->view.dtype) <= WARP_REACH_BYTES ||
        count / WARP_REACH_RATIO <= box_count(&descent->base_box, node->view.ndim) ||
        box_count(&descent->base_box, node->view.ndim) == 1)
        return false;
    struct descent input;
    descend_from_box(puller, node->inputs[0], &in_box, false, &input);
    return !is_in_memory(puller, input.base);
}

static corelane_status pull_halves(struct puller *puller, struct node *node,
                                   const corelane_box *box, const corelane_view *to,
                                   bool bypasses_cache, corelane_error *err) {
    int axis = 0;
    for (int other = 1; other < node->view.ndim; other++)
        axis = box_length(box, other) > box_length(box, axis) ? other : axis;
    corelane_box halves[] = {*box, *box};
    halves[0].end[axis] = halves[1].begin[axis] = box->begin[axis] + box_length(box, axis) / 2;
    for (size_t i = 0; i < COUNT_OF(halves); i++) {
        corelane_view part = *to;
        view_narrow(&part, box, &halves[i]);
        TRY(pull_into(puller, node, &halves[i], &part, bypasses_cache, err));
    }
    return CORELANE_OK;
}

/* A store's box is not known until the tallies are complete, so a dry pull sees all of the node. */
static corelane_status hold_stored(struct puller *puller, struct node *node,
                                   const corelane_box *box, corelane_view *view,
                                   corelane_error *err) {
    puller_count_reading(puller, node, box);
    if (node->store.kind == STORE_SPILL)
        return spill_read(puller, node, box, view, err);
    corelane_box held = box_whole(&node->view);
    *view = node->view;
    if (node->kind != NODE_MEMORY && !puller->is_dry) {
        puller_store_view(puller, node, view);
        held = node->store.box;
        CHECK(box_contains(&held, box, view->ndim));
    }
    view_narrow(view, &held, box);
    return CORELANE_OK;
}

/* Describes the descent's box as it is before the stages. */
static corelane_status hold_base(struct puller *puller, const struct descent *descent,
                                 corelane_view *view, corelane_error *err) {
    static const struct pass nothing = {0};
    struct node *base = descent->base;
    const corelane_box *box = &descent->base_box;
    if (base->kind == NODE_MEMORY || puller_finds_stored(puller, base)) {
        TRY(hold_stored(puller, base, box, view, err));
    } else if (base->kind == NODE_FILE) {
        TRY(file_read(puller, base, box, view, err));
    } else {
        puller_take_tile(puller, &base->view, box, view);
        TRY(base->kind == NODE_STAGE || warps_thin_slab(puller, descent)
                ? pull_into(puller, base, box, view, false, err)
                : compute(puller, &(struct box_request){base, box, view, &nothing}, err));
    }
    index_map_view(&descent->map, box, descent->ndim, descent->shape, view);
    return CORELANE_OK;
}

static corelane_status run_stages(struct puller *puller, const struct descent *descent,
                                  const corelane_view *to, corelane_error *err) {
    corelane_view in, operands[PASS_MAX_STAGES];
    struct pass pass = descent->pass;
    TRY(hold_base(puller, descent, &in, err));
    for (int i = 0; i < pass.count; i++) {
        int found_as = pass.count - 1 - i;
        if (!descent->operands[found_as])
            continue;
        struct descent operand;
        descend(puller, descent->operands[found_as], &descent->operand_maps[found_as],
                descent->ndim, descent->shape, false, &operand);
        TRY(hold_base(puller, &operand, &operands[i], err));
        pass.operands[i] = &operands[i];
    }
    puller_pass(puller, &pass, &in, to, descent->maker);
    return CORELANE_OK;
}

corelane_status pull_into(struct puller *puller, struct node *node, const corelane_box *box,
                          const corelane_view *to, bool bypasses_cache, corelane_error *err) {
    if (box_count(box, node->view.ndim) == 0)
        return CORELANE_OK;
    struct descent descent;
    descend_from_box(puller, node, box, true, &descent);
    /* Stages have been counted by now, so they get a tile, and only the warp is cut up. */
    bool is_thin = warps_thin_slab(puller, &descent);
    if (is_thin && descent.pass.count == 0)
        return pull_halves(puller, node, box, to, bypasses_cache, err);
    descent.pass.bypasses_cache = bypasses_cache;
    corelane_view base_to;
    struct box_request request = {descent.base, &descent.base_box, &base_to, &descent.pass};
    if (!is_thin && descent.base->kind != NODE_MEMORY &&
        !puller_finds_stored(puller, descent.base) &&
        index_map_view_back(&descent.map, to, &base_to) && can_compute(&request))
        return compute(puller, &request, err);
    struct stack_mark mark = puller_mark(puller);
    corelane_status status = run_stages(puller, &descent, to, err);
    puller_release(puller, mark);
    return status;
}

/* Dropping the axis that is fastest in memory leaves the others with gaps. */
static bool lacks_promised_adjacency(const corelane_view *planned, const corelane_view *view) {
    int64_t size = (int64_t)corelane_dtype_size(view->dtype);
    for (int axis = 0; axis < view->ndim; axis++)
        if (view->shape[axis] > 1 && llabs(planned->strides[axis]) == size &&
            view->strides[axis] != planned->strides[axis])
            return true;
    return false;
}

corelane_status pull_view(struct puller *puller, struct node *node, const corelane_box *box,
                          corelane_view *view, corelane_error *err) {
    if (box_count(box, node->view.ndim) == 0) {
        puller_take_tile(puller, &node->view, box, view);
        return CORELANE_OK;
    }
    struct descent descent;
    descend_from_box(puller, node, box, false, &descent);
    TRY(hold_base(puller, &descent, view, err));
    if (descent.base == node || !lacks_promised_adjacency(&node->view, view))
        return CORELANE_OK;
    corelane_view with_gaps = *view;
    puller_take_tile(puller, &node->view, box, view);
    puller_copy(puller, &with_gaps, view, node->maker);
    return CORELANE_OK;
}

corelane_status pull_gapless(struct puller *puller, struct node *node, const corelane_box *box,
                             const corelane_view *model, corelane_view *view, corelane_error *err) {
    struct descent descent;
    descend_from_box(puller, node, box, false, &descent);
    if (is_in_memory(puller, descent.base)) {
        corelane_view gapless;
        view_of_box(&gapless, model, box, NULL);
        TRY(hold_base(puller, &descent, view, err));
        if (view_same_strides(&gapless, view))
            return CORELANE_OK;
    }
    puller_take_tile(puller, model, box, view);
    return pull_into(puller, node, box, view, false, err);
}

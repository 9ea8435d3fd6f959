#include "kernels/array/reduction.h"

#include "kernels/layout/dims.h"
#include "kernels/pointwise/arithmetic.h"
#include "kernels/threads.h"

enum { AXIS, KEEPDIMS, DDOF };

// clang-format off
#define AXIS_PARAMS                                                                                \
    [AXIS] = {"axis", CORELANE_ARG_INTEGERS, "null",                                               \
              "The axes to reduce, where -1 is the last. Default: all.", NULL,                     \
              CORELANE_ARG_BARE | DIM_RANGE},                                                      \
    [KEEPDIMS] = {"keepdims", CORELANE_ARG_BOOL, "false",                                          \
                  "Keeps the reduced axes, with length 1. If only axis 0 is reduced, the affine is then kept too."}
// clang-format on

const corelane_port reduction_inputs[] = {{"a", "Any array."}, {NULL}};
const corelane_port reduction_outputs[] = {{"result", "Has the axes that were not reduced."},
                                           {NULL}};
const corelane_arg_info reduction_params[] = {AXIS_PARAMS, {NULL}};
const corelane_arg_info spread_params[] = {
    AXIS_PARAMS,
    [DDOF] = {"ddof", CORELANE_ARG_NUMBER, "0", "The divisor is the number of values less this."},
    {NULL},
};

#define ELEMENT_COST_NS 0.3

/* With one block to a tile there is nothing to merge. */
enum { PHASE_BLOCKS, PHASE_MERGE };

struct reduction {
    enum reduce_kind kind;
    bool is_reduced[CORELANE_MAX_DIMS];
    int64_t tiles, blocks;
};

static corelane_dtype result_dtype(enum reduce_kind kind, corelane_dtype in) {
    if (reduce_finds_place(kind))
        return CORELANE_INT64;
    if (kind == REDUCE_MIN || kind == REDUCE_MAX)
        return in;
    if (dtype_is_float(in))
        return float_result(in);
    if (kind != REDUCE_SUM)
        return CORELANE_FLOAT64;
    return dtype_is_unsigned(in) ? CORELANE_UINT64 : CORELANE_INT64;
}

static corelane_status read_axes(const corelane_view *in, const corelane_arg *arg,
                                 struct reduction *reduction, corelane_error *err) {
    for (int axis = 0; !arg->is_set && axis < in->ndim; axis++)
        reduction->is_reduced[axis] = true;
    for (size_t i = 0; arg->is_set && i < arg->count; i++) {
        int axis;
        TRY(dims_read(in, (int64_t)arg->numbers[i], "axis", &axis, err));
        if (reduction->is_reduced[axis])
            return fail(err, CORELANE_INVALID, "axis has %d twice", axis);
        reduction->is_reduced[axis] = true;
    }
    for (int axis = 0; reduction->kind >= REDUCE_MIN && axis < in->ndim; axis++)
        if (reduction->is_reduced[axis] && in->shape[axis] == 0)
            return fail(err, CORELANE_INVALID, "axis %d of the shape %s has no value to choose",
                        axis, shape_text(in->ndim, in->shape).text);
    return CORELANE_OK;
}

static void prepare(const struct reduction *reduction, const corelane_arg *const *args,
                    const corelane_view *in, const corelane_view *out, struct fold *fold) {
    corelane_view aligned = *out;
    for (int axis = 0; !args[KEEPDIMS]->flag && axis < in->ndim; axis++)
        if (reduction->is_reduced[axis])
            view_insert_axis(&aligned, axis);
    fold_init(fold, reduction->kind, in, reduction->is_reduced, &aligned);
    fold->ddof = reduce_finds_spread(reduction->kind) ? args[DDOF]->number : 0;
}

struct tasks {
    struct fold fold;
    const corelane_work *work;
};

static void run_unit(void *context, int64_t index, int thread) {
    (void)thread;
    const struct tasks *tasks = context;
    (tasks->work->phase == PHASE_BLOCKS ? fold_block : fold_merge)(&tasks->fold,
                                                                   tasks->work->begin + index);
}

static corelane_status run(const corelane_work *work, corelane_error *err) {
    (void)err;
    const struct reduction *reduction = work->context;
    struct tasks tasks = {.work = work};
    prepare(reduction, work->args, work->inputs[0], work->outputs[0], &tasks.fold);
    CHECK(tasks.fold.tiles == reduction->tiles && tasks.fold.blocks == reduction->blocks);
    tasks.fold.partials = work->shared;
    double cost_ns = ELEMENT_COST_NS * (double)corelane_view_count(work->inputs[0]);
    if (reduction->tiles > 0)
        corelane_parallel(threads_for_cost(work->threads, cost_ns), work->end - work->begin,
                          run_unit, &tasks);
    return CORELANE_OK;
}

static int64_t phase_extent(const void *context, int32_t phase) {
    const struct reduction *reduction = context;
    return reduction->tiles * (phase == PHASE_BLOCKS ? reduction->blocks : 1);
}

/* The result's axes lie in memory in the order that the input's do. */
static corelane_status declare_output(corelane_step *step, const struct reduction *reduction,
                                      corelane_view **out, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    corelane_view kept = {0};
    for (int axis = 0; axis < in->ndim; axis++) {
        if (reduction->is_reduced[axis] && !step->args[KEEPDIMS]->flag)
            continue;
        kept.shape[kept.ndim] = reduction->is_reduced[axis] ? 1 : in->shape[axis];
        kept.strides[kept.ndim++] = in->strides[axis];
    }
    TRY(corelane_step_output(step, 0, result_dtype(reduction->kind, in->dtype), kept.ndim,
                             kept.shape, out, err));
    view_set_strides_like(*out, &kept);
    (*out)->has_affine &= view_same_spatial_shape(in, *out);
    (*out)->is_label =
        reduce_finds_place(reduction->kind) || (in->is_label && reduction->kind >= REDUCE_MIN);
    return CORELANE_OK;
}

corelane_status reduction_plan(corelane_step *step, enum reduce_kind kind, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    struct reduction *reduction = corelane_step_memory(step, sizeof *reduction);
    if (!reduction)
        return fail_memory(err);
    reduction->kind = kind;
    corelane_view *out;
    struct fold fold;
    TRY(read_axes(in, step->args[AXIS], reduction, err));
    TRY(declare_output(step, reduction, &out, err));
    prepare(reduction, step->args, in, out, &fold);
    reduction->tiles = fold.tiles;
    reduction->blocks = fold.blocks;
    corelane_whole whole = {sizeof whole, run, reduction, .extent = fold.tiles,
                            .cost_ns = ELEMENT_COST_NS * (double)corelane_view_count(in)};
    if (fold.blocks > 1) {
        whole.phase_count = PHASE_MERGE + 1;
        whole.phase_extent = phase_extent;
        whole.shared_bytes = fold_partial_bytes(&fold);
    }
    return corelane_step_whole(step, &whole, err);
}

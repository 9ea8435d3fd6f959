#include "kernels/layout/dims.h"
#include "kernels/sample/naming.h"

enum { DIM, KEEPDIM, OUTPUT_POSTFIXES, LIST_OUTPUT, UPDATE_META };

static const corelane_arg_info params[] = {
    [DIM] = {"dim", CORELANE_ARG_INTEGER, "0", "The axis to split. " DIM_HELP, NULL,
             CORELANE_ARG_BARE | DIM_RANGE},
    [KEEPDIM] = {"keepdim", CORELANE_ARG_BOOL, "true", "Keeps that axis, with one element."},
    [OUTPUT_POSTFIXES] = {"output_postfixes", CORELANE_ARG_TEXTS, "null",
                          "One for each part, whose key is KEY_POSTFIX. Default: 0, 1 and so on."},
    [LIST_OUTPUT] = {"list_output", CORELANE_ARG_BOOL, "false",
                     "Makes a sample of each part instead, as a crop makes patches."},
    [UPDATE_META] = UPDATE_META_PARAM,
    {NULL},
};

static corelane_status plan_part(corelane_step *step, int axis, int64_t index,
                                 corelane_error *err) {
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    corelane_map_crop(&map, axis, index, 1);
    if (!step->args[KEEPDIM]->flag)
        dims_drop(&map, axis);
    if (!step->args[UPDATE_META]->flag || (axis == 0 && !step->args[KEEPDIM]->flag))
        dims_keep_affine(&map, step->inputs[0]);
    return corelane_step_map(step, &map, err);
}

static corelane_status plan_patches(corelane_step *step, int axis, corelane_error *err) {
    int64_t *count = step->state, length = step->inputs[0]->shape[axis];
    if (step->patch < 0) {
        *count = length;
        return corelane_step_patches(step, (int32_t)min_i64(length, INT32_MAX), err);
    }
    if (length != *count)
        return fail(err, CORELANE_INVALID,
                    "it has %" PRId64 " parts, but the first key has %" PRId64, length, *count);
    return plan_part(step, axis, step->patch, err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_arg *postfixes = step->args[OUTPUT_POSTFIXES];
    int axis;
    TRY(dims_read(step->inputs[0], step->args[DIM]->integer, "dim", &axis, err));
    int64_t count = step->inputs[0]->shape[axis];
    if (count == 0)
        return fail(err, CORELANE_INVALID, "axis %d is empty", axis);
    if (step->args[LIST_OUTPUT]->flag)
        return plan_patches(step, axis, err);
    if (postfixes->is_set && (int64_t)postfixes->count != count)
        return fail(err, CORELANE_INVALID, "output_postfixes has %zu values for %" PRId64 " parts",
                    postfixes->count, count);
    char number[16];
    snprintf(number, sizeof number, "%" PRId32, step->round);
    step->continues = step->round + 1 < count;
    TRY(plan_part(step, axis, step->round, err));
    return put_with_postfix(step, postfixes->is_set ? postfixes->items[step->round]->text : number,
                            err);
}

const corelane_operation op_split_dim = {
    .size = sizeof(corelane_operation),
    .name = "split_dim",
    .help = "Puts each index of an axis, such as each channel, under a new key.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = DIMS_FLAGS,
    .params = params,
    .state_bytes = sizeof(int64_t),
    .plan = plan,
};

#include "kernels/intensity/channels.h"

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

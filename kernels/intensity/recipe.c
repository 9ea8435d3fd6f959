#include "kernels/intensity/recipe.h"

#include <math.h>

static int64_t count_parts(struct recipe recipe, const corelane_view *in) {
    return recipe.is_channel_wise && in->ndim > 0 ? in->shape[0] : 1;
}

corelane_status recipe_find(corelane_step *step, struct recipe recipe, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    struct recipe_state *state = step->state;
    int64_t parts = count_parts(recipe, in);
    if (!state->constants)
        state->constants =
            corelane_step_memory(step, (size_t)(parts * recipe.width) * sizeof(double));
    if (!state->constants)
        return fail_memory(err);
    state->measures.is_waiting &= !step->is_estimate; /* that survey was left out */
    for (; state->part < parts && !step->is_estimate; state->part++) {
        corelane_box part = box_whole(in);
        if (parts > 1)
            part.end[0] = (part.begin[0] = state->part) + 1;
        TRY(recipe.find(step, &part, &state->measures,
                        state->constants + state->part * recipe.width, err));
        if (state->measures.is_waiting)
            return CORELANE_OK;
        state->measures = (struct measures){0};
    }
    return CORELANE_OK;
}

corelane_status recipe_plan(corelane_step *step, struct recipe recipe, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    const struct recipe_state *state = step->state;
    TRY(recipe_find(step, recipe, err));
    if (state->measures.is_waiting)
        return CORELANE_OK;
    int64_t parts = count_parts(recipe, in);
    corelane_stage stage = stage_make(recipe.code, in->dtype, recipe.dtype);
    stage.constants = state->constants;
    stage.constant_count = parts * recipe.width;
    stage.constants_per_channel = parts > 1 ? recipe.width : 0;
    return corelane_step_stage(step, &stage, err);
}

void recipe_skip_draws(corelane_step *step, const corelane_box *part) {
    for (int64_t channel = 0; channel < part->begin[0]; channel++)
        corelane_step_bits(step);
}

void warn_unless_finite(corelane_step *step, double measure) {
    if (!isfinite(measure) && corelane_view_count(step->inputs[0]) > 0)
        step_warn(step, "the input holds NaN or infinity, which spoils every value of the result");
}

corelane_status require_per_channel(const corelane_step *step, const corelane_arg *arg,
                                    const char *name, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    int64_t channels = in->ndim > 0 ? in->shape[0] : 1;
    if (!arg->is_set || arg->count == 1 || (int64_t)arg->count == channels)
        return CORELANE_OK;
    return fail(err, CORELANE_INVALID, "%s has %zu values but the input has %" PRId64 " channel%s",
                name, arg->count, channels, channels == 1 ? "" : "s");
}

corelane_status require_operand(const corelane_step *step, const corelane_arg *arg,
                                const char *name, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    if (!arg->is_set)
        return CORELANE_OK;
    corelane_view operand = *arg->tensor;
    if (view_broadcast(&operand, in->ndim, in->shape))
        return CORELANE_OK;
    return fail(err, CORELANE_INVALID, "%s has the shape %s, which does not broadcast to %s", name,
                shape_text(operand.ndim, operand.shape).text, shape_text(in->ndim, in->shape).text);
}

double draw_in_interval(corelane_step *step, const corelane_arg *arg) {
    double first = arg->numbers[0], second = arg->count == 1 ? -first : arg->numbers[1];
    return draw_between(step, fmin(first, second), fmax(first, second));
}

#include "kernels/intensity/recipe.h"

#include <math.h>

#include "kernels/intensity/flat.h"

static int64_t part_count(const corelane_call *call, const struct recipe *recipe) {
    const corelane_view *in = call->inputs[0];
    return recipe->is_channel_wise && in->ndim > 0 ? in->shape[0] : 1;
}

static bool fits_in_stage(const corelane_call *call, const struct recipe *recipe) {
    return part_count(call, recipe) * recipe->width <= STAGE_MAX_CONSTANTS;
}

static void find_all(corelane_call *call, const struct recipe *recipe, double *constants) {
    int64_t parts = part_count(call, recipe);
    for (int64_t i = 0; i < parts; i++) {
        corelane_view part = parts == 1 ? *call->inputs[0] : channel_view(call->inputs[0], i);
        recipe->find(call, &part, i, constants + i * recipe->width);
    }
}

corelane_status recipe_plan(corelane_call *call, struct recipe recipe, corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    if (recipe.is_skipped)
        return stage_add_cast(call, recipe.dtype, err);
    if (!fits_in_stage(call, &recipe) || (recipe.reads_data && !call->is_surveyed)) {
        TRY(corelane_call_output(call, 0, recipe.dtype, in->ndim, in->shape, err));
        view_set_strides_like(call->outputs[0], in);
        return CORELANE_OK;
    }
    if (!recipe.reads_data)
        find_all(call, &recipe, call->state);
    int parts = (int)part_count(call, &recipe);
    TRY(stage_add(call, recipe.code, recipe.dtype, call->state, parts * recipe.width, err));
    if (parts > 1) {
        call_from(call)->stage.needs_position = true;
        call_from(call)->stage.constants_per_channel = recipe.width;
    }
    return CORELANE_OK;
}

corelane_status recipe_survey(corelane_call *call, struct recipe recipe) {
    if (recipe.reads_data && !recipe.is_skipped && fits_in_stage(call, &recipe))
        find_all(call, &recipe, call->state);
    return CORELANE_OK;
}

corelane_status recipe_run(corelane_call *call, struct recipe recipe) {
    struct stage stage = {.code = recipe.code, .dtype = recipe.dtype};
    for (int64_t i = 0; i < call->inputs[0]->shape[0]; i++) {
        corelane_view in = channel_view(call->inputs[0], i);
        corelane_view out = channel_view(call->outputs[0], i);
        recipe.find(call, &in, i, stage.constants);
        pass_run(&(struct pass){1, {&stage}}, &in, &out, 0, 1, call->threads);
    }
    return CORELANE_OK;
}

void warn_unless_finite(corelane_call *call, double measure) {
    if (!isfinite(measure) && corelane_view_count(call->inputs[0]) > 0)
        call_warn(call, "the input holds NaN or infinity, which spoils every value of the result");
}

corelane_status require_per_channel(const corelane_call *call, const corelane_arg *arg,
                                    const char *name, corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    int64_t channels = in->ndim > 0 ? in->shape[0] : 1;
    if (!arg->is_set || arg->count == 1 || (int64_t)arg->count == channels)
        return CORELANE_OK;
    return fail(err, CORELANE_INVALID, "%s has %zu values but the input has %" PRId64 " channel%s",
                name, arg->count, channels, channels == 1 ? "" : "s");
}

corelane_status require_interval(const corelane_arg *arg, const char *name, corelane_error *err) {
    if (arg->count == 1 || arg->count == 2)
        return CORELANE_OK;
    return fail(err, CORELANE_INVALID, "%s must be one number or a pair, but has %zu", name,
                arg->count);
}

double draw_in_interval(corelane_call *call, const corelane_arg *arg) {
    double first = arg->numbers[0], second = arg->count == 1 ? -first : arg->numbers[1];
    return call_draw_between(call, fmin(first, second), fmax(first, second));
}

#include "kernels/sample/choice.h"

static double weight_of(const corelane_arg *weights, size_t place) {
    return weights && weights->is_set ? weights->numbers[place] : 1;
}

corelane_status choice_check(const corelane_step *step, const corelane_arg *weights, int64_t needed,
                             corelane_error *err) {
    size_t count = step->args[0]->count;
    if (weights->is_set && weights->count != count)
        return fail(err, CORELANE_INVALID, "weights has %zu values for %zu steps", weights->count,
                    count);
    int64_t possible = 0;
    for (size_t place = 0; place < count; place++)
        possible += weight_of(weights, place) > 0;
    if (possible < needed)
        return fail(err, CORELANE_INVALID,
                    "it must draw %" PRId64 " of its steps, but %" PRId64 " %s", needed, possible,
                    weights->is_set ? "have a weight above 0" : "are given");
    return CORELANE_OK;
}

corelane_status choice_plan(corelane_step *step, const corelane_arg *weights, int32_t count,
                            bool may_repeat, corelane_error *err) {
    size_t step_count = step->args[0]->count;
    double *left = corelane_step_memory(step, step_count * sizeof *left);
    int32_t *places = corelane_step_memory(step, (size_t)count * sizeof *places);
    if (!left || !places)
        return fail_memory(err);
    for (size_t place = 0; place < step_count; place++)
        left[place] = weight_of(weights, place);
    for (int32_t i = 0; i < count; i++) {
        places[i] = (int32_t)draw_weighted(step, left, (int64_t)step_count);
        left[places[i]] *= may_repeat;
    }
    return corelane_step_run_steps(step, places, count, err);
}

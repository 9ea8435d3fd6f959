#include "kernels/sample/choice.h"

enum { STEPS, P };

static const corelane_arg_info params[] = {
    [STEPS] = STEPS_PARAM("The steps to run."),
    [P] = {"p", CORELANE_ARG_NUMBER, "0.5", "The probability of running them.", NULL,
           CORELANE_ARG_RANGE, 0, 1},
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    if (draw_skip(step, step->args[P]))
        return CORELANE_OK;
    int32_t count = (int32_t)step->args[STEPS]->count;
    int32_t *places = corelane_step_memory(step, (size_t)count * sizeof *places);
    if (!places)
        return fail_memory(err);
    for (int32_t i = 0; i < count; i++)
        places[i] = i;
    return corelane_step_run_steps(step, places, count, err);
}

const corelane_operation op_random_apply = {
    .size = sizeof(corelane_operation),
    .name = "random_apply",
    .help = "Runs all its steps in order, or none of them.",
    .kind = CORELANE_OP_SAMPLE,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .plan = plan,
};

#include "kernels/sample/choice.h"

enum { STEPS, WEIGHTS };

static const corelane_arg_info params[] = {
    [STEPS] = STEPS_PARAM("The steps to choose from."),
    [WEIGHTS] = WEIGHTS_PARAM,
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    return choice_check(step, step->args[WEIGHTS], step->args[STEPS]->count > 0, err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return choice_plan(step, step->args[WEIGHTS], step->args[STEPS]->count > 0, false, err);
}

const corelane_operation op_one_of = {
    .size = sizeof(corelane_operation),
    .name = "one_of",
    .help = "Runs one of its steps.",
    .kind = CORELANE_OP_SAMPLE,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .check = check,
    .plan = plan,
};

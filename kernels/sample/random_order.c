#include "kernels/sample/choice.h"

enum { STEPS };

static const corelane_arg_info params[] = {
    [STEPS] = STEPS_PARAM("The steps to run."),
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return choice_plan(step, NULL, (int32_t)step->args[STEPS]->count, false, err);
}

const corelane_operation op_random_order = {
    .size = sizeof(corelane_operation),
    .name = "random_order",
    .help = "Runs all its steps, in any order with the same probability.",
    .kind = CORELANE_OP_SAMPLE,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .plan = plan,
};

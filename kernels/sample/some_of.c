#include "kernels/sample/choice.h"

enum { STEPS, NUM_TRANSFORMS, REPLACE, WEIGHTS };

static const corelane_arg_info params[] = {
    [STEPS] = STEPS_PARAM("The steps to choose from."),
    [NUM_TRANSFORMS] = {"num_transforms", CORELANE_ARG_INTEGERS, "null",
                        "How many to run, or the least and the most. Default: as many as it has.",
                        NULL, CORELANE_ARG_RANGE, 0, CHOICE_MAX_PICKS},
    [REPLACE] = {"replace", CORELANE_ARG_BOOL, "false", "A step may be drawn again."},
    [WEIGHTS] = WEIGHTS_PARAM,
    {NULL},
};

static int64_t count_at_end(const corelane_step *step, bool is_most) {
    const corelane_arg *given = step->args[NUM_TRANSFORMS];
    return given->is_set ? (int64_t)given->numbers[is_most ? given->count - 1 : 0]
                         : (int64_t)step->args[STEPS]->count;
}

static corelane_status check(corelane_step *step, corelane_error *err) {
    int64_t most = count_at_end(step, true);
    if (step->args[NUM_TRANSFORMS]->count > 2 || count_at_end(step, false) > most)
        return fail(err, CORELANE_INVALID,
                    "num_transforms must be one number, or the least and then the most");
    return choice_check(step, step->args[WEIGHTS], step->args[REPLACE]->flag ? most > 0 : most,
                        err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    int64_t count = draw_integer(step, count_at_end(step, false), count_at_end(step, true));
    return choice_plan(step, step->args[WEIGHTS], (int32_t)count, step->args[REPLACE]->flag, err);
}

const corelane_operation op_some_of = {
    .size = sizeof(corelane_operation),
    .name = "some_of",
    .help = "Draws some of its steps, and runs them in the order that they were drawn in.",
    .kind = CORELANE_OP_SAMPLE,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .check = check,
    .plan = plan,
};

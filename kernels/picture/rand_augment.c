#include "kernels/picture/augment.h"

enum { NUM_OPS = AUGMENT_SHARED, MAGNITUDE };

/* AutoAugment's 150 pixels, in pictures of 331. */
#define SHIFT_SHARE (150.0 / 331)

static const corelane_arg_info params[] = {
    AUGMENT_PARAMS,
    [NUM_OPS] = {"num_ops", CORELANE_ARG_INTEGER, "2", "How many changes to make.", NULL,
                 CORELANE_ARG_BARE | CORELANE_ARG_RANGE, 0, MAX_EDITS},
    [MAGNITUDE] = {"magnitude", CORELANE_ARG_INTEGER, "9",
                   "The magnitude of every change, counted from 0.", NULL, CORELANE_ARG_RANGE, 0,
                   1 << 16},
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    int64_t magnitude = step->args[MAGNITUDE]->integer, bins = step->args[AUGMENT_BINS]->integer;
    if (magnitude >= bins)
        return fail(err, CORELANE_INVALID,
                    "magnitude is %" PRId64 ", but there are only %" PRId64 " bins", magnitude,
                    bins);
    return augment_check(step, err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    TRY(picture_check_input(step, err));
    const int64_t *shape = step->inputs[0]->shape;
    struct augment_limits limits = {
        0.3, {SHIFT_SHARE * (double)shape[2], SHIFT_SHARE * (double)shape[1]}, 30, 0.9, 4};
    struct edit edits[MAX_EDITS];
    int count = (int)step->args[NUM_OPS]->integer;
    for (int i = 0; i < count; i++)
        edits[i] = augment_draw(step, &limits, step->args[MAGNITUDE]->integer);
    return augment_plan(step, edits, count, err);
}

const corelane_operation op_rand_augment = {
    .size = sizeof(corelane_operation),
    .name = "rand_augment",
    .help = "Makes several random changes to a picture, at one magnitude. A label, points and "
            "boxes follow only its moves.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_RANDOM | CORELANE_OPERATION_ONE_GRID | CORELANE_OPERATION_SURVEYS |
             CORELANE_OPERATION_NEVER_LAZY,
    .params = params,
    .state_bytes = sizeof(struct edit_state),
    .check = check,
    .plan = plan,
};

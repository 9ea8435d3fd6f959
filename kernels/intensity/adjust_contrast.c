#include "kernels/intensity/contrast.h"

enum { GAMMA, INVERT_IMAGE, DTYPE = INVERT_IMAGE + 2 };

static const corelane_arg_info params[] = {
    [GAMMA] = {"gamma", CORELANE_ARG_NUMBER, NULL, "The exponent.", NULL,
               CORELANE_ARG_BARE | CORELANE_ARG_POSITIVE},
    [INVERT_IMAGE] = CONTRAST_PARAMS,
    [DTYPE] = {"dtype", CORELANE_ARG_DTYPE, "\"float32\"",
               "The result's type, or `input` for the input's. Any but a float means float32.",
               NULL, CORELANE_ARG_MAY_BE_INPUT | CORELANE_ARG_PER_KEY},
    {NULL},
};

static corelane_status find(corelane_step *step, const corelane_box *part,
                            const struct measures *measures, double *constants,
                            corelane_error *err) {
    struct contrast contrast = contrast_from(step->args[GAMMA]->number, &step->args[INVERT_IMAGE]);
    return contrast_find(step, contrast, part, measures, constants, err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    corelane_dtype dtype = (corelane_dtype)step->args[DTYPE]->integer;
    struct recipe recipe = {STAGE_GAMMA, dtype_is_float(dtype) ? dtype : CORELANE_FLOAT32,
                            CONTRAST_WIDTH, .find = find};
    return recipe_plan(step, recipe, err);
}

const corelane_operation op_adjust_contrast = {
    .size = sizeof(corelane_operation),
    .name = "adjust_contrast",
    .help = "Raises the values, taken from 0 at their least to 1 at their greatest, to a power.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_SURVEYS,
    .params = params,
    .state_bytes = sizeof(struct recipe_state),
    .plan = plan,
};

#include "kernels/array/elementwise.h"

static const corelane_port inputs[] = {{"condition", "Usually bool, from a comparison."},
                                       {"x", "For where it holds."},
                                       {"y", "For elsewhere."},
                                       {NULL}};
static const corelane_port outputs[] = {
    {"result", "Has the broadcast shape, and the condition's affine."}, {NULL}};

struct choice {
    corelane_dtype dtype;
    bool has_read_number;
};

static corelane_status read_number(const corelane_work *block, void *partial, corelane_error *err) {
    (void)err;
    cast_row(block->inputs[0]->dtype, block->inputs[0]->data, CORELANE_FLOAT64, partial, 1);
    return CORELANE_OK;
}

static corelane_status check_number(corelane_step *step, const void *total, corelane_error *err) {
    const struct choice *choice = step->state;
    double number = *(const double *)total;
    if (dtype_holds(choice->dtype, number))
        return CORELANE_OK;
    return fail(err, CORELANE_INVALID, "%.0f does not fit in %s; cast the array to a wider type",
                number, corelane_dtype_name(choice->dtype));
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *x = step->inputs[1], *y = step->inputs[2], *number = x->ndim ? y : x;
    struct choice *choice = step->state;
    choice->dtype = elementwise_dtype(x, y);
    bool may_wrap = !dtype_is_float(choice->dtype) &&
                    dtype_common(number->dtype, choice->dtype) != choice->dtype;
    if (!may_wrap || choice->has_read_number || step->is_estimate)
        return corelane_step_where(step, choice->dtype, err);
    choice->has_read_number = true;
    corelane_survey survey = {sizeof survey,
                              {number},
                              .flags = CORELANE_SURVEY_ONE_BLOCK,
                              .total_bytes = sizeof(double),
                              .partial = read_number,
                              .finish = check_number};
    return corelane_step_survey(step, &survey, err);
}

const corelane_operation op_where = {
    .size = sizeof(corelane_operation),
    .name = "where",
    .help = "Gives x where the condition is not 0, and else y. A number that the other's integer "
            "type cannot hold is an error." OPERANDS_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .flags = CORELANE_OPERATION_SURVEYS,
    .state_bytes = sizeof(struct choice),
    .inputs = inputs,
    .outputs = outputs,
    .params = no_params,
    .plan = plan,
};

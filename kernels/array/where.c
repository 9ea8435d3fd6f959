#include "kernels/array/elementwise.h"

static const corelane_port inputs[] = {{"condition", "Usually bool, from a comparison."},
                                       {"x", "The values to take where the condition is true."},
                                       {"y", "The values to take where it is false."},
                                       {NULL}};
static const corelane_port outputs[] = {
    {"result", "Has the broadcast shape, and the condition's affine."}, {NULL}};

struct choice {
    corelane_dtype dtype, number_dtype;
    bool has_read_number;
};

/* Reads it as an integer, since a double cannot tell 2^63 from the greatest int64. */
static corelane_status read_number(const corelane_work *block, void *partial, corelane_error *err) {
    (void)err;
    cast_row(block->inputs[0]->dtype, block->inputs[0]->data, CORELANE_INT64, partial, 1);
    return CORELANE_OK;
}

static corelane_status check_number(corelane_step *step, const void *total, corelane_error *err) {
    const struct choice *choice = step->state;
    int64_t number = *(const int64_t *)total;
    bool is_negative = number < 0 && choice->number_dtype != CORELANE_UINT64;
    bool is_beyond_int64 = number < 0 && !is_negative;
    if (!is_beyond_int64 && dtype_holds(choice->dtype, (double)number))
        return CORELANE_OK;
    return fail(err, CORELANE_INVALID,
                "%s%" PRIu64 " does not fit in %s; cast the array to a wider type",
                is_negative ? "-" : "", is_negative ? -(uint64_t)number : (uint64_t)number,
                corelane_dtype_name(choice->dtype));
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
    choice->number_dtype = number->dtype;
    corelane_survey survey = {sizeof survey,
                              {number},
                              .flags = CORELANE_SURVEY_ONE_BLOCK,
                              .total_bytes = sizeof(int64_t),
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

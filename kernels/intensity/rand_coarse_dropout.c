#include "kernels/intensity/holes.h"

enum { DROPOUT_HOLES = HOLES_PARAM_COUNT, FILL_VALUE };

static const corelane_arg_info params[] = {
    HOLES_PARAMS,
    [DROPOUT_HOLES] = {"dropout_holes", CORELANE_ARG_BOOL, "true",
                       "With false, the boxes stay and all around them is filled."},
    [FILL_VALUE] = {"fill_value", CORELANE_ARG_NUMBERS, "null",
                    "A number, or a pair between which each value is drawn. Default: the image's "
                    "least and greatest values."},
    {NULL},
};

struct dropout {
    struct holes holes;
    bool fills_holes;
    corelane_dtype dtype;
    double value;             /* that fills, or that the noise is added to */
    corelane_stage noise;     /* its size is 0 if there is none */
    double constants[4];      /* of the noise */
    struct numbering numbers; /* of the whole image's elements */
};

static void fill_box(const corelane_work *work, const corelane_box *box) {
    const struct dropout *dropout = work->context;
    corelane_view out = *work->outputs[0];
    view_narrow(&out, work->box, box);
    corelane_view value = {.data = (void *)&dropout->value, .dtype = CORELANE_FLOAT64};
    view_broadcast(&value, out.ndim, out.shape);
    if (!dropout->noise.size) {
        pass_copy(&value, &out, work->threads);
        return;
    }
    struct pass pass = {1, {&dropout->noise}, .element = dropout->numbers};
    for (int axis = 0; axis < out.ndim; axis++)
        pass.element.first += box->begin[axis] * pass.element.steps[axis];
    pass_run(&pass, &value, &out, work->threads);
}

static void copy_box(const corelane_work *work, const corelane_box *box) {
    corelane_view in = *work->inputs[0], out = *work->outputs[0];
    view_narrow(&in, work->input_boxes[0], box);
    view_narrow(&out, work->box, box);
    pass_copy(&in, &out, work->threads);
}

static corelane_status run(const corelane_work *work, corelane_error *err) {
    (void)err;
    const struct dropout *dropout = work->context;
    int ndim = work->outputs[0]->ndim;
    (dropout->fills_holes ? copy_box : fill_box)(work, work->box);
    for (int64_t i = 0; i < dropout->holes.count; i++) {
        corelane_box part = dropout->holes.boxes[i];
        box_intersect(&part, work->box, ndim);
        if (box_count(&part, ndim) > 0)
            (dropout->fills_holes ? fill_box : copy_box)(work, &part);
    }
    return CORELANE_OK;
}

static void set_fill(struct dropout *dropout, const corelane_view *in, double low, double high) {
    dropout->value = low / 2 + high / 2;
    if (low == high)
        return;
    uint64_t key = dropout->holes.key;
    dropout->constants[1] = high / 2 - low / 2;
    dropout->constants[2] = (double)(key >> 32);
    dropout->constants[3] = (uint32_t)key;
    dropout->noise = stage_make(STAGE_EVEN_NOISE, CORELANE_FLOAT32, dropout->dtype);
    dropout->noise.constants = dropout->constants;
    for (int64_t axis = in->ndim - 1, step = 1; axis >= 0; step *= in->shape[axis--])
        dropout->numbers.steps[axis] = step;
}

static corelane_status check(corelane_step *step, corelane_error *err) {
    const corelane_arg *fill = step->args[FILL_VALUE];
    TRY(holes_check(step, err));
    return fill->is_set ? arg_check_range(fill, params[FILL_VALUE].name, true, err) : CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const struct measures *measures = step->state;
    const corelane_arg *fill = step->args[FILL_VALUE];
    corelane_dtype dtype = (corelane_dtype)step->args[HOLES_DTYPE]->integer;
    if (draw_skip(step, step->args[HOLES_PROB]))
        return stage_plan_cast(step, dtype, err);
    if (!fill->is_set && measures->count == 0 && !step->is_estimate)
        return measure_bounds(step, NULL, err);
    struct dropout *dropout = corelane_step_memory(step, sizeof *dropout);
    if (!dropout)
        return fail_memory(err);
    *dropout = (struct dropout){.fills_holes = step->args[DROPOUT_HOLES]->flag, .dtype = dtype};
    TRY(holes_draw(step, &dropout->holes, err));
    set_fill(dropout, step->inputs[0], fill->is_set ? fill->number : measures->bounds.low,
             fill->is_set ? fill->numbers[fill->count - 1] : measures->bounds.high);
    double fill_cost_ns = dropout->fills_holes ? 0 : stage_cost_ns(&dropout->noise);
    corelane_stencil stencil = {sizeof stencil, dtype, .run = run, .context = dropout,
                                .cost_ns = move_cost_ns(dtype) + fill_cost_ns};
    return corelane_step_stencil(step, &stencil, err);
}

const corelane_operation op_rand_coarse_dropout = {
    .size = sizeof(corelane_operation),
    .name = "rand_coarse_dropout",
    .help = "Fills random boxes with a number or with noise. All keys get the same boxes.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_ONE_GRID | CORELANE_OPERATION_SURVEYS | CORELANE_OPERATION_RANDOM,
    .params = params,
    .state_bytes = sizeof(struct measures),
    .check = check,
    .plan = plan,
};

#include "kernels/layout/axes.h"
#include "kernels/pointwise/pass.h"
#include "proto/view_change.h"

enum { SHAPE };

static const corelane_port inputs[] = {{"a", "Any array."}, {NULL}};
static const corelane_port outputs[] = {{"result", "Its elements, in the same C order."}, {NULL}};
static const corelane_arg_info params[] = {
    [SHAPE] = {"shape", CORELANE_ARG_INTEGERS, NULL,
               "The new lengths. One may be -1, for whatever is left.", NULL,
               CORELANE_ARG_BARE | CORELANE_ARG_RANGE, -1, LAYOUT_MAX_LENGTH},
    {NULL},
};

/* A unit of work is one index of this axis of the input. */
static int cut_axis(const corelane_view *in) {
    int axis = 0;
    while (axis + 1 < in->ndim && in->shape[axis] < 8)
        axis++;
    return axis;
}

static corelane_status run(const corelane_work *work, corelane_error *err) {
    (void)err;
    corelane_view from = *work->inputs[0], to = from;
    to.data = work->outputs[0]->data;
    view_set_contiguous(&to);
    if (corelane_view_count(&from) == 0)
        return CORELANE_OK;
    int axis = cut_axis(&from);
    if (from.ndim > 0) {
        from.data = (char *)from.data + work->begin * from.strides[axis];
        to.data = (char *)to.data + work->begin * to.strides[axis];
        from.shape[axis] = to.shape[axis] = work->end - work->begin;
    }
    pass_copy(&from, &to, work->threads);
    return CORELANE_OK;
}

static corelane_status read_shape(const corelane_view *in, const corelane_arg *arg, int64_t *shape,
                                  corelane_error *err) {
    if (arg->count > CORELANE_MAX_DIMS)
        return fail(err, CORELANE_INVALID,
                    "shape has %zu lengths, but a tensor has at most %d axes", arg->count,
                    CORELANE_MAX_DIMS);
    int ndim = (int)arg->count, unknown_count = 0;
    for (int axis = 0; axis < ndim; axis++) {
        shape[axis] = (int64_t)arg->numbers[axis];
        unknown_count += shape[axis] < 0;
    }
    if (unknown_count > 1)
        return fail(err, CORELANE_INVALID, "shape has -1 twice");
    int64_t count = corelane_view_count(in);
    if (!shape_complete(ndim, shape, count))
        return fail(err, CORELANE_INVALID,
                    "the %" PRId64 " elements of %s do not fill the shape %s", count,
                    shape_text(in->ndim, in->shape).text, shape_text(ndim, shape).text);
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    int64_t shape[CORELANE_MAX_DIMS];
    corelane_view *out;
    TRY(read_shape(in, step->args[SHAPE], shape, err));
    TRY(corelane_step_output(step, 0, in->dtype, (int)step->args[SHAPE]->count, shape, &out, err));
    out->has_affine &= view_same_shape(in, out);
    corelane_whole whole = {sizeof whole, run, .extent = in->ndim ? in->shape[cut_axis(in)] : 1,
                            .cost_ns = move_cost_ns(in->dtype) * (double)corelane_view_count(in)};
    return corelane_step_whole(step, &whole, err);
}

const corelane_operation op_reshape = {
    .size = sizeof(corelane_operation),
    .name = "reshape",
    .help =
        "Copies an array into another shape, which has no affine. Between two jobs, a view of the "
        "pending output can often do the same with no copy.",
    .kind = CORELANE_OP_OPERANDS,
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .plan = plan,
};

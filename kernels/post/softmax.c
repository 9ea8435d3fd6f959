#include "kernels/intensity/channel_rows.h"
#include "kernels/intensity/channels.h"
#include "kernels/post/rows.h"

enum { DIM };

static const corelane_arg_info params[] = {[DIM] = DIM_PARAM, {NULL}};

#define SCORE_COST_NS 0.25

static bool weigh_scores(const struct channel_rows *rows) {
    const corelane_box *box = rows->work->box;
    for (int64_t c = box->begin[0]; c < box->end[0]; c++)
        rows->spare[c] = channel_rows_output(rows, c);
    post_kernels_for(isa_current())->softmax(rows->in, rows->spare, rows->channels, rows->count);
    return true;
}

static corelane_status run(const corelane_work *work, corelane_error *err) {
    (void)err;
    channel_rows_run(work, SCORE_COST_NS, weigh_scores);
    return CORELANE_OK;
}

static corelane_status plan_channels(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    if (in->ndim == 0 || in->shape[0] == 0)
        return fail(err, CORELANE_INVALID, "it needs an axis of classes, but the shape is %s",
                    shape_text(in->ndim, in->shape).text);
    if (in->shape[0] == 1)
        corelane_step_warn(step, "there is one class, so every value becomes 1; the scores of one "
                                 "class want sigmoid");
    corelane_stencil stencil = {sizeof stencil,
                                CORELANE_FLOAT32,
                                in->shape[0],
                                .kind = CORELANE_KIND_IMAGE,
                                .run = run,
                                .cost_ns = SCORE_COST_NS,
                                .scratch_bytes = channel_rows_scratch_bytes};
    return corelane_step_stencil(step, &stencil, err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    return channels_plan_across(step, step->args[DIM], plan_channels, err);
}

const corelane_operation op_softmax = {
    .size = sizeof(corelane_operation),
    .name = "softmax",
    .help = "Turns each voxel's scores into probabilities that add up to 1, in float32.",
    .kind = CORELANE_OP_INTENSITY,
    .params = params,
    .plan = plan,
};

#include "kernels/picture/frame.h"

static const corelane_arg_info params[] = {FRAME_PARAMS(NULL, CORELANE_ARG_BARE), {NULL}};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    if (step->round > 0)
        return frame_plan_fill(step, err);
    TRY(picture_check_input(step, err));
    corelane_box frame = frame_box(step);
    return frame_plan(step, &frame, &frame, err);
}

const corelane_operation op_pad = {
    .size = sizeof(corelane_operation),
    .name = "pad",
    .help = "Pads each side of a picture, as torchvision's Pad does.",
    .kind = CORELANE_OP_SPATIAL,
    .params = params,
    .state_bytes = sizeof(struct pixel_placement),
    .check = frame_check,
    .plan = plan,
};

#include "kernels/picture/edit.h"

enum { CHANNELS, BACKEND };

static const corelane_arg_info params[] = {
    [CHANNELS] =
        {"num_output_channels", CORELANE_ARG_INTEGER, "1",
         "1, or 3 that are alike. Under the backend v1, a picture of one channel keeps one.", NULL,
         CORELANE_ARG_BARE},
    [BACKEND] = EDIT_BACKEND_PARAM,
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    int64_t channels = step->args[CHANNELS]->integer;
    if (channels != 1 && channels != MAX_COLOURS)
        return fail(err, CORELANE_INVALID, "num_output_channels is %" PRId64 ", not 1 or 3",
                    channels);
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    bool stays = step->args[BACKEND]->integer == BACKEND_V1 && in->ndim > 0 && in->shape[0] == 1;
    struct edit edit = {EDIT_GRAY, stays ? 1 : (double)step->args[CHANNELS]->integer};
    return edits_plan(step, &edit, 1, (struct edit_style){step->args[BACKEND]}, err);
}

const corelane_operation op_grayscale = {
    .size = sizeof(corelane_operation),
    .name = "grayscale",
    .help = "Makes a picture grey.",
    .kind = CORELANE_OP_INTENSITY,
    .params = params,
    .state_bytes = sizeof(struct edit_state),
    .check = check,
    .plan = plan,
};

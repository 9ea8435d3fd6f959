#include "kernels/picture/frame.h"

enum { SIZE = FRAME_SHARED, PAD_IF_NEEDED };

static const corelane_arg_info params[] = {
    FRAME_PARAMS("null", 0),
    [SIZE] = {"size", CORELANE_ARG_INTEGERS, NULL, "The height and width, or one number for both.",
              NULL, CORELANE_ARG_BARE | CORELANE_ARG_RANGE, 1, LAYOUT_MAX_LENGTH},
    [PAD_IF_NEEDED] = {"pad_if_needed", CORELANE_ARG_BOOL, "false",
                       "Pads both ends of an axis that is still too short, by what it lacks."},
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    if (step->round > 0)
        return frame_plan_fill(step, err);
    double size[2];
    TRY(picture_check_input(step, err));
    TRY(arg_per_axis(step->args[SIZE], "size", 2, size, err));
    corelane_box frame = frame_box(step), part = frame;
    for (int axis = 1; axis <= 2; axis++) {
        int64_t length = (int64_t)size[axis - 1],
                lack = max_i64(length - box_length(&frame, axis), 0);
        if (lack > 0 && !step->args[PAD_IF_NEEDED]->flag)
            return fail(err, CORELANE_INVALID,
                        "a crop of %.0f x %.0f does not fit in %" PRId64 " x %" PRId64
                        "; set pad_if_needed",
                        size[0], size[1], box_length(&frame, 1), box_length(&frame, 2));
        frame.begin[axis] -= lack;
        frame.end[axis] += lack;
        part.begin[axis] =
            frame.begin[axis] + corelane_step_below(step, box_length(&frame, axis) - length + 1);
        part.end[axis] = part.begin[axis] + length;
    }
    return frame_plan(step, &frame, &part, err);
}

const corelane_operation op_random_crop = {
    .size = sizeof(corelane_operation),
    .name = "random_crop",
    .help = "Takes a random box of one size from a picture, which it may pad first.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_RANDOM | CORELANE_OPERATION_ONE_GRID,
    .params = params,
    .state_bytes = sizeof(struct pixel_placement),
    .check = frame_check,
    .plan = plan,
};

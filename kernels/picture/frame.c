#include "kernels/picture/frame.h"

corelane_status frame_check(corelane_step *step, corelane_error *err) {
    size_t count = step->args[FRAME_PADDING]->count;
    if (step->args[FRAME_PADDING]->is_set && count != 1 && count != 2 && count != 4)
        return fail(err, CORELANE_INVALID, "padding has %zu values, not 1, 2 or 4", count);
    return CORELANE_OK;
}

corelane_box frame_box(const corelane_step *step) {
    const corelane_arg *padding = step->args[FRAME_PADDING];
    corelane_box box = box_whole(step->inputs[0]);
    for (size_t side = 0; padding->is_set && side < 2; side++) {
        box.begin[2 - side] -= (int64_t)padding->numbers[side % padding->count];
        box.end[2 - side] += (int64_t)padding->numbers[(side + 2) % padding->count];
    }
    return box;
}

corelane_status frame_plan(corelane_step *step, const corelane_box *frame, const corelane_box *part,
                           corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    const corelane_arg *fill = step->args[FRAME_FILL];
    TRY(border_check_fill(step, fill, err));
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    box_intersect(&map.window, frame, map.ndim);
    if (box_count(&map.window, map.ndim) == 0)
        return fail(err, CORELANE_INVALID, "the padding crops away all of the shape %s",
                    shape_text(in->ndim, in->shape).text);
    struct pixel_placement *placement = step->state;
    for (int axis = 1; axis <= 2; axis++) {
        corelane_map_crop(&map, axis, part->begin[axis], box_length(part, axis));
        placement->matrix[axis - 1][axis - 1] = 1;
        placement->matrix[axis - 1][2] = (double)(part->begin[axis] - map.window.begin[axis]);
        placement->shape[axis - 1] = box_length(&map.window, axis);
    }
    map.edge = arg_edge(step->args[FRAME_MODE]);
    if (map.edge == CORELANE_EDGE_CONSTANT && fill->is_set && !in->is_label) {
        map.edge_value = fill->number;
        step->continues = fill->count > 1;
    }
    return corelane_step_map(step, &map, err);
}

corelane_status frame_plan_fill(corelane_step *step, corelane_error *err) {
    return border_plan(step, step->state, BORDER_NEAREST, step->args[FRAME_FILL],
                       step->inputs[0]->dtype, err);
}

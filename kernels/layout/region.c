#include "kernels/layout/region.h"

#include "kernels/pointwise/stage.h"

void region_centre(corelane_box *box, int axis, int64_t available, int64_t length, int64_t method) {
    if (length <= available)
        box->begin[axis] = available / 2 - length / 2;
    else
        box->begin[axis] = method == METHOD_END ? 0 : -((length - available) / 2);
    box->end[axis] = box->begin[axis] + length;
}

static corelane_status read_padding(corelane_map *map, const corelane_arg *const *args,
                                    corelane_error *err) {
    map->edge = arg_edge(args[PAD_MODE]);
    if (map->edge != CORELANE_EDGE_CONSTANT)
        return CORELANE_OK;
    bool has_other_name = args[PAD_CONSTANT_VALUES]->is_set;
    if (has_other_name && args[PAD_VALUE]->is_given)
        return fail(err, CORELANE_INVALID, "give value or constant_values, not both");
    map->edge_value = args[has_other_name ? PAD_CONSTANT_VALUES : PAD_VALUE]->number;
    corelane_dtype wide = dtype_widened(map->dtype, map->edge_value);
    if (wide != map->dtype && !args[PAD_WIDEN]->flag)
        return fail(err, CORELANE_INVALID,
                    "%s cannot hold the padding value %g; cast it to a type that can, or "
                    "list the step's `keys` and give a value for each",
                    corelane_dtype_name(map->dtype), map->edge_value);
    map->dtype = wide;
    return CORELANE_OK;
}

corelane_status region_plan(corelane_step *step, const corelane_box *box,
                            const corelane_arg *const *pad_args, corelane_error *err) {
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    for (int axis = 0; axis < map.ndim; axis++)
        corelane_map_crop(&map, axis, box->begin[axis], box_length(box, axis));
    /* Padding repeats or mirrors only the part that is kept. */
    box_intersect(&map.window, box, map.ndim);
    if (pad_args)
        TRY(read_padding(&map, pad_args, err));
    return corelane_step_map(step, &map, err);
}

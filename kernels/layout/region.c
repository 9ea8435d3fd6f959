#include "kernels/layout/region.h"

#include "kernels/pointwise/stage.h"

void region_centre(corelane_box *box, int axis, int64_t available, int64_t length, int64_t method) {
    if (length <= available)
        box->begin[axis] = available / 2 - length / 2;
    else
        box->begin[axis] = method == METHOD_END ? 0 : -((length - available) / 2);
    box->end[axis] = box->begin[axis] + length;
}

corelane_status region_around(const corelane_step *step, int64_t place,
                              const corelane_arg *spatial_size, const corelane_arg *allow_smaller,
                              corelane_box *box, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    int64_t lengths[CORELANE_MAX_DIMS];
    TRY(axes_lengths(in, spatial_size, "spatial_size", lengths, err));
    *box = box_whole(in);
    for (int axis = in->ndim - 1; axis >= 1; axis--) {
        int64_t available = in->shape[axis], length = min_i64(lengths[axis], available);
        if (available == 0 || (length < lengths[axis] && !allow_smaller->flag))
            return fail(err, CORELANE_INVALID,
                        "patches of %s do not fit in %s; pad it first with spatial_pad",
                        shape_text(in->ndim - 1, lengths + 1).text,
                        shape_text(in->ndim - 1, in->shape + 1).text);
        box->begin[axis] = min_i64(max_i64(place % available - length / 2, 0), available - length);
        box->end[axis] = box->begin[axis] + length;
        place /= available;
    }
    return CORELANE_OK;
}

static corelane_status read_padding(corelane_map *map, const corelane_arg *const *args,
                                    corelane_error *err) {
    map->edge = arg_edge(args[PAD_MODE]);
    bool averages = map->edge == CORELANE_EDGE_MEAN || map->edge == CORELANE_EDGE_MEDIAN;
    if (averages && args[PAD_WIDEN]->flag && !dtype_is_float(map->dtype))
        map->dtype = CORELANE_FLOAT32;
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

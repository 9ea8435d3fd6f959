#include "kernels/layout/turns.h"

corelane_status plan_flip(corelane_step *step, const corelane_arg *arg, bool is_skipped,
                          corelane_error *err) {
    int axes[CORELANE_MAX_DIMS], count;
    TRY(axes_from_arg(step->inputs[0], arg, "spatial_axis", axes, &count, err));
    if (is_skipped)
        return CORELANE_OK;
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    for (int i = 0; i < count; i++)
        corelane_map_flip(&map, axes[i]);
    return corelane_step_map(step, &map, err);
}

corelane_status plan_turns(corelane_step *step, const corelane_arg *arg, int64_t turns,
                           corelane_error *err) {
    int axes[CORELANE_MAX_DIMS], count;
    TRY(axes_require(step->inputs[0], 2, err));
    TRY(axes_from_arg(step->inputs[0], arg, "spatial_axes", axes, &count, err));
    if (count != 2)
        return fail(err, CORELANE_INVALID, "spatial_axes must name two axes, not %d", count);
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    turns &= 3;
    if (turns == 1 || turns == 2)
        corelane_map_flip(&map, axes[1]);
    if (turns == 2 || turns == 3)
        corelane_map_flip(&map, axes[0]);
    if (turns & 1)
        corelane_map_swap(&map, axes[0], axes[1]);
    return corelane_step_map(step, &map, err);
}

corelane_status plan_random_mirror(corelane_step *step, const corelane_arg *probability,
                                   int from_last, corelane_error *err) {
    TRY(axes_require(step->inputs[0], from_last, err));
    axes_warn_of_channels_last(step);
    if (draw_skip(step, probability))
        return CORELANE_OK;
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    corelane_map_flip(&map, map.ndim - from_last);
    return corelane_step_map(step, &map, err);
}

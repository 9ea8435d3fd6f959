#include "kernels/spatial/ranges.h"

static const char *const names[PART_COUNT] = {"rotate_range", "shear_range", "translate_range",
                                              "scale_range"};

corelane_status ranges_check(corelane_step *step, corelane_error *err) {
    for (enum part part = 0; part < PART_COUNT; part++) {
        const corelane_arg *ranges = step->args[RANGES_FIRST + part];
        if (!ranges->is_set || !ranges->is_list)
            continue;
        if (ranges->count > PART_MAX_VALUES)
            return fail(err, CORELANE_INVALID, "%s has %zu ranges, but the limit is %d",
                        names[part], ranges->count, PART_MAX_VALUES);
        for (size_t k = 0; k < ranges->count; k++)
            if (ranges->items[k]->is_list && ranges->items[k]->count != 2)
                return fail(err, CORELANE_INVALID,
                            "each range of %s must be one number or [low, high]", names[part]);
    }
    return CORELANE_OK;
}

struct drawn_parts ranges_draw(corelane_step *step) {
    struct drawn_parts parts = {draw_skip(step, step->args[RANGES_PROB])};
    for (enum part part = 0; part < PART_COUNT; part++) {
        const corelane_arg *ranges = step->args[RANGES_FIRST + part];
        parts.counts[part] = !ranges->is_set ? 0 : ranges->is_list ? ranges->count : 1;
        for (size_t i = 0; i < parts.counts[part]; i++)
            parts.values[part][i] =
                draw_in_range(step, ranges->is_list ? ranges->items[i] : ranges) +
                (part == PART_SCALE);
    }
    return parts;
}

corelane_status ranges_map(corelane_step *step, const struct drawn_parts *parts, corelane_map *map,
                           corelane_error *err) {
    TRY(spatial_check_input(step->inputs[0], err));
    struct matrix positions = matrix_identity();
    for (enum part part = 0; part < PART_COUNT; part++)
        TRY(regrid_add_part(&positions, step->inputs[0]->ndim - 1, part, parts->values[part],
                            parts->counts[part], step->args[RANGES_IGNORE_EXTRA]->flag, names[part],
                            err));
    int64_t shape[SPATIAL_MAX_AXES];
    TRY(sampling_shape(step, step->args[RANGES_SPATIAL_SIZE], shape, err));
    return regrid_map_centred(step, parts->is_skipped ? matrix_identity() : positions, shape, map,
                              err);
}

corelane_status ranges_plan_elastic(corelane_step *step, bend_fn *bend, corelane_error *err) {
    struct drawn_parts parts = ranges_draw(step);
    corelane_map map;
    TRY(ranges_map(step, &parts, &map, err));
    if (!parts.is_skipped)
        TRY(bend(step, &map, err));
    map_set_nominal(step, matrix_identity(), &map);
    return corelane_step_map(step, &map, err);
}

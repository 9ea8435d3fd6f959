#include "kernels/spatial/resample_plan.h"

#include <math.h>
#include <stdlib.h>

#include "kernels/picture/fixed.h"

#define ROW_SETUP_NS 15

void resampling_init(struct resampling *resampling, const corelane_view *in, corelane_dtype dtype) {
    resampling->dtype = dtype;
    resampling->rounding = CORELANE_ROUNDING_ONCE;
    for (int i = 0; i < SPATIAL_MAX_AXES; i++) {
        resampling->maps[i] = axis_map_identity(i + 1 < in->ndim ? in->shape[i + 1] : 1);
        resampling->sources[i] = i;
        resampling->shears[i] = 0;
    }
}

/* Chooses among the orders of the four steps that resample.c describes. */
static void choose_steps(struct resampler *whole, const corelane_view *in) {
    whole->filters =
        !axis_map_is_identity(&whole->maps[X]) || whole->shears[X] != 0 || whole->x_stride < 0;
    if (whole->order.is_exact)
        return;
    double planes = whole->widths[Z], rows = whole->widths[Y];
    double y_step = axis_map_step(&whole->maps[Y]), fresh_rows = fmin(y_step, rows);
    whole->is_mixable = rows_can_mix(in->dtype) &&
                        llabs(whole->x_stride) == (int64_t)corelane_dtype_size(in->dtype);
    whole->filters_first = y_step < 1;
    /* Accesses to cache lines for a vector of output. One from the input is seldom aligned. */
    double one_sum = 2 * planes * rows, two_sums = fresh_rows * (2 * planes + 1) + rows + 1;
    whole->has_ring = whole->filters_first || !whole->is_mixable || two_sums < one_sum;
}

corelane_status resampler_plan(struct resampler *resampler, const struct resampling *resampling,
                               const corelane_view *in, corelane_view *out, corelane_error *err) {
    if (resampling->rounding)
        return fixed_plan(resampler, resampling, in, out, err);
    *resampler = (struct resampler){0};
    int64_t shape[SPATIAL_MAX_AXES];
    for (int i = 0; i < in->ndim - 1; i++) {
        const struct axis_map *map = &resampling->maps[i];
        shape[i] = map->out_length;
        resampler->blends |= filter_blends(map->filter) || map->sigma > 0;
    }
    /* A single weight of 1 is exact, and converting before enlarging is less work. */
    bool picks = !resampler->blends && resampling->dtype != CORELANE_FLOAT32;
    TRY(row_order_plan(&resampler->order, in, shape, resampling->sources, resampling->dtype, !picks,
                       out, err));
    for (int place = Z; place <= X; place++) {
        int axis = resampler->order.axes[place];
        struct axis_map *map = &resampler->maps[place];
        *map = axis < 0 ? axis_map_identity(1) : resampling->maps[axis];
        resampler->sources[place] = axis < 0 ? -1 : resampling->sources[axis];
        resampler->widths[place] = axis_map_width(map);
        resampler->shears[place] = axis < 0 ? 0 : resampling->shears[axis];
        resampler->has_shear |= resampler->shears[place] != 0;
        if (map->out_length > VIEW_MAX_BYTES / 8 / resampler->widths[place])
            return fail(err, CORELANE_INVALID, "the filter is too wide for an axis of this length");
    }
    resampler->x_stride = in->strides[resampler->sources[X] + 1];
    choose_steps(resampler, in);
    return CORELANE_OK;
}

void resampler_reach(const struct resampler *resampler, const corelane_box *box,
                     corelane_box *in_box) {
    if (resampler->rounding) {
        fixed_reach(resampler, box, in_box);
        return;
    }
    *in_box = (corelane_box){{box->begin[0]}, {box->end[0]}};
    struct interval planes = box_interval(box, resampler->order.axes[Z]);
    for (int place = Z; place <= X; place++) {
        int axis = resampler->order.axes[place], source = resampler->sources[place];
        if (axis < 0)
            continue;
        struct axis_map map = resampler->maps[place];
        double shear = resampler->shears[place];
        map.offset += (double)planes.begin * shear;
        struct interval inputs = axis_map_reach(&map, box_interval(box, axis),
                                                (double)(planes.end - 1 - planes.begin) * shear);
        in_box->begin[source + 1] = inputs.begin;
        in_box->end[source + 1] = inputs.end;
    }
}

double resampler_cost_ns(const struct resampler *resampler, const corelane_box *box, int ndim) {
    double terms = 0, inputs = 1;
    for (int place = Z; place <= X; place++) {
        terms += resampler->widths[place];
        inputs *= axis_map_step(&resampler->maps[place]);
    }
    return (0.15 + 0.03 * terms + 0.1 * inputs) * (double)box_count(box, ndim);
}

double resampler_setup_ns(const struct resampler *resampler, const corelane_box *box) {
    double ns = 1000, rows = (double)box_length(box, 0);
    for (int place = Z; place <= X; place++) {
        struct interval outputs = box_interval(box, resampler->order.axes[place]);
        ns += (double)(outputs.end - outputs.begin) * (10 + 4 * resampler->widths[place]);
        rows *= place == X ? 1 : (double)(outputs.end - outputs.begin);
    }
    return ns + ROW_SETUP_NS * rows;
}

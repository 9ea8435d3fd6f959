/* Lines are copied FOLD_COLUMNS at a time into the columns of a table of doubles. */
#include "kernels/layout/statistic.h"

#include <math.h>
#include <string.h>

#include "kernels/layout/folds.h"
#include "kernels/pointwise/pass.h"

/* Reorders the values so that none before `rank` is above it, and none after it below. Each round
 * splits them in three, since labels and air have many equal values. */
static void select_rank(double *values, int64_t count, int64_t rank) {
    for (int64_t begin = 0, end = count; end - begin > 1;) {
        double pivot = values[begin + (end - begin) / 2];
        int64_t below = begin, above = end;
        for (int64_t i = begin; i < above;) {
            double value = values[i];
            int64_t to = value < pivot ? below++ : value > pivot ? --above : i;
            values[i] = values[to];
            values[to] = value;
            i += value <= pivot;
        }
        if (rank >= below && rank < above)
            return;
        begin = rank < below ? begin : above;
        end = rank < below ? below : end;
    }
}

static double median(const double *column, int64_t count, double *spare) {
    for (int64_t i = 0; i < count; i++) {
        spare[i] = column[i * FOLD_COLUMNS];
        if (isnan(spare[i]))
            return NAN;
    }
    select_rank(spare, count, count / 2);
    if (count % 2)
        return spare[count / 2];
    select_rank(spare, count / 2, count / 2 - 1);
    return (spare[count / 2 - 1] + spare[count / 2]) / 2;
}

static void measure(corelane_edge edge, corelane_dtype dtype, double *table, int64_t count,
                    int64_t columns, double *results) {
    enum fold_kind fold = edge == CORELANE_EDGE_MEAN      ? FOLD_SUM
                          : edge == CORELANE_EDGE_MINIMUM ? FOLD_MINIMUM
                                                          : FOLD_MAXIMUM;
    if (edge != CORELANE_EDGE_MEDIAN)
        fold_kernels_for(isa_current())->fold(fold, table, count, results);
    for (int64_t i = 0; i < columns; i++) {
        if (edge == CORELANE_EDGE_MEDIAN)
            results[i] = median(table + i, count, table + count * FOLD_COLUMNS);
        if (edge == CORELANE_EDGE_MEAN)
            results[i] /= (double)count;
        if (!dtype_is_float(dtype) && dtype != CORELANE_BOOL)
            results[i] = rint(results[i]);
    }
}

/* `lines` is a part of the work's box. It has several indices only along the statistic's axis and
 * `across`. */
static void pad_lines(const corelane_work *work, const corelane_box *lines, int across) {
    const struct statistic *statistic = work->context;
    int axis = statistic->axis;
    corelane_box values = *lines, sides[] = {*lines, *lines};
    values.begin[axis] = sides[0].end[axis] = statistic->begin;
    values.end[axis] = sides[1].begin[axis] = statistic->end;
    corelane_view in = *work->inputs[0];
    view_narrow(&in, work->input_boxes[0], &values);
    corelane_view table = in;
    table.data = work->scratch;
    table.dtype = CORELANE_FLOAT64;
    memset(table.strides, 0, sizeof table.strides);
    table.strides[across] = sizeof(double);
    table.strides[axis] = FOLD_COLUMNS * sizeof(double);
    pass_copy(&in, &table, NULL);
    double results[FOLD_COLUMNS];
    measure(statistic->edge, in.dtype, table.data, in.shape[axis], in.shape[across], results);
    table.data = results;
    table.strides[axis] = 0;
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        corelane_view out = *work->outputs[0];
        box_intersect(&sides[i], lines, out.ndim);
        if (box_count(&sides[i], out.ndim) == 0)
            continue;
        view_narrow(&out, work->box, &sides[i]);
        table.shape[axis] = out.shape[axis];
        pass_copy(&table, &out, NULL);
    }
}

static size_t scratch_bytes(const corelane_work *work) {
    const struct statistic *statistic = work->context;
    return (size_t)(statistic->end - statistic->begin) * (FOLD_COLUMNS + 1) * sizeof(double);
}

static corelane_status run(const corelane_work *work, corelane_error *err) {
    (void)err;
    const struct statistic *statistic = work->context;
    corelane_view in = *work->inputs[0];
    view_narrow(&in, work->input_boxes[0], work->box);
    pass_copy(&in, work->outputs[0], work->threads);
    int axis = statistic->axis, order[CORELANE_MAX_DIMS], across = axis == 0;
    if (work->box->begin[axis] >= statistic->begin && work->box->end[axis] <= statistic->end)
        return CORELANE_OK;
    int64_t lengths[CORELANE_MAX_DIMS];
    view_axis_order(&in, order);
    for (int i = 0; i < in.ndim; i++) {
        across = order[i] != axis && in.shape[order[i]] > 1 ? order[i] : across;
        lengths[i] = i == axis ? in.shape[axis] : 1;
    }
    lengths[across] = FOLD_COLUMNS;
    memset(work->scratch, 0, scratch_bytes(work));
    struct box_grid grid;
    for (box_grid_start(&grid, work->box, in.ndim, order, lengths); box_grid_next(&grid);)
        pad_lines(work, &grid.cell, across);
    return CORELANE_OK;
}

corelane_stencil statistic_stencil(const struct statistic *statistic, const corelane_view *padded) {
    CHECK(padded->ndim > 1);
    corelane_stencil stencil = {sizeof stencil,
                                padded->dtype,
                                .run = run,
                                .context = statistic,
                                .cost_ns = statistic->edge == CORELANE_EDGE_MEDIAN ? 12 : 1,
                                .scratch_bytes = scratch_bytes};
    stencil.halo[statistic->axis] = padded->shape[statistic->axis];
    return stencil;
}

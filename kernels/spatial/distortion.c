#include "kernels/spatial/distortion.h"

#include "kernels/spatial/field.h"

corelane_status distortion_cells(const corelane_step *step, double *cells, corelane_error *err) {
    TRY(spatial_check_input(step->inputs[0], err));
    return arg_per_axis(step->args[DISTORTION_CELLS], "num_cells", step->inputs[0]->ndim - 1, cells,
                        err);
}

/* As in MONAI, a cell's last position is also the next one's first, and an index that lies beyond
 * all cells samples position 0. */
static void fill_shifts(corelane_step *step, distortion_fn *stretch_of, int axis, int64_t cells,
                        struct field *field) {
    int64_t length = field->shape[axis], size = length / cells, j = 0;
    double from = 0;
    for (int64_t cell = 0; cell <= cells; cell++) {
        int64_t count = min_i64(size, length - j);
        double to =
            count < size ? (double)length : from + (double)size * stretch_of(step, axis, cell);
        for (int64_t i = 0; i < count; i++, j++)
            field->shifts[axis][j] =
                (float)(from + (to - from) * (double)i / (double)max_i64(count - 1, 1) - (double)j);
        from = to;
    }
    if (j < length && length > 1)
        step_warn(step,
                  "%" PRId64 " cells leave %" PRId64 " of the %" PRId64 " indices of spatial axis "
                  "%d over, which repeat its first; use fewer cells",
                  cells, length - j, length, axis);
    for (; j < length; j++)
        field->shifts[axis][j] = (float)-j;
}

corelane_status distortion_plan(corelane_step *step, distortion_fn *stretch_of,
                                corelane_error *err) {
    double cells[SPATIAL_MAX_AXES];
    corelane_map map;
    TRY(distortion_cells(step, cells, err));
    TRY(regrid_map(step, matrix_identity(), step->inputs[0]->shape + 1, &map, err));
    if (stretch_of) {
        struct field *field;
        TRY(field_new(step, &map, &field, err));
        TRY(field_add_shifts(step, field, err));
        for (int axis = 0; axis < field->axes; axis++)
            fill_shifts(step, stretch_of, axis, (int64_t)cells[axis], field);
        field_bend(field, &map);
    }
    return corelane_step_map(step, &map, err);
}

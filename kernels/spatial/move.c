#include "kernels/spatial/move.h"

#include "kernels/spatial/input.h"

static double move_point(const struct move *move, const double *row, int column) {
    const double *factors = move->forward.at[column];
    double place = factors[3];
    for (int j = 0; j < move->axes; j++)
        place += factors[j] == 0 ? 0 : factors[j] * row[j];
    return place;
}

/* Element j lies between the edges j and j + 1. A box that is turned gives the box around it. */
static double move_edge(const struct move *move, const double *row, int column) {
    const double *factors = move->forward.at[column % move->axes];
    bool is_high = column >= move->axes;
    double edge = factors[3] + 0.5;
    for (int j = 0; j < move->axes; j++) {
        double before = row[j + ((factors[j] < 0) != is_high ? move->axes : 0)];
        edge += factors[j] == 0 ? 0 : factors[j] * (before - 0.5);
    }
    return edge;
}

/* The first element of a row, counting the view's rows in C order. */
static char *row_at(const corelane_view *view, int64_t row) {
    char *at = view->data;
    for (int axis = view->ndim - 2; axis >= 0; row /= view->shape[axis--])
        at += row % view->shape[axis] * view->strides[axis];
    return at;
}

/* The input has whole rows, and the output may have only some of their columns. */
static corelane_status move_rows(const corelane_work *work, corelane_error *err) {
    (void)err;
    const struct move *move = work->context;
    const corelane_view *in = work->inputs[0], *out = work->outputs[0];
    int last = in->ndim - 1, first_column = (int)work->box->begin[last];
    for (int64_t i = 0, count = corelane_view_count(out) / out->shape[last]; i < count; i++) {
        const char *from = row_at(in, i);
        char *to = row_at(out, i);
        double row[2 * SPATIAL_MAX_AXES] = {0};
        for (int j = 0; j < in->shape[last]; j++)
            row[j] = *(const double *)(from + j * in->strides[last]);
        for (int j = 0; j < out->shape[last]; j++)
            *(double *)(to + j * out->strides[last]) =
                (move->has_boxes ? move_edge : move_point)(move, row, first_column + j);
    }
    return CORELANE_OK;
}

/* Its halo is the row, so that the moves of all steps share one pass. */
corelane_stencil move_stencil(const struct move *move, const corelane_view *rows) {
    corelane_stencil stencil = {sizeof stencil, CORELANE_FLOAT64, .run = move_rows, .context = move,
                                .cost_ns = 5};
    stencil.halo[rows->ndim - 1] = rows->shape[rows->ndim - 1];
    return stencil;
}

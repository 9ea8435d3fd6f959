#include "kernels/box.h"

int64_t box_count(const corelane_box *box, int ndim) {
    int64_t count = 1;
    for (int axis = 0; axis < ndim; axis++)
        count *= max_i64(box_length(box, axis), 0);
    return count;
}

bool box_contains(const corelane_box *outer, const corelane_box *inner, int ndim) {
    for (int axis = 0; axis < ndim; axis++)
        if (inner->begin[axis] < outer->begin[axis] || inner->end[axis] > outer->end[axis])
            return false;
    return true;
}

void box_include(corelane_box *box, const corelane_box *other, int ndim) {
    for (int axis = 0; axis < ndim; axis++) {
        box->begin[axis] = min_i64(box->begin[axis], other->begin[axis]);
        box->end[axis] = max_i64(box->end[axis], other->end[axis]);
    }
}

void box_intersect(corelane_box *box, const corelane_box *other, int ndim) {
    for (int axis = 0; axis < ndim; axis++) {
        box->begin[axis] = max_i64(box->begin[axis], other->begin[axis]);
        box->end[axis] = max_i64(min_i64(box->end[axis], other->end[axis]), box->begin[axis]);
    }
}

void view_narrow(corelane_view *view, const corelane_box *held, const corelane_box *part) {
    int64_t offset = 0;
    for (int axis = 0; axis < view->ndim; axis++) {
        offset += (part->begin[axis] - held->begin[axis]) * view->strides[axis];
        view->shape[axis] = box_length(part, axis);
    }
    view_advance(view, offset);
}

void view_of_box(corelane_view *view, const corelane_view *model, const corelane_box *box,
                 void *memory) {
    int order[CORELANE_MAX_DIMS] = {0};
    view_axis_order(model, order);
    *view = *model;
    view->data = memory;
    int64_t stride = (int64_t)corelane_dtype_size(view->dtype), offset = 0;
    for (int i = view->ndim - 1; i >= 0; i--) {
        int axis = order[i];
        int64_t length = max_i64(box_length(box, axis), 1);
        bool is_reversed = view->strides[axis] < 0;
        view->shape[axis] = box_length(box, axis);
        view->strides[axis] = is_reversed ? -stride : stride;
        offset += is_reversed ? (length - 1) * stride : 0;
        stride *= length;
    }
    view_advance(view, offset);
}

void box_grid_start(struct box_grid *grid, const corelane_box *box, int ndim, const int *order,
                    const int64_t *lengths) {
    *grid = (struct box_grid){*box,  *box,    ndim,
                              order, lengths, box_count(box, ndim) > 0 ? GRID_FRESH : GRID_OVER};
    for (int axis = 0; axis < ndim; axis++)
        grid->cell.end[axis] = min_i64(box->begin[axis] + lengths[axis], box->end[axis]);
}

bool box_grid_next(struct box_grid *grid) {
    if (grid->state != GRID_GOING) {
        grid->state = grid->state == GRID_FRESH ? GRID_GOING : GRID_OVER;
        return grid->state == GRID_GOING;
    }
    for (int i = grid->ndim - 1; i >= 0; i--) {
        int axis = grid->order[i];
        bool has_more = grid->cell.end[axis] < grid->box.end[axis];
        grid->cell.begin[axis] = has_more ? grid->cell.end[axis] : grid->box.begin[axis];
        grid->cell.end[axis] =
            min_i64(grid->cell.begin[axis] + grid->lengths[axis], grid->box.end[axis]);
        if (has_more)
            return true;
    }
    grid->state = GRID_OVER;
    return false;
}

int64_t box_grid_count(const corelane_box *box, int ndim, const int64_t *lengths) {
    int64_t count = box_count(box, ndim) > 0;
    for (int axis = 0; count > 0 && axis < ndim; axis++)
        count *= (box_length(box, axis) - 1) / lengths[axis] + 1;
    return count;
}

/* Boxes of indices, and the parts of views that they name. */
#pragma once

#include "corelane_plugin.h"
#include "proto/view.h"

static inline int64_t box_length(const corelane_box *box, int axis) {
    return box->end[axis] - box->begin[axis];
}

static inline corelane_box box_whole(const corelane_view *view) {
    corelane_box box = {0};
    for (int axis = 0; axis < view->ndim; axis++)
        box.end[axis] = view->shape[axis];
    return box;
}

/* The number of elements; 0 if any axis ends where it begins, or before. */
int64_t box_count(const corelane_box *box, int ndim);
bool box_contains(const corelane_box *outer, const corelane_box *inner, int ndim);

/* Grows `box` to hold `other`, or cuts it down to the part that lies in `other`. */
void box_include(corelane_box *box, const corelane_box *other, int ndim);
void box_intersect(corelane_box *box, const corelane_box *other, int ndim);

/* Moves a view's first element. One that has no data keeps none. */
static inline void view_advance(corelane_view *view, int64_t bytes) {
    if (view->data)
        view->data = (char *)view->data + bytes;
}

/* Narrows a view that holds the box `held` to the box `part`. */
void view_narrow(corelane_view *view, const corelane_box *held, const corelane_box *part);

/* Describes gapless memory for a box of `model`, with the axes in the model's order and directions.
 * `memory` is its lowest address, or NULL. */
void view_of_box(corelane_view *view, const corelane_view *model, const corelane_box *box,
                 void *memory);

/* Boxes of at most `lengths` that cover `box`, visited with the axis order[ndim - 1] changing
 * fastest. Use as: for (box_grid_start(&grid, ...); box_grid_next(&grid);) use(&grid.cell); */
struct box_grid {
    corelane_box box, cell;
    int ndim;
    const int *order;
    const int64_t *lengths;
    enum { GRID_FRESH, GRID_GOING, GRID_OVER } state;
};
void box_grid_start(struct box_grid *grid, const corelane_box *box, int ndim, const int *order,
                    const int64_t *lengths);
bool box_grid_next(struct box_grid *grid);
int64_t box_grid_count(const corelane_box *box, int ndim, const int64_t *lengths);

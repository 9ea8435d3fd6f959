#include "kernels/io/axis_choice.h"

struct axis_choice axis_choice_identity(int ndim) {
    struct axis_choice choice = {ndim};
    for (int i = 0; i < ndim; i++)
        choice.from[i] = i;
    return choice;
}

corelane_view axis_choice_view(const struct axis_choice *choice, const corelane_view *array) {
    corelane_view view = *array;
    view.ndim = choice->ndim;
    for (int i = 0; i < choice->ndim; i++) {
        bool is_added = choice->from[i] == AXIS_ADDED;
        view.shape[i] = is_added ? 1 : array->shape[choice->from[i]];
        view.strides[i] = is_added ? view_bytes(array) : array->strides[choice->from[i]];
    }
    return view;
}

corelane_box axis_choice_box_to_array(const struct axis_choice *choice, const corelane_box *box) {
    corelane_box moved = {0};
    for (int i = 0; i < CORELANE_MAX_DIMS; i++)
        moved.end[i] = 1;
    for (int i = 0; i < choice->ndim; i++) {
        if (choice->from[i] == AXIS_ADDED)
            continue;
        moved.begin[choice->from[i]] = box->begin[i];
        moved.end[choice->from[i]] = box->end[i];
    }
    return moved;
}

corelane_box axis_choice_box_to_tensor(const struct axis_choice *choice, const corelane_box *box) {
    corelane_box moved = {0};
    for (int i = 0; i < choice->ndim; i++) {
        bool is_added = choice->from[i] == AXIS_ADDED;
        moved.begin[i] = is_added ? 0 : box->begin[choice->from[i]];
        moved.end[i] = is_added ? 1 : box->end[choice->from[i]];
    }
    return moved;
}

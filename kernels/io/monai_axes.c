#include "kernels/io/monai_axes.h"

#include <string.h>

static void move_axis(struct axis_choice *choice, int from, int to) {
    int moved = choice->from[from], step = to > from ? 1 : -1;
    for (int axis = from; axis != to; axis += step)
        choice->from[axis] = choice->from[axis + step];
    choice->from[to] = moved;
}

corelane_status monai_axes_choose(struct axis_choice *choice, const corelane_view *array, int place,
                                  int wanted, struct fact_list *facts, corelane_error *err) {
    if (place == wanted)
        return CORELANE_OK;
    struct axis_choice before = *choice;
    bool has_place = place != CHANNEL_DIM_NONE;
    move_axis(choice, 0, has_place ? (place + choice->ndim) % choice->ndim : choice->ndim - 1);
    choice->ndim -= !has_place;
    if (wanted == CHANNEL_DIM_NONE && choice->ndim < CORELANE_MAX_DIMS) {
        choice->from[choice->ndim++] = AXIS_ADDED;
        move_axis(choice, choice->ndim - 1, 0);
    } else if (wanted >= -choice->ndim && wanted < choice->ndim) {
        move_axis(choice, (wanted + choice->ndim) % choice->ndim, 0);
    } else {
        corelane_view view = axis_choice_view(choice, array);
        return fail(err, CORELANE_INVALID, "the shape %s has no such axis as channel_dim names",
                    shape_text(view.ndim, view.shape).text);
    }
    if (memcmp(choice, &before, sizeof before) != 0)
        facts_drop(facts, CHANGE_GRID | CHANGE_AXES | CHANGE_CHANNELS);
    return CORELANE_OK;
}

corelane_status monai_axes_of_file(struct reader *reader, int *place, corelane_error *err) {
    int own = reader->has_channels ? -1 : CHANNEL_DIM_NONE, named = reader->options.channel_dim;
    *place = named == CHANNEL_DIM_AUTO ? own : named;
    if (reader->is_array)
        return CORELANE_OK;
    return monai_axes_choose(&reader->axes, &reader->stored, own, *place, &reader->facts, err);
}

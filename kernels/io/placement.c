#include "kernels/io/placement.h"

#include <math.h>
#include <string.h>

#include "kernels/io/vector.h"

/* Unit axes that span less volume than this lie in one plane. */
#define MIN_SPANNED_VOLUME 1e-6

static double length_of(const double vector[3]) {
    return hypot(hypot(vector[0], vector[1]), vector[2]);
}

double placement_step_length(const struct placement *placement, int axis) {
    return length_of(placement->steps[axis]);
}

/* Scales it to a length of 1, with its largest coordinate positive. */
static void make_unit(double vector[3]) {
    int largest = fabs(vector[1]) > fabs(vector[0]);
    largest = fabs(vector[2]) > fabs(vector[largest]) ? 2 : largest;
    double length = copysign(length_of(vector), vector[largest]);
    for (int i = 0; i < 3; i++)
        vector[i] /= length;
}

/* Gives the axes that a line or a plane lacks steps of 1 at right angles to it. */
static void complete_steps(double steps[3][3], int count) {
    if (count < 2) {
        bool is_upright = steps[0][0] == 0 && steps[0][1] == 0;
        vector_cross(steps[0], (double[]){is_upright, 0, !is_upright}, steps[1]);
        make_unit(steps[1]);
    }
    if (count < 3) {
        vector_cross(steps[0], steps[1], steps[2]);
        make_unit(steps[2]);
    }
}

corelane_status placement_to_view(const struct placement *placement, corelane_view *view,
                                  corelane_error *err) {
    for (int axis = 0; axis < placement->axis_count; axis++)
        for (int i = 0; i < PLACEMENT_MAX_RANK; i++)
            if ((axis < 3) != (i < 3) && placement->steps[axis][i] != 0)
                return fail(err, CORELANE_FORMAT,
                            "the header's directions mix space with a further coordinate");
    const double signs[3] = {placement->world == WORLD_RAS ? 1 : -1,
                             placement->world == WORLD_LPS ? -1 : 1, 1};
    double steps[3][3], normal[3], volume = 0;
    for (int i = 0; i < 9; i++)
        steps[i / 3][i % 3] = placement->steps[i / 3][i % 3] * signs[i % 3];
    complete_steps(steps, placement->axis_count);
    vector_cross(steps[0], steps[1], normal);
    for (int i = 0; i < 3; i++)
        volume += normal[i] * steps[2][i];
    volume /= length_of(steps[0]) * length_of(steps[1]) * length_of(steps[2]);
    if (!(fabs(volume) > MIN_SPANNED_VOLUME) || !isfinite(volume + length_of(placement->origin)))
        return fail(err, CORELANE_FORMAT,
                    "the header's directions, spacing and origin are singular or not finite");
    memset(view->affine, 0, sizeof view->affine);
    for (int i = 0; i < 12; i++)
        view->affine[i / 4][i % 4] +=
            i % 4 < 3 ? steps[i % 4][i / 4] : placement->origin[i / 4] * signs[i / 4];
    view->affine[3][3] = 1;
    view->has_affine = true;
    return CORELANE_OK;
}

corelane_status placement_of_view(const corelane_view *view, struct placement *placement,
                                  corelane_error *err) {
    int count = view->ndim - 1;
    *placement = (struct placement){WORLD_LPS, count};
    for (int i = 0; i < 12; i++) {
        int coordinate = i / 4, axis = i % 4;
        double value = view->has_affine ? view->affine[coordinate][axis] : coordinate == axis;
        if (coordinate < 2 && !(view->has_affine && view->space == SPACE_LPS))
            value = -value;
        (axis < 3 ? placement->steps[axis] : placement->origin)[coordinate] = value;
        if (coordinate >= count && (axis < count || axis == 3) && value != 0)
            placement->axis_count = 3;
    }
    if (placement_to_view(placement, &(corelane_view){0}, NULL) != CORELANE_OK)
        return fail(err, CORELANE_INVALID, "the affine is singular or not finite");
    return CORELANE_OK;
}

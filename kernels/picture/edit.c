#include "kernels/picture/edit.h"

#include "kernels/picture/colour.h"
#include "kernels/picture/tilt.h"
#include "kernels/spatial/row_writer.h"

corelane_status picture_check_input(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    if (in->ndim != 3 || in->shape[0] == 0)
        return fail(err, CORELANE_INVALID, "a picture has the shape (C, H, W), not %s",
                    shape_text(in->ndim, in->shape).text);
    axes_warn_of_channels_last(step);
    return spatial_check_input(in, err);
}

corelane_status edits_plan(corelane_step *step, const struct edit *edits, int count,
                           struct edit_style style, corelane_error *err) {
    struct edit_state *state = step->state;
    TRY(picture_check_input(step, err));
    if (count == 0)
        return CORELANE_OK;
    if (state->phase == 0)
        state->dtype = step->inputs[0]->dtype;
    const struct edit *edit = &edits[state->next];
    struct tone tone = {(enum backend)style.backend->integer, 255, edit->amount};
    if (state->dtype != CORELANE_UINT8)
        tone = (struct tone){tone.backend == BACKEND_PILLOW ? BACKEND_V2 : tone.backend, 1,
                             edit->amount};
    struct editing editing = {step, state, edit, style, tone};
    if (edit->kind == EDIT_TILT) {
        TRY(tilt_plan(&editing, err));
    } else if (edit->kind != EDIT_NONE && !step->inputs[0]->is_label) {
        if (colour_needs_measures(&editing))
            return colour_measure(&editing, err);
        TRY(colour_plan(&editing, err));
    }
    /* After the last edit, the state is as the next key must find it. */
    state->is_measured = false;
    state->phase = editing.goes_on ? state->phase + 1 : 0;
    state->next = (state->next + !editing.goes_on) % count;
    step->continues = state->next > 0 || state->phase > 0;
    return CORELANE_OK;
}

corelane_status edit_plan_by_chance(corelane_step *step, const corelane_arg *p, enum edit_kind kind,
                                    double amount, const corelane_arg *backend,
                                    corelane_error *err) {
    return edits_plan(step, &(struct edit){kind, amount}, !draw_skip(step, p),
                      (struct edit_style){backend}, err);
}

corelane_status picture_check_range(const corelane_arg *arg, const char *name,
                                    corelane_error *err) {
    if (arg->is_set && (arg->count != 2 || arg->numbers[0] > arg->numbers[1]))
        return fail(err, CORELANE_INVALID, "%s needs two numbers, the smaller first", name);
    return CORELANE_OK;
}

double picture_draw_angle(corelane_step *step, const double *numbers, size_t count) {
    return (float)draw_between(step, count == 1 ? -numbers[0] : numbers[0], numbers[count > 1]);
}

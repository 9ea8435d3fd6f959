/* Records what a plan says, after checking that it makes sense. */
#include "kernels/step.h"

#include <Random123/philox.h>
#include <math.h>

#include "kernels/box.h"
#include "proto/writer.h"

static struct step_call *call_of(corelane_step *step) {
    return (struct step_call *)step;
}

static corelane_status refuse(corelane_error *err, const char *fault) {
    return fail(err, CORELANE_INVALID, "its plan gave %s", fault);
}

void step_call_reset(struct step_call *call) {
    call->base.continues = false;
    call->draws = 0;
    call->kind = RESULT_NONE;
    call->new_key = call->warning = NULL;
    call->added_count = 0;
    for (int i = 0; i < CORELANE_MAX_PORTS; i++)
        call->outputs[i].dtype = 0;
}

corelane_status operation_outcome(corelane_status status, corelane_error *err) {
    if (status == CORELANE_OK)
        return status;
    if (!err->message[0])
        error_set(err, status, "it failed and gave no reason");
    return err->status = status <= CORELANE_NO_MEMORY ? status : CORELANE_SYSTEM;
}

corelane_status corelane_fail(corelane_error *err, corelane_status status, const char *message) {
    return fail(err, status, "%s", message);
}

const corelane_value *corelane_step_value(const corelane_step *step, const corelane_view *view) {
    const corelane_arg_info *params = ((const struct step_call *)step)->operation->params;
    bool is_shown = view == step->previous_input;
    for (int i = 0; step->inputs && step->inputs[i]; i++)
        is_shown |= view == step->inputs[i];
    for (int i = 0; params && params[i].name; i++)
        is_shown |= view == step->args[i]->tensor;
    return view && is_shown ? &((const struct step_input *)view)->facts : NULL;
}

void *corelane_step_memory(corelane_step *step, size_t bytes) {
    return zone_alloc(call_of(step)->zone, bytes, 1);
}

/* ---- Draws ---- */

uint64_t draw_bits(const struct draw_source *source, uint64_t number) {
    uint64_t place = (uint64_t)source->step << 32 | source->patch;
    philox4x64_ctr_t counter = {{number, place, source->sample, source->epoch}};
    philox4x64_key_t seed = {{source->seed, source->branch}};
    return philox4x64(counter, seed).v[0];
}

uint64_t corelane_step_bits(corelane_step *step) {
    return draw_bits(&call_of(step)->source, call_of(step)->draws++);
}

double corelane_step_uniform(corelane_step *step) {
    return draw_to_uniform(corelane_step_bits(step));
}

int64_t corelane_step_below(corelane_step *step, int64_t count) {
    CHECK(count > 0);
    return (int64_t)((unsigned __int128)corelane_step_bits(step) * (uint64_t)count >> 64);
}

/* ---- What goes beside a result ---- */

static void *step_copy(corelane_step *step, const void *data, size_t bytes) {
    return zone_text(call_of(step)->zone, data, bytes);
}

void corelane_step_warn(corelane_step *step, const char *text) {
    call_of(step)->warning = step_copy(step, text, strlen(text));
}

corelane_status corelane_step_add_integers(corelane_step *step, const char *key,
                                           const int64_t *numbers, int count, corelane_error *err) {
    struct step_call *call = call_of(step);
    if (!key || count < 0)
        return refuse(err, "integers with no key, or a negative number of them");
    if (call->added_count == STEP_MAX_ADDED_KEYS)
        return fail(err, CORELANE_INVALID, "a step can add at most %d keys", STEP_MAX_ADDED_KEYS);
    struct added_key *added = &call->added[call->added_count++];
    *added = (struct added_key){step_copy(step, key, strlen(key)),
                                step_copy(step, numbers, (size_t)count * sizeof *numbers), count};
    return added->key && added->numbers ? CORELANE_OK : fail_memory(err);
}

corelane_status corelane_step_put(corelane_step *step, const char *key, corelane_error *err) {
    corelane_op_kind kind = call_of(step)->operation->kind;
    if (kind == CORELANE_OP_OPERANDS || kind == CORELANE_OP_SAMPLE || !key)
        return refuse(err, "a new key, which needs a name and a step on keys");
    return (call_of(step)->new_key = step_copy(step, key, strlen(key))) ? CORELANE_OK
                                                                        : fail_memory(err);
}

/* ---- Results ---- */

static int count_inputs(const corelane_step *step) {
    int count = 0;
    while (step->inputs[count])
        count++;
    return count;
}

static corelane_status check_allowed(corelane_step *step, enum result_kind kind,
                                     corelane_error *err) {
    const struct step_call *call = call_of(step);
    bool is_for_sample = kind == RESULT_KEEP || kind == RESULT_RUN;
    if (call->kind != RESULT_NONE)
        return refuse(err, "two results");
    if (is_for_sample != (call->operation->kind == CORELANE_OP_SAMPLE))
        return refuse(err, is_for_sample ? "a result that only a SAMPLE step can have"
                                         : "a result that a SAMPLE step cannot have");
    if (kind != RESULT_JOIN && count_inputs(step) > CORELANE_MAX_PORTS)
        return fail(err, CORELANE_INVALID, "it takes at most %d inputs", CORELANE_MAX_PORTS);
    return CORELANE_OK;
}

/* A result counts only once it has passed every check. */
static corelane_status accept_result(corelane_step *step, enum result_kind kind) {
    call_of(step)->kind = kind;
    return CORELANE_OK;
}

/* Copies a struct that starts with its size, from a plug-in that may be older or newer. */
static corelane_status copy_result(corelane_step *step, enum result_kind kind, void *to,
                                   size_t bytes, const void *from, corelane_error *err) {
    size_t given = *(const size_t *)from;
    TRY(check_allowed(step, kind, err));
    if (given <= sizeof given)
        return refuse(err, "a result whose size is not set");
    if (kind != RESULT_WHOLE && kind != RESULT_SURVEY && !step->inputs[0])
        return refuse(err, "a result that needs an input, but it has none");
    if (!members_are_known(from, bytes))
        return refuse(err, "a result that needs a later corelane");
    memcpy(to, from, given < bytes ? given : bytes);
    if (given < bytes)
        memset((char *)to + given, 0, bytes - given);
    return CORELANE_OK;
}

/* Only the views that were shown lead back to their values. */
static corelane_status check_shown(const corelane_step *step, const corelane_view *view,
                                   corelane_error *err) {
    return !view || corelane_step_value(step, view) ? CORELANE_OK
                                                    : refuse(err, "a view that it was not shown");
}

/* Such members would be ignored, so a later release could never give them a meaning. */
static bool has_stray_stretch(const corelane_map *map) {
    bool is_set = map->rounding || map->align_corners || map->antialias || map->is_draft;
    bool stretches = false;
    for (int axis = 0; axis < map->ndim; axis++) {
        is_set |= map->shifts[axis] != 0 || map->sigmas[axis] != 0;
        stretches |= map->stretched[axis] != 0;
    }
    return stretches ? map->filter == CORELANE_FILTER_NONE : is_set;
}

corelane_status corelane_step_map(corelane_step *step, const corelane_map *given,
                                  corelane_error *err) {
    corelane_map *map = &call_of(step)->map;
    TRY(copy_result(step, RESULT_MAP, map, sizeof *map, given, err));
    const corelane_view *in = step->inputs[0];
    corelane_view out;
    TRY(corelane_view_init(&out, NULL, map->dtype, map->ndim, map->shape, err));
    if (map->filter > CORELANE_FILTER_LANCZOS || map->edge > CORELANE_EDGE_CUT ||
        map->rounding > CORELANE_ROUNDING_PILLOW)
        return refuse(err, "a map with an unknown filter, edge or rounding");
    if (has_stray_stretch(map))
        return refuse(err, "a map with what only a stretch can have, or a stretch with no filter");
    for (int axis = 0; axis < in->ndim; axis++)
        if (map->window.begin[axis] < 0 || box_length(&map->window, axis) < 0 ||
            map->window.end[axis] > in->shape[axis])
            return refuse(err, "a map whose window lies outside its input");
    TRY(check_shown(step, map->back_to, err));
    TRY(check_shown(step, map->grid, err));
    return accept_result(step, RESULT_MAP);
}

static corelane_status check_kind(corelane_kind kind, corelane_error *err) {
    return kind <= CORELANE_KIND_LABEL
               ? CORELANE_OK
               : refuse(err, "a result that is neither an image nor a label");
}

corelane_status corelane_step_stage(corelane_step *step, const corelane_stage *given,
                                    corelane_error *err) {
    corelane_stage *stage = &call_of(step)->stage;
    TRY(copy_result(step, RESULT_STAGE, stage, sizeof *stage, given, err));
    TRY(check_kind(stage->kind, err));
    const corelane_view *in = step->inputs[0];
    stage->working_dtype = stage->working_dtype ? stage->working_dtype : stage->dtype;
    if (!corelane_dtype_size(stage->dtype) || !corelane_dtype_size(stage->working_dtype))
        return refuse(err, "a stage with no type");
    TRY(check_shown(step, stage->operand, err));
    if (stage->operand && (stage->field || stage->constants_per_channel))
        return refuse(err,
                      "a stage whose operand comes with a field or constants for each channel");
    if (stage->constant_count < 0 || stage->constants_per_channel < 0 ||
        (stage->constant_count > 0 && !stage->constants) ||
        (stage->constants_per_channel > 0 &&
         (in->ndim == 0 || stage->constant_count / stage->constants_per_channel < in->shape[0])))
        return refuse(err, "a stage with too few constants for its channels");
    stage->constants =
        step_copy(step, stage->constants, (size_t)stage->constant_count * sizeof(double));
    return stage->constants ? accept_result(step, RESULT_STAGE) : fail_memory(err);
}

corelane_status corelane_step_where(corelane_step *step, corelane_dtype dtype,
                                    corelane_error *err) {
    TRY(check_allowed(step, RESULT_WHERE, err));
    if (count_inputs(step) < 3 || !corelane_dtype_size(dtype))
        return refuse(err, "a `where` with fewer than three inputs or no type");
    call_of(step)->where_dtype = dtype;
    return accept_result(step, RESULT_WHERE);
}

static corelane_status take_join(corelane_step *step, int axis, bool is_new_axis,
                                 corelane_dtype dtype, corelane_error *err) {
    struct step_call *call = call_of(step);
    const corelane_view *first = step->inputs[0];
    TRY(check_allowed(step, RESULT_JOIN, err));
    if (!first || axis < 0 || axis >= first->ndim + is_new_axis || !corelane_dtype_size(dtype))
        return refuse(err, "a join with no input, no such axis or no type");
    if (first->ndim + is_new_axis > CORELANE_MAX_DIMS)
        return fail(err, CORELANE_INVALID, "a tensor has at most %d axes", CORELANE_MAX_DIMS);
    for (int i = 1; step->inputs[i]; i++) {
        corelane_view other = *step->inputs[i];
        if (!is_new_axis)
            other.shape[axis] = first->shape[axis];
        if (view_same_shape(first, &other))
            continue;
        struct shape_text one = shape_text(first->ndim, first->shape),
                          another = shape_text(other.ndim, step->inputs[i]->shape);
        if (is_new_axis)
            return fail(err, CORELANE_INVALID, "shapes %s and %s differ", one.text, another.text);
        return fail(err, CORELANE_INVALID, "shapes %s and %s may differ only on axis %d", one.text,
                    another.text, axis);
    }
    call->join.axis = axis;
    call->join.dtype = dtype;
    call->join.is_new_axis = is_new_axis;
    return accept_result(step, RESULT_JOIN);
}

corelane_status corelane_step_join(corelane_step *step, int axis, corelane_dtype dtype,
                                   corelane_error *err) {
    return take_join(step, axis, false, dtype, err);
}

corelane_status corelane_step_stack(corelane_step *step, int axis, corelane_dtype dtype,
                                    corelane_error *err) {
    return take_join(step, axis, true, dtype, err);
}

static bool have_one_spatial_shape(const corelane_view *const *views, int count) {
    for (int i = 1; i < count && views[i]; i++)
        if (!view_same_spatial_shape(views[0], views[i]))
            return false;
    return true;
}

corelane_status corelane_step_stencil(corelane_step *step, const corelane_stencil *given,
                                      corelane_error *err) {
    corelane_stencil *stencil = &call_of(step)->stencil;
    TRY(copy_result(step, RESULT_STENCIL, stencil, sizeof *stencil, given, err));
    TRY(check_kind(stencil->kind, err));
    if (!stencil->run || !corelane_dtype_size(stencil->dtype))
        return refuse(err, "a stencil with no function or type");
    if (stencil->channels < 0 || (stencil->channels > 0 && step->inputs[0]->ndim == 0) ||
        !have_one_spatial_shape(step->inputs, CORELANE_MAX_PORTS))
        return refuse(err, "a stencil that does not fit its inputs' shapes");
    for (int axis = 0; axis < CORELANE_MAX_DIMS; axis++)
        if (stencil->halo[axis] < 0 || stencil->halo[axis] > VIEW_MAX_BYTES)
            return refuse(err, "a stencil with a negative or absurd halo");
    return accept_result(step, RESULT_STENCIL);
}

corelane_status corelane_step_output(corelane_step *step, int index, corelane_dtype dtype, int ndim,
                                     const int64_t *shape, corelane_view **view,
                                     corelane_error *err) {
    CHECK(index >= 0 && index < CORELANE_MAX_PORTS);
    corelane_view *out = call_of(step)->is_wanted[index] ? &call_of(step)->outputs[index] : NULL;
    if (view)
        *view = out;
    if (!out)
        return CORELANE_OK;
    TRY(corelane_view_init(out, NULL, dtype, ndim, shape, err));
    if (step->inputs[0])
        view_copy_marks(out, step->inputs[0]);
    return CORELANE_OK;
}

corelane_status corelane_step_whole(corelane_step *step, const corelane_whole *given,
                                    corelane_error *err) {
    struct step_call *call = call_of(step);
    TRY(copy_result(step, RESULT_WHOLE, &call->whole, sizeof call->whole, given, err));
    call->whole.extent = max_i64(call->whole.extent, 1);
    call->whole.phase_count = (int32_t)max_i64(call->whole.phase_count, 1);
    if (!call->whole.run)
        return refuse(err, "a whole step with no function");
    for (int i = 0; i < CORELANE_MAX_PORTS; i++) {
        const corelane_view *out = &call->outputs[i];
        if (!call->is_wanted[i])
            continue;
        if (!out->dtype)
            return fail(err, CORELANE_INVALID, "its plan left an output undeclared");
        TRY(view_check(out, err));
        corelane_view gapless = *out;
        view_set_strides_like(&gapless, out);
        if (corelane_view_count(out) > 0 && !view_same_strides(out, &gapless))
            return refuse(err, "an output that lies outside its memory");
    }
    return accept_result(step, RESULT_WHOLE);
}

corelane_status corelane_step_survey(corelane_step *step, const corelane_survey *given,
                                     corelane_error *err) {
    struct step_call *call = call_of(step);
    corelane_survey *survey = &call->survey;
    TRY(copy_result(step, RESULT_SURVEY, survey, sizeof *survey, given, err));
    bool is_one_block = survey->flags & CORELANE_SURVEY_ONE_BLOCK;
    if (!flags_are_known(survey->flags, CORELANE_SURVEY_FLAGS_END_))
        return refuse(err, "a survey that needs a later corelane");
    for (int i = 0; i < CORELANE_MAX_PORTS; i++)
        TRY(check_shown(step, survey->inputs[i], err));
    if (!(call->operation->flags & CORELANE_OPERATION_SURVEYS) || step->is_estimate)
        return refuse(err, "a survey without CORELANE_OPERATION_SURVEYS, or for an estimate");
    if (!survey->partial || !survey->finish || (!survey->merge && !is_one_block))
        return refuse(err, "a survey that lacks a function");
    if ((survey->box || !is_one_block) &&
        (!survey->inputs[0] || !have_one_spatial_shape(survey->inputs, CORELANE_MAX_PORTS)))
        return refuse(err, "a survey whose inputs differ in shape");
    if (!survey->box)
        return accept_result(step, RESULT_SURVEY);
    corelane_box whole = box_whole(survey->inputs[0]);
    if (!box_contains(&whole, survey->box, survey->inputs[0]->ndim))
        return refuse(err, "a survey of a box that lies outside its input");
    survey->box = step_copy(step, survey->box, sizeof *survey->box);
    return survey->box ? accept_result(step, RESULT_SURVEY) : fail_memory(err);
}

static corelane_status take_places(corelane_step *step, enum result_kind kind,
                                   const int32_t *places, int32_t count, corelane_error *err) {
    struct step_call *call = call_of(step);
    TRY(check_allowed(step, kind, err));
    if (count < 0)
        return refuse(err, "a negative number of keys or steps");
    call->chosen.count = count;
    call->chosen.places = step_copy(step, places, (size_t)count * sizeof *places);
    return call->chosen.places ? accept_result(step, kind) : fail_memory(err);
}

corelane_status corelane_step_keep_keys(corelane_step *step, const int32_t *places, int32_t count,
                                        corelane_error *err) {
    return take_places(step, RESULT_KEEP, places, count, err);
}

corelane_status corelane_step_run_steps(corelane_step *step, const int32_t *places, int32_t count,
                                        corelane_error *err) {
    return take_places(step, RESULT_RUN, places, count, err);
}

corelane_status corelane_step_patches(corelane_step *step, int32_t count, corelane_error *err) {
    struct step_call *call = call_of(step);
    TRY(check_allowed(step, RESULT_PATCHES, err));
    if (call->operation->kind != CORELANE_OP_SPATIAL || step->patch >= 0 || count < 1)
        return refuse(err, "patches, which only a spatial step can cut, and only once");
    call->patch_count = count;
    return accept_result(step, RESULT_PATCHES);
}

corelane_status corelane_step_save(corelane_step *step, const char *path, corelane_error *err) {
    struct step_call *call = call_of(step);
    TRY(check_allowed(step, RESULT_SAVE, err));
    if (call->operation->kind == CORELANE_OP_OPERANDS || !path || path[0] != '/')
        return refuse(err, "a file, which needs a step on keys and an absolute path");
    call->save_path = step_copy(step, path, strlen(path));
    return call->save_path ? accept_result(step, RESULT_SAVE) : fail_memory(err);
}

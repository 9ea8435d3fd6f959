#include "worker/members.h"

#include <stdio.h>

static corelane_status bind_inner(struct member_binder *inner, const struct literal *written,
                                  const char *number, struct step *step, corelane_error *err) {
    struct binder *binder = inner->binder;
    if (written->kind != LITERAL_STEP && written->kind != LITERAL_TEXT)
        return fail(err, CORELANE_INVALID, "step %s must look like `zoom: {zoom: 1.5}`", number);
    if (++inner->step_count > MAX_INNER_STEPS)
        return fail(err, CORELANE_INVALID, "a pipeline has at most %d steps inside others",
                    MAX_INNER_STEPS);
    const struct step_text named = {written->text, binder->position};
    const struct step_text *text = written->kind == LITERAL_STEP ? written->step : &named;
    const corelane_operation *op;
    binder->position = text->position;
    if (step_is_python(text))
        return fail(err, CORELANE_INVALID, "a Python step cannot lie inside another step");
    TRY(catalogue_find(inner->catalogue, text->operation, &op, err));
    TRY(step_bind(binder, op, text, step, err));
    char title[256];
    snprintf(title, sizeof title, "step %s (%s)", number, op->name);
    if (!(step->title = zone_text(binder->zone, title, strlen(title))))
        return fail_memory(err);
    step->aims_args = step->kind == CORELANE_OP_OPERANDS;
    return members_bind(inner, step, number, err);
}

static corelane_status bind_member(struct member_binder *inner, const struct step *owner,
                                   const char *number, size_t place, corelane_error *err) {
    const struct literal *written = &owner->member_list->value.items[place];
    struct member *member = &owner->members[place];
    bool is_list = written->kind == LITERAL_LIST;
    member->count = is_list ? written->count : 1;
    if (!(member->steps = zone_alloc(inner->binder->zone, member->count, sizeof *member->steps)))
        return fail_memory(err);
    for (size_t i = 0; i < member->count; i++) {
        char own[128];
        snprintf(own, sizeof own, is_list ? "%s.%zu.%zu" : "%s.%zu", number, place + 1, i + 1);
        inner->binder->position = owner->member_list->position;
        TRY(bind_inner(inner, is_list ? &written->items[i] : written, own, &member->steps[i], err));
    }
    return CORELANE_OK;
}

corelane_status members_bind(struct member_binder *inner, struct step *step, const char *number,
                             corelane_error *err) {
    if (!step->member_list)
        return CORELANE_OK;
    step->member_count = step->member_list->value.count;
    step->members = zone_alloc(inner->binder->zone, step->member_count, sizeof *step->members);
    if (!step->members)
        return fail_memory(err);
    for (size_t place = 0; place < step->member_count; place++)
        TRY(bind_member(inner, step, number, place, err));
    return CORELANE_OK;
}

bool members_any(const struct step *step, bool (*test)(const struct step *step)) {
    for (size_t place = 0; place < step->member_count; place++)
        for (size_t i = 0; i < step->members[place].count; i++)
            if (members_any(&step->members[place].steps[i], test))
                return true;
    return test(step);
}

/* ---- Lazy runs ---- */

static bool may_be_lazy(const struct step *step) {
    return step->kind == CORELANE_OP_SPATIAL && !(step->op->flags & CORELANE_OPERATION_NEVER_LAZY);
}

/* A survey needs what came before it as it is, so its step starts a run. */
static bool starts_run(const struct step *step) {
    return step->op->flags & CORELANE_OPERATION_SURVEYS;
}

static bool interrupts_run(const struct step *step) {
    return !step->members && (!may_be_lazy(step) || starts_run(step));
}

/* A step with members lies in a run if all the steps inside it would go on with one. Those then
 * share it, and else each member has runs of its own. `fresh` numbers a run that starts here. */
static void place_in_run(struct member_binder *inner, struct step *step, size_t before,
                         size_t fresh) {
    if (step->members ? !members_any(step, interrupts_run) : may_be_lazy(step))
        step->lazy_run = before && !starts_run(step) ? before : fresh;
    for (size_t place = 0; step->members && place < step->member_count; place++) {
        struct step *steps = step->members[place].steps;
        for (size_t i = 0; i < step->members[place].count; i++)
            place_in_run(inner, &steps[i], i > 0 ? steps[i - 1].lazy_run : step->lazy_run,
                         MAX_STEPS + 1 + ++inner->lazy_run_count);
    }
}

void members_place_in_run(struct member_binder *inner, struct step *steps, size_t index) {
    place_in_run(inner, &steps[index], index > 0 ? steps[index - 1].lazy_run : 0, index + 1);
}

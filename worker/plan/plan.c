#include "worker/plan/plan.h"

#include "worker/bind/kinds.h"
#include "worker/plan/follow.h"
#include "worker/plan/grids.h"
#include "worker/plan/keys.h"
#include "worker/plan/results.h"
#include "worker/provenance.h"

/* Of one step on one key. A step may survey once for each of its patches. */
#define MAX_ROUNDS 64
#define MAX_SURVEYS (4 * MAX_PATCHES)

static const struct step *step_in_hand(const struct planner *planner) {
    return planner->chosen ? planner->chosen->step : &planner->steps[planner->index];
}

static msgpack_zone *graph_zone(const struct planner *planner) {
    return planner->scope->graph.zone;
}

static corelane_status blame_step(const struct planner *planner, corelane_error *err) {
    return maker_blame(&(struct maker){.title = step_in_hand(planner)->title}, err);
}

void planner_init(struct planner *planner, struct job_scope *scope, const struct binding *binding) {
    planner->scope = scope;
    planner->steps = binding->steps;
    planner->sample = binding->sample;
    planner->index = scope->task.first_step;
    planner->chosen = NULL;
    planner->agenda = (struct agenda){0};
    planner->is_bounded = false;
    planner->current = (struct step_state){0};
}

/* ---- One call ---- */

/* `target` is NULL for a step that has operands. */
static corelane_status prepare_call(struct planner *planner, const struct value *target, int place,
                                    corelane_error *err) {
    const struct step *step = step_in_hand(planner);
    struct step_state *current = &planner->current;
    struct call_site site = {step,
                             planner->index,
                             &planner->sample,
                             target,
                             place,
                             current->zone,
                             planner->chosen ? planner->chosen->branch : 0};
    TRY(call_prepare(&planner->call, planner->scope, &site, err));
    if (!current->state && !(current->state = zone_alloc(current->zone, 1, step->op->state_bytes)))
        return fail_memory(err);
    corelane_step *shown = &planner->call.step.base;
    shown->state = current->state;
    shown->patch = current->patch;
    shown->round = current->round;
    shown->previous_input =
        current->round > 0 && current->earlier ? value_view(current->earlier) : NULL;
    shown->is_estimate = current->is_estimate;
    shown->inputs_are_estimates = planner->is_bounded;
    return CORELANE_OK;
}

/* Passes on what the operation said. A plan of upper bounds may warn of what is not so, so its
 * warnings are left out. */
static corelane_status report_outcome(struct planner *planner, corelane_status status,
                                      corelane_error *err) {
    const struct call *call = &planner->call;
    const struct maker *maker = call->maker;
    if (operation_outcome(status, err) != CORELANE_OK)
        return maker_blame(maker, err);
    if (call->step.warning && !planner->is_bounded)
        warnings_add(&planner->scope->warnings, maker->path, "%s%s%s: %s", maker->operation,
                     maker->key ? " on " : "", maker->key ? maker->key : "", call->step.warning);
    return CORELANE_OK;
}

static corelane_status finish_survey(struct planner *planner, const void *total,
                                     corelane_error *err) {
    struct step_call *call = &planner->call.step;
    corelane_status (*finish)(corelane_step *, const void *, corelane_error *) =
        call->survey.finish;
    step_call_reset(call);
    err->message[0] = '\0';
    return report_outcome(planner, finish(&call->base, total, err), err);
}

/* The total of the survey that was just asked for, if the job's inputs brought it. */
static const void *find_attachment(const struct planner *planner) {
    const corelane_survey *survey = &planner->call.step.survey;
    const struct value *value = planner->call.inputs[0];
    if (!(survey->flags & CORELANE_SURVEY_ATTACHED) || !value ||
        planner->index != planner->scope->task.first_step || !value->attachment.data ||
        value->attachment_tag != step_in_hand(planner)->attachment_tag ||
        value->attachment.size != survey->total_bytes)
        return NULL;
    return zone_text(graph_zone(planner), value->attachment.data,
                     value->attachment.size); /* aligned */
}

/* Plans until the call has a result, or needs something that only the driver can give. */
static corelane_status call_plan(struct planner *planner, enum plan_stop *stop,
                                 corelane_error *err) {
    struct step_call *call = &planner->call.step;
    for (;;) {
        TRY(report_outcome(planner, call_invoke(&planner->call, call->operation->plan, err), err));
        *stop = call->kind == RESULT_SURVEY    ? PLAN_SURVEY
                : call->kind == RESULT_PATCHES ? PLAN_PATCHES
                                               : PLAN_DONE;
        if (*stop != PLAN_SURVEY)
            return CORELANE_OK;
        if (++planner->current.surveys > MAX_SURVEYS) {
            error_set(err, CORELANE_INVALID, "its plan asked for more than %d surveys",
                      MAX_SURVEYS);
            return maker_blame(planner->call.maker, err);
        }
        const void *total = find_attachment(planner);
        if (!total)
            return CORELANE_OK;
        TRY(finish_survey(planner, total, err));
    }
}

/* ---- One step ---- */

/* Points and boxes follow a map of their own image. Any other result that replaces that image must
 * keep its grid. */
static corelane_status put_output(struct planner *planner, const struct value *output,
                                  corelane_error *err) {
    const struct call *call = &planner->call;
    struct sample *sample = &planner->sample;
    bool is_moved = call->step.kind == RESULT_MAP && strcmp(output->key, call->inputs[0]->key) == 0;
    corelane_status status = is_moved ? follow_image(&planner->scope->graph, call, output,
                                                     sample->values, sample->count, err)
                                      : follow_check_replacement(sample, output, err);
    return status == CORELANE_OK ? sample_put(sample, graph_zone(planner), output, err)
                                 : blame_step(planner, err);
}

/* From the second round on, the only input is the result of the round before. */
static corelane_status plan_round(struct planner *planner, enum plan_stop *stop,
                                  corelane_error *err) {
    const struct step *step = step_in_hand(planner);
    struct value *outputs[CORELANE_MAX_PORTS];
    bool is_later = planner->current.round > 0;
    TRY(prepare_call(planner, is_later ? sample_find(&planner->sample, step->output_keys[0]) : NULL,
                     0, err));
    *stop = PLAN_DONE;
    if (step->input_count > 0 && planner->call.arguments.port_count == 0)
        return CORELANE_OK; /* all its keys may be missing, and are */
    TRY(call_plan(planner, stop, err));
    if (*stop != PLAN_DONE)
        return CORELANE_OK;
    if (results_of_operands(&planner->scope->graph, &planner->call, &planner->sample, outputs,
                            err) != CORELANE_OK)
        return maker_blame(planner->call.maker, err);
    for (int port = 0; port < step->output_count; port++)
        if (outputs[port])
            TRY(put_output(planner, outputs[port], err));
    return results_add_keys(&planner->scope->graph, &planner->call, &planner->sample, err);
}

static corelane_status plan_operands(struct planner *planner, enum plan_stop *stop,
                                     corelane_error *err) {
    for (;;) {
        TRY(plan_round(planner, stop, err));
        if (*stop != PLAN_DONE || !planner->call.step.base.continues)
            return CORELANE_OK;
        if (++planner->current.round == MAX_ROUNDS) {
            error_set(err, CORELANE_INVALID, "its plan went on for %d rounds", MAX_ROUNDS);
            return blame_step(planner, err);
        }
    }
}

/* Undoes the step's earlier rounds, for the key and for what follows it. */
static corelane_status take_file(struct planner *planner, corelane_error *err) {
    struct sample *sample = &planner->sample;
    const struct call *call = &planner->call;
    struct saved_value *saved = zone_alloc(graph_zone(planner), 1, sizeof *saved);
    if (!saved)
        return fail_memory(err);
    if (call->step.base.continues)
        return fail(err, CORELANE_INVALID, "its plan went on after it gave a file");
    *saved =
        (struct saved_value){call->inputs[0], call->step.save_path, sample->patch, sample->saved};
    sample->saved = saved;
    for (size_t i = 0; i < sample->count; i++)
        if (i == planner->current.at || value_follows(sample->values[i], saved->value))
            planner->current.results[i] = sample->values[i];
    return CORELANE_OK;
}

static corelane_status plan_sample(struct planner *planner, enum plan_stop *stop,
                                   corelane_error *err) {
    struct call *call = &planner->call;
    TRY(prepare_call(planner, NULL, 0, err));
    TRY(whole_sample_show(call, &planner->sample, graph_zone(planner), err));
    TRY(call_plan(planner, stop, err));
    if (whole_sample_take(call, &planner->sample, &planner->agenda, graph_zone(planner), err) !=
        CORELANE_OK)
        return blame_step(planner, err);
    return results_add_keys(&planner->scope->graph, call, &planner->sample, err);
}

static corelane_status take_new_key(struct planner *planner, struct value *result,
                                    corelane_error *err) {
    struct step_state *current = &planner->current;
    const char *said = planner->call.step.new_key;
    const char *key = zone_text(graph_zone(planner), said, strlen(said));
    if (!key)
        return fail_memory(err);
    if (planner->scope->program->text.is_single)
        return fail(err, CORELANE_INVALID, "it makes further keys, so it is a step for a pipeline");
    if (sample_find(&planner->sample, key) || sample_find(&current->made, key))
        return fail(err, CORELANE_INVALID, "the sample has the key '%s' already",
                    excerpt(key).text);
    if (planner->sample.count + current->made.count >= MAX_KEYS)
        return fail(err, CORELANE_INVALID, "a sample has at most %d keys", MAX_KEYS);
    TRY(kinds_rename(&planner->scope->program->text, result, key, err));
    current->round++;
    return sample_append(&current->made, graph_zone(planner), result, err);
}

static corelane_status take_result(struct planner *planner, corelane_error *err) {
    struct step_state *current = &planner->current;
    struct graph *graph = &planner->scope->graph;
    const struct call *call = &planner->call;
    struct value *result;
    if (call->step.kind == RESULT_SAVE)
        return take_file(planner, err);
    TRY(result_of_key(graph, call, &result, err));
    if (call->written->kind == CORELANE_OP_SPATIAL)
        result->shown.facts.has_record = result->has_provenance = true;
    current->earlier = call->inputs[0];
    if (call->step.new_key)
        return take_new_key(planner, result, err);
    current->results[current->at] = result;
    if (result->is_doubtful && result->node != call->inputs[0]->node &&
        !call->written->keys.is_given)
        warnings_add(&planner->scope->warnings, NULL,
                     "'%s' is changed like an image, though it has under three axes and no affine; "
                     "list it under `plain`, `points` or `boxes`, or give the steps `keys`",
                     excerpt(result->key).text);
    if (call->step.base.continues && ++current->round >= MAX_ROUNDS)
        return fail(err, CORELANE_INVALID, "its plan went on for %d rounds", MAX_ROUNDS);
    return follow_image(graph, call, result, current->results, planner->sample.count, err);
}

static corelane_status plan_key(struct planner *planner, enum plan_stop *stop,
                                corelane_error *err) {
    struct step_state *current = &planner->current;
    do {
        TRY(prepare_call(planner, current->results[current->at], current->places[current->at],
                         err));
        TRY(call_plan(planner, stop, err));
        if (*stop != PLAN_DONE)
            return CORELANE_OK;
        if (take_result(planner, err) != CORELANE_OK)
            return maker_blame(planner->call.maker, err);
    } while (planner->call.step.base.continues);
    current->round = current->surveys = 0;
    /* Only a spatial step does the same to all its keys. */
    if (step_in_hand(planner)->kind != CORELANE_OP_SPATIAL) {
        current->state = NULL;
        current->is_estimate = false;
    }
    return CORELANE_OK;
}

static corelane_status plan_keys(struct planner *planner, enum plan_stop *stop,
                                 corelane_error *err) {
    struct step_state *current = &planner->current;
    struct sample *sample = &planner->sample;
    bool has_called = false;
    for (*stop = PLAN_DONE; current->at < sample->count; current->at++) {
        if (current->places[current->at] < 0)
            continue;
        TRY(plan_key(planner, stop, err));
        if (*stop != PLAN_DONE)
            return CORELANE_OK;
        has_called = true;
    }
    memcpy(sample->values, current->results, sample->count * sizeof(struct value *));
    for (size_t i = 0; i < current->made.count; i++)
        TRY(sample_append(sample, graph_zone(planner), current->made.values[i], err));
    return has_called ? results_add_keys(&planner->scope->graph, &planner->call, sample, err)
                      : CORELANE_OK;
}

/* Warns of each array that the step would have changed, had it not been guessed to be plain. */
static void warn_of_undeclared(struct planner *planner) {
    for (size_t i = 0; i < planner->sample.count; i++) {
        const struct value *value = planner->sample.values[i];
        corelane_error unused;
        if (!keys_passes_over(step_in_hand(planner), value))
            continue;
        if (prepare_call(planner, value, 0, &unused) != CORELANE_OK ||
            call_invoke(&planner->call, step_in_hand(planner)->op->plan, &unused) != CORELANE_OK ||
            planner->call.step.kind != RESULT_NONE)
            warnings_add(
                &planner->scope->warnings, NULL,
                "'%s' is passed on untouched, since it has under three axes and no affine; "
                "list it under `plain` to keep that, or name it in a step's `keys`",
                excerpt(value->key).text);
        planner->current.state = NULL;
    }
}

static corelane_status start_keys(struct planner *planner, corelane_error *err) {
    struct step_state *current = &planner->current;
    size_t bytes = planner->sample.count * sizeof(struct value *);
    if (!(current->results = zone_alloc(graph_zone(planner), 1, bytes)))
        return fail_memory(err);
    memcpy(current->results, planner->sample.values, bytes);
    current->made = (struct sample){0};
    current->at = 0;
    current->round = 0;
    return CORELANE_OK;
}

static corelane_status begin_step(struct planner *planner, corelane_error *err) {
    const struct step *step = step_in_hand(planner);
    struct step_state *current = &planner->current;
    *current = (struct step_state){true, graph_zone(planner), .patch = -1};
    if (step->kind == CORELANE_OP_OPERANDS || step->kind == CORELANE_OP_SAMPLE)
        return CORELANE_OK;
    if (!(current->places =
              zone_alloc(current->zone, planner->sample.count, sizeof *current->places)))
        return fail_memory(err);
    if (keys_choose(step, &planner->sample, current->places, err) != CORELANE_OK ||
        grids_check_step(step, &planner->sample, current->places, current->zone, err) !=
            CORELANE_OK)
        return blame_step(planner, err);
    return start_keys(planner, err);
}

/* ---- After the last step ---- */

/* Asks the step that a later job starts with whether it wants a survey attached. If that step
 * fails, the later job reports it. */
static bool wants_attachment(struct planner *planner) {
    struct step_state *current = &planner->current;
    struct sample sample = planner->sample;
    corelane_error unused;
    if (current->is_attaching || planner->index == planner->scope->program->text.step_count ||
        !step_in_hand(planner)->op->attach ||
        sample_detach(&planner->sample, graph_zone(planner), &unused) != CORELANE_OK)
        return false;
    /* A step with operands has no places, and gets no attachment. */
    bool wants = begin_step(planner, &unused) == CORELANE_OK && current->places;
    while (wants && current->at < sample.count && current->places[current->at] < 0)
        current->at++;
    wants =
        wants && current->at < sample.count &&
        prepare_call(planner, current->results[current->at], current->places[current->at],
                     &unused) == CORELANE_OK &&
        call_invoke(&planner->call, step_in_hand(planner)->op->attach, &unused) == CORELANE_OK &&
        planner->call.step.kind == RESULT_SURVEY &&
        planner->call.step.survey.total_bytes <= NOTE_MAX_BYTES;
    planner->sample = sample; /* with its affines as they were */
    current->is_attaching = true;
    return wants;
}

static corelane_status attach(struct planner *planner, const void *total, corelane_error *err) {
    const struct value **place = &planner->sample.values[planner->current.at];
    struct value *value = value_copy(graph_zone(planner), *place);
    size_t bytes = planner->call.step.survey.total_bytes;
    const char *kept = zone_text(graph_zone(planner), total, bytes);
    if (!value || !kept)
        return fail_memory(err);
    value->attachment = (struct span){kept, bytes};
    value->attachment_tag = step_in_hand(planner)->attachment_tag;
    *place = value;
    return CORELANE_OK;
}

/* ---- Driving ---- */

static void end_step(struct planner *planner) {
    planner->current.has_begun = false;
    if ((planner->chosen = planner->agenda.first))
        planner->agenda.first = planner->chosen->next;
    else
        planner->index++;
}

corelane_status planner_advance(struct planner *planner, enum plan_stop *stop,
                                corelane_error *err) {
    for (; planner->index < planner->scope->task.end_step; end_step(planner)) {
        corelane_op_kind kind = step_in_hand(planner)->kind;
        if (!planner->current.has_begun) {
            TRY(begin_step(planner, err));
            warn_of_undeclared(planner);
        }
        TRY(kind == CORELANE_OP_OPERANDS ? plan_operands(planner, stop, err)
            : kind == CORELANE_OP_SAMPLE ? plan_sample(planner, stop, err)
                                         : plan_keys(planner, stop, err));
        if (*stop != PLAN_DONE)
            return CORELANE_OK;
    }
    if (planner->scope->program->keeps_one_grid)
        TRY(grids_check_scans(&planner->sample, err));
    *stop = wants_attachment(planner) ? PLAN_SURVEY : PLAN_DONE;
    return CORELANE_OK;
}

corelane_status planner_take_survey(struct planner *planner, const void *total,
                                    corelane_error *err) {
    return planner->current.is_attaching ? attach(planner, total, err)
                                         : finish_survey(planner, total, err);
}

void planner_skip_survey(struct planner *planner) {
    planner->current.is_estimate = true;
    planner->is_bounded |= (planner->call.step.survey.flags & CORELANE_SURVEY_SETS_SHAPE) != 0;
}

corelane_status planner_cut_patch(const struct planner *whole, int32_t patch, struct planner *part,
                                  corelane_error *err) {
    int32_t count = whole->call.step.patch_count;
    int64_t total = max_i64(whole->sample.patch_count, 1) * count;
    if (total > MAX_PATCHES || total * (int64_t)whole->sample.count > MAX_OUTPUTS) {
        error_set(err, CORELANE_INVALID,
                  "%" PRId64 " patches are over the limit of %d, or of %d for all keys together",
                  total, MAX_PATCHES, MAX_OUTPUTS);
        return blame_step(whole, err);
    }
    memcpy(part, whole, offsetof(struct planner, call));
    part->sample.patch = (int32_t)max_i64(whole->sample.patch, 0) * count + patch;
    part->sample.patch_count = (int32_t)total;
    part->sample.saved = patch == 0 ? whole->sample.saved : NULL;
    part->current.patch = patch;
    TRY(sample_detach(&part->sample, graph_zone(part), err));
    return start_keys(part, err);
}

void planner_mark_wanted(const struct planner *planner) {
    const struct step_state *current = &planner->current;
    bool has_results = current->has_begun && current->results;
    for (size_t i = 0; i < planner->sample.count; i++) {
        planner->sample.values[i]->node->is_wanted_later = true;
        if (has_results)
            current->results[i]->node->is_wanted_later = true;
    }
    for (size_t i = 0; has_results && i < current->made.count; i++)
        current->made.values[i]->node->is_wanted_later = true;
    for (const struct saved_value *saved = planner->sample.saved; saved; saved = saved->earlier)
        saved->value->node->is_wanted_later = true;
}

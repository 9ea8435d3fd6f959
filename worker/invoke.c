/* One call of an operation: its plan, its survey, and then an alias, a stage or a run. */
#include "kernels/pointwise/stage.h"
#include "proto/clock.h"
#include "worker/chain.h"

/* ---- Preparing ---- */

static bool chooses_only_labels(const struct chain *chain, const struct step *step,
                                const struct sample *sample) {
    for (size_t i = 0; i < sample->count; i++)
        if (!sample->values[i].view.is_label &&
            keys_choose(chain, step, sample, &sample->values[i]) >= 0)
            return false;
    return true;
}

static void set_args(const struct chain *chain, struct invocation *it, const struct sample *sample,
                     int key_place) {
    const struct step *step = it->step;
    bool is_aimed = chain->program->text.is_single || step->kind == CORELANE_OP_OPERANDS ||
                    chooses_only_labels(chain, step, sample);
    for (int i = 0; i < step->param_count; i++) {
        it->args[i] = step->paired_args[i] ? step->paired_args[i][key_place] : step->args[i];
        it->args[i].is_aimed = it->args[i].is_given && (is_aimed || step->paired_args[i]);
        if ((step->op->params[i].flags & ARG_MAY_BE_INPUT_TYPE) && !it->args[i].integer)
            it->args[i].integer = it->operands[0]->view.dtype;
        it->arg_list[i] = &it->args[i];
        it->keyed[i] = NULL;
    }
}

/* A lone operation has no keys. Its extra inputs stand for them, and else its first input does. */
static corelane_status find_keyed(const struct chain *chain, struct invocation *it,
                                  const struct sample *sample, corelane_error *err) {
    const struct step *step = it->step;
    bool is_single = chain->program->text.is_single;
    size_t extra = (size_t)step->input_count;
    for (int i = 0; step->reads_other_keys && i < step->param_count; i++) {
        const corelane_arg_info *param = &step->op->params[i];
        if (param->type != CORELANE_ARG_KEY)
            continue;
        if (it->args[i].is_set && (param->flags & ARG_MAY_BE_MISSING))
            it->args[i].is_set = sample_find(sample, it->args[i].text) != NULL;
        if (is_single && extra < sample->count)
            it->keyed[i] = &sample->values[extra++];
        else if (is_single && !param->fallback)
            return fail(err, CORELANE_INVALID, "it needs one more input, for %s", param->name);
        else if (is_single && it->args[i].is_set)
            it->keyed[i] = it->operands[0];
        else if (it->args[i].is_set)
            TRY(sample_require(sample, it->args[i].text, &it->keyed[i], err));
        if (!it->keyed[i])
            continue;
        it->args[i].is_set = true;
        it->args[i].tensor = &it->keyed[i]->view;
        it->args[i].text = it->args[i].text ? it->args[i].text : param->name;
    }
    if (is_single && extra != sample->count)
        return fail(err, CORELANE_INVALID, "it takes %zu input%s, not %zu", extra,
                    extra == 1 ? "" : "s", sample->count);
    return CORELANE_OK;
}

static corelane_status find_operands(const struct chain *chain, struct invocation *it,
                                     const struct sample *sample, corelane_error *err) {
    const struct step *step = it->step;
    for (int i = 0; i < step->input_count; i++) {
        it->operands[i] = &sample->values[i];
        if (!chain->program->text.is_single)
            TRY(sample_require(
                sample, step->inputs.is_given ? step->inputs.items[i] : step->op->inputs[i].name,
                &it->operands[i], err));
    }
    return CORELANE_OK;
}

/* The key that an output will have, or NULL if nobody wants it. */
static const char *output_key(const struct chain *chain, const struct invocation *it, int port) {
    const struct step *step = it->step;
    if (step->kind != CORELANE_OP_OPERANDS)
        return it->operands[0]->key;
    const char *name = step->op->outputs[port].name;
    if (step->output_keys[port])
        return step->output_keys[port];
    return chain->program->text.is_single && destination_find(chain, name, false) ? name : NULL;
}

static void prepare(const struct chain *chain, struct invocation *it, size_t index, int32_t patch) {
    const struct task *task = &chain->task;
    for (int i = 0; i <= CORELANE_MAX_PORTS; i++) {
        it->input_list[i] = i < it->step->input_count ? &it->operands[i]->view : NULL;
        bool is_wanted = i < it->step->output_count && output_key(chain, it, i);
        it->output_list[i] = is_wanted ? &it->outputs[i] : NULL;
    }
    it->call.base = (corelane_call){.args = it->arg_list,
                                    .inputs = it->input_list,
                                    .outputs = it->output_list,
                                    .threads = chain->shop->threads,
                                    .state = it->state};
    it->call.warning[0] = '\0';
    it->call.source = (struct draw_source){task->seed, task->epoch, task->sample, (uint32_t)index,
                                           patch > 0 ? (uint32_t)patch : 0};
}

/* ---- Planning ---- */

/* A plug-in that returns a failure without a message, or one of our private meanings, still fails
 * cleanly. */
static corelane_status call_op(corelane_op_fn *function, struct invocation *it,
                               corelane_error *err) {
    if (!function)
        return fail(err, CORELANE_INVALID, "its plan gave no alias, and it has no run");
    err->message[0] = '\0';
    it->call.draws = 0;
    corelane_status status = function(&it->call.base, err);
    if (status == CORELANE_OK)
        return status;
    if (!err->message[0])
        error_set(err, status, "it failed and gave no reason");
    return err->status = status <= CORELANE_NO_MEMORY ? status : CORELANE_SYSTEM;
}

static corelane_status check_planned(const struct invocation *it, const corelane_view *out,
                                     corelane_error *err) {
    if (!out->dtype)
        return fail(err, CORELANE_INVALID, "its plan left an output undeclared");
    /* An alias of a value with pending stages has the strides of the type that is stored. */
    corelane_view stored = *out;
    if (it->call.result == CALL_ALIASES && it->operands[0])
        stored.dtype = it->operands[0]->stored_dtype;
    TRY(view_check(&stored, err));
    int64_t low, high, in_low = 0, in_high = view_bytes(out), offset = 0;
    view_span(out, &low, &high);
    if (it->call.result == CALL_ALIASES) {
        view_span(it->input_list[0], &in_low, &in_high);
        offset = it->call.alias_offset_bytes;
    }
    if (high > low && (offset + low < in_low || offset + high > in_high))
        return fail(err, CORELANE_INVALID, "its plan gave an output that lies outside its memory");
    return CORELANE_OK;
}

static corelane_status plan(struct invocation *it, corelane_error *err) {
    call_reset(&it->call);
    for (int i = 0; i < it->step->output_count; i++)
        it->outputs[i].dtype = 0;
    return call_op(it->step->op->plan, it, err);
}

static bool has_pending_stages(const struct invocation *it) {
    bool has = false;
    for (int i = 0; i < it->step->input_count; i++)
        has |= it->operands[i]->pending.count > 0;
    for (int i = 0; i < it->step->param_count; i++)
        has |= it->keyed[i] && it->keyed[i]->pending.count > 0;
    return has;
}

static corelane_status settle(struct chain *chain, struct invocation *it, bool with_operands,
                              corelane_error *err) {
    bool wants_contiguous = it->step->op->flags & CORELANE_OP_CONTIGUOUS;
    for (int i = 0; with_operands && i < it->step->input_count; i++)
        TRY(value_settle(chain, it->operands[i], wants_contiguous, err));
    for (int i = 0; i < it->step->param_count; i++)
        if (it->keyed[i])
            TRY(value_settle(chain, it->keyed[i], wants_contiguous, err));
    return CORELANE_OK;
}

static corelane_status read_files(struct chain *chain, struct invocation *it, bool with_operands,
                                  const struct box *window, corelane_error *err) {
    for (int i = 0; i < it->step->param_count; i++)
        if (it->keyed[i])
            TRY(value_read(chain, it->keyed[i], NULL, err));
    for (int i = with_operands ? it->step->input_count - 1 : -1; i >= 0; i--)
        TRY(value_read(chain, it->operands[i], i == 0 ? window : NULL, err));
    return CORELANE_OK;
}

static void show_data(const struct chain *chain, struct invocation *it, bool with_operands,
                      bool is_shown) {
    for (int i = 0; with_operands && i < it->step->input_count; i++)
        it->operands[i]->view.data = is_shown ? value_data(chain, it->operands[i]) : NULL;
    for (int i = 0; i < it->step->param_count; i++)
        if (it->keyed[i])
            it->keyed[i]->view.data = is_shown ? value_data(chain, it->keyed[i]) : NULL;
}

/* Calls `survey` or `run` with the data and scratch in place. */
static corelane_status compute(struct chain *chain, struct invocation *it, corelane_op_fn *function,
                               bool with_operands, corelane_error *err) {
    corelane_call *call = &it->call.base;
    struct piece piece;
    call->scratch = chain_take_scratch(chain, &piece, call->scratch_bytes);
    call->extent = max_i64(call->extent, 1);
    call->begin = piece_start(call->extent, chain->parts, chain->part);
    call->end = piece_start(call->extent, chain->parts, chain->part + 1);
    corelane_status status = CORELANE_OK;
    if (job_admits_work(chain, call->extent, call->cost_ns) && call->begin < call->end) {
        size_t account = account_of_step(chain, it->call.source.step);
        uint64_t start_ns = clock_now_ns();
        job_note_progress(chain, account, it->step->input_count ? it->operands[0] : NULL);
        show_data(chain, it, with_operands, true);
        status = call_op(function, it, err);
        show_data(chain, it, with_operands, false);
        job_charge(chain, account, start_ns,
                   function == it->step->op->run ? view_bytes(&it->outputs[0]) : 0);
    }
    scratch_give(&chain->shop->scratch, &piece);
    return status;
}

static corelane_status survey(struct chain *chain, struct turn *turn, corelane_error *err) {
    struct invocation *it = &chain->shop->invocation;
    bool is_spatial = it->step->kind == CORELANE_OP_SPATIAL;
    if (has_pending_stages(it)) {
        TRY(settle(chain, it, !is_spatial, err));
        TRY(plan(it, err));
    }
    TRY(read_files(chain, it, !is_spatial, NULL, err));
    chain->tour.is_indivisible = true;
    TRY(compute(chain, it, it->step->op->survey, !is_spatial, err));
    turn->has_surveyed = is_spatial;
    chain->tour.is_bounded |= chain->tour.is_dry;
    if (chain->tour.is_dry)
        return CORELANE_OK;
    if (is_spatial && !(turn->survey = zone_text(chain->zone, it->state, sizeof it->state)))
        return fail_memory(err);
    it->call.base.is_surveyed = true;
    return plan(it, err);
}

static bool is_identity(const struct invocation *it) {
    const corelane_view *in = it->input_list[0], *out = &it->outputs[0];
    return view_same_shape(in, out) &&
           (it->call.result == CALL_ADDS_STAGE ||
            (it->call.alias_offset_bytes == 0 &&
             memcmp(in->strides, out->strides, (size_t)in->ndim * sizeof *in->strides) == 0));
}

/* A plan that has seen pending stages holds only if it leaves them pending. */
static bool must_settle(const struct invocation *it) {
    if (it->call.result == CALL_RUNS)
        return has_pending_stages(it);
    return value_is_tied_to_positions(it->operands[0]) && !is_identity(it);
}

corelane_status invoke_plan(struct chain *chain, struct turn *turn, struct value *target,
                            corelane_error *err) {
    struct invocation *it = &chain->shop->invocation;
    const struct step *step = it->step = &chain->program->steps[turn->index];
    struct sample *sample = turn->sample;
    if (chain->program->text.is_single && sample->count < (size_t)step->input_count)
        return fail(err, CORELANE_INVALID, "it takes %d input%s, not %zu", step->input_count,
                    step->input_count == 1 ? "" : "s", sample->count);
    it->operands[0] = target;
    if (!target)
        TRY(find_operands(chain, it, sample, err));
    set_args(chain, it, sample, target ? keys_choose(chain, step, sample, target) : 0);
    TRY(find_keyed(chain, it, sample, err));
    prepare(chain, it, turn->index, sample->patch);
    job_note_progress(chain, account_of_step(chain, turn->index), it->operands[0]);
    it->call.base.patch = turn->patch;
    it->call.base.is_surveyed = turn->survey != NULL;
    if (turn->survey)
        memcpy(it->state, turn->survey, sizeof it->state);
    uint32_t flags = step->op->flags;
    if (!(flags & CORELANE_OP_LAZY) || (flags & CORELANE_OP_CONTIGUOUS))
        TRY(settle(chain, it, true, err));
    TRY(plan(it, err));
    if (step->op->survey && !turn->has_surveyed && it->call.result != CALL_ADDS_STAGE)
        TRY(survey(chain, turn, err));
    if (must_settle(it)) {
        TRY(settle(chain, it, true, err));
        TRY(plan(it, err));
    }
    for (int i = 0; i < step->output_count; i++)
        if (it->output_list[i])
            TRY(check_planned(it, it->output_list[i], err));
    return CORELANE_OK;
}

/* ---- Joining the pointwise steps that follow ---- */

static bool append_epilogue(struct chain *chain, struct value *result, const struct stage *stage) {
    struct call *call = &chain->shop->invocation.call;
    if (!call->takes_epilogue || call->epilogue.count == PASS_MAX_STAGES)
        return false;
    struct stage *kept = zone_alloc(chain->zone, 1, sizeof *kept);
    if (!kept)
        return false;
    *kept = *stage;
    call->epilogue.stages[call->epilogue.count++] = kept;
    corelane_view *view = &result->view;
    for (int axis = 0; axis < view->ndim; axis++)
        view->strides[axis] = view->strides[axis] / (int64_t)corelane_dtype_size(view->dtype) *
                              (int64_t)corelane_dtype_size(stage->dtype);
    view->dtype = stage->dtype;
    return true;
}

/* A step that fails here is left for its own turn, which reports it. */
static bool join_step(struct chain *chain, const struct sample *sample, size_t index, int key_place,
                      struct value *result) {
    struct invocation *it = &chain->shop->look_ahead;
    it->step = &chain->program->steps[index];
    if (!chain->shop->invocation.call.takes_epilogue || !(it->step->op->flags & CORELANE_OP_LAZY))
        return false;
    corelane_error ignored;
    it->operands[0] = result;
    set_args(chain, it, sample, key_place);
    prepare(chain, it, index, sample->patch);
    if (plan(it, &ignored) != CORELANE_OK || it->call.result != CALL_ADDS_STAGE ||
        it->call.warning[0] || it->call.stage.needs_position ||
        !append_epilogue(chain, result, &it->call.stage))
        return false;
    view_copy_marks(&result->view, &it->outputs[0]);
    return true;
}

/* Moves the result's `next_step` past the steps that it joins, or that leave it alone. */
static void look_ahead(struct chain *chain, const struct sample *sample, struct value *result) {
    for (; result->next_step < chain->task.end_step; result->next_step++) {
        const struct step *step = &chain->program->steps[result->next_step];
        if (step->kind != CORELANE_OP_INTENSITY || step->reads_other_keys)
            return;
        int key_place = keys_choose(chain, step, sample, result);
        if (key_place >= 0 && !join_step(chain, sample, result->next_step, key_place, result))
            return;
    }
    if (outputs_want_float32(chain, result->key, &result->view))
        append_epilogue(chain, result, &(struct stage){STAGE_CAST, CORELANE_FLOAT32});
}

/* ---- Carrying out a plan ---- */

/* The result of the last step goes straight to its place, if it is laid out as that is. */
static corelane_status give_memory(struct chain *chain, const struct sample *sample, int port,
                                   struct value *result, corelane_error *err) {
    bool is_first = chain->program->text.is_single || sample->count == 0
                        ? port == 0
                        : strcmp(result->key, sample->values[0].key) == 0;
    bool fits = view_is_contiguous(&result->view) || chain->shop->invocation.call.takes_c_order;
    if (result->next_step == chain->task.end_step && fits &&
        !outputs_want_float32(chain, result->key, &result->view))
        TRY(outputs_place(chain, sample, result, is_first, err));
    const struct placement *placement = result->placement;
    result->stored_dtype = result->view.dtype;
    if (placement && !placement->file && !placement->is_dropped &&
        view_is_contiguous(&placement->output.view)) {
        view_set_contiguous(&result->view);
        return buffer_create(chain, placement->output.view.data, &result->buffer, err);
    }
    result->placement = NULL;
    return buffer_create_scratch(chain, (size_t)view_bytes(&result->view), &result->buffer, err);
}

static corelane_status run(struct chain *chain, const struct turn *turn, struct value *results,
                           corelane_error *err) {
    struct invocation *it = &chain->shop->invocation;
    TRY(read_files(chain, it, true, it->call.has_window ? &it->call.window : NULL, err));
    for (int port = 0; port < it->step->output_count; port++) {
        if (!it->output_list[port])
            continue;
        results[port].view = it->outputs[port];
        if (it->step->kind != CORELANE_OP_OPERANDS)
            look_ahead(chain, turn->sample, &results[port]);
        TRY(give_memory(chain, turn->sample, port, &results[port], err));
        it->outputs[port] = results[port].view;
        it->outputs[port].data = results[port].buffer->data;
    }
    return compute(chain, it, it->step->op->run, true, err);
}

static corelane_status add_stage(struct chain *chain, struct value *result, corelane_error *err) {
    struct invocation *it = &chain->shop->invocation;
    const corelane_view *out = &it->outputs[0];
    struct stage *stage = &it->call.stage;
    struct value *operand = stage->has_operand ? it->operands[1] : NULL;
    if (operand) {
        TRY(value_settle(chain, operand, false, err));
        TRY(value_read(chain, operand, NULL, err));
        stage->operand = operand->view;
        stage->operand.data = value_data(chain, operand);
        CHECK(view_broadcast(&stage->operand, out->ndim, out->shape));
    }
    CHECK(view_broadcast(&result->view, out->ndim, out->shape));
    view_copy_marks(&result->view, out);
    return value_add_stage(chain, result, stage, operand ? operand->buffer : NULL, err);
}

corelane_status invoke_run(struct chain *chain, struct turn *turn, struct value *results,
                           corelane_error *err) {
    struct invocation *it = &chain->shop->invocation;
    const struct value *first = it->step->input_count > 0 ? it->operands[0] : &(struct value){0};
    bool is_lazy = it->call.result != CALL_RUNS;
    for (int port = 0; port < it->step->output_count; port++) {
        results[port] = is_lazy && port == 0 ? *first
                                             : (struct value){.path = first->path,
                                                              .origin = first->origin,
                                                              .is_from_file = first->is_from_file};
        results[port].key = output_key(chain, it, port);
        results[port].is_hidden = first->is_hidden && it->step->kind != CORELANE_OP_OPERANDS;
        results[port].next_step = turn->index + 1;
        results[port].account = ACCOUNT_SAVE;
    }
    if (!is_lazy)
        TRY(run(chain, turn, results, err));
    /* A plan of upper bounds may see a fault that the real one does not have. */
    if (it->call.warning[0] && !chain->tour.is_bounded)
        warnings_add(&chain->warnings, first->path, "%s%s%s: %s", it->step->op->name,
                     chain->program->text.is_single ? "" : " on ",
                     chain->program->text.is_single ? "" : results[0].key, it->call.warning);
    if (!is_lazy)
        return CORELANE_OK;
    value_retain(&results[0]);
    results[0].account = account_of_step(chain, turn->index);
    if (it->call.result == CALL_ADDS_STAGE)
        return add_stage(chain, &results[0], err);
    if (is_identity(it))
        results[0].account = first->account;
    results[0].view = it->outputs[0];
    results[0].view.dtype = first->view.dtype;
    if (corelane_view_count(&results[0].view) > 0)
        results[0].offset_bytes += it->call.alias_offset_bytes;
    return CORELANE_OK;
}

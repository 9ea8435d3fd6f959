/* Takes a sample through its steps, key by key and patch by patch. */
#include "worker/chain.h"

/* Says where the error arose. One from a file names that file already. */
static corelane_status blame(const struct chain *chain, size_t index, const struct value *value,
                             corelane_error *err) {
    if (chain->tour.has_bad_file)
        return err->status;
    const char *name = chain->program->steps[index].op->name;
    if (chain->program->text.is_single)
        error_prefix(err, "%s", name);
    else if (value)
        error_prefix(err, "step %zu (%s) on %s", index + 1, name, value->key);
    else
        error_prefix(err, "step %zu (%s)", index + 1, name);
    if (value && value->path)
        error_prefix(err, "%s", value->path);
    return err->status;
}

/* The place for a new value under `key`. A value that had the key is released. */
static struct value *make_room(struct chain *chain, struct sample *sample, const char *key) {
    struct value *old = sample_find(sample, key);
    if (old)
        value_release(chain, old);
    return old ? old : &sample->values[sample->count++];
}

/* Adds the notes of the latest call. As labels, they are left alone by intensity steps. */
static corelane_status add_notes(struct chain *chain, struct sample *sample, corelane_error *err) {
    const struct call *call = &chain->shop->invocation.call;
    for (int i = 0; i < call->note_count; i++) {
        struct note *note = zone_alloc(chain->zone, 1, sizeof *note);
        if (!note)
            return fail_memory(err);
        *note = call->notes[i];
        corelane_view view;
        struct buffer *buffer;
        TRY(corelane_view_init(&view, NULL, CORELANE_INT64, 1, &note->count, err));
        TRY(buffer_create(chain, (char *)note->numbers, &buffer, err));
        view.is_label = true;
        struct value value = {.key = note->key, .account = ACCOUNT_SAVE};
        value_replace(chain, &value, &view, buffer);
        *make_room(chain, sample, note->key) = value;
    }
    return CORELANE_OK;
}

static corelane_status apply_to_operands(struct chain *chain, struct turn *turn,
                                         corelane_error *err) {
    struct sample *sample = turn->sample;
    struct value results[CORELANE_MAX_PORTS];
    const struct step *step = &chain->program->steps[turn->index];
    if (invoke_plan(chain, turn, NULL, err) != CORELANE_OK ||
        invoke_run(chain, turn, results, err) != CORELANE_OK) {
        bool is_single = chain->program->text.is_single && sample->count > 0;
        return blame(chain, turn->index, is_single ? sample->values : NULL, err);
    }
    for (int port = 0; port < step->output_count; port++)
        if (results[port].key)
            *make_room(chain, sample, results[port].key) = results[port];
    return CORELANE_OK;
}

/* Stops early, with the turn's patch_count set, if the step turns out to cut patches. */
static corelane_status apply_to_keys(struct chain *chain, struct turn *turn, corelane_error *err) {
    struct sample *sample = turn->sample;
    const struct step *step = &chain->program->steps[turn->index];
    /* A parameter that names a key means that key as it was before the step. */
    struct value result, *held = NULL;
    if (step->reads_other_keys && !(held = zone_alloc(chain->zone, sample->count, sizeof *held)))
        return fail_memory(err);
    chain->shop->invocation.call.note_count = 0;
    for (size_t i = 0; i < sample->count; i++) {
        struct value *value = &sample->values[i];
        if (value->next_step > turn->index || keys_choose(chain, step, sample, value) < 0)
            continue;
        if (invoke_plan(chain, turn, value, err) != CORELANE_OK)
            return blame(chain, turn->index, value, err);
        int32_t patch_count = chain->shop->invocation.call.base.patch_count;
        if (patch_count > 0 && turn->patch_count == 0 && step->kind == CORELANE_OP_SPATIAL) {
            turn->patch_count = patch_count;
            return CORELANE_OK;
        }
        if (invoke_run(chain, turn, held ? &held[i] : &result, err) != CORELANE_OK)
            return blame(chain, turn->index, value, err);
        if (!held) {
            value_release(chain, value);
            *value = result;
        }
    }
    for (size_t i = 0; held && i < sample->count; i++) {
        if (held[i].key) {
            value_release(chain, &sample->values[i]);
            sample->values[i] = held[i];
        }
    }
    return add_notes(chain, sample, err);
}

/* Each patch goes through the rest of the steps before the next is cut, so it stays in cache. */
static corelane_status cut_patches(struct chain *chain, struct turn turn, corelane_error *err) {
    struct sample *whole = turn.sample, patch = *whole;
    int64_t total = max_i64(whole->patch_count, 1) * turn.patch_count;
    if (total > MAX_PATCHES || total * (int64_t)whole->count > MAX_OUTPUTS) {
        error_set(err, CORELANE_INVALID,
                  "%" PRId64 " patches are over the limit of %d, or of %d for all keys together",
                  total, MAX_PATCHES, MAX_OUTPUTS);
        return blame(chain, turn.index, NULL, err);
    }
    patch.patch_count = (int32_t)total;
    patch.values =
        zone_alloc(chain->zone, chain->task.input_count + chain->program->added_key_count,
                   sizeof *patch.values);
    if (!patch.values)
        return fail_memory(err);
    turn.sample = &patch;
    for (turn.patch = 0; turn.patch < turn.patch_count; turn.patch++) {
        patch.patch = (int32_t)max_i64(whole->patch, 0) * turn.patch_count + turn.patch;
        patch.count = whole->count;
        for (size_t i = 0; i < whole->count; i++) {
            /* Each patch would otherwise apply these stages to the whole. */
            if (value_is_tied_to_positions(&whole->values[i]))
                TRY(value_settle(chain, &whole->values[i], false, err));
            patch.values[i] = whole->values[i];
            value_retain(&patch.values[i]);
            if (turn.patch == turn.patch_count - 1)
                value_release(chain, &whole->values[i]);
        }
        TRY(apply_to_keys(chain, &turn, err));
        TRY(steps_run(chain, &patch, turn.index + 1, err));
    }
    return CORELANE_OK;
}

corelane_status steps_run(struct chain *chain, struct sample *sample, size_t first,
                          corelane_error *err) {
    for (size_t index = first; index < chain->task.end_step; index++) {
        const struct step *step = &chain->program->steps[index];
        struct turn turn = {index, sample};
        for (size_t i = 0; index + 1 == chain->task.c_order_step && i < sample->count; i++)
            TRY(value_settle(chain, &sample->values[i], true, err));
        if (step->kind == CORELANE_OP_OPERANDS) {
            TRY(apply_to_operands(chain, &turn, err));
            continue;
        }
        if (sample->count == 0)
            error_set(err, CORELANE_INVALID, "it needs an input");
        if (sample->count == 0 || keys_check(chain, step, sample, err) != CORELANE_OK)
            return blame(chain, index, NULL, err);
        TRY(apply_to_keys(chain, &turn, err));
        if (turn.patch_count > 0)
            return cut_patches(chain, turn, err);
    }
    if (chain->program->keeps_one_grid)
        TRY(keys_check_labels_fit(sample, err));
    return outputs_finish(chain, sample, err);
}

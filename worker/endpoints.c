/* Finds a task's inputs and destinations in the frame, in shared memory and on disk. */
#include "worker/chain.h"

static corelane_status fail_reference(corelane_error *err) {
    return fail(err, CORELANE_INVALID, "the job names memory that it does not hold");
}

/* The frame keeps no alignment, and is overwritten by the next read. */
static corelane_status copy_inline(struct chain *chain, struct span bytes,
                                   struct endpoint *endpoint, corelane_error *err) {
    endpoint->view.data = zone_text(chain->zone, bytes.data, bytes.size);
    return endpoint->view.data ? CORELANE_OK : fail_memory(err);
}

/* Sets the view's data to `offset` within `block`, if the view then lies inside it. */
static corelane_status map_view(struct chain *chain, struct block block, uint64_t offset,
                                struct endpoint *endpoint, corelane_error *err) {
    int64_t low, high;
    view_span(&endpoint->view, &low, &high);
    char *base;
    TRY(mappings_reach(&chain->shop->mappings, block, &base, err));
    if (!base || offset > block.bytes || offset < (uint64_t)-low ||
        (uint64_t)high > block.bytes - offset ||
        (block.offset + offset) % corelane_dtype_size(endpoint->view.dtype) != 0)
        return fail_reference(err);
    endpoint->view.data = base + offset;
    endpoint->block = (struct block){block.segment, block.offset + offset - (uint64_t)-low,
                                     (uint64_t)(high - low)};
    return CORELANE_OK;
}

static corelane_status open_output(struct chain *chain, const struct dependency *dependency,
                                   struct endpoint *endpoint, corelane_error *err) {
    struct manifest manifest = {0};
    const struct output *output;
    TRY(codec_read(dependency->manifest, chain->zone, manifest_fields, &manifest, err));
    TRY(manifest_find(&manifest, endpoint->ref->output, &output, err));
    endpoint->view = output->view;
    if (output->origin.is_known)
        endpoint->origin = &output->origin;
    if (output->place == PLACE_NONE)
        return fail(err, CORELANE_INVALID, "the input '%s' is not in memory: its job %s",
                    output->key, "wrote it to a file, or was a dry run");
    if (output->place == PLACE_INLINE)
        return copy_inline(chain, output->bytes, endpoint, err);
    int64_t low, high;
    view_span(&output->view, &low, &high);
    return map_view(chain, output->block, (uint64_t)-low, endpoint, err);
}

/* A file's own settings take the place of the pipeline's. */
static corelane_status bind_file(struct chain *chain, const corelane_op *op,
                                 const corelane_arg *const *usual, struct endpoint *endpoint,
                                 corelane_error *err) {
    struct step own;
    if (endpoint->ref->settings.size > 0)
        TRY(step_bind_file(op, endpoint->ref->settings, chain->zone, &own, err));
    endpoint->file_args = endpoint->ref->settings.size > 0 ? own.arg_list : usual;
    return CORELANE_OK;
}

static corelane_status open_memory(struct chain *chain, struct endpoint *endpoint,
                                   corelane_error *err) {
    const struct ref *ref = endpoint->ref;
    endpoint->view = ref->view;
    if (ref->kind == REF_INLINE)
        return copy_inline(chain, ref->bytes, endpoint, err);
    if (ref->kind == REF_MAPPED)
        return mapped_open(endpoint, err);
    if (ref->dependency >= chain->dispatch->dependency_count)
        return fail_reference(err);
    const struct dependency *dependency = &chain->dispatch->dependencies[ref->dependency];
    if (ref->kind == REF_OUTPUT)
        return open_output(chain, dependency, endpoint, err);
    return map_view(chain, dependency->block, ref->offset, endpoint, err);
}

static bool is_marked_as_label(const struct program_text *program, const struct ref *ref) {
    bool is_label = ref->label == LABEL_YES;
    for (size_t i = 0; ref->label == LABEL_BY_KEY && ref->key && i < program->label_count; i++)
        is_label |= strcmp(ref->key, program->labels[i]) == 0;
    return is_label;
}

static const char *input_key(const struct ref *ref) {
    return ref->key ? ref->key : "image";
}

static corelane_status open_input(struct chain *chain, struct endpoint *input,
                                  corelane_error *err) {
    const struct ref *ref = input->ref;
    bool is_label = is_marked_as_label(&chain->program->text, ref);
    TRY(program_load_args(chain->program, input_key(ref), chain->zone, &input->file_args, err));
    if (ref->kind == REF_FILE) {
        TRY(bind_file(chain, &op_load, input->file_args, input, err));
        job_note_progress(chain, ACCOUNT_LOAD, &(struct value){.path = ref->paths[0]});
        TRY(source_open(ref->paths, ref->path_count, input->file_args, is_label,
                        corelane_threads_count(chain->shop->threads), &chain->warnings,
                        &input->source, err));
        input->view = source_info(input->source)->view;
    } else {
        TRY(open_memory(chain, input, err));
    }
    load_complete_affine(input->file_args, &input->view);
    input->view.is_label = is_label || (ref->label == LABEL_BY_KEY && input->view.is_label);
    if (ref->origin.is_known)
        input->origin = &ref->origin;
    if (input->origin || !chain->task.wants_origins)
        return CORELANE_OK;
    struct origin *origin = zone_alloc(chain->zone, 1, sizeof *origin);
    if (!origin)
        return fail_memory(err);
    *origin = (struct origin){true, input->view};
    input->origin = origin;
    return CORELANE_OK;
}

static bool blocks_overlap(struct block a, struct block b) {
    return a.bytes > 0 && b.bytes > 0 && a.segment == b.segment && a.offset < b.offset + b.bytes &&
           b.offset < a.offset + a.bytes;
}

static corelane_status open_destination(struct chain *chain, struct endpoint *destination,
                                        corelane_error *err) {
    if (destination->ref->kind == REF_FILE)
        return bind_file(chain, &op_save, chain->program->save.arg_list, destination, err);
    if (destination->ref->kind != REF_SHARED)
        return fail_reference(err);
    TRY(open_memory(chain, destination, err));
    /* A job that is run again must find its inputs as they were. */
    for (size_t i = 0; i < chain->task.input_count; i++)
        if (blocks_overlap(destination->block, chain->inputs[i].block))
            return fail(err, CORELANE_INVALID, "a destination overlaps one of the job's inputs");
    return CORELANE_OK;
}

corelane_status endpoints_open(struct chain *chain, corelane_error *err) {
    const struct task *task = &chain->task;
    chain->inputs =
        zone_alloc(chain->zone, task->input_count + task->destination_count, sizeof *chain->inputs);
    if (!chain->inputs)
        return fail_memory(err);
    chain->destinations = chain->inputs + task->input_count;
    for (size_t i = 0; i < task->input_count; i++) {
        chain->inputs[i].ref = &task->inputs[i];
        TRY(open_input(chain, &chain->inputs[i], err));
    }
    for (size_t i = 0; i < task->destination_count; i++) {
        chain->destinations[i].ref = &task->destinations[i];
        TRY(open_destination(chain, &chain->destinations[i], err));
    }
    return CORELANE_OK;
}

void endpoints_close(struct chain *chain) {
    for (size_t i = 0; chain->inputs && i < chain->task.input_count; i++) {
        source_close(chain->inputs[i].source);
        mapped_close(&chain->inputs[i]);
    }
}

const struct endpoint *destination_find(const struct chain *chain, const char *key, bool is_first) {
    for (size_t i = 0; i < chain->task.destination_count; i++) {
        const char *wanted = chain->task.destinations[i].key;
        if (wanted ? strcmp(wanted, key) == 0 : is_first)
            return &chain->destinations[i];
    }
    return NULL;
}

static void name_value(const struct chain *chain, size_t index, struct value *value) {
    const struct task *task = &chain->task;
    if (chain->program->text.is_single) {
        value->is_hidden = index > 0 || chain->program->steps[0].kind == CORELANE_OP_OPERANDS;
        value->key = value->is_hidden ? "" : "output";
        return;
    }
    value->key = input_key(&task->inputs[index]);
    value->is_hidden = key_is_private(value->key) && task->first_step < task->end_step;
}

corelane_status endpoints_to_sample(struct chain *chain, struct sample *sample,
                                    corelane_error *err) {
    *sample = (struct sample){.count = chain->task.input_count, .patch = -1};
    sample->values = zone_alloc(chain->zone, sample->count + chain->program->added_key_count,
                                sizeof *sample->values);
    if (!sample->values)
        return fail_memory(err);
    for (size_t i = 0; i < sample->count; i++) {
        const struct endpoint *input = &chain->inputs[i];
        struct value *value = &sample->values[i];
        struct buffer *buffer;
        TRY(buffer_create(chain, input->view.data, &buffer, err));
        value_replace(chain, value, &input->view, buffer);
        name_value(chain, i, value);
        value->origin = chain->task.wants_origins ? input->origin : NULL;
        value->account = ACCOUNT_SAVE;
        value->path = input->ref->source_path;
        if (input->source) {
            buffer->unread = input->source;
            int64_t low, high;
            view_span(&input->view, &low, &high);
            value->offset_bytes = -low;
            value->path = input->ref->paths[0];
            value->is_from_file = true;
        }
    }
    return CORELANE_OK;
}

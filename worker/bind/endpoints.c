#include "worker/bind/endpoints.h"

#include "kernels/io/sink.h"
#include "proto/footprint.h"
#include "worker/bind/decode.h"
#include "worker/bind/mapped.h"

struct opener {
    struct job_scope *scope;
    const struct dispatch *dispatch;
    struct mappings *mappings;
    const struct endpoints *endpoints;
};

static corelane_status fail_reference(corelane_error *err) {
    return fail(err, CORELANE_INVALID, "the job names memory that it does not hold");
}

/* The frame keeps no alignment, and is overwritten by the next read. */
static corelane_status copy_inline(const struct opener *opener, struct span bytes,
                                   struct endpoint *endpoint, corelane_error *err) {
    endpoint->view.data = zone_text(opener->scope->zone, bytes.data, bytes.size);
    return endpoint->view.data ? CORELANE_OK : fail_memory(err);
}

/* Sets the view's data to `offset` within `block`, if the view then lies inside it. */
static corelane_status map_view(const struct opener *opener, struct block block, uint64_t offset,
                                struct endpoint *endpoint, corelane_error *err) {
    int64_t low, high;
    view_span(&endpoint->view, &low, &high);
    char *base;
    TRY(mappings_reach(opener->mappings, block, &base, err));
    if (!base || offset > block.bytes || offset < (uint64_t)-low ||
        (uint64_t)high > block.bytes - offset ||
        (block.offset + offset) % corelane_dtype_size(endpoint->view.dtype) != 0)
        return fail_reference(err);
    endpoint->view.data = base + offset;
    endpoint->block = (struct block){block.segment, block.offset + offset - (uint64_t)-low,
                                     (uint64_t)(high - low)};
    return CORELANE_OK;
}

static corelane_status open_output(const struct opener *opener, const struct dependency *dependency,
                                   struct endpoint *endpoint, corelane_error *err) {
    struct manifest manifest = {0};
    const struct output *output = endpoint->output;
    if (!output) {
        TRY(codec_read(dependency->manifest, opener->scope->zone, manifest_fields, &manifest, err));
        TRY(manifest_find(&manifest, endpoint->ref->output, &output, err));
    }
    endpoint->view = output->view;
    if (output->place == PLACE_NONE)
        return fail(err, CORELANE_INVALID,
                    "the input '%s' is not in memory: its job wrote it to a file, or was a dry run",
                    output->key);
    const struct ref *ref = endpoint->ref;
    int64_t offset, low, high;
    TRY(view_changes_apply(ref->changes, ref->change_count, &endpoint->view, &offset, err));
    if (output->provenance.is_known && view_is_same(&endpoint->view, &output->view))
        endpoint->provenance = &output->provenance;
    view_span(&output->view, &low, &high);
    if (output->place == PLACE_SHARED)
        return map_view(opener, output->block, (uint64_t)(offset - low), endpoint, err);
    TRY(copy_inline(opener, output->bytes, endpoint, err));
    endpoint->view.data = (char *)endpoint->view.data + offset;
    return CORELANE_OK;
}

/* A file's own settings take the place of the pipeline's. */
static corelane_status bind_file(const struct opener *opener, const corelane_operation *op,
                                 const corelane_arg *const *usual, struct endpoint *endpoint,
                                 corelane_error *err) {
    struct step own;
    if (endpoint->ref->settings.size > 0)
        TRY(step_bind_file(op, endpoint->ref->settings, opener->scope->zone, &own, err));
    endpoint->file_args = endpoint->ref->settings.size > 0 ? own.arg_list : usual;
    return CORELANE_OK;
}

static corelane_status open_memory(const struct opener *opener, struct endpoint *endpoint,
                                   corelane_error *err) {
    const struct ref *ref = endpoint->ref;
    endpoint->view = ref->view;
    if (ref->kind == REF_INLINE)
        return copy_inline(opener, ref->bytes, endpoint, err);
    if (ref->kind == REF_MAPPED)
        return mapped_open(ref->paths[0], &endpoint->view, &endpoint->mapping, err);
    if (ref->dependency >= opener->dispatch->dependency_count)
        return fail_reference(err);
    const struct dependency *dependency = &opener->dispatch->dependencies[ref->dependency];
    if (ref->kind == REF_OUTPUT)
        return open_output(opener, dependency, endpoint, err);
    return map_view(opener, dependency->block, ref->offset, endpoint, err);
}

static bool is_marked_as_label(const struct program_text *program, const struct ref *ref) {
    return ref->label == LABEL_BY_KEY ? ref->key && program_lists_label(program, ref->key)
                                      : ref->label == LABEL_YES;
}

static corelane_status open_input(const struct opener *opener, struct endpoint *input,
                                  corelane_error *err) {
    const struct ref *ref = input->ref;
    bool is_label = is_marked_as_label(&opener->scope->program->text, ref);
    TRY(program_load_args(opener->scope->program, input_key(ref), opener->scope->zone,
                          &input->file_args, err));
    bool is_decoded;
    if (ref->kind != REF_FILE)
        TRY(open_memory(opener, input, err));
    TRY(decode_bind(opener->scope, input, &is_decoded, err));
    if (ref->kind == REF_FILE) {
        TRY(bind_file(opener, &op_load, input->file_args, input, err));
        struct maker load = maker_of_load(NULL, ref->paths[0]);
        meter_announce(&opener->scope->meter, &load, NULL);
        TRY(source_open(ref->paths, ref->path_count, input->file_args, is_label,
                        corelane_threads_count(opener->scope->threads), &opener->scope->warnings,
                        &input->source, err));
        input->view = source_info(input->source)->view;
    }
    /* An array may be marked as a label, and some files, such as a DICOM SEG, say so themselves. */
    bool may_mark_itself = ref->label == LABEL_BY_KEY;
    is_label |= may_mark_itself && input->view.is_label;
    if (is_decoded)
        TRY(decode_open(opener->scope, input, is_label, err));
    load_complete_affine(input->file_args, &input->view);
    input->view.is_label = is_label || (may_mark_itself && input->view.is_label);
    if (ref->provenance.is_known)
        input->provenance = &ref->provenance;
    return CORELANE_OK;
}

static bool wants_grid(const struct endpoint *input) {
    return input->source && source_info(input->source)->wants_grid;
}

/* A segmentation takes the grid of the first image that it fits, or else of such a label. */
static void place_on_image(const struct opener *opener, struct endpoint *input) {
    const struct endpoints *all = opener->endpoints;
    corelane_error misfit = {0};
    for (size_t i = 0; i < 2 * all->input_count; i++) {
        const struct endpoint *other = &all->inputs[i % all->input_count];
        if (wants_grid(other) || !other->view.has_affine || other->view.ndim != 4 ||
            other->view.is_label != (i >= all->input_count))
            continue;
        if (source_place_on_grid(input->source, &other->view, &misfit) == CORELANE_OK) {
            bool is_label = input->view.is_label;
            input->view = source_info(input->source)->view;
            input->view.is_label = is_label;
            return;
        }
    }
    if (misfit.status != CORELANE_OK)
        warnings_add(&opener->scope->warnings,
                     input->ref->kind == REF_FILE ? input->ref->paths[0] : input_key(input->ref),
                     "the segmentation does not fit the image's grid, since %s; it keeps its own",
                     misfit.message);
}

static struct footprint footprint_in_segment(const struct endpoint *endpoint) {
    struct footprint footprint;
    int64_t low, high;
    view_span(&endpoint->view, &low, &high);
    footprint_of_view(&footprint, &endpoint->view, (int64_t)endpoint->block.offset - low);
    return footprint;
}

static bool endpoints_overlap(const struct endpoint *a, const struct endpoint *b) {
    if (a->block.bytes == 0 || b->block.bytes == 0 || a->block.segment != b->block.segment)
        return false;
    struct footprint of_a = footprint_in_segment(a), of_b = footprint_in_segment(b);
    return footprints_overlap(&of_a, &of_b);
}

static corelane_status open_destination(const struct opener *opener, struct endpoint *destination,
                                        corelane_error *err) {
    if (destination->ref->kind == REF_FILE)
        return bind_file(opener, &op_save, opener->scope->program->save.arg_list, destination, err);
    bool is_empty = destination->ref->kind == REF_INLINE && destination->ref->bytes.size == 0;
    if (destination->ref->kind != REF_SHARED && !is_empty)
        return fail_reference(err);
    TRY(open_memory(opener, destination, err));
    /* A job that is run again must find its inputs as they were. */
    for (size_t i = 0; i < opener->endpoints->input_count; i++)
        if (endpoints_overlap(destination, &opener->endpoints->inputs[i]))
            return fail(err, CORELANE_INVALID, "a destination overlaps one of the job's inputs");
    return CORELANE_OK;
}

static corelane_status list_inputs(struct endpoints *endpoints, const struct opener *opener,
                                   corelane_error *err) {
    const struct task *task = &opener->scope->task;
    endpoints->inputs = zone_alloc(opener->scope->zone, task->input_count, sizeof(struct endpoint));
    if (!endpoints->inputs)
        return fail_memory(err);
    for (; endpoints->input_count < task->input_count; endpoints->input_count++) {
        const struct ref *ref = &task->inputs[endpoints->input_count];
        if (ref->kind == REF_SAMPLE)
            return fail(err, CORELANE_INVALID, "a whole sample must be its job's only input");
        endpoints->inputs[endpoints->input_count].ref = ref;
    }
    return CORELANE_OK;
}

static corelane_status list_sample(struct endpoints *endpoints, const struct opener *opener,
                                   uint32_t dependency, corelane_error *err) {
    msgpack_zone *zone = opener->scope->zone;
    struct manifest manifest = {0};
    if (dependency >= opener->dispatch->dependency_count)
        return fail_reference(err);
    TRY(codec_read(opener->dispatch->dependencies[dependency].manifest, zone, manifest_fields,
                   &manifest, err));
    size_t count = manifest.output_count;
    struct ref *refs = zone_alloc(zone, count, sizeof *refs);
    if (!refs || !(endpoints->inputs = zone_alloc(zone, count, sizeof(struct endpoint))))
        return fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        const struct output *output = &manifest.outputs[i];
        refs[i] = (struct ref){output->key, REF_OUTPUT, .dependency = dependency};
        endpoints->inputs[i] = (struct endpoint){&refs[i], .output = output};
    }
    endpoints->input_count = count;
    int32_t last = count > 0 ? manifest.outputs[count - 1].patch : -1;
    if (last < -1 || last >= MAX_PATCHES || (last >= 0 && count % (size_t)(last + 1) != 0))
        return fail(err, CORELANE_INVALID, "the patches of a sample differ in their keys");
    endpoints->patch_count = last + 1;
    return CORELANE_OK;
}

struct endpoints endpoints_of_patch(const struct endpoints *endpoints, int32_t patch) {
    struct endpoints part = *endpoints;
    part.input_count /= (size_t)max_i64(endpoints->patch_count, 1);
    part.inputs += (size_t)patch * part.input_count;
    return part;
}

corelane_status endpoints_open(struct endpoints *endpoints, struct job_scope *scope,
                               const struct dispatch *dispatch, struct mappings *mappings,
                               corelane_error *err) {
    const struct opener opener = {scope, dispatch, mappings, endpoints};
    const struct task *task = &scope->task;
    *endpoints = (struct endpoints){
        .destinations = zone_alloc(scope->zone, task->destination_count, sizeof(struct endpoint)),
        .destination_count = task->destination_count};
    if (!endpoints->destinations)
        return fail_memory(err);
    if (task->input_count == 1 && task->inputs[0].kind == REF_SAMPLE)
        TRY(list_sample(endpoints, &opener, task->inputs[0].dependency, err));
    else
        TRY(list_inputs(endpoints, &opener, err));
    for (size_t i = 0; i < endpoints->input_count; i++)
        TRY(open_input(&opener, &endpoints->inputs[i], err));
    for (size_t i = 0; i < endpoints->input_count; i++)
        if (wants_grid(&endpoints->inputs[i]))
            place_on_image(&opener, &endpoints->inputs[i]);
    for (size_t i = 0; i < task->destination_count; i++) {
        endpoints->destinations[i].ref = &task->destinations[i];
        TRY(open_destination(&opener, &endpoints->destinations[i], err));
    }
    return CORELANE_OK;
}

void endpoints_close(struct endpoints *endpoints) {
    for (size_t i = 0; i < endpoints->input_count; i++) {
        source_close(endpoints->inputs[i].source);
        mapped_close(endpoints->inputs[i].mapping);
    }
}

const struct endpoint *destination_find(const struct endpoints *endpoints, const char *key,
                                        bool is_first) {
    for (size_t i = 0; i < endpoints->destination_count; i++) {
        const char *wanted = endpoints->destinations[i].ref->key;
        if (wanted ? strcmp(wanted, key) == 0 : is_first && strcmp(key, OBJECTS_KEY) != 0)
            return &endpoints->destinations[i];
    }
    return NULL;
}

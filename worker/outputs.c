#include "worker/outputs.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "worker/provenance.h"

/* It lasts as long as the job, since a later patch may read an output that a whole step wrote. */
struct placed_output {
    struct output output;
    struct maker maker;
    bool is_in_block; /* the job's, at the offset that its own `block` has so far */
    bool is_unlisted; /* a file that a step asked for, which is no output of the job */
};

/* Narrows a destination to the patch's row. Returns false if the output does not fit. */
static bool place_in_destination(const struct endpoint *destination, const struct sample *sample,
                                 struct output *output) {
    const corelane_view *all = &destination->view;
    int lead = sample->patch >= 0;
    corelane_view view = output->view;
    if (all->dtype != view.dtype || all->ndim != view.ndim + lead ||
        (lead && all->shape[0] != sample->patch_count))
        return false;
    for (int axis = 0; axis < view.ndim; axis++) {
        if (all->shape[axis + lead] != view.shape[axis])
            return false;
        view.strides[axis] = all->strides[axis + lead];
    }
    int64_t offset = lead ? sample->patch * all->strides[0] : 0, all_low, low, high;
    view_span(all, &all_low, &high);
    view_span(&view, &low, &high);
    view.data = (char *)all->data + offset;
    output->view = view;
    output->place = PLACE_SHARED;
    output->block = destination->block;
    output->block.offset += high > low ? (uint64_t)(offset + low - all_low) : 0;
    output->block.bytes = (uint64_t)(high - low);
    return true;
}

static corelane_status refuse_destination(const struct endpoint *destination,
                                          const struct sample *sample, const struct output *output,
                                          corelane_error *err) {
    const corelane_view *has = &destination->view, *view = &output->view;
    char patches[32] = "";
    if (sample->patch >= 0)
        snprintf(patches, sizeof patches, "%" PRId32 " patches of ", sample->patch_count);
    return fail(err, CORELANE_INVALID, "the output '%s' is %s%s %s, but its destination is %s %s",
                output->key, patches, corelane_dtype_name(view->dtype),
                shape_text(view->ndim, view->shape).text, corelane_dtype_name(has->dtype),
                shape_text(has->ndim, has->shape).text);
}

static corelane_status place_in_memory(struct outputs *outputs, bool is_split,
                                       struct placed_output *placement, corelane_error *err) {
    struct output *output = &placement->output;
    uint64_t bytes = (uint64_t)view_bytes(&output->view),
             padded = round_up(bytes, SCRATCH_ALIGNMENT);
    if (bytes == 0 || (!is_split && outputs->inline_bytes + padded <= INLINE_MAX_BYTES)) {
        outputs->inline_bytes += padded;
        output->view.data = zone_alloc(outputs->scope->zone, bytes, 1);
        output->place = PLACE_INLINE;
        output->bytes = (struct span){output->view.data, bytes};
        return output->view.data ? CORELANE_OK : fail_memory(err);
    }
    placement->is_in_block = true;
    output->place = PLACE_SHARED;
    output->block = (struct block){.offset = outputs->block_bytes, .bytes = bytes};
    outputs->block_bytes += padded;
    return CORELANE_OK;
}

/* Puts the patch's number before the suffix: scan.nii.gz becomes scan_0.nii.gz. */
static corelane_status name_patch(msgpack_zone *zone, int32_t patch, const char **path,
                                  corelane_error *err) {
    char name[PATH_MAX];
    size_t stem = sink_stem_length(*path);
    if (snprintf(name, sizeof name, "%.*s_%" PRId32 "%s", (int)stem, *path, patch, *path + stem) >=
        PATH_MAX)
        return fail(err, CORELANE_IO, "the path is too long: %s", *path);
    return (*path = zone_text(zone, name, strlen(name))) ? CORELANE_OK : fail_memory(err);
}

static bool is_same_file(const char *path, const char *other) {
    struct stat a, b;
    return other && stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

struct file_search {
    const char *path;
    bool is_found;
};

static void compare_file(void *context, const char *path) {
    struct file_search *search = context;
    search->is_found |= is_same_file(search->path, path);
}

/* The caller named only the headers, and so cannot know that their data files are one. */
static corelane_status check_data_file(const struct endpoints *endpoints, const struct sink *sink,
                                       corelane_error *err) {
    struct file_search search = {sink_data_path(sink)};
    for (size_t i = 0; search.path && i < endpoints->input_count; i++)
        if (endpoints->inputs[i].source)
            source_list_files(endpoints->inputs[i].source, compare_file, &search);
    if (search.is_found)
        return fail(err, CORELANE_INVALID, "the output's data would overwrite the input %s",
                    search.path);
    return CORELANE_OK;
}

static corelane_status place_in_file(const struct outputs *outputs, const char *path,
                                     const corelane_arg *const *args, const struct value *value,
                                     struct placed_output *placement, struct demand *demand,
                                     corelane_error *err) {
    struct job_scope *scope = outputs->scope;
    msgpack_zone *zone = scope->graph.zone;
    struct header *header =
        zone_alloc(zone, 1, sizeof *header + HEADER_MAX_FACTS * sizeof(struct header_fact));
    if (!header)
        return fail_memory(err);
    *header = value_header(value, (struct header_fact *)(header + 1));
    placement->maker.path = path;
    if (placement->output.patch >= 0)
        TRY(name_patch(zone, placement->output.patch, &placement->maker.path, err));
    demand->goal = GOAL_SAVE;
    TRY(sink_open(placement->maker.path, value_view(value), header, args,
                  corelane_threads_count(scope->threads), &demand->sink, err));
    TRY(check_data_file(outputs->endpoints, demand->sink, err));
    return graph_add_cast(&scope->graph, sink_info(demand->sink)->dtype, &placement->maker,
                          &demand->node, err);
}

static corelane_status describe(struct outputs *outputs, const struct value *value, int32_t patch,
                                struct output *output, corelane_error *err) {
    msgpack_zone *zone = outputs->scope->zone;
    if (!(output->key = patch < 0 ? value->key : zone_text(zone, value->key, strlen(value->key))))
        return fail_memory(err);
    output->patch = patch;
    output->view = *value_view(value);
    view_set_contiguous(&output->view);
    if (!value->has_provenance)
        return CORELANE_OK;
    return provenance_write(value, zone, outputs->notes, &outputs->note_bytes, &output->provenance,
                            err);
}

static void add_placement(struct delivery *delivery, const struct value *value,
                          struct placed_output **placement, struct demand **demand) {
    *placement = &delivery->placements[delivery->count];
    *demand = &delivery->demands[delivery->count++];
    (*placement)->maker = maker_of_save(value->name, value->shown.facts.path);
    **demand = (struct demand){GOAL_DELIVER, value->node, box_whole(value_view(value)),
                               &(*placement)->maker, .to = &(*placement)->output.view};
}

/* Adds nothing for an output that nobody wants. */
static corelane_status place(struct outputs *outputs, const struct sample *sample,
                             const struct value *value, const struct endpoint *destination,
                             bool is_split, struct delivery *delivery, corelane_error *err) {
    if (!destination && outputs->scope->task.only_destinations)
        return CORELANE_OK;
    struct placed_output *placement;
    struct demand *demand;
    add_placement(delivery, value, &placement, &demand);
    struct output *output = &placement->output;
    TRY(describe(outputs, value, sample->patch, output, err));
    double unit = value->shown.facts.millimetres;
    if (outputs->millimetres && output->view.has_affine && unit > 0)
        json_object_set_new(outputs->millimetres, output->key, json_real(unit));
    if (destination && destination->ref->kind == REF_FILE)
        return place_in_file(outputs, destination->ref->paths[0], destination->file_args, value,
                             placement, demand, err);
    if (destination && place_in_destination(destination, sample, output))
        return CORELANE_OK;
    if (destination && !destination->ref->is_optional)
        return refuse_destination(destination, sample, output, err);
    return place_in_memory(outputs, is_split, placement, err);
}

/* No caller has seen the name that a step made, so nobody else has checked it. */
static corelane_status check_saved(const struct endpoints *endpoints, const struct value *value,
                                   const struct delivery *delivery, corelane_error *err) {
    const char *path = delivery->placements[delivery->count - 1].maker.path;
    bool is_input = is_same_file(path, value->shown.facts.path);
    for (size_t i = 0; i < endpoints->input_count; i++)
        for (size_t j = 0; j < endpoints->inputs[i].ref->path_count; j++)
            is_input |= is_same_file(path, endpoints->inputs[i].ref->paths[j]);
    if (is_input)
        return fail(err, CORELANE_INVALID, "saving '%s' would overwrite the input %s",
                    excerpt(value->key).text, path);
    for (size_t i = 0; i + 1 < delivery->count; i++)
        if (delivery->demands[i].sink && strcmp(delivery->placements[i].maker.path, path) == 0)
            return fail(err, CORELANE_INVALID, "'%s' and '%s' would both be saved to %s",
                        excerpt(value->key).text, excerpt(delivery->placements[i].output.key).text,
                        path);
    return CORELANE_OK;
}

static corelane_status place_saved(struct outputs *outputs, const struct saved_value *saved,
                                   struct delivery *delivery, corelane_error *err) {
    struct placed_output *placement;
    struct demand *demand;
    add_placement(delivery, saved->value, &placement, &demand);
    placement->output = (struct output){saved->value->key, saved->patch};
    placement->is_unlisted = true;
    TRY(place_in_file(outputs, saved->path, outputs->scope->program->save.arg_list, saved->value,
                      placement, demand, err));
    return check_saved(outputs->endpoints, saved->value, delivery, err);
}

static corelane_status check_destinations(const struct endpoints *endpoints,
                                          const struct sample *sample, corelane_error *err) {
    for (size_t i = 0; i < endpoints->destination_count; i++) {
        const struct ref *ref = endpoints->destinations[i].ref;
        const struct value *value;
        if (ref->key && !ref->is_optional &&
            sample_require(sample, ref->key, &value, err) != CORELANE_OK) {
            error_prefix(err, "a destination has no output");
            return err->status;
        }
    }
    return CORELANE_OK;
}

/* Patches of patches are numbered consecutively, so uneven counts would give two of them the same
 * number. */
static corelane_status check_patch_count(struct outputs *outputs, const struct sample *sample,
                                         corelane_error *err) {
    if (outputs->patch_count > 0 && sample->patch_count != outputs->patch_count)
        return fail(err, CORELANE_INVALID,
                    "a step that cuts patches from patches must cut the same number from each");
    outputs->patch_count = sample->patch_count;
    return CORELANE_OK;
}

corelane_status outputs_place(struct outputs *outputs, const struct sample *sample, bool is_split,
                              struct delivery *delivery, corelane_error *err) {
    size_t count = 0;
    for (size_t i = 0; i < sample->count; i++)
        count += !sample->values[i]->is_hidden;
    for (const struct saved_value *saved = sample->saved; saved; saved = saved->earlier)
        count++;
    *delivery =
        (struct delivery){zone_alloc(outputs->scope->graph.zone, count, sizeof(struct demand)),
                          zone_alloc(outputs->scope->zone, count, sizeof(struct placed_output))};
    if (!delivery->demands || !delivery->placements)
        return fail_memory(err);
    TRY(check_patch_count(outputs, sample, err));
    TRY(check_destinations(outputs->endpoints, sample, err));
    bool is_first = true;
    for (size_t i = 0; i < sample->count; i++) {
        const struct value *value = sample->values[i];
        if (value->is_hidden)
            continue;
        TRY(place(outputs, sample, value,
                  destination_find(outputs->endpoints, value->key, is_first), is_split, delivery,
                  err));
        is_first = false;
    }
    for (const struct saved_value *saved = sample->saved; saved; saved = saved->earlier)
        TRY(place_saved(outputs, saved, delivery, err));
    return CORELANE_OK;
}

corelane_status outputs_list(struct outputs *outputs, const struct delivery *delivery,
                             struct block block, char *block_data, corelane_error *err) {
    for (size_t i = 0; i < delivery->count; i++) {
        struct output *output = &delivery->placements[i].output;
        if (delivery->placements[i].is_in_block) {
            output->view.data =
                outputs->block_bytes <= block.bytes ? block_data + output->block.offset : NULL;
            output->block.segment = block.segment;
            output->block.offset += block.offset;
        }
        if (outputs->scope->task.mode == TASK_PLAN)
            output->place = PLACE_NONE;
        if (!delivery->placements[i].is_unlisted)
            writer_add(outputs->list, output, sizeof *output);
    }
    if (outputs->list->size / sizeof(struct output) > MAX_OUTPUTS)
        return fail(err, CORELANE_INVALID, "a job can have at most %d outputs", MAX_OUTPUTS);
    return outputs->list->failed ? fail_memory(err) : CORELANE_OK;
}

void delivery_close(struct delivery *delivery) {
    for (size_t i = 0; i < delivery->count; i++)
        sink_close(delivery->demands[i].sink);
}

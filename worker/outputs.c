/* Gives each output its place, in the frame, shared memory or a file, and writes it there. */
#include <limits.h>
#include <stdio.h>

#include "kernels/io/convert.h"
#include "kernels/pointwise/stage.h"
#include "proto/clock.h"
#include "worker/chain.h"

bool outputs_want_float32(const struct chain *chain, const char *key, const corelane_view *view) {
    return chain->task.has_float32_volumes && view->ndim == 4 && !view->is_label &&
           view->dtype != CORELANE_FLOAT32 && !key_is_private(key);
}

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

static corelane_status place_in_memory(struct chain *chain, struct output *output,
                                       corelane_error *err) {
    struct tour *tour = &chain->tour;
    uint64_t bytes = (uint64_t)view_bytes(&output->view);
    uint64_t padded = round_up(bytes, SCRATCH_ALIGNMENT);
    if (bytes == 0 || (chain->parts == 1 && tour->inline_bytes + padded <= INLINE_MAX_BYTES)) {
        tour->inline_bytes += padded;
        output->view.data = zone_alloc(chain->zone, bytes, 1);
        output->place = PLACE_INLINE;
        output->bytes = (struct span){output->view.data, bytes};
        return output->view.data ? CORELANE_OK : fail_memory(err);
    }
    const struct block *block = &chain->dispatch->block;
    uint64_t offset = tour->block_bytes;
    tour->block_bytes += padded;
    tour->is_dry |= tour->block_bytes > block->bytes;
    output->view.data = tour->is_dry ? NULL : chain->block + offset;
    output->place = PLACE_SHARED;
    output->block = (struct block){block->segment, block->offset + offset, bytes};
    return CORELANE_OK;
}

corelane_status outputs_place(struct chain *chain, const struct sample *sample, struct value *value,
                              bool is_first, corelane_error *err) {
    struct placement *placement = value->placement = zone_alloc(chain->zone, 1, sizeof *placement);
    if (!placement)
        return fail_memory(err);
    struct output *output = &placement->output;
    output->key = value->key;
    output->patch = sample->patch;
    output->view = value->view;
    view_set_contiguous(&output->view);
    if (value->origin)
        output->origin = *value->origin;
    const struct endpoint *destination = destination_find(chain, value->key, is_first);
    if (destination && destination->ref->kind == REF_FILE) {
        placement->file = destination;
        return CORELANE_OK;
    }
    if (destination && place_in_destination(destination, sample, output))
        return CORELANE_OK;
    if (destination && !destination->ref->is_optional)
        return refuse_destination(destination, sample, output, err);
    placement->is_dropped = value->is_hidden || (!destination && chain->task.only_destinations);
    return placement->is_dropped ? CORELANE_OK : place_in_memory(chain, output, err);
}

/* Puts the patch's number before the suffix: scan.nii.gz becomes scan_0.nii.gz. */
static corelane_status name_patch(const char *path, int32_t patch, char *name,
                                  corelane_error *err) {
    size_t stem = sink_stem_length(path);
    if (snprintf(name, PATH_MAX, "%.*s_%" PRId32 "%s", (int)stem, path, patch, path + stem) >=
        PATH_MAX)
        return fail(err, CORELANE_IO, "the path is too long: %s", path);
    return CORELANE_OK;
}

static corelane_status save(struct chain *chain, struct value *value, corelane_error *err) {
    const struct endpoint *file = value->placement->file;
    const char *path = file->ref->paths[0];
    char patch_path[PATH_MAX];
    if (value->placement->output.patch >= 0) {
        TRY(name_patch(path, value->placement->output.patch, patch_path, err));
        path = patch_path;
    }
    TRY(value_settle(chain, value, false, err));
    TRY(value_read(chain, value, NULL, err));
    corelane_threads *threads = chain->shop->threads;
    corelane_view view = value->view;
    struct sink *sink;
    TRY(sink_open(path, &view, NULL, file->file_args, corelane_threads_count(threads), &sink, err));
    const struct sink_info *info = sink_info(sink);
    for (int i = 0; i < view.ndim; i++) {
        view.shape[i] = value->view.shape[info->order[i]];
        view.strides[i] = value->view.strides[info->order[i]];
    }
    corelane_view slab = view;
    slab.dtype = info->dtype;
    view_set_contiguous(&slab);
    bool is_direct = view.dtype == slab.dtype && view_is_contiguous(&view);
    size_t slab_bytes = is_direct ? 0 : round_up(view_bytes(&slab), 64);
    struct piece piece;
    char *scratch = chain_take_scratch(chain, &piece, slab_bytes + info->scratch_bytes);
    corelane_status status = CORELANE_OK;
    chain->tour.is_indivisible = true;
    if (!chain->tour.is_dry) {
        uint64_t start_ns = clock_now_ns();
        job_note_progress(chain, ACCOUNT_SAVE, &(struct value){.path = path});
        view.data = value_data(chain, value);
        slab.data = is_direct ? view.data : scratch;
        if (!is_direct)
            convert_copy(&view, &slab, threads);
        status = sink_begin(sink, scratch + slab_bytes, err);
        if (status == CORELANE_OK)
            status = sink_write_slab(sink, slab.data, corelane_view_count(&slab), threads, err);
        if (status == CORELANE_OK)
            status = sink_commit(sink, threads, err);
        job_charge(chain, ACCOUNT_SAVE, start_ns, view_bytes(&view));
    }
    sink_close(sink);
    scratch_give(&chain->shop->scratch, &piece);
    return status;
}

static corelane_status finish_value(struct chain *chain, const struct sample *sample,
                                    struct value *value, bool is_first, corelane_error *err) {
    if (!value->placement) {
        if (outputs_want_float32(chain, value->key, &value->view))
            TRY(value_add_stage(chain, value, &(struct stage){STAGE_CAST, CORELANE_FLOAT32}, NULL,
                                err));
        TRY(outputs_place(chain, sample, value, is_first, err));
        value->pending.is_delivered = !value->placement->file;
        if (value->placement->file)
            TRY(save(chain, value, err));
        else if (!value->placement->is_dropped)
            TRY(value_write(chain, value, &value->placement->output.view, err));
    }
    struct output *output = &value->placement->output;
    if (chain->task.mode == TASK_PLAN)
        output->place = PLACE_NONE;
    if (!value->placement->is_dropped)
        writer_add(&chain->tour.outputs, output, sizeof *output);
    return chain->tour.outputs.failed ? fail_memory(err) : CORELANE_OK;
}

corelane_status outputs_finish(struct chain *chain, struct sample *sample, corelane_error *err) {
    for (size_t i = 0; i < chain->task.destination_count; i++) {
        const struct ref *ref = &chain->task.destinations[i];
        struct value *value;
        if (ref->key && !ref->is_optional && sample_require(sample, ref->key, &value, err)) {
            error_prefix(err, "a destination has no output");
            return err->status;
        }
    }
    struct value *end = sample->values + sample->count;
    for (struct value *value = sample->values; value < end; value++)
        if (value->is_hidden)
            value_release(chain, value);
    bool is_first = true;
    for (struct value *value = sample->values; value < end; value++) {
        if (value->is_hidden)
            continue;
        TRY(finish_value(chain, sample, value, is_first, err));
        value_release(chain, value);
        is_first = false;
    }
    return CORELANE_OK;
}

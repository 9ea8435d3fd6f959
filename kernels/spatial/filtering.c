#include "kernels/spatial/filtering.h"

#include <math.h>

#include "kernels/pointwise/stage.h"

struct filtering {
    int64_t count; /* 1 for all channels, or one for each */
    struct resampler resamplers[];
};

/* The channels of a box that share a resampler. */
struct filtered_part {
    corelane_view in, out;
    corelane_box in_box, box;
    struct spatial_task task;
};

/* Describes the part that begins at `channel`. */
static const struct resampler *part_at(const corelane_work *work, int64_t channel,
                                       struct filtered_part *part) {
    static const struct pass nothing = {0};
    const struct filtering *filtering = work->context;
    *part = (struct filtered_part){
        *work->inputs[0],
        *work->outputs[0],
        *work->input_boxes[0],
        *work->box,
        {&part->in, &part->out, &part->in_box, &part->box, &nothing, work->threads, work->scratch}};
    if (filtering->count == 1)
        return filtering->resamplers;
    part->in_box.begin[0] = part->box.begin[0] = channel;
    part->in_box.end[0] = part->box.end[0] = channel + 1;
    view_narrow(&part->in, work->input_boxes[0], &part->in_box);
    view_narrow(&part->out, work->box, &part->box);
    return &filtering->resamplers[channel];
}

static size_t scratch_bytes(const corelane_work *work) {
    struct filtered_part part;
    size_t most = 0;
    for (int64_t channel = work->box->begin[0]; channel < work->box->end[0];
         channel = part.box.end[0]) {
        size_t bytes = resampler_scratch_bytes(part_at(work, channel, &part), &part.task);
        most = bytes > most ? bytes : most;
    }
    return most;
}

static corelane_status run(const corelane_work *work, corelane_error *err) {
    (void)err;
    struct filtered_part part;
    for (int64_t channel = work->box->begin[0]; channel < work->box->end[0];
         channel = part.box.end[0])
        resampler_run(part_at(work, channel, &part), &part.task);
    return CORELANE_OK;
}

static corelane_status start_stencil(corelane_step *step, int64_t count, corelane_stencil *stencil,
                                     struct filtering **filtering, corelane_error *err) {
    *filtering =
        corelane_step_memory(step, sizeof **filtering + (size_t)count * sizeof(struct resampler));
    *stencil =
        (corelane_stencil){sizeof *stencil, CORELANE_FLOAT32,      .kind = CORELANE_KIND_IMAGE,
                           .run = run,      .context = *filtering, .scratch_bytes = scratch_bytes};
    return *filtering ? CORELANE_OK : fail_memory(err);
}

static corelane_status add_resampler(const corelane_view *in, const struct resampling *resampling,
                                     corelane_stencil *stencil, struct filtering *filtering,
                                     corelane_error *err) {
    struct resampler *resampler = &filtering->resamplers[filtering->count++];
    for (int i = 0; i < in->ndim - 1; i++) {
        const struct axis_map *map = &resampling->maps[i];
        int64_t halo =
            axis_map_blur_radius(map) + (map->coarse_length ? 2 * axis_map_width(map) : 0);
        stencil->halo[i + 1] = max_i64(stencil->halo[i + 1], halo);
    }
    TRY(resampler_plan(resampler, resampling, in, &(corelane_view){0}, err));
    stencil->cost_ns = fmax(stencil->cost_ns, resampler_cost_ns(resampler, &(corelane_box){0}, 0));
    return CORELANE_OK;
}

corelane_status filtering_plan(corelane_step *step, const struct resampling *resampling,
                               corelane_error *err) {
    corelane_stencil stencil;
    struct filtering *filtering;
    TRY(start_stencil(step, 1, &stencil, &filtering, err));
    TRY(add_resampler(step->inputs[0], resampling, &stencil, filtering, err));
    return corelane_step_stencil(step, &stencil, err);
}

corelane_status filtering_plan_channels(corelane_step *step, const corelane_arg *prob,
                                        const corelane_arg *channel_prob, filtering_fn *describe,
                                        corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    TRY(spatial_check_input(in, err));
    if (in->is_label)
        return fail(err, CORELANE_INVALID, "it would blend the categories of a label");
    if (in->shape[0] > FILTERING_MAX_CHANNELS)
        return fail(err, CORELANE_INVALID,
                    "the input has %" PRId64 " channels, but the limit is %d", in->shape[0],
                    FILTERING_MAX_CHANNELS);
    corelane_stencil stencil;
    struct filtering *filtering;
    TRY(start_stencil(step, in->shape[0], &stencil, &filtering, err));
    bool is_skipped = draw_skip(step, prob), changes = false;
    for (int64_t channel = 0; channel < in->shape[0] && !is_skipped; channel++) {
        struct resampling resampling;
        resampling_init(&resampling, in, stencil.dtype);
        if (!draw_skip(step, channel_prob))
            describe(step, resampling.maps);
        for (int i = 0; i < SPATIAL_MAX_AXES; i++)
            changes |= !axis_map_is_identity(&resampling.maps[i]);
        TRY(add_resampler(in, &resampling, &stencil, filtering, err));
    }
    return changes ? corelane_step_stencil(step, &stencil, err)
                   : stage_plan_cast(step, stencil.dtype, err);
}

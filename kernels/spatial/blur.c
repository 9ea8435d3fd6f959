#include "kernels/spatial/blur.h"

corelane_status blur_check_input(const corelane_view *in, bool blends_labels, corelane_error *err) {
    if (in->is_label && !blends_labels)
        return fail(err, CORELANE_INVALID, "a blur would blend the categories of a label");
    return spatial_check_input(in, err);
}

static struct spatial_task task_of(const corelane_work *work) {
    static const struct pass nothing = {0};
    return (struct spatial_task){work->inputs[0], work->outputs[0], work->input_boxes[0], work->box,
                                 &nothing,        work->threads,    work->scratch};
}

static size_t scratch_bytes(const corelane_work *work) {
    struct spatial_task task = task_of(work);
    return resampler_scratch_bytes(work->context, &task);
}

static corelane_status run(const corelane_work *work, corelane_error *err) {
    (void)err;
    struct spatial_task task = task_of(work);
    resampler_run(work->context, &task);
    return CORELANE_OK;
}

corelane_status blur_plan(corelane_step *step, const double *sigmas, const corelane_arg *approx,
                          corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    struct resampler *resampler = corelane_step_memory(step, sizeof *resampler);
    if (!resampler)
        return fail_memory(err);
    corelane_stencil stencil = {
        sizeof stencil, CORELANE_FLOAT32,     .kind = CORELANE_KIND_IMAGE,
        .run = run,     .context = resampler, .scratch_bytes = scratch_bytes};
    struct resampling resampling;
    resampling_init(&resampling, in, stencil.dtype);
    for (int i = 0; i < in->ndim - 1; i++) {
        resampling.maps[i].sigma = sigmas[i];
        resampling.maps[i].approx = (enum approx)approx->integer;
        stencil.halo[i + 1] = axis_map_blur_radius(&resampling.maps[i]);
    }
    TRY(resampler_plan(resampler, &resampling, in, &(corelane_view){0}, err));
    stencil.cost_ns = resampler_cost_ns(resampler, &(corelane_box){0}, 0);
    return corelane_step_stencil(step, &stencil, err);
}

#include "kernels/post/ensemble.h"

#include "kernels/spatial/rows.h"

#define MAX_MODELS 1024

const corelane_port ensemble_inputs[] = {{"predictions", "Any number, of one shape."}, {NULL}};
const corelane_port ensemble_outputs[] = {{"output", "It has the first one's affine."}, {NULL}};

static corelane_status plan_join(corelane_step *step, struct ensemble *ensemble,
                                 corelane_error *err) {
    const corelane_view *first = step->inputs[0];
    corelane_dtype dtype = first->dtype;
    for (const corelane_view *const *in = step->inputs; *in; in++, ensemble->models++) {
        if (!view_same_shape(first, *in))
            return fail(err, CORELANE_INVALID, "the predictions have the shapes %s and %s",
                        shape_text(first->ndim, first->shape).text,
                        shape_text((*in)->ndim, (*in)->shape).text);
        dtype = dtype_common(dtype, (*in)->dtype);
    }
    ensemble->channels = first->shape[0];
    return corelane_step_join(step, 0, dtype, err);
}

static corelane_status plan_unstacking(corelane_step *step, corelane_error *err) {
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    for (int axis = 1; axis < map.ndim; axis++)
        corelane_map_swap(&map, axis - 1, axis);
    map.ndim--;
    return corelane_step_map(step, &map, err);
}

corelane_status ensemble_plan(corelane_step *step, corelane_plan_fn *plan, corelane_error *err) {
    struct ensemble *ensemble = step->state;
    const corelane_view *in = step->inputs[0];
    if (step->round == 0) {
        if (in->ndim == 0 || corelane_view_count(in) == 0)
            return fail(err, CORELANE_INVALID, "a prediction of shape %s has no channels or values",
                        shape_text(in->ndim, in->shape).text);
        *ensemble = (struct ensemble){0};
        if (!step->inputs[1])
            *ensemble = (struct ensemble){in->shape[0], 1, true};
        ensemble->first_dtype = in->dtype;
        step->continues = true;
        return ensemble->is_stacked ? CORELANE_OK : plan_join(step, ensemble, err);
    }
    if (ensemble->models > MAX_MODELS)
        return fail(err, CORELANE_INVALID, "%" PRId64 " predictions are over the limit of %d",
                    ensemble->models, MAX_MODELS);
    step->continues = step->round == 1 && ensemble->is_stacked;
    return step->round == 1 ? plan(step, err) : plan_unstacking(step, err);
}

corelane_status ensemble_plan_stencil(corelane_step *step, corelane_dtype dtype, int64_t channels,
                                      corelane_kind kind, corelane_work_fn *run,
                                      corelane_error *err) {
    struct ensemble *context = corelane_step_memory(step, sizeof *context);
    if (!context)
        return fail_memory(err);
    *context = *(const struct ensemble *)step->state;
    double terms = (double)step->inputs[0]->shape[0] / (double)channels;
    corelane_stencil stencil = {sizeof stencil,
                                dtype,
                                channels,
                                .kind = kind,
                                .run = run,
                                .context = context,
                                .cost_ns = ENSEMBLE_TERM_NS * terms,
                                .scratch_bytes = channel_rows_scratch_bytes};
    return corelane_step_stencil(step, &stencil, err);
}

void ensemble_sum(const struct channel_rows *rows, int64_t channel, const float *weights,
                  float *out) {
    const struct ensemble *ensemble = rows->work->context;
    struct mix mix = {CORELANE_FLOAT32,
                      rows->count,
                      (const char *)rows->in[channel],
                      ensemble->channels * channel_rows_stride(rows),
                      .plane_weights = weights,
                      .planes = (int)ensemble->models,
                      .end = 1};
    mix_kernels_for(isa_current())->mix(&mix, (char *)out, 0);
}

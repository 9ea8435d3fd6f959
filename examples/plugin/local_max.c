/* A plug-in with one operation, example.local_max. Build it like gamma.c.
 *
 * It is a stencil: each element depends on its neighbours. It plans in rounds: a cast, and then one
 * stencil for each spatial axis. */
#include <corelane_plugin.h>
#include <math.h>

enum { RADIUS };

static const corelane_arg_info params[] = {
    [RADIUS] = {.name = "radius",
                .type = CORELANE_ARG_INTEGER,
                .fallback = "1",
                .help = "How far to look along each spatial axis.",
                .flags = CORELANE_ARG_BARE | CORELANE_ARG_RANGE,
                .max = 1000},
    {NULL},
};

/* `view` holds `box`, and `index` counts from the start of the whole tensor. */
static float *element(const corelane_view *view, const corelane_box *box, const int64_t *index) {
    char *at = view->data;
    for (int axis = 0; axis < view->ndim; axis++)
        at += (index[axis] - box->begin[axis]) * view->strides[axis];
    return (float *)at;
}

static corelane_status run(const corelane_work *work, corelane_error *err) {
    (void)err;
    const corelane_view *in = work->inputs[0], *out = work->outputs[0];
    const corelane_box *held = work->input_boxes[0];
    int along = *(const int *)work->context;
    int64_t radius = work->args[RADIUS]->integer, count = corelane_view_count(out);
    for (int64_t i = 0; i < count; i++) {
        int64_t index[CORELANE_MAX_DIMS] = {0}, rest = i;
        for (int axis = out->ndim - 1; axis >= 0; rest /= out->shape[axis--])
            index[axis] = work->box->begin[axis] + rest % out->shape[axis];
        float *result = element(out, work->box, index), largest = NAN;
        int64_t middle = index[along];
        for (index[along] = middle - radius; index[along] <= middle + radius; index[along]++)
            if (index[along] >= held->begin[along] && index[along] < held->end[along])
                largest = fmaxf(largest, *element(in, held, index));
        *result = largest;
    }
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    step->continues = step->round + 1 < step->inputs[0]->ndim;
    if (step->round == 0) {
        const corelane_stage cast = {.size = sizeof cast, .dtype = CORELANE_FLOAT32};
        return corelane_step_stage(step, &cast, err);
    }
    int *along = corelane_step_memory(step, sizeof *along);
    if (!along)
        return corelane_fail(err, CORELANE_NO_MEMORY, "out of memory");
    *along = step->round;
    corelane_stencil stencil = {
        .size = sizeof stencil,
        .dtype = CORELANE_FLOAT32,
        .run = run,
        .context = along,
        .cost_ns = 20 + 10 * (double)step->args[RADIUS]->integer,
    };
    stencil.halo[*along] = step->args[RADIUS]->integer;
    return corelane_step_stencil(step, &stencil, err);
}

static const corelane_operation local_max = {
    .size = sizeof local_max,
    .name = "example.local_max",
    .help = "Gives each element the largest value in the cube around it, as float32.",
    .kind = CORELANE_OP_INTENSITY,
    .params = params,
    .plan = plan,
};

CORELANE_OPERATIONS(&local_max);

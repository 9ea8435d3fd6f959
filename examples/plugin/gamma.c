/* A plug-in with one operation, example.gamma. Build and use it with:
 *
 *     cc -O2 -shared -fPIC gamma.c -o gamma.so $(pkg-config --cflags corelane) -lm
 *     CORELANE_PLUGINS=gamma.so corelane example.gamma in.npy -o out.npy --gamma 0.5
 */
#include <corelane_plugin.h>
#include <math.h>

enum { GAMMA };
enum { UNIT_ELEMENTS = 16384 };

static corelane_status plan(corelane_call *call, corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    if (in->dtype != CORELANE_FLOAT32)
        return corelane_fail(err, CORELANE_INVALID, "the input must be float32; cast it first");
    /* With these two, a large job is shared out among the pool's workers. */
    call->extent = (corelane_view_count(in) + UNIT_ELEMENTS - 1) / UNIT_ELEMENTS;
    call->cost_ns = 10 * (double)corelane_view_count(in);
    return corelane_call_output(call, 0, CORELANE_FLOAT32, in->ndim, in->shape, err);
}

static void run_unit(void *context, int64_t index, int thread) {
    (void)thread;
    const corelane_call *call = context;
    const float *in = call->inputs[0]->data;
    float *out = call->outputs[0]->data, gamma = (float)call->args[GAMMA]->number;
    int64_t first = (call->begin + index) * UNIT_ELEMENTS;
    int64_t count = corelane_view_count(call->inputs[0]);
    for (int64_t i = first; i < first + UNIT_ELEMENTS && i < count; i++)
        out[i] = copysignf(powf(fabsf(in[i]), gamma), in[i]);
}

static corelane_status run(corelane_call *call, corelane_error *err) {
    (void)err;
    corelane_parallel(call->threads, call->end - call->begin, run_unit, call);
    return CORELANE_OK;
}

static const corelane_arg_info params[] = {
    [GAMMA] = {.name = "gamma",
               .type = CORELANE_ARG_NUMBER,
               .fallback = "2",
               .help = "The exponent.",
               .flags = CORELANE_ARG_BARE | CORELANE_ARG_POSITIVE},
    {NULL},
};

static const corelane_op gamma_op = {
    .name = "example.gamma",
    .help = "Raises each value's size to a power, and keeps its sign.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OP_CONTIGUOUS,
    .params = params,
    .plan = plan,
    .run = run,
};

CORELANE_PLUGIN(&gamma_op);

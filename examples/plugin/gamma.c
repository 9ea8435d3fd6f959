/* A plug-in with one operation, example.gamma. Build and use it with:
 *
 *     cc -O2 -shared -fPIC gamma.c -o gamma.so $(pkg-config --cflags corelane) -lm
 *     CORELANE_PLUGINS=gamma.so corelane example.gamma in.npy -o out.npy --gamma 0.5
 *
 * It is a stage: a function of each element alone. The worker casts the input, runs it in one pass
 * with its neighbours, and calls it only for the elements that later steps need. */
#include <corelane_plugin.h>
#include <math.h>

enum { GAMMA };

static const corelane_arg_info params[] = {
    [GAMMA] = {.name = "gamma",
               .type = CORELANE_ARG_NUMBER,
               .fallback = "2",
               .help = "The exponent.",
               .flags = CORELANE_ARG_BARE | CORELANE_ARG_POSITIVE},
    {NULL},
};

static void raise_row(const double *constants, const void *x, const void *y, void *out,
                      int64_t count) {
    (void)y;
    const float *from = x;
    float *to = out, gamma = (float)constants[0];
    for (int64_t i = 0; i < count; i++)
        to[i] = copysignf(powf(fabsf(from[i]), gamma), from[i]);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_stage stage = {
        .size = sizeof stage,
        .dtype = CORELANE_FLOAT32,
        .row = raise_row,
        .constants = &step->args[GAMMA]->number,
        .constant_count = 1,
        .cost_ns = 10,
    };
    return corelane_step_stage(step, &stage, err);
}

static const corelane_operation gamma_operation = {
    .size = sizeof gamma_operation,
    .name = "example.gamma",
    .help = "Raises each value's size to a power, and keeps its sign. Gives float32.",
    .kind = CORELANE_OP_INTENSITY,
    .params = params,
    .plan = plan,
};

CORELANE_OPERATIONS(&gamma_operation);

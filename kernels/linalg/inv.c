/* An inverse is the solution of a x = 1. */
#include "kernels/linalg/batch.h"
#include "kernels/linalg/problem_step.h"
#include "kernels/linalg/solve.h"

enum { ON_SINGULAR };
enum { OUT_INVERSE, OUT_STATUS };

static const corelane_port inputs[] = {SQUARE_PORT, {NULL}};
static const corelane_port outputs[] = {
    {"inverse", "Has the shape of a."},
    {"status", "int32 for each matrix of a: 0 done, 1 singular, 2 non-finite.", true},
    {NULL}};
static const corelane_arg_info params[] = {[ON_SINGULAR] = ON_SINGULAR_PARAM, {NULL}};

struct inversion {
    corelane_whole solving;
    corelane_view identity;
};

/* The work as `solve` takes it. */
struct solve_work {
    corelane_work work;
    corelane_arg vector;
    const corelane_arg *args[2];
    const corelane_view *inputs[3], *outputs[4];
};

static void translate(const struct inversion *inversion, const corelane_work *given,
                      struct solve_work *to) {
    *to =
        (struct solve_work){*given,
                            .args = {&to->vector, given->args[ON_SINGULAR]},
                            {given->inputs[0], &inversion->identity},
                            {given->outputs[OUT_INVERSE], NULL, NULL, given->outputs[OUT_STATUS]}};
    to->work.context = inversion->solving.context;
    to->work.args = to->args;
    to->work.inputs = to->inputs;
    to->work.outputs = to->outputs;
}

static corelane_status run(const corelane_work *given, corelane_error *err) {
    const struct inversion *inversion = given->context;
    struct solve_work solving;
    translate(inversion, given, &solving);
    return inversion->solving.run(&solving.work, err);
}

static int64_t phase_extent(const void *context, int32_t phase) {
    const corelane_whole *solving = &((const struct inversion *)context)->solving;
    return solving->phase_extent(solving->context, phase);
}

/* Each row starts one element earlier in a line of zeros, which has a 1 in its middle. */
static corelane_status make_identity(corelane_step *step, corelane_dtype dtype, int64_t n,
                                     corelane_view *identity, corelane_error *err) {
    TRY(corelane_view_init(identity, NULL, dtype, 2, (int64_t[]){n, n}, err));
    char *line = corelane_step_memory(step, (size_t)((2 * n + 1) * real_bytes(dtype)));
    if (!line)
        return fail_memory(err);
    identity->data = line + n * real_bytes(dtype);
    identity->strides[0] = -real_bytes(dtype);
    matrix_set(dtype, (struct matrices){identity->data}, 0, 0, 1);
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *a = step->inputs[0];
    TRY(batch_check_square(a, err));
    int leading = a->ndim - 2;
    corelane_view *out[OUT_STATUS + 1];
    TRY(batch_output(step, OUT_INVERSE, a->dtype, a->ndim, a->shape, 0, NULL, &out[OUT_INVERSE],
                     err));
    TRY(batch_output(step, OUT_STATUS, CORELANE_INT32, leading, a->shape, 0, NULL, &out[OUT_STATUS],
                     err));
    struct inversion *inversion = corelane_step_memory(step, sizeof *inversion);
    if (!inversion)
        return fail_memory(err);
    TRY(make_identity(step, a->dtype, a->shape[leading], &inversion->identity, err));
    struct solve_work solving;
    translate(inversion,
              &(corelane_work){sizeof(corelane_work), .args = step->args, .inputs = step->inputs,
                               .outputs = (const corelane_view *const *)out},
              &solving);
    TRY(solve_describe(step, &solving.work, &inversion->solving, err));
    corelane_whole whole = inversion->solving;
    whole.run = run;
    whole.context = inversion;
    whole.phase_extent = whole.phase_extent ? phase_extent : NULL;
    return corelane_step_whole(step, &whole, err);
}

const corelane_operation op_inv = {
    .size = sizeof(corelane_operation),
    .name = "inv",
    .help = "Gives the inverse, by LU with partial pivoting. To apply it to something, solve is "
            "faster and more exact." PROBLEM_HELP,
    .kind = CORELANE_OP_OPERANDS,
    .flags = CORELANE_OPERATION_FLOATS,
    .inputs = inputs,
    .outputs = outputs,
    .params = params,
    .plan = plan,
};

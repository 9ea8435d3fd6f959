#include <float.h>
#include <math.h>

#include "kernels/intensity/curves.h"
#include "kernels/intensity/recipe.h"

enum { NUM_CONTROL_POINTS, PROB, DTYPE };

static const corelane_arg_info params[] = {
    [NUM_CONTROL_POINTS] = {"num_control_points", CORELANE_ARG_INTEGERS, "10",
                            "How many points the curve has, or the least and the most.", NULL,
                            CORELANE_ARG_BARE | CORELANE_ARG_RANGE, 3, CURVE_MAX_POINTS},
    [PROB] = PROB_PARAM,
    [DTYPE] = KEY_DTYPE_PARAM,
    {NULL},
};

#define PIECE_COST_NS 0.04

static corelane_status check(corelane_step *step, corelane_error *err) {
    return arg_check_range(step->args[NUM_CONTROL_POINTS], params[NUM_CONTROL_POINTS].name, true,
                           err);
}

static int draw_piece_count(corelane_step *step) {
    const corelane_arg *points = step->args[NUM_CONTROL_POINTS];
    double first = points->numbers[0], last = points->numbers[points->count - 1];
    int64_t more = corelane_step_below(step, (int64_t)fabs(last - first) + 1);
    return (int)fmin(first, last) + (int)more - 1;
}

/* Each inner point moves to between the point before it, which has moved, and the next. */
static void draw_curve(corelane_step *step, double low, double range, double *constants) {
    int pieces = draw_piece_count(step);
    constants[CURVE_LOW] = low;
    constants[CURVE_PIECE_WIDTH] = fmax(range / pieces, FLT_TRUE_MIN);
    constants[CURVE_PIECE_COUNT] = pieces;
    double height = 0;
    for (int piece = 0; piece < pieces; piece++) {
        double next = piece == pieces - 1 ? 1 : draw_between(step, height, (piece + 2.0) / pieces);
        constants[CURVE_RISES + piece] = (next - height) * range;
        height = next;
    }
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const struct measures *measures = step->state;
    corelane_dtype dtype = (corelane_dtype)step->args[DTYPE]->integer;
    if (draw_skip(step, step->args[PROB]))
        return stage_plan_cast(step, dtype, err);
    if (measures->count == 0 && !step->is_estimate)
        return measure_bounds(step, NULL, err);
    double range = step->is_estimate ? 1 : (double)measures->bounds.high - measures->bounds.low;
    if (range == 0)
        return stage_plan_cast(step, dtype, err);
    warn_unless_finite(step, range);
    double constants[CURVE_RISES + CURVE_MAX_POINTS];
    draw_curve(step, measures->bounds.low, range, constants);
    corelane_stage stage = {sizeof stage,
                            dtype,
                            CORELANE_FLOAT32,
                            curve_kernels_for(isa_current())->curve,
                            constants,
                            CURVE_RISES + (int64_t)constants[CURVE_PIECE_COUNT],
                            .cost_ns = PIECE_COST_NS * constants[CURVE_PIECE_COUNT]};
    return corelane_step_stage(step, &stage, err);
}

const corelane_operation op_rand_histogram_shift = {
    .size = sizeof(corelane_operation),
    .name = "rand_histogram_shift",
    .help = "Puts the values through a random rising curve of straight pieces, which keeps the "
            "least and the greatest.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_SURVEYS | CORELANE_OPERATION_RANDOM,
    .params = params,
    .state_bytes = sizeof(struct measures),
    .check = check,
    .plan = plan,
};

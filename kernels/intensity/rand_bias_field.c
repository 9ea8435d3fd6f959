#include "kernels/intensity/curves.h"
#include "kernels/intensity/recipe.h"
#include "kernels/threads.h"

enum { DEGREE, COEFF_RANGE, PROB, DTYPE };

static const corelane_arg_info params[] = {
    [DEGREE] = {"degree", CORELANE_ARG_INTEGER, "3", "The degree of the polynomial.", NULL,
                CORELANE_ARG_RANGE, 1, BIAS_MAX_DEGREE},
    [COEFF_RANGE] = {"coeff_range", CORELANE_ARG_NUMBERS, "[0, 0.1]",
                     "The range of each coefficient: a pair, or c for [-c, c]."},
    [PROB] = PROB_PARAM,
    [DTYPE] = KEY_DTYPE_PARAM,
    {NULL},
};

#define MAX_AXES 3
#define MAX_LENGTH (1 << 24) /* up to which a float32 holds every index */
#define ELEMENT_COST_NS 0.5

/* A coefficient, times a Legendre polynomial along each spatial axis. */
struct term {
    double coefficient;
    int degrees[1 + MAX_AXES]; /* by axis */
};

/* A 2-D image gets a last axis of one element. Planes, rows and columns follow the order in memory.
 */
struct bias_field {
    int degree, plane_axis, row_axis, column_axis;
    double spacings[1 + MAX_AXES];
    int term_count;
    struct term terms[];
};

struct tile_work {
    const struct bias_field *field;
    corelane_view out;
    corelane_box box;
};

static void legendre_at(const struct bias_field *field, int axis, int64_t index, double *values) {
    double t = (double)index * field->spacings[axis] - 1;
    values[0] = 1;
    values[1] = t;
    for (int n = 1; n < field->degree; n++)
        values[n + 1] = LEGENDRE_RISE(n) * t * values[n] - LEGENDRE_FALL(n) * values[n - 1];
}

/* The terms are summed over the plane's axis once, and over the row's axis for each row. */
static void bias_plane(void *context, int64_t plane, int thread) {
    (void)thread;
    const struct tile_work *tile = context;
    const struct bias_field *field = tile->field;
    const corelane_view *out = &tile->out;
    int degree = field->degree, down = field->row_axis, across = field->column_axis;
    double values[BIAS_MAX_DEGREE + 1], sums[BIAS_MAX_DEGREE + 1][BIAS_MAX_DEGREE + 1] = {0};
    legendre_at(field, field->plane_axis, tile->box.begin[field->plane_axis] + plane, values);
    for (const struct term *term = field->terms; term < field->terms + field->term_count; term++)
        sums[term->degrees[across]][term->degrees[down]] +=
            term->coefficient * values[term->degrees[field->plane_axis]];
    const struct curve_kernels *kernels = curve_kernels_for(isa_current());
    struct bias_row row = {(float)field->spacings[across], degree};
    char *first = (char *)out->data + plane * out->strides[field->plane_axis];
    for (int64_t i = 0; i < out->shape[down]; i++, first += out->strides[down]) {
        legendre_at(field, down, tile->box.begin[down] + i, values);
        for (int n = 0; n <= degree; n++) {
            double weight = 0;
            for (int m = 0; m <= degree; m++)
                weight += sums[n][m] * values[m];
            row.weights[n] = (float)weight;
        }
        for (int64_t channel = 0; channel < out->shape[0]; channel++)
            kernels->bias(&row, tile->box.begin[across],
                          (float *)(first + channel * out->strides[0]), out->shape[across]);
    }
}

static corelane_status run(const corelane_work *work, corelane_error *err) {
    (void)err;
    struct tile_work tile = {work->context, *work->outputs[0], *work->box};
    pass_copy(work->inputs[0], &tile.out, work->threads);
    if (tile.out.ndim == MAX_AXES) {
        view_insert_axis(&tile.out, MAX_AXES);
        tile.box.begin[MAX_AXES] = 0;
    }
    double cost_ns = ELEMENT_COST_NS * (double)corelane_view_count(&tile.out);
    corelane_parallel(threads_for_cost(work->threads, cost_ns),
                      tile.out.shape[tile.field->plane_axis], bias_plane, &tile);
    return CORELANE_OK;
}

/* MONAI's terms: in 3-D those whose degrees add up to at most `degree`, and in 2-D those whose
 * second degree is at most the first. */
static void draw_terms(corelane_step *step, int axes, struct bias_field *field) {
    int degree = field->degree;
    for (int i = 0; i <= degree; i++)
        for (int j = 0; j <= (axes == 2 ? i : degree - i); j++)
            for (int k = 0; k <= (axes == 2 ? 0 : degree - i - j); k++)
                field->terms[field->term_count++] =
                    (struct term){draw_in_interval(step, step->args[COEFF_RANGE]), {0, i, j, k}};
}

/* Axes of one element come first, so that rows are gapless. */
static void order_axes(const corelane_view *in, struct bias_field *field) {
    int order[CORELANE_MAX_DIMS], axes[MAX_AXES] = {MAX_AXES}, count = in->ndim == MAX_AXES;
    view_axis_order(in, order);
    for (int is_long = 0; is_long <= 1; is_long++)
        for (int i = 0; i < in->ndim; i++)
            if (order[i] > 0 && (in->shape[order[i]] > 1) == is_long)
                axes[count++] = order[i];
    field->plane_axis = axes[0];
    field->row_axis = axes[1];
    field->column_axis = axes[2];
}

static corelane_status plan_field(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    int degree = (int)step->args[DEGREE]->integer;
    size_t most_terms = (size_t)((degree + 1) * (degree + 2) * (degree + 3) / 6);
    struct bias_field *field =
        corelane_step_memory(step, sizeof *field + most_terms * sizeof(struct term));
    if (!field)
        return fail_memory(err);
    field->degree = degree;
    for (int axis = 1; axis < in->ndim; axis++) {
        if (in->shape[axis] > MAX_LENGTH)
            return fail(err, CORELANE_INVALID, "an axis has at most %d elements, not %" PRId64,
                        MAX_LENGTH, in->shape[axis]);
        field->spacings[axis] = 2 / (double)max_i64(in->shape[axis] - 1, 1);
    }
    draw_terms(step, in->ndim - 1, field);
    order_axes(in, field);
    corelane_stencil stencil = {sizeof stencil, CORELANE_FLOAT32, .run = run, .context = field,
                                .cost_ns = ELEMENT_COST_NS};
    return corelane_step_stencil(step, &stencil, err);
}

static corelane_status check(corelane_step *step, corelane_error *err) {
    return arg_check_range(step->args[COEFF_RANGE], params[COEFF_RANGE].name, true, err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    corelane_dtype *dtype = step->state;
    if (in->ndim != 3 && in->ndim != 4)
        return fail(err, CORELANE_INVALID,
                    "it needs channels and 2 or 3 spatial axes, but the shape is %s",
                    shape_text(in->ndim, in->shape).text);
    if (step->round == 0)
        *dtype = (corelane_dtype)step->args[DTYPE]->integer;
    if (step->round > 0 || draw_skip(step, step->args[PROB]))
        return stage_plan_cast(step, *dtype, err);
    step->continues = true;
    return plan_field(step, err);
}

const corelane_operation op_rand_bias_field = {
    .size = sizeof(corelane_operation),
    .name = "rand_bias_field",
    .help = "Multiplies every channel by a smooth field, as an MR coil does: e to the power of a "
            "random sum of Legendre polynomials.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .state_bytes = sizeof(corelane_dtype),
    .check = check,
    .plan = plan,
};

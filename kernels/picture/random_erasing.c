#include <math.h>

#include "kernels/picture/edit.h"
#include "kernels/pointwise/rows.h"

enum { P, SCALE, RATIO, VALUE, NOISE };
enum { ATTEMPTS = 10, NOISE_LENGTH = 1024 };

#define COPY_COST_NS 0.1

static const corelane_arg_info params[] = {
    [P] = CHANCE_PARAM("0.5", CORELANE_ARG_BARE),
    [SCALE] = {"scale", CORELANE_ARG_NUMBERS, "[0.02, 0.33]",
               "The bounds of the box's area, as a share of the picture's.", NULL,
               CORELANE_ARG_RANGE, 0, 1},
    [RATIO] = {"ratio", CORELANE_ARG_NUMBERS, "[0.3, 3.3]",
               "The bounds of its height over its width.", NULL, CORELANE_ARG_POSITIVE},
    [VALUE] = {"value", CORELANE_ARG_NUMBERS, "0",
               "What fills it: one value, or one for each channel."},
    [NOISE] = {"noise", CORELANE_ARG_BOOL, "false",
               "Fills the box with standard normal noise instead, as torchvision's value "
               "\"random\" does."},
    {NULL},
};

struct erasure {
    corelane_box box;
    uint64_t key;
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    TRY(picture_check_range(step->args[SCALE], "scale", err));
    return picture_check_range(step->args[RATIO], "ratio", err);
}

/* Writes values that lie at these strides to a part of the work's output. */
static void write_part(const corelane_work *work, const corelane_box *part, corelane_dtype dtype,
                       const void *values, const int64_t strides[3]) {
    corelane_view to = *work->outputs[0];
    view_narrow(&to, work->box, part);
    corelane_view from = to;
    from.dtype = dtype;
    from.data = (void *)values;
    for (int axis = 0; axis < 3; axis++)
        from.strides[axis] = strides[axis];
    pass_copy(&from, &to, NULL);
}

/* Each pixel's number is its place in the erased box, in C order. */
static void write_noise(const corelane_work *work, const corelane_box *part) {
    const struct erasure *erasure = work->context;
    const corelane_box *all = &erasure->box;
    float noise[NOISE_LENGTH];
    struct box_grid grid;
    for (box_grid_start(&grid, part, 3, (const int[]){0, 1, 2},
                        (const int64_t[]){1, 1, NOISE_LENGTH});
         box_grid_next(&grid);) {
        int64_t first = 0;
        for (int axis = 0; axis < 3; axis++)
            first = first * box_length(all, axis) + grid.cell.begin[axis] - all->begin[axis];
        math_kernels_for(isa_current())
            ->normal(erasure->key, first, 1, noise, box_length(&grid.cell, 2));
        write_part(work, &grid.cell, CORELANE_FLOAT32, noise,
                   (const int64_t[]){0, 0, sizeof(float)});
    }
}

static corelane_status run(const corelane_work *work, corelane_error *err) {
    (void)err;
    const corelane_arg *value = work->args[VALUE];
    corelane_box part = ((const struct erasure *)work->context)->box;
    box_intersect(&part, work->box, 3);
    pass_copy(work->inputs[0], work->outputs[0], work->threads);
    if (box_count(&part, 3) == 0)
        return CORELANE_OK;
    int64_t step = value->count > 1;
    if (work->args[NOISE]->flag)
        write_noise(work, &part);
    else
        write_part(work, &part, CORELANE_FLOAT64, value->numbers + step * part.begin[0],
                   (const int64_t[]){step * (int64_t)sizeof(double), 0, 0});
    return CORELANE_OK;
}

/* Draws boxes until one fits. Failing that, gives an empty one. */
static corelane_box draw_box(corelane_step *step) {
    const int64_t *shape = step->inputs[0]->shape;
    const double *scale = step->args[SCALE]->numbers, *ratio = step->args[RATIO]->numbers;
    corelane_box box = {0};
    for (int attempt = 0; attempt < ATTEMPTS && box.end[0] == 0; attempt++) {
        double area = (double)(shape[1] * shape[2]) * draw_between(step, scale[0], scale[1]);
        double aspect = exp(draw_between(step, log(ratio[0]), log(ratio[1])));
        const double sides[] = {rint(sqrt(area * aspect)), rint(sqrt(area / aspect))};
        if (!(sides[0] < (double)shape[1] && sides[1] < (double)shape[2]))
            continue;
        box.end[0] = shape[0];
        for (int axis = 1; axis <= 2; axis++) {
            int64_t side = (int64_t)sides[axis - 1];
            box.begin[axis] = corelane_step_below(step, shape[axis] - side + 1);
            box.end[axis] = box.begin[axis] + side;
        }
    }
    return box;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    size_t count = step->args[VALUE]->count;
    TRY(picture_check_input(step, err));
    if (count != 1 && count != (size_t)in->shape[0])
        return fail(err, CORELANE_INVALID, "value has %zu numbers for %" PRId64 " channels", count,
                    in->shape[0]);
    TRY(border_check_values(in->dtype, step->args[VALUE], "value", err));
    if (draw_skip(step, step->args[P]))
        return CORELANE_OK;
    struct erasure *erasure = corelane_step_memory(step, sizeof *erasure);
    if (!erasure)
        return fail_memory(err);
    erasure->box = draw_box(step);
    erasure->key = corelane_step_bits(step);
    corelane_stencil stencil = {sizeof stencil, in->dtype, .run = run, .context = erasure,
                                .cost_ns = COPY_COST_NS};
    return corelane_step_stencil(step, &stencil, err);
}

const corelane_operation op_random_erasing = {
    .size = sizeof(corelane_operation),
    .name = "random_erasing",
    .help = "Fills a random box of a picture, at random.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .check = check,
    .plan = plan,
};

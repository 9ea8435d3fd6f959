#include "kernels/picture/edit.h"
#include "kernels/pointwise/stage.h"
#include "kernels/spatial/filtering.h"

enum { KERNEL_SIZE, SIGMA };

static const corelane_arg_info params[] = {
    [KERNEL_SIZE] = {"kernel_size", CORELANE_ARG_INTEGERS, NULL,
                     "The kernel's odd width and height, or one number for both.", NULL,
                     CORELANE_ARG_BARE | CORELANE_ARG_RANGE, 1, 8 * SIGMA_MAX + 1},
    [SIGMA] = {"sigma", CORELANE_ARG_NUMBERS, "[0.1, 2.0]",
               "The deviation, or [low, high] to draw it from.", NULL,
               CORELANE_ARG_POSITIVE | CORELANE_ARG_RANGE, 0, SIGMA_MAX},
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    const corelane_arg *size = step->args[KERNEL_SIZE], *sigma = step->args[SIGMA];
    if (size->count < 1 || size->count > 2 || (int64_t)size->number % 2 == 0 ||
        (int64_t)size->numbers[size->count - 1] % 2 == 0)
        return fail(err, CORELANE_INVALID, "kernel_size needs one or two odd numbers");
    return sigma->count == 1 ? CORELANE_OK : picture_check_range(sigma, "sigma", err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    corelane_dtype *dtype = step->state;
    if (step->round > 0)
        return stage_plan(step, dtype_is_float(*dtype) ? STAGE_CAST : STAGE_ROUND, *dtype, NULL, 0,
                          err);
    const corelane_view *in = step->inputs[0];
    const corelane_arg *size = step->args[KERNEL_SIZE], *range = step->args[SIGMA];
    TRY(picture_check_input(step, err));
    if (in->is_label)
        return fail(err, CORELANE_INVALID, "a blur would blend the categories of a label");
    double sigma = draw_between(step, range->number, range->numbers[range->count - 1]);
    struct resampling resampling;
    resampling_init(&resampling, in, CORELANE_FLOAT32);
    for (int i = 0; i < 2; i++) {
        struct axis_map *map = &resampling.maps[i];
        map->blur_radius = (int64_t)size->numbers[i == 0 ? size->count - 1 : 0] / 2;
        map->sigma = map->blur_radius > 0 ? sigma : 0;
        map->approx = APPROX_NORMALIZED;
        map->blur_edge = CORELANE_EDGE_REFLECT;
    }
    *dtype = in->dtype;
    step->continues = true;
    return filtering_plan(step, &resampling, err);
}

const corelane_operation op_gaussian_blur = {
    .size = sizeof(corelane_operation),
    .name = "gaussian_blur",
    .help = "Blurs a picture by a Gaussian of a random deviation, with its edges mirrored. It "
            "keeps the type.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_RANDOM,
    .params = params,
    .state_bytes = sizeof(corelane_dtype),
    .check = check,
    .plan = plan,
};

/* MONAI blurs a draw for every element. A wide blur leaves far less detail than that, so here the
 * draws lie on a lattice, a deviation apart. Their blur has the same covariance: to 0.01% inside,
 * and to 3% at the faces. */
#include <math.h>

#include "kernels/spatial/field.h"
#include "kernels/spatial/ranges.h"

enum { SIGMA_RANGE = RANGES_SHARED, MAGNITUDE_RANGE };

#define BLUR_DEVIATIONS 3
#define LEAST_LATTICE 4

static const corelane_arg_info params[] = {
    RANGES_SHARED_PARAMS,
    [SIGMA_RANGE] = {"sigma_range", CORELANE_ARG_NUMBERS, NULL,
                     "[low, high] for the deviation of the blur, in elements.", NULL,
                     CORELANE_ARG_RANGE, 0, SIGMA_MAX},
    [MAGNITUDE_RANGE] = {"magnitude_range", CORELANE_ARG_NUMBERS, NULL,
                         "[low, high] for the factor of the blurred noise.", NULL,
                         CORELANE_ARG_RANGE, -1e9, 1e9},
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    for (int i = SIGMA_RANGE; i <= MAGNITUDE_RANGE; i++)
        TRY(arg_check_range(step->args[i], params[i].name, false, err));
    return ranges_check(step, err);
}

/* Each draw stands for the `apart` elements around it, whose sum has that many times the variance.
 */
static corelane_status build_blur(corelane_step *step, int64_t length, double sigma,
                                  struct taps *taps, corelane_error *err) {
    int64_t lattice =
        min_i64(max_i64((int64_t)ceil((double)length / fmax(sigma, 1)), LEAST_LATTICE), length);
    double apart = (double)length / (double)lattice, scale = M_SQRT1_2 / sigma;
    double radius = floor(fmax(BLUR_DEVIATIONS * sigma, 0.5) + 0.5) + 0.5;
    *taps = (struct taps){length, (int32_t)fmin(2 * radius / apart + 2, (double)lattice), INT32_MAX,
                          .high = (int32_t)lattice};
    if (!(taps->first =
              corelane_step_memory(step, (size_t)(length * (2 + taps->stride)) * sizeof(float))))
        return fail_memory(err);
    taps->count = taps->first + length;
    taps->weights = (float *)(taps->count + length);
    for (int64_t j = 0; j < length; j++) {
        double at = (double)j + 0.5;
        int64_t first = max_i64((int64_t)ceil((at - radius) / apart - 0.5), 0);
        int64_t count = min_i64((int64_t)floor((at + radius) / apart + 0.5), lattice) - first;
        for (int64_t t = 0; t < count; t++) {
            double x = at - ((double)(first + t) + 0.5) * apart;
            taps->weights[j * taps->stride + t] =
                (float)(sqrt(apart) * (erf(scale * (x + 0.5)) - erf(scale * (x - 0.5))) / 2);
        }
        taps->first[j] = (int32_t)first;
        taps->count[j] = (int32_t)count;
        taps->fewest = (int32_t)min_i64(taps->fewest, count);
        taps->most = (int32_t)max_i64(taps->most, count);
    }
    return CORELANE_OK;
}

static corelane_status bend(corelane_step *step, corelane_map *map, corelane_error *err) {
    struct field *field;
    TRY(field_new(step, map, &field, err));
    double sigma = draw_in_range(step, step->args[SIGMA_RANGE]);
    double magnitude = draw_in_range(step, step->args[MAGNITUDE_RANGE]);
    field->key = corelane_step_bits(step);
    /* A sum of uniform draws is nearly normal, and each has a variance of a third. */
    field->is_uniform = sigma <= 1;
    for (int axis = 0; axis < field->axes; axis++)
        TRY(build_blur(step, field->shape[axis], sigma, &field->taps[axis], err));
    field_scale_noise(field, field->is_uniform ? magnitude : magnitude / sqrt(3));
    field_bend(field, map);
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    TRY(spatial_require_axes(step->inputs[0], 3, err));
    return ranges_plan_elastic(step, bend, err);
}

const corelane_operation op_rand_3d_elastic = {
    .size = sizeof(corelane_operation),
    .name = "rand_3d_elastic",
    .help = "Displaces each position by blurred noise, and then warps as rand_affine does, in one "
            "resampling. The affine stays the input's, as in MONAI. There is no way back.",
    .kind = CORELANE_OP_SPATIAL,
    .flags =
        CORELANE_OPERATION_ONE_GRID | CORELANE_OPERATION_RANDOM | CORELANE_OPERATION_NEVER_LAZY,
    .params = params,
    .check = check,
    .plan = plan,
};

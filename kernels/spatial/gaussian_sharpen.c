#include "kernels/spatial/blur.h"

enum { SIGMA1, SIGMA2, ALPHA, APPROX, BLEND_LABELS };

static const corelane_arg_info params[] = {
    [SIGMA1] = {"sigma1", CORELANE_ARG_NUMBERS, "3.0",
                "The deviation of the first blur: one, or one for each spatial axis.", NULL,
                CORELANE_ARG_RANGE, 0, SIGMA_MAX},
    [SIGMA2] = {"sigma2", CORELANE_ARG_NUMBERS, "1.0", "That of the second, likewise.", NULL,
                CORELANE_ARG_RANGE, 0, SIGMA_MAX},
    [ALPHA] = {"alpha", CORELANE_ARG_NUMBER, "30.0", "The weight of the difference."},
    [APPROX] = APPROX_PARAM,
    [BLEND_LABELS] = BLUR_LABELS_PARAM,
    {NULL},
};

static corelane_status plan(corelane_step *step, corelane_error *err) {
    struct sharpening sharpening = {.alpha = step->args[ALPHA]->number};
    TRY(blur_check_input(step->inputs[0], step->args[BLEND_LABELS]->flag, err));
    for (int i = SIGMA1; i <= SIGMA2; i++)
        TRY(arg_per_axis(step->args[i], params[i].name, step->inputs[0]->ndim - 1,
                         sharpening.sigmas[i], err));
    return blur_plan_sharpening(step, &sharpening, step->args[APPROX], err);
}

const corelane_operation op_gaussian_sharpen = {
    .size = sizeof(corelane_operation),
    .name = "gaussian_sharpen",
    .help = "Blurs as gaussian_smooth does, and adds a multiple of what a second blur would take "
            "from that. The result is float32.",
    .kind = CORELANE_OP_INTENSITY,
    .params = params,
    .plan = plan,
};

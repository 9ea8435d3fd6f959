#include "kernels/spatial/blur.h"

#include "kernels/pointwise/stage.h"
#include "kernels/spatial/filtering.h"

corelane_status blur_check_input(const corelane_view *in, bool blends_labels, corelane_error *err) {
    if (in->is_label && !blends_labels)
        return fail(err, CORELANE_INVALID, "a blur would blend the categories of a label");
    return spatial_check_input(in, err);
}

corelane_status blur_plan(corelane_step *step, const double *sigmas, const corelane_arg *approx,
                          corelane_error *err) {
    struct resampling resampling;
    resampling_init(&resampling, step->inputs[0], CORELANE_FLOAT32);
    for (int i = 0; i < step->inputs[0]->ndim - 1; i++) {
        resampling.maps[i].sigma = sigmas[i];
        resampling.maps[i].approx = (enum approx)approx->integer;
    }
    return filtering_plan(step, &resampling, err);
}

corelane_status blur_plan_skipped(corelane_step *step, corelane_error *err) {
    corelane_stage cast = {sizeof cast, CORELANE_FLOAT32, .kind = CORELANE_KIND_IMAGE};
    return corelane_step_stage(step, &cast, err);
}

corelane_status blur_plan_sharpening(corelane_step *step, const struct sharpening *sharpening,
                                     const corelane_arg *approx, corelane_error *err) {
    step->continues = step->round < 2;
    if (step->continues)
        return blur_plan(step, sharpening->sigmas[step->round], approx, err);
    return stage_plan_with(step, STAGE_SHARPEN, CORELANE_FLOAT32, step->previous_input,
                           sharpening->alpha, err);
}

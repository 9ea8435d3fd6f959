#include <math.h>

#include "kernels/spatial/stretch.h"

enum { SIZE, SCALE, RATIO, INTERPOLATION, ANTIALIAS, BACKEND, DRAFT };
enum { ATTEMPTS = 10 };

static const corelane_arg_info params[] = {
    [SIZE] = {"size", CORELANE_ARG_INTEGERS, NULL,
              "The output's height and width, or one number for both.", NULL,
              CORELANE_ARG_BARE | CORELANE_ARG_POSITIVE},
    [SCALE] = {"scale", CORELANE_ARG_NUMBERS, "[0.08, 1.0]",
               "The bounds of the crop's area, as a share of the picture's.", NULL,
               CORELANE_ARG_RANGE, 0, 1e6},
    [RATIO] = {"ratio", CORELANE_ARG_NUMBERS, "[0.75, 1.3333333333333333]",
               "The bounds of the crop's width over its height.", NULL, CORELANE_ARG_POSITIVE},
    [INTERPOLATION] = {"interpolation", CORELANE_ARG_CHOICE, "\"bilinear\"",
                       "How values are sampled. Labels use nearest-exact.", INTERPOLATION_CHOICES,
                       CORELANE_ARG_PER_KEY},
    [ANTIALIAS] = {"antialias", CORELANE_ARG_BOOL, "true",
                   "Widen a bilinear or bicubic filter by the shrink factor."},
    [BACKEND] = PHOTO_BACKEND_PARAM,
    [DRAFT] = DRAFT_PARAM,
    {NULL},
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    if (step->args[SIZE]->count != 1 && step->args[SIZE]->count != 2)
        return fail(err, CORELANE_INVALID, "size has %zu values, not 1 or 2",
                    step->args[SIZE]->count);
    for (int i = SCALE; i <= RATIO; i++)
        if (step->args[i]->count != 2 || step->args[i]->numbers[0] > step->args[i]->numbers[1])
            return fail(err, CORELANE_INVALID, "%s needs two numbers, the smaller first",
                        params[i].name);
    return CORELANE_OK;
}

/* Draws boxes until one fits. Failing that, takes the largest central one with an allowed ratio. */
static corelane_box draw_box(corelane_step *step) {
    const int64_t *shape = step->inputs[0]->shape;
    const double *scale = step->args[SCALE]->numbers, *ratio = step->args[RATIO]->numbers;
    double height = (double)shape[1], width = (double)shape[2], sides[2];
    bool fits = false;
    for (int attempt = 0; attempt < ATTEMPTS && !fits; attempt++) {
        double area = height * width * draw_between(step, scale[0], scale[1]);
        double aspect = exp(draw_between(step, log(ratio[0]), log(ratio[1])));
        sides[0] = rint(sqrt(area / aspect));
        sides[1] = rint(sqrt(area * aspect));
        fits = sides[0] > 0 && sides[0] <= height && sides[1] > 0 && sides[1] <= width;
    }
    if (!fits) {
        sides[0] = fmax(fmin(height, rint(width / ratio[0])), 1);
        sides[1] = fmax(fmin(width, rint(height * ratio[1])), 1);
    }
    corelane_box box = {.end = {shape[0]}};
    for (int axis = 1; axis <= 2; axis++) {
        int64_t side = (int64_t)sides[axis - 1], room = shape[axis] - side;
        box.begin[axis] = fits ? corelane_step_below(step, room + 1) : room / 2;
        box.end[axis] = box.begin[axis] + side;
    }
    return box;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    if (step->round > 0)
        return stretch_plan(step, step->state, err);
    const corelane_arg *size = step->args[SIZE];
    struct stretch stretch = {0};
    TRY(spatial_check_input(step->inputs[0], err));
    TRY(stretch_like_photo(step, step->args[INTERPOLATION], step->args[ANTIALIAS]->flag, &stretch,
                           err));
    for (int i = 0; i < 2; i++)
        TRY(sampling_length(size->numbers[size->count == 1 ? 0 : i], i, &stretch.lengths[i], err));
    corelane_box box = draw_box(step);
    stretch.window = &box;
    return stretch_plan_photo(step, &stretch, step->args[BACKEND], step->args[DRAFT], err);
}

const corelane_operation op_random_resized_crop = {
    .size = sizeof(corelane_operation),
    .name = "random_resized_crop",
    .help = "Crops a random box from a picture and resizes it, keeping an integer type. Of a JPEG, "
            "only the box is decoded.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_ONE_GRID | CORELANE_OPERATION_RANDOM,
    .params = params,
    .state_bytes = sizeof(struct stretch),
    .check = check,
    .plan = plan,
};

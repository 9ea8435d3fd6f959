#include <math.h>

#include "kernels/box.h"
#include "kernels/spatial/regrid.h"
#include "kernels/spatial/way_back.h"

enum { ORIG_KEY, MODE, DTYPE, BLEND_LABELS };

static const corelane_arg_info params[] = {
    [ORIG_KEY] = {"orig_key", CORELANE_ARG_KEY, "\"image\"",
                  "The image that the network saw, as its pipeline left it, or its way back.", NULL,
                  CORELANE_ARG_BARE | CORELANE_ARG_PER_KEY | CORELANE_ARG_WAY_BACK},
    [MODE] = {"mode", CORELANE_ARG_CHOICE, "\"nearest\"",
              "How values are sampled. For scores, use any of the three linear modes, which are "
              "the same. "
              "Labels use nearest.",
              "nearest|linear|bilinear|trilinear", CORELANE_ARG_PER_KEY},
    [DTYPE] = DTYPE_PARAM,
    [BLEND_LABELS] = BLEND_LABELS_PARAM,
    {NULL},
};

/* A map that moves no sample further than this from a whole index, in elements, only renumbers. */
#define WHOLE_TOLERANCE 1e-6
/* How far a prediction's affine may put a voxel from the image's, in voxels, without a warning. */
#define AFFINE_TOLERANCE 0.1

/* The furthest that the map takes an index of `shape` from where `other` takes it. */
static double distance(struct matrix map, struct matrix other, int axes, const int64_t *shape) {
    double furthest = 0;
    for (int i = 0; i < axes; i++) {
        double apart = fabs(map.at[i][3] - other.at[i][3]);
        for (int j = 0; j < axes; j++)
            apart += fabs(map.at[i][j] - other.at[i][j]) * (double)(shape[j] - 1);
        furthest = fmax(furthest, apart);
    }
    return furthest;
}

/* Many patches have one shape, so only the affine can tell of a mix-up. A prediction that was given
 * none often has the identity. */
static void compare_affines(corelane_step *step) {
    const corelane_view *in = step->inputs[0], *image = step->args[ORIG_KEY]->tensor;
    struct matrix own = matrix_of_view(in), identity = matrix_identity(), to_index;
    if (!in->has_affine || !image->has_affine || !matrix_invert(matrix_of_view(image), &to_index) ||
        distance(own, identity, in->ndim - 1, in->shape + 1) == 0)
        return;
    own = matrix_scaled(own, unit_ratio(corelane_step_value(step, in)->millimetres,
                                        corelane_step_value(step, image)->millimetres));
    double apart = distance(matrix_product(to_index, own), identity, in->ndim - 1, in->shape + 1);
    if (apart > AFFINE_TOLERANCE)
        step_warn(step,
                  "its affine is %.3g voxels from that of '%s', so it may come from another scan "
                  "or pipeline; it is taken back by its indices",
                  apart, excerpt(step->args[ORIG_KEY]->text).text);
}

/* Whether each axis follows only one, so that the image's box is a box of the original too. */
static bool is_upright(struct matrix map, int axes, const int64_t *shape) {
    for (int i = 0; i < axes; i++) {
        int followed = 0;
        for (int j = 0; j < axes; j++)
            followed += fabs(map.at[i][j]) * (double)(shape[j] - 1) > 0.5;
        if (followed > 1)
            return false;
    }
    return true;
}

/* Rounds a map that only flips, turns and shifts by whole elements. */
static bool round_to_whole(struct matrix *map, int axes, const int64_t *shape) {
    struct matrix whole = *map;
    for (int i = 0; i < axes; i++) {
        double steps = 0;
        for (int j = 0; j < 4; j++) {
            whole.at[i][j] = rint(map->at[i][j]);
            steps += j < axes ? fabs(whole.at[i][j]) : 0;
        }
        if (steps != 1)
            return false;
    }
    if (distance(*map, whole, axes, shape) > WHOLE_TOLERANCE)
        return false;
    *map = whole;
    return true;
}

/* Samples the part of the original that the image covers, from the part that is no padding. */
static corelane_status plan_sampling(corelane_step *step, const corelane_value *way,
                                     struct matrix positions, corelane_error *err) {
    const corelane_arg *const *args = step->args;
    struct matrix from_filled = matrix_identity();
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    TRY(sampling_filter(step, args[MODE], args[BLEND_LABELS]->flag, CORELANE_FILTER_LINEAR,
                        CORELANE_FILTER_NEAREST, &map.filter, err));
    map.dtype = sampling_dtype(step, args[DTYPE], map.filter);
    int axes = map.ndim - 1;
    bool is_empty = false;
    for (int i = 1; i <= axes; i++) {
        /* Only in a dry run can the image be larger than the prediction. */
        map.window.end[i] = min_i64(way->valid.end[i], map.window.end[i]);
        map.window.begin[i] = min_i64(way->valid.begin[i], map.window.end[i]);
        map.shape[i] = box_length(&way->filled, i);
        from_filled.at[i - 1][3] = (double)way->filled.begin[i];
        is_empty |= map.shape[i] == 0 || box_length(&map.window, i) == 0;
    }
    positions = matrix_product(positions, from_filled);
    /* A cast would cut off what a blend rounds. */
    bool is_castable = dtype_is_float(map.dtype) || map.dtype == step->inputs[0]->dtype;
    if (is_empty)
        positions = matrix_identity();
    else
        map.edge = (corelane_edge)way->fill;
    if (is_empty || (round_to_whole(&positions, axes, map.shape + 1) && is_castable))
        map.filter = CORELANE_FILTER_NONE;
    else if (map.edge == CORELANE_EDGE_CONSTANT && is_upright(positions, axes, map.shape + 1))
        map.edge = CORELANE_EDGE_REPLICATE;
    map_set_positions(&map, positions);
    step->continues = true;
    return corelane_step_map(step, &map, err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *image = step->args[ORIG_KEY]->tensor;
    const corelane_value *way = corelane_step_value(step, image);
    if (step->round == 0) {
        struct matrix positions;
        TRY(way_back_find(step, image, step->args[ORIG_KEY]->text, &positions, err));
        compare_affines(step);
        return plan_sampling(step, way, positions, err);
    }
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    for (int axis = 1; axis < map.ndim; axis++)
        corelane_map_crop(&map, axis, -way->filled.begin[axis], way->original->shape[axis]);
    map.back_to = image;
    return corelane_step_map(step, &map, err);
}

const corelane_operation op_invert = {
    .size = sizeof(corelane_operation),
    .name = "invert",
    .help = "Takes a prediction back through the maps that made an image, in one resampling. The "
            "result has the shape, affine and header that the image had at first, and is 0 where "
            "the image was cropped away. What a warp cut away is filled by its `padding_mode`.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_ANY_GRID | CORELANE_OPERATION_NEVER_LAZY,
    .params = params,
    .plan = plan,
};

/* Moving values to another grid, as PyTorch's grid_sample does: the work of spacing,
 * resample_to_match, and the affine and elastic warps. */
#pragma once

#include "kernels/spatial/matrix.h"
#include "kernels/spatial/sampling.h"

/* The parameters that those operations all begin with. `padding` is a default. */
enum { REGRID_MODE, REGRID_PADDING, REGRID_DTYPE, REGRID_BLEND_LABELS, REGRID_SHARED };
// clang-format off
#define REGRID_SHARED_PARAMS(padding)                                                              \
    {"mode", CORELANE_ARG_CHOICE, "\"linear\"",                                                    \
     "How values are sampled. The three linear modes are the same, and the splines are SciPy's. "       \
     "Labels use nearest, which takes the higher index when a position is halfway, unless vote "   \
     "is named for them: that takes the value with the most linear weight.",                       \
     "nearest|linear|bilinear|trilinear|bicubic|spline2|spline3|spline4|spline5|vote",             \
     CORELANE_ARG_PER_KEY},                                                                        \
    {"padding_mode", CORELANE_ARG_CHOICE, "\"" padding "\"",                                       \
     "What lies outside the input. The first three are PyTorch's, and the next two NumPy's. cut "  \
     "is SciPy's constant: 0 as soon as a position passes the outermost centres.",                 \
     "zeros|border|reflection|symmetric|reflect|cut", CORELANE_ARG_PER_KEY},                       \
    DTYPE_PARAM, BLEND_LABELS_PARAM

#define REGRID_ALIGN_PARAM                                                                         \
    {"align_corners", CORELANE_ARG_BOOL, "false",                                                  \
     "Sample as MONAI does with this setting, as if each grid ended at its outermost centres. "    \
     "The affine ignores it, but points, boxes and the way back follow it.",                       \
     NULL, CORELANE_ARG_PER_KEY}
// clang-format on

/* MONAI's limit for two spacings or two grids to count as the same. */
#define REGRID_TOLERANCE 1e-3

/* Fails unless `view` has spatial axes and an affine. `name` is what the message calls it. */
corelane_status regrid_check_input(const corelane_view *view, const char *name,
                                   corelane_error *err);

/* Whether `map` and `shape` are within REGRID_TOLERANCE of the input's own grid. */
bool regrid_is_needless(const corelane_view *in, struct matrix map, const int64_t *shape);

/* Sets the matrix and the offset of the map's spatial axes. */
void map_set_positions(corelane_map *map, struct matrix positions);

/* Makes the map of an operation that has REGRID_SHARED_PARAMS. `positions` takes the output's index
 * to a position in the input. */
corelane_status regrid_map(corelane_step *step, struct matrix positions, const int64_t *shape,
                           corelane_map *map, corelane_error *err);

/* The same for positions that are counted from each grid's centre. */
corelane_status regrid_map_centred(corelane_step *step, struct matrix positions,
                                   const int64_t *shape, corelane_map *map, corelane_error *err);

/* Changes such a map as a REGRID_ALIGN_PARAM says. */
void regrid_align(const corelane_step *step, const corelane_arg *align_corners, corelane_map *map);

/* Gives the output the input's affine after `positions`, in place of the map's own. */
void map_set_nominal(const corelane_step *step, struct matrix positions, corelane_map *map);

/* The parts of MONAI's affine transforms, in the order that they are multiplied. */
enum part { PART_ROTATE, PART_SHEAR, PART_TRANSLATE, PART_SCALE, PART_COUNT };
#define PART_MAX_VALUES 6

#define IGNORE_EXTRA_PARAM                                                                         \
    {                                                                                              \
        "ignore_extra", CORELANE_ARG_BOOL, "false",                                                \
            "Leave out the values for axes that the input lacks, as MONAI does. By default they "  \
            "are an error."                                                                        \
    }

/* Multiplies `map` by a part, of which `count` values are given. `name` is the parameter's. */
corelane_status regrid_add_part(struct matrix *map, int axes, enum part part, const double *values,
                                size_t count, bool ignores_extra, const char *name,
                                corelane_error *err);

/* The plan of a rotation about the centre, by one angle in 2-D or three in 3-D. Unless it keeps its
 * size, the output holds all of the input. */
corelane_status regrid_plan_rotation(corelane_step *step, const double *angles, bool keeps_size,
                                     const corelane_arg *align_corners, corelane_error *err);

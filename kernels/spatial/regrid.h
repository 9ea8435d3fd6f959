/* Moving values to another grid, as PyTorch's grid_sample does: the work of spacing,
 * resample_to_match, affine and rand_affine. */
#pragma once

#include "kernels/spatial/matrix.h"
#include "kernels/spatial/sampling.h"

/* The parameters that those operations all begin with. `padding` is a default. */
enum { REGRID_MODE, REGRID_PADDING, REGRID_DTYPE, REGRID_BLEND_LABELS, REGRID_SHARED };
#define REGRID_SHARED_PARAMS(padding)                                                              \
    {"mode",                                                                                       \
     CORELANE_ARG_CHOICE,                                                                          \
     "\"linear\"",                                                                                 \
     "How values are sampled. The three linear modes are one. Labels use nearest, which takes "    \
     "the higher index when a position is halfway.",                                               \
     "nearest|linear|bilinear|trilinear",                                                          \
     CORELANE_ARG_PER_KEY},                                                                        \
        {"padding_mode",                                                                           \
         CORELANE_ARG_CHOICE,                                                                      \
         "\"" padding "\"",                                                                        \
         "What lies outside the input.",                                                           \
         "zeros|border|reflection",                                                                \
         CORELANE_ARG_PER_KEY},                                                                    \
        DTYPE_PARAM, BLEND_LABELS_PARAM

/* MONAI's limit for two spacings or two grids to count as the same. */
#define REGRID_TOLERANCE 1e-3

/* Fails unless `view` has spatial axes and an affine. `name` is what the message calls it. */
corelane_status regrid_check_input(const corelane_view *view, const char *name,
                                   corelane_error *err);

/* Whether `map` and `shape` are within REGRID_TOLERANCE of the input's own grid. */
bool regrid_is_needless(const corelane_view *in, struct matrix map, const int64_t *shape);

/* Sets the matrix and the offset of the map's spatial axes. */
void map_set_positions(corelane_map *map, struct matrix positions);

/* The plan of an operation that has REGRID_SHARED_PARAMS. `positions` takes the output's index to a
 * position in the input. `grid` is as in corelane_map. */
corelane_status regrid_plan(corelane_step *step, struct matrix positions, const int64_t *shape,
                            const corelane_view *grid, corelane_error *err);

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

/* Like regrid_plan, for a map between positions that are counted from each grid's centre. */
corelane_status regrid_plan_centred(corelane_step *step, struct matrix map,
                                    const corelane_arg *spatial_size, corelane_error *err);

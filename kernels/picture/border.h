/* Gives the pixels that a map took from beyond a picture their fill. */
#pragma once

#include "kernels/params.h"

/* Where an output pixel lies in the picture, as [row, column] = matrix * (row, column, 1). */
struct pixel_placement {
    double matrix[2][3];
    int64_t shape[2]; /* of the picture */
};

enum border_rule {
    BORDER_NEAREST, /* values were only moved */
    BORDER_PILLOW,  /* a blend is cut off, and a pixel whose centre is outside gets the fill */
    BORDER_TORCH,   /* a blend with zeros is blended with the fill once more, and rounded */
};

/* Fails if a number lies outside an integer type's range. PyTorch would wrap it, and Pillow clip
 * it. */
corelane_status border_check_values(corelane_dtype dtype, const corelane_arg *arg, const char *name,
                                    corelane_error *err);

/* Fails unless the FILL_PARAM suits input 0's channels and type. */
corelane_status border_check_fill(const corelane_step *step, const corelane_arg *fill,
                                  corelane_error *err);

/* A whole plan. Input 0 is the result of a map with this placement. */
corelane_status border_plan(corelane_step *step, const struct pixel_placement *placement,
                            enum border_rule rule, const corelane_arg *fill, corelane_dtype dtype,
                            corelane_error *err);

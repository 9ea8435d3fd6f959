/* What a tensor's type, shape and affine say, for people and as JSON. */
#pragma once

#include <corelane.h>
#include <jansson.h>

struct geometry {
    int axis_count;      /* the spatial axes that the affine covers; 0 with no affine */
    double spacing[3];   /* 1 with no affine */
    char orientation[4]; /* where each axis points, such as "RAS"; "" with no affine */
};
struct geometry describe_geometry(const corelane_view *view);

/* Whether all but their channels are alike in length. */
bool have_one_spatial_shape(const corelane_view *one, const corelane_view *other);

/* "1 x 64 x 64 x 30 int16, 1.5 x 1.5 x 3 mm, RAS", for the caller to free. */
char *describe_view(const corelane_view *view);

/* An object with path, dtype and shape, and affine, spacing and orientation where there are any. */
json_t *describe_file(const char *path, const corelane_view *view);

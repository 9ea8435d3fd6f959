/* What a tensor's type, shape and affine say, for people and as JSON. */
#pragma once

#include <corelane.h>
#include <jansson.h>

#include "output.h"

/* A view, with what a dry run's plan adds to it. */
struct description {
    corelane_view view;
    double millimetres; /* in one unit of the affine; 0 if its file did not say */
};

/* The same member for one key of a dry run that ended well. */
double describe_millimetres(const corelane_job *plan, const char *key);

/* "mm", "um", or "units of 25.4 mm" for one with no short name. 0 gives "mm", as files are written.
 */
struct figure figure_unit(double millimetres);

struct geometry {
    int axis_count;      /* the spatial axes that the affine covers; 0 with no affine */
    double spacing[3];   /* 1 with no affine */
    char orientation[4]; /* where each axis points, such as "RAS"; "" with no affine */
};
struct geometry describe_geometry(const corelane_view *view);

/* Whether all but their channels are alike in length. */
bool have_one_spatial_shape(const corelane_view *one, const corelane_view *other);

/* "1 x 64 x 64 x 30 int16, 1.5 x 1.5 x 3 mm, RAS", for the caller to free. */
char *describe_tensor(const struct description *tensor);

/* An object with path, dtype and shape, and affine, spacing, orientation and millimetres where
 * there are any. */
json_t *describe_file(const char *path, const struct description *tensor);

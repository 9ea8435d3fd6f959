/* Where an array lies in space: OME-Zarr's axes and transformations, and an attribute of our own.
 *
 * That attribute is "corelane": {"affine": 4 rows of 4, "space": a NIfTI code, "millimetres": in
 * one unit}. It speaks of the tensor's spatial axes. OME-Zarr 0.5 cannot say that they are turned.
 */
#pragma once

#include "kernels/io/zarr/array.h"

/* Starts as zero. */
struct zarr_geometry {
    int spatial_count;
    int spatial[3];      /* the array's axes for X, Y and Z */
    int channels;        /* the axis of that name, or -1 */
    corelane_view marks; /* only its affine and space count */
    double millimetres;
};

/* The first of a group's OME-Zarr images, or NULL; `*count` is how many it has. */
const json_t *zarr_find_multiscale(const json_t *attributes, size_t *count);

/* The OME-Zarr member of this name among a group's attributes, in any version; or NULL. */
const json_t *zarr_ome_member(const json_t *attributes, const char *name);

/* For the array that `dataset` names. `attributes` are the group's. */
corelane_status zarr_geometry_parse_ome(const json_t *attributes, const json_t *multiscale,
                                        const json_t *dataset, int ndim,
                                        struct zarr_geometry *geometry, corelane_error *err);

/* Sets the marks and the unit, if the attributes have ours. */
corelane_status zarr_geometry_parse_own(const json_t *attributes, struct zarr_geometry *geometry,
                                        corelane_error *err);

/* The attributes of an array that is the view, or of an OME-Zarr group whose array "0" has the
 * view's spatial axes in reverse. NULL if memory ran out. */
json_t *zarr_geometry_describe(const corelane_view *view, double millimetres, bool is_ome);

/* The names of the axes of that array "0". NULL if memory ran out. */
json_t *zarr_geometry_name_axes(int ndim);

/* The displacements of elastic and grid warps. A field is only a few tables along each axis, and
 * any box of it is made when a warp asks for that.
 *
 * It is the sum of two parts, either of which may be missing. One moves each index along its own
 * axis, by a table. The other is noise on a lattice, which is resampled to the output's grid. */
#pragma once

#include "kernels/spatial/row_writer.h"

/* Of the output along one axis, which bounds the tables. */
#define FIELD_MAX_LENGTH 65536

/* All its memory is the step's. */
struct field {
    int axes;
    int64_t shape[SPATIAL_MAX_AXES];
    float *shifts[SPATIAL_MAX_AXES]; /* for each index; all are set, or none */

    /* From the lattice, whose lengths are `high`. Their `first` never falls. All are set, or none.
     */
    struct taps taps[SPATIAL_MAX_AXES];
    uint64_t key;
    bool is_uniform; /* the noise lies between -1 and 1, and is not standard normal */

    int64_t spans[SPATIAL_MAX_AXES]; /* of the lattice in one piece of work; field_bend sets it */
};

/* Starts a field of zeros for the output of `map`. */
corelane_status field_new(corelane_step *step, const corelane_map *map, struct field **field,
                          corelane_error *err);

/* Gives the field its tables of shifts, which are zero. */
corelane_status field_add_shifts(corelane_step *step, struct field *field, corelane_error *err);

/* Multiplies the noise. */
void field_scale_noise(struct field *field, double factor);

/* Makes `map` displace its indices by the field, which is complete. */
void field_bend(struct field *field, corelane_map *map);

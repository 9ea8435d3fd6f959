/* Whether the values of a sample lie on the same grids, where they have to. */
#pragma once

#include "worker/program.h"
#include "worker/value.h"

/* Whether they have the same spatial shape. If both have an affine, those must also differ only by
 * rounding. */
bool grids_agree(const struct value *first, const struct value *other);

/* For the values that a step acts on, whose `places` are not negative. Those whose grids differ
 * only by rounding get the very same one, or else a step could give them different lengths. */
corelane_status grids_check_step(const struct step *step, struct sample *sample, const int *places,
                                 msgpack_zone *zone, corelane_error *err);

/* Each label that was read with an affine must fit one of the images that were. */
corelane_status grids_check_scans(const struct sample *sample, corelane_error *err);

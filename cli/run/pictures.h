/* PNG and JPEG hold no floats, which most steps give. */
#pragma once

#include "batch.h"

/* Refuses a run whose planned `sample` has such an output, and names a last step that keeps the
 * picture. Returns an exit status. */
int pictures_check(const struct batch *batch, corelane_pool *pool, size_t sample);

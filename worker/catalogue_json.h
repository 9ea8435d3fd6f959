/* The catalogue as JSON, which is how everything outside a worker learns of operations. */
#pragma once

#include "worker/catalogue.h"

/* Every operation by name, with `load` and `save`. The caller frees it. NULL if memory ran out. */
char *catalogue_json(const struct catalogue *catalogue);

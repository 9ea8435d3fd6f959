/* The operations that workers announce. */
#pragma once

#include <jansson.h>

#include "command.h"

/* Opens a pool of one thread with the plug-ins of `options`, for checks and look-ups. */
int catalogue_open_pool(const corelane_pool_options *options, corelane_pool **pool);

/* The operations report. Returns an exit status. */
int catalogue_fetch(const corelane_pool_options *options, json_t **catalogue);

/* Each makes the formats known to suffixes.h. The second returns an exit status. */
void catalogue_learn_formats(const json_t *catalogue);
int catalogue_ask_formats(corelane_pool *pool);

/* Dashes in `name` stand for underscores. NULL if there is none. */
const json_t *catalogue_find(const json_t *catalogue, const char *name);

/* Prints that there is no such operation, and the nearest. `commands` ends with NULL, and is NULL
 * where the name cannot be a command's. Returns EXIT_USAGE. */
int catalogue_refuse(const json_t *catalogue, const char *name,
                     const struct command *const *commands);

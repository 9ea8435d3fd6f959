/* Loads shared objects of operations, for either version of the interface. */
#pragma once

#include "proto/message.h"
#include "worker/catalogue.h"

/* The objects stay loaded for the life of the process. One that is named twice counts once. There
 * are at most MAX_PLUGINS. */
corelane_status plugins_load(const char *const *paths, size_t count, struct catalogue *catalogue,
                             corelane_error *err);

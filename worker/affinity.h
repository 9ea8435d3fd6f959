/* Puts the worker on its cores, and its memory near them. */
#pragma once

#include <jansson.h>

#include "proto/message.h"

/* Call it before any thread starts. Returns whether the process is now bound to the setup's CPUs.
 * A failure is appended to `warnings`, and leaves the worker where it was. */
bool affinity_apply(const struct setup *setup, json_t *warnings);

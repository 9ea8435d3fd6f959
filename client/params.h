/* Turns the caller's parameters into a step of a program. */
#pragma once

#include "corelane.h"
#include "proto/program.h"

/* The first chunk of a zone that serves one call. */
#define SMALL_ZONE_BYTES 4096

/* Everything that the step points to is copied into the zone. */
corelane_status params_to_step(const char *operation, const corelane_param *params, size_t count,
                               msgpack_zone *zone, struct step_text *step, corelane_error *err);

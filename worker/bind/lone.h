/* A lone operation takes its inputs by position. This gives them keys, and makes the step name
 * those. */
#pragma once

#include "worker/bind/endpoints.h"
#include "worker/value.h"

/* `values` are those of the sample, which are still being made. */
corelane_status lone_bind(struct job_scope *scope, const struct endpoints *endpoints,
                          struct value *values, struct sample *sample, const struct step **steps,
                          corelane_error *err);

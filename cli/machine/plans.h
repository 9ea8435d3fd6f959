/* The library's plan of the lanes, which it gives as JSON. */
#pragma once

#include <corelane.h>
#include <jansson.h>

/* Gives the plan for the caller to release. Returns an exit status, having printed any failure. */
int plan_fetch(const corelane_pool_options *options, const char *topology, json_t **plan);
void plan_print_warnings(const json_t *plan);

/* Whether a lane is bound to the CPU or, where none is bound, whether the CPU is allowed. */
bool plan_may_use(const json_t *plan, int64_t cpu);

/* "4 workers x 2 threads", or "3 workers x 2-4 threads". The caller frees it. */
char *plan_shape_text(const json_t *plan);

/* A sorted array of integers as "0-3,8", or `none` for an empty one. The caller frees it. */
char *ranges_text(const json_t *numbers, const char *none);

/* How much of a plan's CPUs other programs leave to this one. */
#pragma once

#include <jansson.h>

/* The CPU time so far that was either idle on the plan's CPUs, or used by this process and the
 * pools that it has closed. Its growth over the clock's is the cores that were free. NAN if the
 * system does not say. */
double spare_seconds(const json_t *plan);

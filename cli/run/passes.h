/* A job's plan, for people. */
#pragma once

#include "batch.h"

/* Prints each pass of a sample that a dry run has planned, and the peak of its memory. */
void passes_print(const struct batch *batch, size_t sample);

/* Adds to a refusal the step that takes the most memory by needing its whole input, if any does. */
void passes_blame(const char *plan_json, corelane_error *err);

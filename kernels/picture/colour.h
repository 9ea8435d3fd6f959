/* The edits that change a picture's values. */
#pragma once

#include "kernels/picture/edit.h"

/* Whether this round must first ask for a survey, which `colour_measure` does. */
bool colour_needs_measures(const struct editing *editing);
corelane_status colour_measure(const struct editing *editing, corelane_error *err);

corelane_status colour_plan(struct editing *editing, corelane_error *err);

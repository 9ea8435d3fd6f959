/* The output of an operation that lists something while it is planned. */
#pragma once

#include "corelane_plugin.h"

/* Plans the step to give a copy of these bytes, as a uint8 vector. */
corelane_status list_output_plan(corelane_step *step, const void *data, size_t bytes,
                                 corelane_error *err);

/* `solve`, for an operation that is a case of it. */
#pragma once

#include "corelane_plugin.h"

/* Describes the whole step for the parameters, inputs and declared outputs in `planned`, which are
 * valid and in the order that `solve` lists them. Its `run` takes them in that order too. */
corelane_status solve_describe(corelane_step *step, const corelane_work *planned,
                               corelane_whole *whole, corelane_error *err);

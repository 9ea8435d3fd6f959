/* Two percentiles of input 0's values, by surveys as in measure.h. */
#pragma once

#include "kernels/intensity/measure.h"

/* Call it in each plan until `has_percentiles` is set, which takes one survey or two. */
corelane_status measure_percentiles(corelane_step *step, const corelane_box *box,
                                    const double percents[2], corelane_error *err);

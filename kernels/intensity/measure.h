/* Statistics of a view's values, read as float32. None depends on the thread count. */
#pragma once

#include "kernels/intensity/scan.h"
#include "kernels/pointwise/pass.h"

/* Measures what `through` makes of the values, if that is not NULL. Its stages give float32. */
struct moments measure_moments(const corelane_view *view, const struct pass *through,
                               bool skips_zeros, corelane_threads *threads);

struct bounds measure_bounds(const corelane_view *view, corelane_threads *threads);

/* Two percentiles, interpolated as NumPy does. They are NaN if any value is, or there is none. */
size_t percentiles_scratch_bytes(const corelane_threads *threads);
void measure_percentiles(const corelane_view *view, const double percents[2],
                         corelane_threads *threads, void *scratch, double results[2]);

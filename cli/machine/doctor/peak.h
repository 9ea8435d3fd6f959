/* The ceiling for a matrix product: multiply-adds that wait for nothing. */
#pragma once

/* The widest vectors that this processor has, by the name that workers give them. */
const char *processor_isa(void);

/* What one core reaches in float32 multiply-adds from registers, over a few milliseconds. */
double processor_peak_gflops(void);

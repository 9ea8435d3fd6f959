#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The value that lies `share` of the way from the least to the greatest of the numbers that are not
 * NaN, or NaN if there are none. Between two numbers, it either interpolates or gives the lower. */
double quantile(const double *numbers, size_t count, double share, bool interpolates);

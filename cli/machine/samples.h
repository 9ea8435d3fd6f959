/* Repeated measurements of one quantity, kept as a JSON array of numbers. */
#pragma once

#include <jansson.h>

/* Appends to the array `name` in `object`, which is made on first use. */
void samples_add(json_t *object, const char *name, double value);

/* The value `fraction` of the way from the least to the greatest; 0 if there is none. */
double samples_quantile(const json_t *samples, double fraction);

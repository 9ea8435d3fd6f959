/* What turns stored elements into usable ones. Every array is aligned to its element's size. */
#pragma once

#include "corelane_plugin.h"
#include "proto/view.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the file code assumes little-endian");

/* Reverses the bytes of each element, in place. */
void convert_swap(void *data, size_t element_bytes, int64_t count);

/* Makes 1 of each byte that is not 0. */
void convert_to_bool(uint8_t *data, int64_t count);

/* out = in * slope + intercept, computed in float64. `to` is float32 or float64. */
void convert_scale(corelane_dtype from, const void *in, corelane_dtype to, void *out, int64_t count,
                   double slope, double intercept);

/* In place. It leaves all but float32 and float64 alone. */
void convert_zero_non_finite(corelane_dtype dtype, void *data, int64_t count);

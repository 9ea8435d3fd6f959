/* IEEE half precision, held as its bits, for processors and compilers that lack the type. */
#pragma once

#include <math.h>
#include <stdint.h>

static inline float half_to_float(uint16_t half) {
    int exponent = half >> 10 & 31, fraction = half & 1023;
    float size = exponent == 0   ? (float)fraction * 0x1p-24F
                 : exponent < 31 ? (float)(fraction + 1024) * (float)(1 << exponent) * 0x1p-25F
                 : fraction      ? NAN
                                 : INFINITY;
    return half >> 15 ? -size : size;
}

/* Rounds once, to nearest with ties to even. */
static inline uint16_t half_from_double(double value) {
    int sign = signbit(value) ? 0x8000 : 0;
    double size = fabs(value);
    if (!(size < 65520))
        return (uint16_t)(sign | (isnan(value) ? 0x7e00 : 0x7c00));
    int exponent = size < 0x1p-14 ? -14 : ilogb(size);
    /* The leading bit, and any carry from rounding, add to the exponent's field. */
    return (uint16_t)(sign | (((exponent + 14) << 10) + (int)rint(ldexp(size, 10 - exponent))));
}

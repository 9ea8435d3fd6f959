#include <math.h>

#include "kernels/intensity/curves.h"

static void curve(const double *constants, const void *in, const void *unused, void *out,
                  int64_t count) {
    (void)unused;
    for (int64_t i = 0; i < count; i++) {
        double x = ((const float *)in)[i], y = isnan(x) ? x : constants[CURVE_LOW];
        double place = (x - constants[CURVE_LOW]) / constants[CURVE_PIECE_WIDTH];
        for (int piece = 0; piece < (int)constants[CURVE_PIECE_COUNT] && piece < place; piece++)
            y += constants[CURVE_RISES + piece] * fmin(place - piece, 1);
        ((float *)out)[i] = (float)y;
    }
}

static void bias(const struct bias_row *row, int64_t first, float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        double t = (double)(first + i) * row->spacing - 1, before = 0, now = 1, sum = 0;
        for (int n = 0; n <= row->degree; n++) {
            double next = LEGENDRE_RISE(n) * t * now - LEGENDRE_FALL(n) * before;
            sum += row->weights[n] * now;
            before = now;
            now = next;
        }
        values[i] *= (float)exp(sum);
    }
}

const struct curve_kernels curve_kernels_plain = {curve, bias};

/* The filters that weigh more than two elements at any position: Keys' cubic and the B-splines.
 *
 * A spline weighs its coefficients, and not the elements themselves. The coefficients are the
 * elements, sharpened so that the curve passes through them. */
#pragma once

#include "corelane_plugin.h"

#define CURVE_MAX_TAPS 6
#define CURVE_LANES 8
#define CURVE_MAX_RADIUS 20

/* Position x weighs `taps` coefficients from floor(x - lead) on. With t as the fraction that this
 * drops, number k of them has the weight terms[0][k] + terms[1][k] * t + ..., up to t^(taps - 1).
 */
struct curve {
    int taps;
    double lead;
    float terms[CURVE_MAX_TAPS][CURVE_LANES];
};

static inline bool filter_is_curve(corelane_filter filter) {
    return filter == CORELANE_FILTER_CUBIC || filter == CORELANE_FILTER_STEEP_CUBIC ||
           (filter >= CORELANE_FILTER_SPLINE2 && filter <= CORELANE_FILTER_SPLINE5);
}

int curve_taps(corelane_filter filter);
void curve_init(struct curve *curve, corelane_filter filter);

/* Writes the weights of position x, and gives the index of the first. */
int64_t curve_weights(const struct curve *curve, double x, double weights[CURVE_MAX_TAPS]);

/* A coefficient is a weighted sum of the elements within this radius. The weights further out are
 * below float32's precision. */
int curve_radius(corelane_filter filter);

/* Those weights, at the distances from 0 to the radius. */
void curve_sharpening(corelane_filter filter, double *half);

/* The filters that weigh more than two elements at any position: Keys' cubic and the B-splines.
 * They are called interpolants here.
 *
 * A spline weighs its coefficients, and not the elements themselves. The coefficients are the
 * elements, sharpened so that the spline passes through them. */
#pragma once

#include "corelane_plugin.h"

#define INTERPOLANT_MAX_TAPS 6
#define INTERPOLANT_LANES 8
#define INTERPOLANT_MAX_RADIUS 20

/* Position x weighs `taps` coefficients from floor(x - lead) on. With t as the fraction that this
 * drops, number k of them has the weight terms[0][k] + terms[1][k] * t + ..., up to t^(taps - 1).
 */
struct interpolant {
    int taps;
    double lead;
    float terms[INTERPOLANT_MAX_TAPS][INTERPOLANT_LANES];
};

static inline bool filter_is_interpolant(corelane_filter filter) {
    return filter == CORELANE_FILTER_CUBIC || filter == CORELANE_FILTER_STEEP_CUBIC ||
           (filter >= CORELANE_FILTER_SPLINE2 && filter <= CORELANE_FILTER_SPLINE5);
}

int interpolant_taps(corelane_filter filter);
void interpolant_init(struct interpolant *interpolant, corelane_filter filter);

/* Writes the weights of position x, and gives the index of the first. */
int64_t interpolant_weights(const struct interpolant *interpolant, double x,
                            double weights[INTERPOLANT_MAX_TAPS]);

/* A coefficient is a weighted sum of the elements within this radius. The weights further out are
 * below float32's precision. */
int interpolant_radius(corelane_filter filter);

/* Those weights, at the distances from 0 to the radius. */
void interpolant_sharpening(corelane_filter filter, double *half);

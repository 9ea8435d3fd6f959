#include "kernels/spatial/interpolant.h"

#include <math.h>

/* The slope at 1 of the cubic that PyTorch uses. */
#define KEYS_SLOPE (-0.75F)

/* For the orders 2 to 5. The poles are the roots, inside the unit circle, of the polynomial whose
 * coefficients are the B-spline's values at whole numbers. */
static const struct spline {
    int radius;
    double poles[2];
} splines[] = {{9, {-0.171572875253809902}},
               {12, {-0.267949192431122706}},
               {16, {-0.361341225900220177, -0.013725429297339121}},
               {INTERPOLANT_MAX_RADIUS, {-0.430575347099973792, -0.043096288203264654}}};

static bool is_cubic(corelane_filter filter) {
    return filter == CORELANE_FILTER_CUBIC || filter == CORELANE_FILTER_STEEP_CUBIC;
}

int interpolant_taps(corelane_filter filter) {
    return is_cubic(filter) ? 4 : (int)(filter - CORELANE_FILTER_SPLINE2) + 3;
}

static double binomial(int n, int k) {
    return k == 0 ? 1 : binomial(n - 1, k - 1) * n / k;
}

/* The B-spline of order n is the sum over j <= u of (-1)^j (n + 1 choose j) (u - j)^n / n!. Weight
 * k is its value at u = t + n - k. */
static float spline_term(int n, int k, int power) {
    double sum = 0;
    for (int j = 0; j <= n - k; j++)
        sum += (j % 2 ? -1 : 1) * binomial(n + 1, j) * pow(n - k - j, n - power);
    return (float)(sum * binomial(n, power) / tgamma(n + 1));
}

void interpolant_init(struct interpolant *interpolant, corelane_filter filter) {
    const float a = filter == CORELANE_FILTER_STEEP_CUBIC ? -1 : KEYS_SLOPE;
    int taps = interpolant_taps(filter);
    *interpolant = (struct interpolant){
        taps,
        (taps - 2) / 2.0,
        {{0, 1, 0, 0}, {a, 0, -a, 0}, {-2 * a, -a - 3, 2 * a + 3, a}, {a, a + 2, -a - 2, -a}}};
    for (int power = 0; !is_cubic(filter) && power < INTERPOLANT_MAX_TAPS; power++)
        for (int k = 0; k < INTERPOLANT_MAX_TAPS; k++)
            interpolant->terms[power][k] =
                power < taps && k < taps ? spline_term(taps - 1, k, power) : 0;
}

int64_t interpolant_weights(const struct interpolant *interpolant, double x,
                            double weights[INTERPOLANT_MAX_TAPS]) {
    double first = floor(x - interpolant->lead), t = x - interpolant->lead - first;
    for (int k = 0; k < interpolant->taps; k++) {
        weights[k] = 0;
        for (int power = interpolant->taps - 1; power >= 0; power--)
            weights[k] = weights[k] * t + interpolant->terms[power][k];
    }
    return (int64_t)first;
}

int interpolant_radius(corelane_filter filter) {
    return is_cubic(filter) ? 0 : splines[filter - CORELANE_FILTER_SPLINE2].radius;
}

/* Each pole z smooths by (1 - z) / (1 + z) * z^distance. This is the closed form of two in a row.
 */
void interpolant_sharpening(corelane_filter filter, double *half) {
    half[0] = 1;
    if (is_cubic(filter))
        return;
    const struct spline *spline = &splines[filter - CORELANE_FILTER_SPLINE2];
    double p = spline->poles[0], q = spline->poles[1];
    double gain = (1 - p) * (1 - p) * (1 - q) * (1 - q) / ((p - q) * (1 - p * q));
    double of_p = gain * p / (1 - p * p), of_q = gain * q / (1 - q * q);
    for (int i = 0; i <= spline->radius; i++) {
        half[i] = of_p - of_q;
        of_p *= p;
        of_q *= q;
    }
}

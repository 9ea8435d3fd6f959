#include "kernels/intensity/curves.h"
#include "tests/harness/harness.h"

static const double *random_curve(int pieces) {
    double *constants = harness_random_array(CORELANE_FLOAT64, CURVE_RISES + pieces, 0, 2);
    constants[CURVE_LOW] = -7;
    constants[CURVE_PIECE_WIDTH] = 14.0 / pieces;
    constants[CURVE_PIECE_COUNT] = pieces;
    return constants;
}

static struct bias_row random_row(int degree, int64_t length) {
    struct bias_row row = {2 / (float)length, degree};
    for (int n = 0; n <= degree; n++)
        row.weights[n] = (float)random_between(harness_random(), -0.3, 0.3);
    return row;
}

HARNESS_CHECK(curves_match_their_twin) {
    for (int64_t count = 0; count <= 2 * (int64_t)HARNESS_MAX_TAIL; count++) {
        int pieces = 2 + (int)count % 12;
        harness_case("%" PRId64 " through %d pieces", count, pieces);
        const double *constants = random_curve(pieces);
        float *in = harness_random_array(CORELANE_FLOAT32, count, -9, 9);
        float *expected = harness_array(CORELANE_FLOAT32, count);
        harness_add_specials(in, CORELANE_FLOAT32, count);
        curve_kernels_plain.curve(constants, in, in, expected, count);
        curve_kernels_for(isa)->curve(constants, in, in, in, count);
        harness_expect_near(in, expected, CORELANE_FLOAT32, count, 1e-5, 0);
    }
}

HARNESS_CHECK(bias_fields_match_their_twin) {
    for (int64_t count = 0; count <= HARNESS_MAX_TAIL; count++) {
        int64_t first = count % 7;
        struct bias_row row = random_row(1 + (int)count % BIAS_MAX_DEGREE, first + count + 1);
        harness_case("%" PRId64 " of degree %d", count, row.degree);
        float *actual = harness_random_array(CORELANE_FLOAT32, count, -9, 9);
        float *expected = harness_copy(actual, CORELANE_FLOAT32, count);
        curve_kernels_plain.bias(&row, first, expected, count);
        curve_kernels_for(isa)->bias(&row, first, actual, count);
        harness_expect_near(actual, expected, CORELANE_FLOAT32, count, 0, 2e-5);
    }
}

HARNESS_BENCH(curves) {
    enum { COUNT = 2048 };
    harness_case("a curve of 9 pieces");
    const double *constants = random_curve(9);
    float *in = harness_random_array(CORELANE_FLOAT32, COUNT, -9, 9);
    float *out = harness_array(CORELANE_FLOAT32, COUNT);
    HARNESS_TIME(COUNT, "elements", curve_kernels_for(isa)->curve(constants, in, in, out, COUNT));
    harness_case("a bias field of degree 3");
    struct bias_row row = {2.0F / COUNT, 3};
    out = harness_random_array(CORELANE_FLOAT32, COUNT, -9, 9);
    HARNESS_TIME(COUNT, "elements", curve_kernels_for(isa)->bias(&row, 0, out, COUNT));
}

#include <math.h>

#include "kernels/array/best.h"
#include "tests/harness/harness.h"

static double *whole_numbers(int64_t count, bool has_specials) {
    double *numbers = harness_random_array(CORELANE_FLOAT64, count, -3, 3);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = rint(numbers[i]);
    if (has_specials)
        harness_add_specials(numbers, CORELANE_FLOAT64, count);
    return numbers;
}

HARNESS_CHECK(array_best_places_match_their_twin) {
    for (int64_t count = 0; count <= 33; count++)
        for (int variant = 0; variant < 4; variant++) {
            harness_case("%" PRId64 " candidates, variant %d", count, variant);
            struct candidates row = {whole_numbers(count, true), count,
                                     variant & 1 ? whole_numbers(count, false) : NULL, -4, 0.25};
            double *best = whole_numbers(count, true), *places = whole_numbers(count, false);
            double *expected = harness_copy(best, CORELANE_FLOAT64, count);
            double *expected_places = harness_copy(places, CORELANE_FLOAT64, count);
            best_kernels_plain.keep(expected, expected_places, &row, variant & 2);
            best_kernels_for(isa)->keep(best, places, &row, variant & 2);
            harness_expect_same(best, expected, CORELANE_FLOAT64, count);
            harness_expect_same(places, expected_places, CORELANE_FLOAT64, count);
        }
}

HARNESS_BENCH(array_best) {
    enum { COUNT = 512 };
    harness_case("argmax");
    struct candidates row = {whole_numbers(COUNT, false), COUNT, NULL, 0, 1};
    double *best = whole_numbers(COUNT, false), *places = whole_numbers(COUNT, false);
    HARNESS_TIME(COUNT, "elements", best_kernels_for(isa)->keep(best, places, &row, false));
}

#include <math.h>
#include <string.h>

#include "kernels/intensity/scan.h"
#include "tests/harness/harness.h"

HARNESS_CHECK(intensity_statistics_match_their_twins) {
    for (int64_t count = 0; count <= HARNESS_MAX_TAIL; count++)
        for (int variant = 0; variant < 3; variant++) {
            harness_case("%" PRId64 " elements, variant %d", count, variant);
            float *values = harness_random_array(CORELANE_FLOAT32, count, 1e6, 1e6 + 10);
            for (int64_t i = 0; i < count && variant > 0; i += 1 + i % 3)
                values[i] = 0;
            if (variant == 2 && count > 0)
                values[random_below(harness_random(), count)] = NAN;
            struct moments want = scan_kernels_plain.moments(values, count, variant == 1);
            struct moments got = scan_kernels_for(isa)->moments(values, count, variant == 1);
            assert_near(got.count, want.count, 0);
            assert_near(got.mean, want.mean, 1e-8);
            assert_near(got.squares, want.squares, 1e-12 * want.squares);
            harness_add_specials(values, CORELANE_FLOAT32, count * (variant == 1));
            struct bounds wanted = scan_kernels_plain.bounds(values, count);
            struct bounds found = scan_kernels_for(isa)->bounds(values, count);
            assert_near(found.low, wanted.low, 0);
            assert_near(found.high, wanted.high, 0);
        }
}

HARNESS_CHECK(intensity_histograms_match_their_twins) {
    static const uint32_t prefixes[SCAN_PREFIXES] = {0xffff, 0xfffd, DIGIT_COUNT, DIGIT_COUNT};
    static int64_t expected[2 * DIGIT_COUNT], actual[2 * DIGIT_COUNT];
    uint64_t *random = harness_random();
    for (int64_t count = 0; count <= HARNESS_MAX_TAIL; count++) {
        harness_case("%" PRId64 " words", count);
        uint32_t *words = harness_array(CORELANE_UINT32, count);
        for (int64_t i = 0; i < count; i++)
            words[i] = i > 0 && random_below(random, 1 + count % 20)
                           ? words[i - 1]
                           : ~(uint32_t)random_below(random, 3 * (int64_t)DIGIT_COUNT);
        int shift = count % 2 ? DIGIT_BITS : 0;
        scan_kernels_plain.count_digits(words, count, shift, expected);
        scan_kernels_for(isa)->count_digits(words, count, shift, actual);
        scan_kernels_plain.count_low_digits(words, count, prefixes, expected);
        scan_kernels_for(isa)->count_low_digits(words, count, prefixes, actual);
    }
    assert_int_equal(memcmp(actual, expected, sizeof actual), 0);
}

HARNESS_CHECK(intensity_masked_values_match_their_twins) {
    static const int64_t run_lengths[] = {1, 7, 40};
    for (size_t run = 0; run < COUNT_OF(run_lengths); run++)
        for (int64_t count = 0; count <= HARNESS_MAX_TAIL; count++) {
            harness_case("%" PRId64 " in runs of %" PRId64, count, run_lengths[run]);
            uint32_t *words = harness_random_array(CORELANE_UINT32, count, 0, 1e9);
            float *mask = harness_random_array(CORELANE_FLOAT32, count, -2, 2);
            for (int64_t i = 0; i < count; i++)
                mask[i] *= (float)((i + count) / run_lengths[run] % 2);
            uint32_t *expected = harness_array(CORELANE_UINT32, count);
            uint32_t *actual = harness_array(CORELANE_UINT32, count);
            int64_t kept = scan_kernels_plain.keep_where(words, mask, count, expected);
            assert_int_equal(scan_kernels_for(isa)->keep_where(words, mask, count, actual), kept);
            harness_expect_same(actual, expected, CORELANE_UINT32, kept);
        }
}

HARNESS_CHECK(intensity_marks_match_their_twins) {
    for (corelane_dtype dtype = CORELANE_INT8; dtype <= CORELANE_INT64; dtype += 2)
        for (int64_t count = 0; count <= HARNESS_MAX_TAIL; count++) {
            harness_case("%" PRId64 " %s", count, corelane_dtype_name(dtype));
            int size = (int)corelane_dtype_size(dtype);
            void *values = harness_random_array(dtype, count, -2, 2);
            void *wanted = harness_random_array(dtype, 1, -2, 2);
            uint8_t *expected = harness_random_array(CORELANE_UINT8, count, 0, 1.3);
            uint8_t *actual = harness_copy(expected, CORELANE_UINT8, count);
            scan_kernels_plain.mark(values, size, wanted, expected, count);
            scan_kernels_for(isa)->mark(values, size, wanted, actual, count);
            harness_expect_same(actual, expected, CORELANE_UINT8, count);
            void *replaced = harness_copy(values, dtype, count);
            scan_kernels_plain.replace(values, size, wanted, expected, count);
            scan_kernels_for(isa)->replace(replaced, size, wanted, expected, count);
            harness_expect_same(replaced, values, dtype, count);
        }
}

HARNESS_CHECK(intensity_argmax_matches_its_twin) {
    for (corelane_dtype dtype = CORELANE_FLOAT32; dtype <= CORELANE_FLOAT64; dtype++)
        for (int64_t count = 0; count <= HARNESS_MAX_TAIL; count++) {
            harness_case("%" PRId64 " %s", count, corelane_dtype_name(dtype));
            void *values = harness_random_array(dtype, 3 * count, -2, 2);
            void *best = harness_random_array(dtype, count, -2, 2);
            harness_add_specials(values, dtype, 3 * count);
            harness_add_specials(best, dtype, count);
            void *our_best = harness_copy(best, dtype, count);
            int32_t *expected = harness_array(CORELANE_INT32, count);
            int32_t *actual = harness_array(CORELANE_INT32, count);
            int64_t stride = count * (int64_t)corelane_dtype_size(dtype);
            scan_kernels_plain.keep_best(
                &(struct contest){dtype, values, stride, 7, 10, best, expected}, 0, count);
            scan_kernels_for(isa)->keep_best(
                &(struct contest){dtype, values, stride, 7, 10, our_best, actual}, 0, count);
            harness_expect_same(our_best, best, dtype, count);
            harness_expect_same(actual, expected, CORELANE_INT32, count);
        }
}

HARNESS_BENCH(intensity) {
    enum { COUNT = 2048 };
    static int64_t bins[DIGIT_COUNT];
    const struct scan_kernels *scan = scan_kernels_for(isa);
    harness_case("moments");
    void *values = harness_random_array(CORELANE_FLOAT32, COUNT, -9, 9);
    HARNESS_TIME(COUNT, "elements", scan->moments(values, COUNT, true));
    harness_case("bounds");
    values = harness_random_array(CORELANE_FLOAT32, COUNT, -9, 9);
    HARNESS_TIME(COUNT, "elements", scan->bounds(values, COUNT));
    harness_case("histogram");
    values = harness_random_array(CORELANE_FLOAT32, COUNT, -9, 9);
    HARNESS_TIME(COUNT, "elements", scan->count_digits(values, COUNT, DIGIT_BITS, bins));
    harness_case("masked values");
    values = harness_random_array(CORELANE_FLOAT32, COUNT, -9, 9);
    uint32_t *kept = harness_array(CORELANE_UINT32, COUNT);
    HARNESS_TIME(COUNT, "elements", scan->keep_where(values, values, COUNT, kept));
}

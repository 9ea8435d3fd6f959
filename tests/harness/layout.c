#include "kernels/layout/folds.h"
#include "kernels/layout/marks.h"
#include "tests/harness/harness.h"

static void check_marks(enum isa isa, corelane_dtype dtype, int64_t count, struct mark_test test) {
    harness_case("%" PRId64 " of %s above %g", count, corelane_dtype_name(dtype), test.threshold);
    bool is_unsigned = dtype == CORELANE_BOOL || corelane_dtype_name(dtype)[0] == 'u';
    void *values = harness_random_array(dtype, count, is_unsigned ? 0 : -3, 2);
    if (dtype >= CORELANE_FLOAT32)
        harness_add_specials(values, dtype, count);
    uint8_t *expected = harness_random_array(CORELANE_UINT8, count, 0, 1.2);
    uint8_t *actual = harness_copy(expected, CORELANE_UINT8, count);
    marks_kernels_plain.mark(dtype, values, count, test, expected);
    marks_kernels_for(isa)->mark(dtype, values, count, test, actual);
    harness_expect_same(actual, expected, CORELANE_UINT8, count);
}

HARNESS_CHECK(marks_match_their_twin) {
    static const struct mark_test tests[] = {
        {true, 0},      {false, 0},       {false, -1.5},    {false, 0.25},     {false, -1e30},
        {false, 1e300}, {false, 1, true}, {false, 0, true}, {false, 1.5, true}};
    for (corelane_dtype dtype = CORELANE_BOOL; dtype <= CORELANE_FLOAT64; dtype++)
        for (size_t i = 0; i < COUNT_OF(tests); i++)
            for (int64_t count = 1; count <= 140; count += count % 64 < 2 ? 1 : 31)
                check_marks(isa, dtype, count, tests[i]);
}

HARNESS_CHECK(mark_counts_match_their_twin) {
    for (int64_t count = 0; count <= 5000; count += 1 + count / 8) {
        harness_case("%" PRId64 " marks", count);
        uint8_t *marks = harness_random_array(CORELANE_UINT8, count, count % 2 ? 0 : 1, 1.9);
        int64_t *expected = harness_random_array(CORELANE_INT64, count, 0, 99);
        int64_t *actual = harness_copy(expected, CORELANE_INT64, count);
        marks_kernels_plain.add(marks, count, expected);
        marks_kernels_for(isa)->add(marks, count, actual);
        harness_expect_same(actual, expected, CORELANE_INT64, count);
        assert_int_equal(marks_kernels_for(isa)->sum(marks, count),
                         marks_kernels_plain.sum(marks, count));
    }
}

HARNESS_BENCH(marks) {
    static const corelane_dtype dtypes[] = {CORELANE_UINT8, CORELANE_INT16, CORELANE_FLOAT32};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        harness_case("512 of %s", corelane_dtype_name(dtypes[i]));
        void *values = harness_random_array(dtypes[i], 512, 0, 2);
        uint8_t *marks = harness_array(CORELANE_UINT8, 512);
        struct mark_test test = {.threshold = 1};
        HARNESS_TIME(512, "elements",
                     marks_kernels_for(isa)->mark(dtypes[i], values, 512, test, marks));
    }
}

HARNESS_CHECK(folds_match_their_twin) {
    for (int64_t count = 1; count <= 30; count++) {
        harness_case("%" PRId64 " rows", count);
        double *rows = harness_random_array(CORELANE_FLOAT64, count * FOLD_COLUMNS, -9, 9);
        if (count < 10)
            harness_add_specials(rows, CORELANE_FLOAT64, count * FOLD_COLUMNS);
        double *expected = harness_array(CORELANE_FLOAT64, FOLD_COLUMNS);
        double *actual = harness_array(CORELANE_FLOAT64, FOLD_COLUMNS);
        fold_kernels_plain.fold((enum fold_kind)(count % 3), rows, count, expected);
        fold_kernels_for(isa)->fold((enum fold_kind)(count % 3), rows, count, actual);
        harness_expect_same(actual, expected, CORELANE_FLOAT64, FOLD_COLUMNS);
    }
}

HARNESS_BENCH(folds) {
    harness_case("the minimum of 100 rows");
    int64_t count = (int64_t)100 * FOLD_COLUMNS;
    double *rows = harness_random_array(CORELANE_FLOAT64, count, -9, 9), out[FOLD_COLUMNS];
    HARNESS_TIME(count, "elements", fold_kernels_for(isa)->fold(FOLD_MINIMUM, rows, 100, out));
}

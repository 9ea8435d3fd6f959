/* Statistics of any view equal those of its values in a sorted list. */
#include <math.h>
#include <stdlib.h>

#include "kernels/intensity/measure.h"
#include "kernels/pointwise/rows.h"
#include "kernels/threads.h"
#include "tests/support/check.h"

struct sample {
    corelane_view view;
    char *memory;
    double *sorted;
    int64_t count;
};

static int compare_doubles(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* Rows with gaps, some reversed, that hold runs of one value as a scan's background does. */
static struct sample random_sample(uint64_t *random, corelane_dtype dtype, int64_t rows,
                                   int64_t columns) {
    int64_t size = (int64_t)corelane_dtype_size(dtype), pitch = columns + random_below(random, 3);
    struct sample sample = {.count = rows * columns};
    sample.memory = calloc((size_t)(rows * pitch), (size_t)size);
    sample.sorted = calloc((size_t)sample.count, sizeof *sample.sorted);
    require(sample.memory && sample.sorted);
    sample.view = (corelane_view){sample.memory, dtype, 2, {rows, columns}, {pitch * size, size}};
    double value = 0, spread = pow(10, random_between(random, 0, 4));
    for (int64_t i = 0; i < sample.count; i++) {
        if (i % 200 < 150)
            value = random_between(random, -spread, spread);
        char *at = sample.memory + (i / columns * pitch + i % columns) * size;
        float single;
        cast_kernels_plain.cast(CORELANE_FLOAT64, &value, dtype, at, 1);
        cast_kernels_plain.cast(dtype, at, CORELANE_FLOAT32, &single, 1);
        sample.sorted[i] = single;
    }
    qsort(sample.sorted, (size_t)sample.count, sizeof *sample.sorted, compare_doubles);
    if (random_below(random, 2)) {
        sample.view.data = sample.memory + (columns - 1) * size;
        sample.view.strides[1] = -size;
    }
    return sample;
}

static void check_percentiles(const struct sample *sample, const double percents[2],
                              corelane_threads *threads) {
    void *scratch = malloc(percentiles_scratch_bytes(threads));
    require(scratch);
    double results[2];
    measure_percentiles(&sample->view, percents, threads, scratch, results);
    free(scratch);
    for (int i = 0; i < 2; i++) {
        double place = percents[i] / 100 * (double)(sample->count - 1);
        double low = sample->sorted[(int64_t)place], high = sample->sorted[(int64_t)ceil(place)];
        assert_near(results[i], low + (high - low) * fmod(place, 1), 1e-9);
    }
}

static void check_moments(const struct sample *sample, bool skips_zeros,
                          corelane_threads *threads) {
    double count = 0, sum = 0, squares = 0;
    for (int64_t i = 0; i < sample->count; i++) {
        count += !skips_zeros || sample->sorted[i] != 0;
        sum += sample->sorted[i];
    }
    double mean = count > 0 ? sum / count : 0;
    for (int64_t i = 0; i < sample->count; i++)
        if (!skips_zeros || sample->sorted[i] != 0)
            squares += (sample->sorted[i] - mean) * (sample->sorted[i] - mean);
    struct moments actual = measure_moments(&sample->view, NULL, skips_zeros, threads);
    assert_near(actual.count, count, 0);
    assert_near(actual.mean, mean, 1e-8);
    assert_near(actual.squares, squares, 1e-9 * squares);
    struct moments alone = measure_moments(&sample->view, NULL, skips_zeros, NULL);
    assert_memory_equal(&actual, &alone, sizeof actual);
}

static void check_sample(uint64_t *random, corelane_dtype dtype, int64_t rows, int64_t columns,
                         corelane_threads *threads) {
    struct sample sample = random_sample(random, dtype, rows, columns);
    check_percentiles(&sample, (double[]){0, 100}, threads);
    check_percentiles(&sample,
                      (double[]){random_between(random, 0, 100), random_between(random, 0, 100)},
                      threads);
    check_moments(&sample, false, threads);
    check_moments(&sample, true, threads);
    struct bounds bounds = measure_bounds(&sample.view, threads);
    assert_near(bounds.low, sample.sorted[0], 0);
    assert_near(bounds.high, sample.sorted[sample.count - 1], 0);
    free(sample.sorted);
    free(sample.memory);
}

static void every_type_measures_as_its_sorted_values(void **state) {
    (void)state;
    uint64_t random = 1;
    for (corelane_dtype dtype = CORELANE_BOOL; dtype <= CORELANE_FLOAT64; dtype++) {
        check_sample(&random, dtype, 1, 1, NULL);
        for (int i = 0; i < 4; i++)
            check_sample(&random, dtype, 1 + random_below(&random, 40),
                         1 + random_below(&random, 300), NULL);
    }
}

static void threads_measure_the_same(void **state) {
    (void)state;
    uint64_t random = 2;
    corelane_error err;
    corelane_threads *threads;
    assert_ok(threads_create(3, NULL, &threads, &err));
    check_sample(&random, CORELANE_INT16, 701, 803, threads);
    check_sample(&random, CORELANE_FLOAT32, 701, 803, threads);
    threads_destroy(threads);
}

static void infinities_are_ranked_and_nan_spoils_all(void **state) {
    (void)state;
    float values[] = {INFINITY, 2, -INFINITY, 1, 3, NAN};
    corelane_view view = {values, CORELANE_FLOAT32, 1, {5}, {sizeof *values}};
    void *scratch = malloc(percentiles_scratch_bytes(NULL));
    double finite[2], spoilt[2];
    measure_percentiles(&view, (double[]){0, 37.5}, NULL, scratch, finite);
    view.shape[0] = 6;
    measure_percentiles(&view, (double[]){0, 37.5}, NULL, scratch, spoilt);
    free(scratch);
    assert_near(finite[0], -INFINITY, 0);
    assert_near(finite[1], 1.5, 0);
    assert_near(spoilt[1], NAN, 0);
    assert_near(measure_bounds(&view, NULL).high, NAN, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_measures_as_its_sorted_values),
        cmocka_unit_test(threads_measure_the_same),
        cmocka_unit_test(infinities_are_ranked_and_nan_spoils_all),
    };
    CHECK(isa_select(getenv("CORELANE_ISA"), NULL) == CORELANE_OK);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

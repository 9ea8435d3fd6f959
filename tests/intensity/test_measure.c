/* Statistics of any view equal those of its values in a sorted list. */
#include <math.h>
#include <stdlib.h>

#include "kernels/intensity/percentiles.h"
#include "kernels/pointwise/rows.h"
#include "tests/support/local_job.h"

struct sample {
    corelane_view view;
    char *memory;
    double *sorted;
    int64_t count;
};

/* What the operation below is asked, and what it found. */
static struct question {
    enum { MOMENTS, BOUNDS, PERCENTILES } kind;
    bool skips_zeros;
    const double *percents;
} question;
static struct measures answer;

static corelane_status plan_question(corelane_step *step, corelane_error *err) {
    const struct measures *measures = step->state;
    corelane_box box = box_whole(step->inputs[0]);
    answer = *measures;
    if (step->is_estimate ||
        (question.kind == PERCENTILES ? measures->has_percentiles : measures->count > 0))
        return CORELANE_OK;
    if (question.kind == MOMENTS)
        return measure_moments(step, &box, NULL, question.skips_zeros, err);
    return question.kind == BOUNDS ? measure_bounds(step, &box, err)
                                   : measure_percentiles(step, &box, question.percents, err);
}

static const corelane_operation op_measure = {
    .size = sizeof(corelane_operation),
    .name = "test.measure",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_SURVEYS,
    .state_bytes = sizeof(struct measures),
    .plan = plan_question,
};

static struct measures measure(const corelane_view *view, struct question asked, int threads) {
    corelane_error err;
    struct local_job job = {"steps: [test.measure]", {{.view = *view}}, .threads = threads};
    question = asked;
    answer = (struct measures){0};
    assert_ok(local_job_run(&job, &err));
    local_job_free(&job);
    require(answer.count > 0);
    return answer;
}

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

static void check_percentiles(const struct sample *sample, const double percents[2], int threads) {
    struct measures found =
        measure(&sample->view, (struct question){PERCENTILES, .percents = percents}, threads);
    for (int i = 0; i < 2; i++) {
        double place = percents[i] / 100 * (double)(sample->count - 1);
        double low = sample->sorted[(int64_t)place], high = sample->sorted[(int64_t)ceil(place)];
        assert_near(found.percentiles[i], low + (high - low) * fmod(place, 1), 1e-9);
    }
}

static void check_moments(const struct sample *sample, bool skips_zeros, int threads) {
    double count = 0, sum = 0, squares = 0;
    for (int64_t i = 0; i < sample->count; i++) {
        count += !skips_zeros || sample->sorted[i] != 0;
        sum += sample->sorted[i];
    }
    double mean = count > 0 ? sum / count : 0;
    for (int64_t i = 0; i < sample->count; i++)
        if (!skips_zeros || sample->sorted[i] != 0)
            squares += (sample->sorted[i] - mean) * (sample->sorted[i] - mean);
    struct moments actual =
        measure(&sample->view, (struct question){MOMENTS, skips_zeros}, threads).moments;
    assert_near(actual.count, count, 0);
    assert_near(actual.mean, mean, 1e-8);
    assert_near(actual.squares, squares, 1e-9 * squares);
    struct moments alone =
        measure(&sample->view, (struct question){MOMENTS, skips_zeros}, 1).moments;
    assert_memory_equal(&actual, &alone, sizeof actual);
}

static void check_sample(uint64_t *random, corelane_dtype dtype, int64_t rows, int64_t columns,
                         int threads) {
    struct sample sample = random_sample(random, dtype, rows, columns);
    check_percentiles(&sample, (double[]){0, 100}, threads);
    check_percentiles(&sample,
                      (double[]){random_between(random, 0, 100), random_between(random, 0, 100)},
                      threads);
    check_moments(&sample, false, threads);
    check_moments(&sample, true, threads);
    struct bounds bounds = measure(&sample.view, (struct question){BOUNDS}, threads).bounds;
    assert_near(bounds.low, sample.sorted[0], 0);
    assert_near(bounds.high, sample.sorted[sample.count - 1], 0);
    free(sample.sorted);
    free(sample.memory);
}

static void every_type_measures_as_its_sorted_values(void **state) {
    (void)state;
    uint64_t random = 1;
    for (corelane_dtype dtype = CORELANE_BOOL; dtype <= CORELANE_FLOAT64; dtype++) {
        check_sample(&random, dtype, 1, 1, 1);
        for (int i = 0; i < 4; i++)
            check_sample(&random, dtype, 1 + random_below(&random, 40),
                         1 + random_below(&random, 300), 1);
    }
}

static void threads_measure_the_same(void **state) {
    (void)state;
    uint64_t random = 2;
    check_sample(&random, CORELANE_INT16, 701, 803, 3);
    check_sample(&random, CORELANE_FLOAT32, 701, 803, 3);
}

static void infinities_are_ranked_and_nan_spoils_all(void **state) {
    (void)state;
    float values[] = {INFINITY, 2, -INFINITY, 1, 3, NAN};
    corelane_view view = {values, CORELANE_FLOAT32, 1, {5}, {sizeof *values}};
    struct question percentiles = {PERCENTILES, .percents = (double[]){0, 37.5}};
    struct measures finite = measure(&view, percentiles, 1);
    assert_near(finite.percentiles[0], -INFINITY, 0);
    assert_near(finite.percentiles[1], 1.5, 0);
    view.shape[0] = 6;
    assert_near(measure(&view, percentiles, 1).percentiles[1], NAN, 0);
    assert_near(measure(&view, (struct question){BOUNDS}, 1).bounds.high, NAN, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_measures_as_its_sorted_values),
        cmocka_unit_test(threads_measure_the_same),
        cmocka_unit_test(infinities_are_ranked_and_nan_spoils_all),
    };
    local_job_add_operation(&op_measure);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

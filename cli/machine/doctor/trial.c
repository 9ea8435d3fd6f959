#include "trial.h"

#include <math.h>

#include "command.h"
#include "output.h"
#include "pool.h"

enum { SIDE = 768, COLUMNS = 64, CUBE = 96, ZOOMED = 144, VALUES = 1 << 22, CHECK_STRIDE = 4099 };
#define SAMPLE_SECONDS 0.02

/* Scattered whole numbers from -4 to 3, whose sums of products are exact in float32. */
static float scattered(int64_t index) {
    return (float)((uint64_t)index * (uint64_t)index * UINT64_C(0x9e3779b97f4a7c15) >> 61) - 4;
}

static float scattered_other(int64_t index) {
    return scattered(index + 12345);
}

/* A dominant anti-diagonal: well conditioned, and every column needs a pivot. */
static float system_entry(int64_t index) {
    return scattered(index) + (index / SIDE + index % SIDE == SIDE - 1 ? 8 * SIDE : 0);
}

static float ramp(int64_t index) {
    int64_t x = index / CUBE / CUBE, y = index / CUBE % CUBE, z = index % CUBE;
    return (float)(x + 2 * y + 3 * z);
}

static float sweep(int64_t index) {
    return (float)index * (40.0F / VALUES) - 20;
}

static bool product_is_right(const float *result, int64_t index) {
    int64_t row = index / SIDE, first_of_b = row / SIDE * SIDE * SIDE;
    float sum = 0;
    for (int64_t k = 0; k < SIDE; k++)
        sum += scattered(row * SIDE + k) * scattered_other(first_of_b + k * SIDE + index % SIDE);
    return result[index] == sum;
}

static bool solution_is_right(const float *result, int64_t index) {
    double sum = 0;
    for (int64_t k = 0; k < SIDE; k++)
        sum += system_entry(index / COLUMNS * SIDE + k) * result[k * COLUMNS + index % COLUMNS];
    return fabs(sum - scattered_other(index)) < 1e-3;
}

static double source_position(int64_t index) {
    return fmin(fmax(((double)index + 0.5) * CUBE / ZOOMED - 0.5, 0), CUBE - 1);
}

/* Linear interpolation leaves a ramp a ramp. */
static bool zoom_is_right(const float *result, int64_t index) {
    return fabs(source_position(index / ZOOMED / ZOOMED) +
                2 * source_position(index / ZOOMED % ZOOMED) + 3 * source_position(index % ZOOMED) -
                result[index]) < 1e-2;
}

static bool sigmoid_is_right(const float *result, int64_t index) {
    return fabs(result[index] * (1 + exp(-(double)sweep(index))) - 1) < 1e-5;
}

struct trial_operand {
    int ndim;
    int64_t shape[4];
    float (*value)(int64_t index);
};

static const struct trial_recipe {
    const char *name;
    struct trial_operand operands[2];
    int64_t result_count; /* for each item of the batch */
    bool (*is_right)(const float *result, int64_t index);
} recipes[TRIAL_KINDS] = {
    {"bmm",
     {{3, {1, SIDE, SIDE}, scattered}, {3, {1, SIDE, SIDE}, scattered_other}},
     SIDE *SIDE,
     product_is_right},
    {"solve",
     {{3, {1, SIDE, SIDE}, system_entry}, {3, {1, SIDE, COLUMNS}, scattered_other}},
     SIDE *COLUMNS,
     solution_is_right},
    {"zoom", {{4, {1, CUBE, CUBE, CUBE}, ramp}}, ZOOMED *ZOOMED *ZOOMED, zoom_is_right},
    {"sigmoid", {{2, {1, VALUES}, sweep}}, VALUES, sigmoid_is_right},
};

const char *trial_name(enum trial_kind kind) {
    return recipes[kind].name;
}

static int batch_of(const struct trial *trial) {
    return trial->kind == TRIAL_BMM ? corelane_pool_threads(trial->pool) : 1;
}

int trial_make(corelane_pool *pool, enum trial_kind kind, struct trial *trial) {
    *trial = (struct trial){kind, pool};
    trial->flop = 2.0 * batch_of(trial) * SIDE * SIDE * SIDE;
    for (int i = 0; i < 2 && recipes[kind].operands[i].ndim; i++) {
        struct trial_operand operand = recipes[kind].operands[i];
        operand.shape[0] = batch_of(trial);
        corelane_error err;
        if (corelane_tensor_create(pool, CORELANE_FLOAT32, operand.ndim, operand.shape,
                                   &trial->inputs[i], &err) != CORELANE_OK)
            return print_failure(&err);
        float *data = corelane_tensor_data(trial->inputs[i]);
        int64_t count = corelane_view_count(corelane_tensor_view(trial->inputs[i]));
        for (int64_t index = 0; index < count; index++)
            data[index] = operand.value(index);
    }
    return EXIT_DONE;
}

void trial_free(struct trial *trial) {
    corelane_tensor_release(trial->inputs[0]);
    corelane_tensor_release(trial->inputs[1]);
}

static int run(const struct trial *trial, corelane_job **job) {
    const corelane_param zoom[] = {corelane_number("zoom", (double)ZOOMED / CUBE),
                                   corelane_text("mode", "linear"),
                                   corelane_bool("keep_size", false)};
    corelane_error err;
    if (corelane_submit(trial->pool, trial_name(trial->kind), trial->inputs,
                        trial->inputs[1] ? 2 : 1, zoom, trial->kind == TRIAL_ZOOM ? 3 : 0, NULL,
                        job, &err) != CORELANE_OK)
        return print_failure(&err);
    return pool_wait(trial->pool, *job);
}

int trial_check(const struct trial *trial, bool *is_right) {
    const struct trial_recipe *recipe = &recipes[trial->kind];
    corelane_job *job = NULL;
    corelane_tensor *result = NULL;
    int status = run(trial, &job);
    int64_t count = recipe->result_count * batch_of(trial);
    *is_right = status == EXIT_DONE &&
                corelane_job_output(job, NULL, &result, NULL) == CORELANE_OK &&
                corelane_tensor_wait(result, 0, NULL) == CORELANE_OK &&
                corelane_view_count(corelane_tensor_view(result)) == count;
    int64_t stride = count / CHECK_STRIDE | 1;
    for (int64_t index = count - 1; *is_right && index >= 0; index -= stride)
        *is_right = recipe->is_right(corelane_tensor_data(result), index);
    corelane_tensor_release(result);
    corelane_job_release(job);
    return status == EXIT_INTERRUPTED ? status : EXIT_DONE;
}

int trial_time(const struct trial *trial, double *seconds) {
    int status = EXIT_DONE, jobs = 0;
    double start = now_seconds(), elapsed = 0;
    for (; status == EXIT_DONE && elapsed < SAMPLE_SECONDS; jobs++) {
        corelane_job *job = NULL;
        status = run(trial, &job);
        corelane_job_release(job);
        elapsed = now_seconds() - start;
    }
    *seconds = elapsed / jobs;
    return status;
}

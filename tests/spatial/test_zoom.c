/* Zoom and its kin through the public API, with results worked out by hand. */
#include <corelane.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/check.h"

static corelane_pool *pool;
static corelane_error err;
static corelane_tensor *result; /* of the last step that ran */

static corelane_view view_of(const void *data, corelane_dtype dtype, int ndim,
                             const int64_t *shape) {
    corelane_view view;
    assert_ok(corelane_view_init(&view, (void *)data, dtype, ndim, shape, &err));
    return view;
}

static corelane_view row_of(const float *values, int64_t count) {
    return view_of(values, CORELANE_FLOAT32, 2, (int64_t[]){1, count});
}

static corelane_view cube_of_millimetres(void) {
    static const float zeros[64];
    corelane_view view = view_of(zeros, CORELANE_FLOAT32, 4, (int64_t[]){1, 4, 4, 4});
    view.has_affine = true;
    for (int i = 0; i < 4; i++)
        view.affine[i][i] = 1;
    return view;
}

/* Runs one step, which is written as in a pipeline, and releases `input`. */
static corelane_status run_on(corelane_tensor *input, const char *step,
                              const corelane_job_options *options) {
    char text[256];
    snprintf(text, sizeof text, "steps: [{%s}]", step);
    corelane_pipeline *pipeline = NULL;
    corelane_job *job = NULL;
    corelane_tensor_release(result);
    result = NULL;
    assert_ok(corelane_pipeline_parse(text, "test", &pipeline, &err));
    corelane_status status = corelane_submit_pipeline(
        pool, pipeline, &(corelane_named){"image", input}, 1, options, &job, &err);
    if (status == CORELANE_OK)
        status = corelane_job_wait(job, -1, &err);
    if (status == CORELANE_OK)
        status = corelane_job_output(job, "image", &result, &err);
    corelane_job_release(job);
    corelane_pipeline_release(pipeline);
    corelane_tensor_release(input);
    return status;
}

static corelane_status run(corelane_view view, const char *step) {
    corelane_tensor *input = NULL;
    assert_ok(corelane_tensor_wrap(&view, &input, &err));
    return run_on(input, step, NULL);
}

static const corelane_view *result_of(corelane_view view, const char *step) {
    assert_ok(run(view, step));
    assert_ok(corelane_tensor_wait(result, -1, &err));
    return corelane_tensor_view(result);
}

#define assert_row(view, step, ...)                                                                \
    check_row(result_of(view, step), (const float[]){__VA_ARGS__},                                 \
              sizeof((const float[]){__VA_ARGS__}) / sizeof(float))

static void check_row(const corelane_view *row, const float *expected, size_t count) {
    assert_int_equal(row->dtype, CORELANE_FLOAT32);
    assert_int_equal(corelane_view_count(row), count);
    for (size_t i = 0; i < count; i++)
        assert_near(((const float *)row->data)[i], expected[i], 1e-6);
}

static void lengths_are_floored_in_double_precision(void **state) {
    (void)state;
    static const float zeros[100];
    static const struct {
        int64_t from, to;
        double factor;
    } cases[] = {
        {32, 57, 1.8}, {32, 31, 0.9999}, {88, 119, 120.0 / 88}, {10, 7, 0.7}, {100, 28, 0.29}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char step[80];
        snprintf(step, sizeof step, "zoom: {zoom: %.17g, keep_size: false}", cases[i].factor);
        assert_int_equal(result_of(row_of(zeros, cases[i].from), step)->shape[1], cases[i].to);
    }
}

static void empty_results_and_senseless_factors_are_refused(void **state) {
    (void)state;
    corelane_view cube = cube_of_millimetres();
    assert_fails(run(cube, "zoom: 0.2"), CORELANE_INVALID, "length 0");
    assert_fails(run(cube, "zoom: .nan"), CORELANE_INVALID, "zoom");
    assert_fails(run(cube, "zoom: -1"), CORELANE_INVALID, "zoom");
    assert_fails(run(cube, "zoom: [1, 2]"), CORELANE_INVALID, "2 values");
    assert_fails(run(row_of(cube.data, 0), "zoom: 2"), CORELANE_INVALID, "(1, 0)");
}

static void size_that_overflows_is_refused(void **state) {
    (void)state;
    corelane_view cube = cube_of_millimetres();
    assert_fails(run(cube, "zoom: 1e300"), CORELANE_INVALID, "would have length");
    assert_fails(run(cube, "zoom: {zoom: 2e8, keep_size: false}"), CORELANE_INVALID, "800000000");
}

static void modes_sample_where_pytorch_does(void **state) {
    (void)state;
    corelane_view six = row_of((float[]){0, 1, 2, 3, 4, 5}, 6), two = row_of((float[]){0, 3}, 2);
    assert_row(six, "resize: {spatial_size: 2, mode: nearest}", 0, 3);
    assert_row(six, "resize: {spatial_size: 2, mode: nearest-exact}", 1, 4);
    assert_row(six, "resize: {spatial_size: 4, mode: area}", 0.5, 1.5, 3.5, 4.5);
    assert_row(two, "zoom: {zoom: 2, keep_size: false, mode: linear}", 0, 0.75, 2.25, 3);
    assert_row(two, "resize: {spatial_size: 4, mode: linear, align_corners: true}", 0, 1, 2, 3);
}

/* In whole numbers, output 23 would be input 23 * 14 / 46, which is 7. */
static void nearest_rounds_its_positions_in_float32(void **state) {
    (void)state;
    float ramp[14];
    for (int i = 0; i < 14; i++)
        ramp[i] = (float)i;
    const float *out =
        result_of(row_of(ramp, 14), "resize: {spatial_size: 46, mode: nearest}")->data;
    assert_near(out[23], 6, 0);
}

static void keep_size_crops_or_pads_about_the_centre(void **state) {
    (void)state;
    corelane_view six = row_of((float[]){1, 3, 5, 7, 9, 11}, 6);
    assert_row(six, "zoom: {zoom: 2, mode: nearest}", 3, 5, 5, 7, 7, 9);
    assert_row(six, "zoom: 0.5", 2, 2, 6, 10, 10, 10);
    assert_row(six, "zoom: {zoom: 0.5, padding_mode: constant}", 0, 2, 6, 10, 0, 0);
}

static void large_integers_stay_exact_from_file_to_file(void **state) {
    (void)state;
    static const int32_t values[] = {0, 16777217, 576073732};
    const char *from = temp_path("ids.nii.gz"), *to = temp_path("zoomed.nii.gz");
    corelane_view view = view_of(values, CORELANE_INT32, 4, (int64_t[]){1, 3, 1, 1});
    corelane_tensor *array, *input, *output, *loaded;
    assert_ok(corelane_tensor_wrap(&view, &array, &err));
    assert_ok(corelane_tensor_save(pool, array, from, &err));
    assert_ok(corelane_tensor_file(&from, 1, NULL, 0, &input, &err));
    assert_ok(corelane_tensor_file(&to, 1, NULL, 0, &output, &err));
    corelane_job_options options = {.size = sizeof options,
                                    .destinations = &(corelane_named){"image", output},
                                    .destination_count = 1};
    assert_ok(run_on(input, "zoom: {zoom: [2, 1, 1], mode: nearest, keep_size: false}", &options));
    assert_ok(corelane_tensor_load(pool, to, &loaded, &err));
    const corelane_view *zoomed = corelane_tensor_view(loaded);
    assert_int_equal(zoomed->dtype, CORELANE_INT32);
    assert_int_equal(corelane_view_count(zoomed), 6);
    for (int i = 0; i < 6; i++)
        assert_int_equal(((const int32_t *)zoomed->data)[i], values[i / 2]);
    corelane_tensor_release(array);
    corelane_tensor_release(output);
    corelane_tensor_release(loaded);
}

static void check_grid(const corelane_view *view, double spacing, double origin) {
    require(view->has_affine);
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 4; j++)
            assert_near(view->affine[i][j], j == 3 ? origin : i == j ? spacing : 0, 1e-12);
}

static void affine_follows_the_sampling(void **state) {
    (void)state;
    corelane_view cube = cube_of_millimetres();
    check_grid(result_of(cube, "zoom: {zoom: 0.5, keep_size: false}"), 2, 0.5);
    check_grid(
        result_of(cube, "zoom: {zoom: 0.5, keep_size: false, mode: linear, align_corners: true}"),
        3, 0);
    check_grid(result_of(cube, "zoom: 0.5"), 2, -1.5);
    check_grid(result_of(cube, "spacing: 1.5"), 1.5, 0);
}

static void label_keeps_its_type_and_values_and_is_never_blended(void **state) {
    (void)state;
    static const int64_t ids[] = {1, INT64_MAX, 3, 4, INT64_MIN + 1, 6};
    corelane_view label = view_of(ids, CORELANE_INT64, 2, (int64_t[]){1, 6});
    label.is_label = true;
    const corelane_view *out = result_of(label, "resize: {spatial_size: 2}");
    assert_int_equal(out->dtype, CORELANE_INT64);
    assert_memory_equal(out->data, ((int64_t[]){ids[1], ids[4]}), 2 * sizeof *ids);
    assert_fails(run(label, "zoom: {zoom: 2, mode: linear, keys: [image]}"), CORELANE_INVALID,
                 "blend");
}

static void integer_outputs_are_rounded_and_saturated(void **state) {
    (void)state;
    corelane_view row = row_of((float[]){-9, -9, 1, 2.4F, 300, 300}, 6);
    const corelane_view *out = result_of(row, "resize: {spatial_size: 3, dtype: uint8}");
    assert_memory_equal(out->data, ((uint8_t[]){0, 2, 255}), 3);
}

static void spacing_needs_a_usable_affine(void **state) {
    (void)state;
    corelane_view cube = cube_of_millimetres();
    cube.affine[1][1] = 0;
    assert_fails(run(cube, "spacing: 2"), CORELANE_INVALID, "singular");
    cube.has_affine = false;
    assert_fails(run(cube, "spacing: 2"), CORELANE_INVALID, "no affine");
}

/* It needs 2.5 GB, so it runs only when CORELANE_TEST_SLOW is set. */
static void output_beyond_two_billion_elements_is_whole(void **state) {
    (void)state;
    if (!getenv("CORELANE_TEST_SLOW"))
        skip();
    corelane_tensor *ones;
    assert_ok(corelane_tensor_create(pool, CORELANE_UINT8, 4, (int64_t[]){1, 650, 650, 650}, &ones,
                                     &err));
    memset(corelane_tensor_data(ones), 1, (size_t)650 * 650 * 650);
    assert_ok(run_on(ones, "zoom: {zoom: 2, mode: nearest, keep_size: false}", NULL));
    assert_ok(corelane_tensor_wait(result, -1, &err));
    const uint8_t *out = corelane_tensor_data(result);
    size_t count = (size_t)1300 * 1300 * 1300;
    assert_int_equal(corelane_view_count(corelane_tensor_view(result)), count);
    assert_int_equal(out[count - 1], 1);
    assert_int_equal(memcmp(out, out + 1, count - 1), 0);
}

static int open_pool(void **state) {
    (void)state;
    return corelane_pool_open(NULL, &pool, &err) != CORELANE_OK;
}

static int close_pool(void **state) {
    (void)state;
    corelane_tensor_release(result);
    corelane_pool_close(pool);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lengths_are_floored_in_double_precision),
        cmocka_unit_test(empty_results_and_senseless_factors_are_refused),
        cmocka_unit_test(size_that_overflows_is_refused),
        cmocka_unit_test(modes_sample_where_pytorch_does),
        cmocka_unit_test(nearest_rounds_its_positions_in_float32),
        cmocka_unit_test(keep_size_crops_or_pads_about_the_centre),
        cmocka_unit_test(large_integers_stay_exact_from_file_to_file),
        cmocka_unit_test(affine_follows_the_sampling),
        cmocka_unit_test(label_keeps_its_type_and_values_and_is_never_blended),
        cmocka_unit_test(integer_outputs_are_rounded_and_saturated),
        cmocka_unit_test(spacing_needs_a_usable_affine),
        cmocka_unit_test(output_beyond_two_billion_elements_is_whole),
    };
    return cmocka_run_group_tests(tests, open_pool, close_pool);
}

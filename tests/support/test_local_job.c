/* Each setting of a local job reaches the executor, so that tests which vary one are not idle. */
#include "proto/view.h"
#include "tests/support/local_job.h"

enum { ROWS = 600, COLUMNS = 700, COUNT = ROWS * COLUMNS };

static corelane_error err;
static float values[COUNT], results[COUNT];

static corelane_view view_of(float *data) {
    corelane_view view;
    assert_ok(
        corelane_view_init(&view, data, CORELANE_FLOAT32, 3, (int64_t[]){1, ROWS, COLUMNS}, &err));
    return view;
}

static struct local_job job_of(const char *pipeline) {
    for (int i = 0; i < COUNT; i++)
        values[i] = (float)i;
    return (struct local_job){pipeline, {{"image", view_of(values)}}};
}

static void expect_flipped(struct local_job *job) {
    assert_ok(local_job_run(job, &err));
    const float *out = local_job_output(job, "image", -1)->data;
    for (int i = 0; i < COUNT; i++)
        assert_near(out[i], COUNT - 1 - i, 0);
}

static void memory_is_granted_in_mid_job_or_on_its_return(void **state) {
    (void)state;
    struct local_job job = job_of("steps: [flip]");
    expect_flipped(&job);
    assert_int_equal(job.rounds, 1);
    job.refuses_memory = true;
    expect_flipped(&job);
    assert_int_equal(job.rounds, 2);
    job.room_bytes = sizeof values - 1;
    assert_fails(local_job_run(&job, &err), CORELANE_NO_MEMORY, "a block of 1.602 MiB");
    local_job_free(&job);
}

static void parts_are_imposed_or_asked_for(void **state) {
    (void)state;
    struct local_job job = job_of("steps: [flip]");
    job.parts = 3;
    job.threads = 2;
    expect_flipped(&job);
    assert_int_equal(job.needs.parts, 3);
    local_job_free(&job);
    job = job_of("steps: [affine: {rotate_params: 0.3}]");
    job.max_parts = 2;
    assert_ok(local_job_run(&job, &err));
    assert_int_equal(job.needs.parts, 2);
    local_job_free(&job);
}

static void smaller_tiles_take_less_scratch(void **state) {
    (void)state;
    struct local_job large = job_of("steps: [sigmoid, as_discrete: {argmax: true, keys: image}]"),
                     small = large;
    small.tile_bytes = 16 << 10;
    assert_ok(local_job_run(&large, &err));
    assert_ok(local_job_run(&small, &err));
    assert_true(small.peak_scratch_bytes < large.peak_scratch_bytes);
    local_job_free(&small);
    local_job_free(&large);
}

static void ends_are_files_or_the_tests_own_memory(void **state) {
    (void)state;
    struct local_job job = job_of("steps: [flip]");
    job.destinations[0] = (struct local_end){"image", .path = temp_path("flipped.npy")};
    assert_ok(local_job_run(&job, &err));
    job.inputs[0] = job.destinations[0];
    job.destinations[0] = (struct local_end){"image", view_of(results)};
    assert_ok(local_job_run(&job, &err));
    assert_ptr_equal(local_job_output(&job, "image", -1)->data, results);
    assert_memory_equal(results, values, sizeof values);
    local_job_free(&job);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_is_granted_in_mid_job_or_on_its_return),
        cmocka_unit_test(parts_are_imposed_or_asked_for),
        cmocka_unit_test(smaller_tiles_take_less_scratch),
        cmocka_unit_test(ends_are_files_or_the_tests_own_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

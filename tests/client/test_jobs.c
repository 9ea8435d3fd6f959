/* Graphs, order, waiting and splitting, with real processes. */
#include <poll.h>
#include <string.h>

#include "tests/client/rig.h"

static corelane_tensor *output_of(corelane_job *job, const char *key) {
    corelane_error err;
    corelane_tensor *tensor;
    assert_ok(corelane_job_output(job, key, &tensor, &err));
    return tensor;
}

static corelane_job *next_job(corelane_pool *pool) {
    corelane_error err;
    corelane_job *job;
    assert_ok(corelane_pool_next(pool, PATIENCE_MS, &job, &err));
    return job;
}

static void a_diamond_runs_from_outputs_that_do_not_exist_yet(void **state) {
    (void)state;
    corelane_pool *pool = open_pool();
    for (int64_t bytes = 8; bytes <= MIB; bytes *= 256) { /* in the frame, and shared */
        corelane_job *top =
            submit_next(pool, NULL, NULL,
                        PARAMS(corelane_integer("bytes", bytes), corelane_integer("sleep_ms", 20)));
        corelane_job *left = submit_next(pool, top, NULL, PARAMS(corelane_integer("bytes", bytes)));
        corelane_tensor *a = output_of(top, NULL), *b = output_of(left, "output");
        corelane_job *right = submit(pool, "add", a, b, NO_PARAMS);
        corelane_tensor *c = output_of(right, NULL);
        corelane_job *bottom = submit(pool, "multiply", b, c, NO_PARAMS);
        corelane_job *handles[] = {top, left, right};
        corelane_tensor *promises[] = {a, b, c};
        for (size_t i = 0; i < 3; i++) {
            corelane_job_release(handles[i]);
            corelane_tensor_release(promises[i]);
        }
        assert_int_equal(take_byte(bottom), 2 * (1 + 2));
        await_status(pool, "memory.tensor_bytes", 0);
    }
    corelane_pool_close(pool);
}

static void each_of_several_outputs_feeds_another_job(void **state) {
    (void)state;
    corelane_error err;
    corelane_pool *pool = open_pool();
    float a_values[] = {0, 2, 4, 0}, b_values[] = {6, 8};
    corelane_tensor *a, *b;
    assert_ok(corelane_tensor_wrap(&(corelane_view){a_values, CORELANE_FLOAT32, 2, {2, 2}, {8, 4}},
                                   &a, &err));
    assert_ok(
        corelane_tensor_wrap(&(corelane_view){b_values, CORELANE_FLOAT32, 1, {2}, {4}}, &b, &err));
    corelane_job *solve = submit(pool, "solve", a, b, PARAMS(corelane_bool("pivots", true)));
    a_values[1] = 99; /* it has been copied */
    corelane_tensor *x = output_of(solve, NULL), *pivots = output_of(solve, "pivots");
    corelane_tensor *lu = output_of(solve, "lu");
    corelane_tensor *sum = take_result(submit(pool, "add", x, pivots, NO_PARAMS));
    assert_memory_equal(corelane_tensor_data(sum), ((float[]){2 + 2, 3 + 2}), 8);
    assert_fails(corelane_tensor_wait(lu, -1, &err), CORELANE_INVALID, "no output 'lu'");
    corelane_tensor *all[] = {a, b, x, pivots, lu, sum};
    for (size_t i = 0; i < 6; i++)
        corelane_tensor_release(all[i]);
    corelane_job_release(solve);
    corelane_pool_close(pool);
}

static void a_failure_reaches_its_dependants_with_the_first_cause(void **state) {
    (void)state;
    corelane_pool *pool = open_pool();
    corelane_job *first = submit_next(pool, NULL, NULL, PARAMS(corelane_text("fails", "no luck")));
    corelane_job *second = submit_next(pool, first, NULL, NO_PARAMS);
    expect_failure(submit_next(pool, second, NULL, NO_PARAMS), CORELANE_DATA,
                   "an input failed: test.next: no luck");
    expect_failure(submit_next(pool, first, NULL, NO_PARAMS), CORELANE_DATA, "no luck");
    expect_failure(second, CORELANE_DATA, "no luck");
    corelane_job_release(first);
    corelane_pool_close(pool);
}

static void priority_comes_first_then_depth_then_order(void **state) {
    (void)state;
    corelane_pool *pool = open_pool(.workers = 1, .threads_per_worker = 1);
    const char *gate = temp_path("order");
    /* With a time limit a job never waits behind another on a lane. */
    const corelane_job_options *usual = JOB_OPTIONS(.timeout_ms = PATIENCE_MS);
    corelane_job *blocker = submit_next(pool, NULL, NULL, PARAMS(corelane_text("gate", gate)));
    corelane_job *early = submit_next(pool, NULL, usual, NO_PARAMS);
    corelane_job *late = submit_next(pool, NULL, usual, NO_PARAMS);
    corelane_job *deep = submit_next(pool, early, usual, NO_PARAMS);
    corelane_job *urgent = submit_next(pool, NULL, JOB_OPTIONS(.priority = 1), NO_PARAMS);
    await_status(pool, "clients.0.ready", 3);
    touch(gate);
    corelane_job *expected[] = {blocker, urgent, early, deep, late}, *none;
    for (size_t i = 0; i < 5; i++) {
        assert_ptr_equal(next_job(pool), expected[i]);
        corelane_job_release(expected[i]);
    }
    assert_int_equal(corelane_pool_next(pool, -1, &none, NULL), CORELANE_EMPTY);
    corelane_pool_close(pool);
}

static void cancelling_ends_a_running_job_and_its_dependants(void **state) {
    (void)state;
    corelane_pool *pool = open_pool(.workers = 1, .threads_per_worker = 1);
    corelane_job *running = submit_next(pool, NULL, NULL, PARAMS(corelane_text("gate", "/never")));
    corelane_job *dependant = submit_next(pool, running, NULL, NO_PARAMS);
    corelane_job *bystander = submit_next(pool, NULL, NULL, NO_PARAMS);
    assert_int_equal(corelane_job_wait(running, 0, NULL), CORELANE_AGAIN);
    assert_int_equal(corelane_job_wait(running, 20, NULL), CORELANE_AGAIN);
    corelane_job_cancel(running);
    expect_failure(running, CORELANE_CANCELLED, "cancelled");
    expect_failure(dependant, CORELANE_CANCELLED, "cancelled");
    assert_int_equal(take_byte(bystander), 1);
    corelane_pool_close(pool);
}

static void a_job_past_its_time_limit_is_tried_again_and_then_fails(void **state) {
    (void)state;
    corelane_pool *pool = open_pool(.max_attempts = 2);
    corelane_job *stuck = submit_next(pool, NULL, JOB_OPTIONS(.timeout_ms = 30),
                                      PARAMS(corelane_text("gate", "/never")));
    corelane_job *slow_once = submit_next(pool, NULL, JOB_OPTIONS(.timeout_ms = 1000),
                                          PARAMS(corelane_integer("sleep_ms", PATIENCE_MS),
                                                 corelane_text("once", temp_path("slept"))));
    expect_failure(stuck, CORELANE_TIMEOUT, "limit of 30 ms (attempts: 2)");
    assert_int_equal(stats_of(slow_once).attempts, 2);
    assert_int_equal(take_byte(slow_once), 1);
    corelane_pool_close(pool);
}

static void a_full_queue_is_busy_or_blocks(void **state) {
    (void)state;
    corelane_error err;
    corelane_pool *pool = open_pool(.queue_limit = 2);
    const char *gate = temp_path("queue");
    corelane_tensor *x = random_tensor(pool, 1, SHAPE(1));
    corelane_job *job = submit_next(pool, NULL, NULL, PARAMS(corelane_text("gate", gate)));
    corelane_job_release(submit_next(pool, job, NULL, NO_PARAMS));
    assert_fails(corelane_submit(pool, "sigmoid", &x, 1, NO_PARAMS, JOB_OPTIONS(.no_block = true),
                                 NULL, &err),
                 CORELANE_BUSY, "2 unfinished jobs");
    touch(gate);
    for (int i = 0; i < 99; i++) {
        corelane_job *next = submit_next(pool, job, JOB_OPTIONS(.more = true), NO_PARAMS);
        corelane_job_release(job);
        job = next;
    }
    assert_int_equal(take_byte(job), 100);
    corelane_tensor_release(x);
    corelane_pool_close(pool);
}

static void the_descriptor_is_readable_exactly_while_a_job_waits_to_be_taken(void **state) {
    (void)state;
    corelane_error err;
    corelane_pool *pool = open_pool();
    struct pollfd readable = {.events = POLLIN};
    assert_ok(corelane_pool_descriptor(pool, &readable.fd, &err));
    assert_int_equal(poll(&readable, 1, 0), 0);
    corelane_job *first = submit_next(pool, NULL, JOB_OPTIONS(.context = &err), NO_PARAMS);
    assert_int_equal(poll(&readable, 1, PATIENCE_MS), 1);
    /* This wait reads the first job's end from the socket as well. */
    assert_int_equal(take_byte(submit_next(pool, first, NULL, NO_PARAMS)), 2);
    assert_int_equal(poll(&readable, 1, 0), 1);
    assert_ptr_equal(corelane_job_context(next_job(pool)), &err);
    assert_int_equal(poll(&readable, 1, 0), 0);
    corelane_job_release(first);
    corelane_pool_close(pool);
}

static void a_large_job_is_split_and_gives_the_same_bytes(void **state) {
    (void)state;
    corelane_tensor *results[2][4];
    for (int workers = 1; workers <= 3; workers += 2) {
        corelane_pool *pool =
            open_pool(.workers = workers, .threads_per_worker = 1, .oversubscribe = true);
        corelane_tensor *volume = random_tensor(pool, 1, SHAPE(1, 120, 110, 100));
        corelane_tensor *matrices = random_tensor(pool, 2, SHAPE(20000, 8, 8));
        corelane_tensor *small = random_tensor(pool, 3, SHAPE(10, 8, 8));
        corelane_job *jobs[] = {
            submit(pool, "zoom", volume, NULL, PARAMS(corelane_number("zoom", 1.3))),
            submit(pool, "bmm", matrices, matrices, NO_PARAMS),
            submit(pool, "solve", matrices, matrices, NO_PARAMS),
            submit(pool, "sigmoid", volume, NULL, NO_PARAMS),
        };
        for (size_t i = 0; i < 4; i++) {
            assert_in_range(stats_of(jobs[i]).parts, workers > 1 ? 2 : 1, workers);
            results[workers / 2][i] = take_result(jobs[i]);
        }
        corelane_job *whole = submit(pool, "bmm", small, small, NO_PARAMS);
        assert_int_equal(stats_of(whole).parts, 1);
        corelane_job_release(whole);
        corelane_tensor_release(volume);
        corelane_tensor_release(matrices);
        corelane_tensor_release(small);
        corelane_pool_close(pool);
    }
    for (size_t i = 0; i < 4; i++) {
        assert_same_tensor(results[1][i], results[0][i]);
        corelane_tensor_release(results[0][i]);
        corelane_tensor_release(results[1][i]);
    }
}

static void counters_and_the_trace_tell_what_ran_where(void **state) {
    (void)state;
    const char *path = temp_path("trace.json");
    corelane_pool *pool = open_pool(.trace_path = path);
    for (int i = 0; i < 3; i++)
        take_byte(
            submit_next(pool, NULL, NULL,
                        PARAMS(corelane_integer("bytes", 5000), corelane_integer("sleep_ms", 10))));
    take_byte(submit_next(
        pool, NULL, NULL,
        PARAMS(corelane_integer("signal", 9), corelane_text("once", temp_path("counted")))));
    expect_failure(submit_next(pool, NULL, NULL, PARAMS(corelane_text("fails", "\"\xff"))),
                   CORELANE_DATA, "\"");
    json_t *counters = report_of(pool, CORELANE_REPORT_COUNTERS);
    const char *paths[] = {"jobs.succeeded", "jobs.failed",   "jobs.retries",
                           "steps.0.calls",  "steps.0.bytes", "steps.0.retries"};
    const double expected[] = {4, 1, 1, 4, 3 * 5000 + 1, 1};
    for (size_t i = 0; i < 6; i++)
        assert_near(json_at(counters, paths[i]), expected[i], 0);
    require(json_at(counters, "steps.0.seconds") >= 0.03);
    assert_near(json_at(counters, "workers.0.jobs") + json_at(counters, "workers.1.jobs"), 5, 0);
    json_decref(counters);
    corelane_pool_close(pool);

    json_t *trace = json_load_file(path, 0, NULL);
    assert_int_equal(json_array_size(json_object_get(trace, "traceEvents")), 1 + 2 + 5);
    require(json_at(trace, "traceEvents.3.dur") >= 10000);
    require(json_at(trace, "traceEvents.4.ts") >= json_at(trace, "traceEvents.3.ts") + 10000);
    json_decref(trace);
}

static void wrong_requests_are_refused_by_name(void **state) {
    (void)state;
    corelane_error err;
    corelane_pool *pool = open_pool(), *none;
    corelane_tensor *x = random_tensor(pool, 1, SHAPE(1, 4)), *y = random_tensor(pool, 1, SHAPE(3));
    expect_failure(submit(pool, "zom", x, NULL, NO_PARAMS), CORELANE_INVALID, "mean 'zoom'");
    expect_failure(submit(pool, "zoom", x, NULL, NO_PARAMS), CORELANE_INVALID, "zoom is required");
    expect_failure(submit(pool, "zoom", x, x, PARAMS(corelane_number("zoom", 2))), CORELANE_INVALID,
                   "takes 1 input, not 2");
    expect_failure(submit(pool, "add", x, NULL, NO_PARAMS), CORELANE_INVALID, "2 inputs, not 1");
    expect_failure(submit(pool, "add", x, y, NO_PARAMS), CORELANE_INVALID, "(1, 4) and (3");
    assert_fails(corelane_submit(pool, "add", NULL, 2, NO_PARAMS, NULL, NULL, &err),
                 CORELANE_INVALID, "NULL");
    assert_fails(corelane_pool_open(&(corelane_pool_options){0}, &none, &err), CORELANE_INVALID,
                 "`size`");
    struct {
        corelane_job_options known;
        int64_t newer;
    } options = {{sizeof options}, 1};
    assert_fails(corelane_submit(pool, "sigmoid", &x, 1, NO_PARAMS, &options.known, NULL, &err),
                 CORELANE_INVALID, "newer");
    options.known.size = offsetof(corelane_job_options, seed); /* an older program's */
    options.known.destination_count = 99;
    assert_ok(corelane_submit(pool, "sigmoid", &x, 1, NO_PARAMS, &options.known, NULL, &err));
    corelane_tensor_release(x);
    corelane_tensor_release(y);
    corelane_pool_close(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_diamond_runs_from_outputs_that_do_not_exist_yet),
        cmocka_unit_test(each_of_several_outputs_feeds_another_job),
        cmocka_unit_test(a_failure_reaches_its_dependants_with_the_first_cause),
        cmocka_unit_test(priority_comes_first_then_depth_then_order),
        cmocka_unit_test(cancelling_ends_a_running_job_and_its_dependants),
        cmocka_unit_test(a_job_past_its_time_limit_is_tried_again_and_then_fails),
        cmocka_unit_test(a_full_queue_is_busy_or_blocks),
        cmocka_unit_test(the_descriptor_is_readable_exactly_while_a_job_waits_to_be_taken),
        cmocka_unit_test(a_large_job_is_split_and_gives_the_same_bytes),
        cmocka_unit_test(counters_and_the_trace_tell_what_ran_where),
        cmocka_unit_test(wrong_requests_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Graphs, and views of outputs that do not exist yet. */
#include <string.h>

#include "tests/client/rig.h"

static corelane_error err;

#define NEXT(graph, input, ...) CORELANE_STEP(graph, "test.next", {input}, {__VA_ARGS__})

static int open_shared_pool(void **state) {
    *state = open_pool(.memory_bytes = 16 * MIB);
    return 0;
}

static int close_shared_pool(void **state) {
    corelane_pool_close(*state);
    return 0;
}

static void assert_values(corelane_tensor *tensor, const double *expected, size_t count) {
    const corelane_view *view = corelane_tensor_view(tensor);
    require(view && corelane_view_count(view) == (int64_t)count);
    assert_memory_equal(view->data, expected, count * sizeof *expected);
}
#define assert_holds(tensor, ...)                                                                  \
    assert_values(tensor, (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double))

static corelane_tensor *matrix(corelane_graph *graph, const double *values) {
    return corelane_graph_tensor(graph, CORELANE_FLOAT64, SHAPE(2, 2), values);
}

static void steps_take_results_files_pipelines_and_destinations(void **state) {
    corelane_pipeline *pipeline;
    assert_ok(corelane_pipeline_parse("- clamp: {min: 1}", "text", &pipeline, &err));
    corelane_graph *graph = corelane_graph_create(*state);
    corelane_tensor *a = matrix(graph, (double[]){0, 2, 4, 0}), *c = matrix(graph, NULL);
    corelane_tensor *file = corelane_graph_file(graph, temp_path("square.npy"));
    CORELANE_STEP(graph, "bmm", {a, a}, .into = file, .options.priority = -1);
    corelane_tensor *x = CORELANE_STEP(graph, "solve", {a, file}, {corelane_bool("lu", true)});
    corelane_tensor *lu = corelane_graph_output(graph, x, "lu");
    corelane_tensor *clamped =
        corelane_graph_submit_pipeline(graph, pipeline, &(corelane_named){"image", lu}, 1, NULL);
    for (int row = 0; row < 2; row++)
        CORELANE_STEP(graph, "add",
                      {CORELANE_VIEW(graph, x, corelane_select(0, row)),
                       CORELANE_VIEW(graph, clamped, corelane_select(0, 0))},
                      .into = CORELANE_VIEW(graph, c, corelane_select(1, row)));
    assert_ok(corelane_graph_wait(graph, PATIENCE_MS, &err));
    assert_holds(x, 0, 2, 4, 0);
    assert_holds(clamped, 4, 1, 1, 2);
    assert_holds(c, 4, 8, 3, 1);

    corelane_tensor *later = corelane_tensor_retain(CORELANE_STEP(graph, "add", {c, c}));
    corelane_job *job;
    assert_int_equal(corelane_pool_next(*state, 0, &job, NULL), CORELANE_EMPTY);
    corelane_graph_release(graph);
    assert_ok(corelane_tensor_wait(later, PATIENCE_MS, &err));
    assert_holds(later, 8, 16, 6, 2);
    corelane_tensor_release(later);
    corelane_pipeline_release(pipeline);
    await_status(*state, "memory.tensor_bytes", 0);
}

static void a_wait_names_the_first_step_that_failed_although_it_ended_last(void **state) {
    const char *gate = temp_path("first");
    corelane_graph *graph = corelane_graph_create(*state);
    corelane_tensor *a = NEXT(graph, matrix(graph, NULL), corelane_integer("bytes", 1));
    NEXT(graph, a, corelane_text("gate", gate), corelane_text("fails", "slowly"));
    NEXT(graph, a, corelane_text("fails", "at once"));
    corelane_graph_keep_only(graph, &a, 1);
    assert_int_equal(corelane_graph_wait(graph, 20, NULL), CORELANE_AGAIN);
    touch(gate);
    for (int i = 0; i < 2; i++)
        assert_fails(corelane_graph_wait(graph, PATIENCE_MS, &err), CORELANE_DATA,
                     "graph step 2: test.next: slowly");
    assert_null(CORELANE_STEP(graph, "add", {a, a}));
    corelane_graph_release(graph);
}

static void expect_graph_failure(corelane_graph *graph, corelane_status status, const char *text) {
    assert_fails(corelane_graph_wait(graph, PATIENCE_MS, &err), status, text);
    corelane_graph_release(graph);
}

static void a_call_that_fails_is_reported_by_the_wait(void **state) {
    corelane_graph *graph = corelane_graph_create(NULL);
    assert_null(CORELANE_STEP(graph, "sigmoid", {matrix(graph, NULL)}));
    expect_graph_failure(graph, CORELANE_INVALID, "pool was NULL");

    graph = corelane_graph_create(*state);
    corelane_tensor *huge = corelane_graph_tensor(graph, CORELANE_UINT8, SHAPE(99 * MIB), NULL);
    assert_null(
        CORELANE_STEP(graph, "sigmoid", {CORELANE_VIEW(graph, huge, corelane_new_axis(0))}));
    expect_graph_failure(graph, CORELANE_NO_MEMORY, "no room for a uint8 tensor");

    graph = corelane_graph_create(*state);
    assert_null(CORELANE_STEP(graph, "add", {NULL, matrix(graph, NULL)}));
    expect_graph_failure(graph, CORELANE_INVALID, "graph step 1: add: a tensor is NULL");

    graph = corelane_graph_create(*state);
    assert_null(CORELANE_VIEW(graph, corelane_graph_file(graph, "a.npy"), corelane_new_axis(0)));
    expect_graph_failure(graph, CORELANE_INVALID, "a.npy is a file");
}

static void a_wrong_key_or_view_fails_the_wait_even_if_no_step_reads_it(void **state) {
    corelane_graph *graph = corelane_graph_create(*state);
    corelane_graph_output(graph, CORELANE_STEP(graph, "sigmoid", {matrix(graph, NULL)}), "lu");
    expect_graph_failure(graph, CORELANE_INVALID, "no output 'lu'");

    graph = corelane_graph_create(*state);
    CORELANE_VIEW(graph, CORELANE_STEP(graph, "sigmoid", {matrix(graph, NULL)}),
                  corelane_select(-1, 2));
    expect_graph_failure(graph, CORELANE_INVALID,
                         "axis 1 of a tensor of shape (2, 2) has no index 2");
}

static void a_long_graph_runs_in_the_memory_of_what_it_keeps(void **state) {
    corelane_graph *graph = corelane_graph_create(*state);
    corelane_tensor *x = corelane_graph_tensor(graph, CORELANE_UINT8, 0, NULL, &(uint8_t){0});
    for (int i = 0; i < 40; i++) {
        x = NEXT(graph, x, corelane_integer("bytes", 4 * MIB));
        corelane_graph_keep_only(graph, &x, 1);
    }
    assert_ok(corelane_graph_wait(graph, PATIENCE_MS, &err));
    assert_int_equal(*(uint8_t *)corelane_tensor_data(x), 40);
    corelane_graph_release(graph);
}

static void a_view_of_a_pending_output_is_read_in_place(void **state) {
    const char *gate = temp_path("view");
    corelane_graph *graph = corelane_graph_create(*state);
    static uint8_t counting[6000];
    for (int i = 0; i < 6000; i++)
        counting[i] = (uint8_t)(i % 100);
    corelane_tensor *zero = corelane_graph_tensor(graph, CORELANE_UINT8, 0, NULL, counting);
    corelane_tensor *all =
        CORELANE_STEP(graph, "add",
                      {corelane_graph_tensor(graph, CORELANE_UINT8, SHAPE(6000), counting),
                       NEXT(graph, zero, corelane_text("gate", gate))});
    corelane_tensor *turned = CORELANE_VIEW(graph, all, corelane_reshape(SHAPE(-1, 10, 10)),
                                            corelane_transpose(3, (int[]){2, 0, 1}));
    corelane_tensor *part = CORELANE_VIEW(graph, turned, corelane_slice(0, -2, INT64_MIN, -4),
                                          corelane_select(1, 59), corelane_slice(-1, 1, 3, 1));
    corelane_tensor *copy =
        CORELANE_STEP(graph, "cast", {part}, {corelane_text("dtype", "float64")});
    assert_null(corelane_tensor_view(part));
    touch(gate);
    assert_ok(corelane_graph_wait(graph, PATIENCE_MS, &err));
    assert_holds(copy, 19, 29, 15, 25, 11, 21);
    assert_ptr_equal(corelane_tensor_data(part), (uint8_t *)corelane_tensor_data(all) + 5918);
    assert_null(CORELANE_VIEW(graph, turned, corelane_reshape(SHAPE(-1))));
    expect_graph_failure(graph, CORELANE_INVALID, "cannot take the shape (6000,) without a copy");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_take_results_files_pipelines_and_destinations),
        cmocka_unit_test(a_wait_names_the_first_step_that_failed_although_it_ended_last),
        cmocka_unit_test(a_call_that_fails_is_reported_by_the_wait),
        cmocka_unit_test(a_wrong_key_or_view_fails_the_wait_even_if_no_step_reads_it),
        cmocka_unit_test(a_long_graph_runs_in_the_memory_of_what_it_keeps),
        cmocka_unit_test(a_view_of_a_pending_output_is_read_in_place),
    };
    return cmocka_run_group_tests(tests, open_shared_pool, close_shared_pool);
}

/* Jobs that touch the same data run in the order of their submits. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "tests/client/rig.h"

static corelane_error err;

/* ---- Random programs ---- */

#define SIDE 48
#define MATRICES 2
#define FILES 2
#define FILE_SIDE 8
#define STEPS 600

/* A view of a matrix, a file or a job's result, and what it would hold if jobs ran one at a time.
 */
struct operand {
    corelane_tensor *tensor;
    uint32_t *model;
    int64_t steps[2];
};

struct program {
    corelane_pool *pool;
    uint64_t random;
    corelane_tensor *matrices[MATRICES];
    uint32_t models[MATRICES][SIDE * SIDE], file_models[FILES][FILE_SIDE * FILE_SIDE];
    bool has_file[FILES];
    struct result {
        corelane_job *job;
        int64_t shape[2];
        uint32_t model[SIDE * SIDE];
    } results[STEPS];
    int result_count;
};

static uint32_t *element(const struct operand *operand, int64_t row, int64_t column) {
    return operand->model + row * operand->steps[0] + column * operand->steps[1];
}

/* Anywhere in a matrix; now and then turned, backwards or with gaps. */
static struct operand draw_tile(struct program *program, const int64_t *shape) {
    uint64_t *random = &program->random;
    int64_t which = random_below(random, MATRICES), is_turned = random_below(random, 4) == 0;
    struct operand tile = {.model = program->models[which]};
    corelane_view view = {NULL, CORELANE_UINT32, 2, {shape[0], shape[1]}};
    for (int axis = 0; axis < 2; axis++) {
        int64_t step = 2 * shape[axis] <= SIDE && random_below(random, 4) == 0 ? 2 : 1;
        int64_t unit = axis == is_turned ? SIDE : 1, reach = step * (shape[axis] - 1);
        int64_t start = random_below(random, SIDE - reach), is_back = random_below(random, 6) == 0;
        start -= random_below(random, 2) ? start % shape[axis] : 0;
        tile.model += (start + is_back * reach) * unit;
        tile.steps[axis] = (is_back ? -step : step) * unit;
        view.strides[axis] = 4 * tile.steps[axis];
    }
    view.data = (uint32_t *)corelane_tensor_data(program->matrices[which]) +
                (tile.model - program->models[which]);
    assert_ok(corelane_tensor_alias(program->matrices[which], &view, &tile.tensor, &err));
    return tile;
}

/* Each file has two spellings. */
static struct operand open_file(struct program *program, int64_t which) {
    char path[4096];
    const char *spelt = path;
    snprintf(path, sizeof path, "%s%s%d.npy", temp_path(""),
             random_below(&program->random, 2) ? "/.//" : "", (int)which);
    struct operand file = {NULL, program->file_models[which], {FILE_SIDE, 1}};
    assert_ok(corelane_tensor_file(&spelt, 1, NO_PARAMS, &file.tensor, &err));
    return file;
}

static bool fits_file(const int64_t *shape) {
    return shape[0] == FILE_SIDE && shape[1] == FILE_SIDE;
}

static struct operand draw_input(struct program *program, const int64_t *shape) {
    int64_t choice = random_below(&program->random, 6);
    if (choice < FILES && fits_file(shape) && program->has_file[choice])
        return open_file(program, choice);
    for (int i = program->result_count - 1; choice == FILES && i >= 0; i--) {
        struct result *result = &program->results[i];
        struct operand output = {NULL, result->model, {shape[1], 1}};
        if (memcmp(result->shape, shape, sizeof result->shape) != 0)
            continue;
        assert_ok(corelane_job_output(result->job, NULL, &output.tensor, &err));
        return output;
    }
    return draw_tile(program, shape);
}

static bool share_element(const struct operand *a, const struct operand *b, const int64_t *shape) {
    for (int64_t i = 0; i < shape[0] * shape[1]; i++)
        for (int64_t j = 0; j < shape[0] * shape[1]; j++)
            if (element(a, i / shape[1], i % shape[1]) == element(b, j / shape[1], j % shape[1]))
                return true;
    return false;
}

/* Its tensor is NULL if the job has no destination. */
static struct operand draw_output(struct program *program, const struct operand *inputs,
                                  const int64_t *shape) {
    int64_t choice = random_below(&program->random, 8);
    if (choice != FILES) {
        bool is_file = choice < FILES && fits_file(shape);
        struct operand output = is_file ? open_file(program, choice) : draw_tile(program, shape);
        if (!share_element(&output, &inputs[0], shape) &&
            !share_element(&output, &inputs[1], shape)) {
            if (is_file)
                program->has_file[choice] = true;
            return output;
        }
        corelane_tensor_release(output.tensor);
    }
    return (struct operand){NULL, program->results[program->result_count].model, {shape[1], 1}};
}

/* Random priorities turn the queue over, so only the edges keep the order. */
static void submit_step(struct program *program) {
    static const int64_t shapes[][2] = {{8, 8}, {8, 8}, {4, 4}, {16, 12}, {1, SIDE}, {SIDE, 3}};
    const int64_t *shape = shapes[random_below(&program->random, 6)];
    struct operand inputs[2];
    for (int i = 0; i < 2; i++)
        inputs[i] = draw_input(program, shape);
    struct operand output = draw_output(program, inputs, shape);
    for (int64_t row = 0; row < shape[0]; row++)
        for (int64_t column = 0; column < shape[1]; column++)
            *element(&output, row, column) =
                *element(&inputs[0], row, column) - *element(&inputs[1], row, column);
    corelane_job_options options = {sizeof options, (int32_t)random_below(&program->random, 100),
                                    .destinations = &(corelane_named){NULL, output.tensor},
                                    .destination_count = output.tensor != NULL, .more = true};
    struct result *result = &program->results[program->result_count];
    assert_ok(corelane_submit(program->pool, "subtract",
                              (corelane_tensor *[]){inputs[0].tensor, inputs[1].tensor}, 2,
                              NO_PARAMS, &options, output.tensor ? NULL : &result->job, &err));
    memcpy(result->shape, shape, sizeof result->shape);
    program->result_count += !output.tensor;
    corelane_tensor_release(inputs[0].tensor);
    corelane_tensor_release(inputs[1].tensor);
    corelane_tensor_release(output.tensor);
}

static void run_program(corelane_pool *pool, uint64_t seed) {
    static struct program program;
    program = (struct program){pool, seed};
    for (int i = 0; i < MATRICES; i++) {
        corelane_view view;
        for (int j = 0; j < SIDE * SIDE; j++)
            program.models[i][j] = (uint32_t)random_bits(&program.random);
        assert_ok(
            corelane_view_init(&view, program.models[i], CORELANE_UINT32, SHAPE(SIDE, SIDE), &err));
        assert_ok(corelane_tensor_copy(pool, &view, &program.matrices[i], &err));
    }
    for (int step = 1; step <= STEPS; step++) {
        submit_step(&program);
        pid_t victim = step % 200 == 0 ? worker_pid(pool, step / 200 % 3) : 0;
        if (victim > 0)
            kill(victim, SIGKILL);
    }
    for (int i = 0; i < MATRICES; i++) {
        assert_ok(corelane_tensor_wait(program.matrices[i], PATIENCE_MS, &err));
        if (memcmp(corelane_tensor_data(program.matrices[i]), program.models[i],
                   sizeof program.models[i]) != 0)
            fail_test("seed %d: matrix %d is wrong", (int)seed, i);
        corelane_tensor_release(program.matrices[i]);
    }
    for (const struct result *it = program.results; it < program.results + program.result_count;
         it++) {
        corelane_tensor *values = take_result(it->job);
        if (memcmp(corelane_tensor_data(values), it->model, 4 * it->shape[0] * it->shape[1]) != 0)
            fail_test("seed %d: result %d is wrong", (int)seed, (int)(it - program.results));
        corelane_tensor_release(values);
    }
}

static void random_reads_and_writes_equal_one_at_a_time_while_workers_die(void **state) {
    (void)state;
    corelane_pool *pool = open_pool(.workers = 3, .oversubscribe = true, .max_attempts = 100);
    for (uint64_t seed = 1; seed <= 8; seed++)
        run_program(pool, seed);
    json_t *counters = report_of(pool, CORELANE_REPORT_COUNTERS);
    require(json_at(counters, "jobs.failed") == 0 && has_warning(pool, "signal 9"));
    json_decref(counters);
    corelane_pool_close(pool);
}

/* ---- One rule at a time ---- */

/* test.next fills `to`, or a result of one byte, with the first byte of `from` plus one. */
static corelane_job *next_into(corelane_pool *pool, corelane_tensor *from, corelane_tensor *to,
                               corelane_param param) {
    corelane_job *job;
    const corelane_view *view = corelane_tensor_view(to);
    assert_ok(corelane_submit(
        pool, "test.next", &from, 1,
        PARAMS(param, corelane_integer("bytes", view ? view->shape[0] : 1)),
        JOB_OPTIONS(.destinations = &(corelane_named){NULL, to}, .destination_count = to != NULL),
        &job, &err));
    return job;
}

#define PLAINLY corelane_integer("sleep_ms", 0)
#define FAILING corelane_text("fails", "no luck")

/* Four bytes of zero, and a tensor for each. */
struct cells {
    corelane_pool *pool;
    corelane_tensor *all, *at[4];
};

static int open_cells(void **state) {
    static struct cells cells;
    cells.pool = open_pool();
    assert_ok(corelane_tensor_create(cells.pool, CORELANE_UINT8, SHAPE(4), &cells.all, &err));
    uint8_t *bytes = memset(corelane_tensor_data(cells.all), 0, 4);
    for (int i = 0; i < 4; i++)
        assert_ok(corelane_tensor_alias(cells.all,
                                        &(corelane_view){bytes + i, CORELANE_UINT8, 1, {1}, {1}},
                                        &cells.at[i], &err));
    *state = &cells;
    return 0;
}

static int close_cells(void **state) {
    struct cells *cells = *state;
    for (int i = 0; i < 4; i++)
        corelane_tensor_release(cells->at[i]);
    corelane_tensor_release(cells->all);
    corelane_pool_close(cells->pool);
    return 0;
}

static void disjoint_parts_and_readers_go_ahead_of_a_slow_job(void **state) {
    struct cells *c = *state;
    const char *gate = temp_path("disjoint");
    corelane_job_release(next_into(c->pool, c->at[0], c->at[1], corelane_text("gate", gate)));
    corelane_job *reader = next_into(c->pool, c->at[1], NULL, PLAINLY);
    corelane_job *overwriter = next_into(c->pool, c->at[3], c->at[0], PLAINLY);
    assert_int_equal(take_byte(next_into(c->pool, c->at[3], c->at[2], PLAINLY)), 1);
    assert_ok(corelane_tensor_wait(c->at[2], 0, &err));
    assert_int_equal(corelane_tensor_wait(c->all, 10, NULL), CORELANE_AGAIN);
    assert_int_equal(corelane_job_wait(reader, 0, NULL), CORELANE_AGAIN);
    assert_int_equal(corelane_job_wait(overwriter, 0, NULL), CORELANE_AGAIN);
    touch(gate);
    assert_int_equal(take_byte(reader), 2);
    assert_int_equal(take_byte(overwriter), 1);
}

static void a_reader_fails_with_its_writer_until_the_caller_has_seen_that(void **state) {
    struct cells *c = *state;
    corelane_job *writer = next_into(c->pool, c->at[0], c->at[1], FAILING);
    await_status(c->pool, "clients.0.finished", 1);
    corelane_job *first = next_into(c->pool, c->at[1], c->at[2], PLAINLY);
    corelane_job *second = next_into(c->pool, c->at[2], c->at[3], PLAINLY);
    corelane_job_release(writer);
    expect_failure(first, CORELANE_DATA, "an input failed: test.next: no luck");
    assert_int_equal(take_byte(next_into(c->pool, c->at[1], NULL, PLAINLY)), 1);
    assert_int_equal(take_byte(next_into(c->pool, c->at[2], NULL, PLAINLY)), 1);
    corelane_job_release(second);
    assert_fails(corelane_tensor_wait(c->all, PATIENCE_MS, &err), CORELANE_DATA, "no luck");
    assert_ok(corelane_tensor_wait(c->all, 0, &err));
}

static void a_writer_does_not_fail_with_earlier_jobs_and_mends_what_they_left(void **state) {
    struct cells *c = *state;
    corelane_job_release(next_into(c->pool, c->at[0], c->at[1], FAILING));
    corelane_job_release(next_into(c->pool, c->at[3], c->at[0], PLAINLY));
    corelane_job_release(next_into(c->pool, c->at[0], c->at[1], PLAINLY));
    assert_int_equal(take_byte(next_into(c->pool, c->at[1], NULL, PLAINLY)), 3);
}

static void cancelling_a_writer_keeps_the_jobs_around_it_in_order(void **state) {
    struct cells *c = *state;
    const char *gate = temp_path("cancel");
    corelane_job *slow = next_into(c->pool, c->at[0], NULL, corelane_text("gate", gate));
    corelane_job *cancelled = next_into(c->pool, c->at[1], c->at[0], PLAINLY);
    corelane_job *reader = next_into(c->pool, c->at[0], NULL, PLAINLY);
    corelane_job_cancel(reader);
    expect_failure(reader, CORELANE_CANCELLED, "cancelled");
    corelane_job_cancel(cancelled);
    corelane_job *last = next_into(c->pool, c->at[1], c->at[0], PLAINLY);
    assert_int_equal(corelane_job_wait(last, 30, NULL), CORELANE_AGAIN);
    touch(gate);
    assert_int_equal(take_byte(slow), 1);
    expect_failure(cancelled, CORELANE_CANCELLED, "cancelled");
    assert_int_equal(take_byte(last), 1);
}

static void a_reader_of_a_pending_output_comes_before_a_later_write_to_it(void **state) {
    struct cells *c = *state;
    const char *gate = temp_path("pending");
    corelane_job *maker = next_into(c->pool, c->at[0], c->at[1], corelane_text("gate", gate));
    corelane_job *reader =
        submit_next(c->pool, maker, NULL, PARAMS(corelane_integer("sleep_ms", 20)));
    corelane_job_release(next_into(c->pool, c->at[2], c->at[3], PLAINLY));
    corelane_job *overwriter = next_into(c->pool, c->at[3], c->at[1], PLAINLY);
    corelane_job_release(maker);
    touch(gate);
    assert_int_equal(take_byte(overwriter), 2);
    assert_int_equal(take_byte(reader), 2);
}

static void a_writer_waits_for_more_readers_than_a_job_has_inputs(void **state) {
    struct cells *c = *state;
    static corelane_job *readers[3000];
    const char *gate = temp_path("many");
    corelane_job_release(next_into(c->pool, c->at[0], c->at[1], corelane_text("gate", gate)));
    for (size_t i = 0; i < sizeof readers / sizeof *readers; i++)
        readers[i] = next_into(c->pool, c->at[1], NULL, PLAINLY);
    corelane_job_release(next_into(c->pool, c->at[0], c->at[2], PLAINLY));
    assert_ok(corelane_submit(
        c->pool, "test.next", &c->at[2], 1, NO_PARAMS,
        JOB_OPTIONS(1, .destinations = &(corelane_named){NULL, c->at[1]}, .destination_count = 1),
        NULL, &err));
    touch(gate);
    for (size_t i = 0; i < sizeof readers / sizeof *readers; i++)
        assert_int_equal(take_byte(readers[i]), 2);
    assert_int_equal(take_byte(next_into(c->pool, c->at[1], NULL, PLAINLY)), 3);
}

#define CELLS_TEST(name) cmocka_unit_test_setup_teardown(name, open_cells, close_cells)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_reads_and_writes_equal_one_at_a_time_while_workers_die),
        CELLS_TEST(disjoint_parts_and_readers_go_ahead_of_a_slow_job),
        CELLS_TEST(a_reader_fails_with_its_writer_until_the_caller_has_seen_that),
        CELLS_TEST(a_writer_does_not_fail_with_earlier_jobs_and_mends_what_they_left),
        CELLS_TEST(cancelling_a_writer_keeps_the_jobs_around_it_in_order),
        CELLS_TEST(a_reader_of_a_pending_output_comes_before_a_later_write_to_it),
        CELLS_TEST(a_writer_waits_for_more_readers_than_a_job_has_inputs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

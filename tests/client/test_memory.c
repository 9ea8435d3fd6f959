/* The budget, and the life of shared tensors. */
#include <dlpack/dlpack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/client/rig.h"

static corelane_job *submit_sized(corelane_pool *pool, int64_t bytes, int64_t scratch_bytes) {
    return submit_next(
        pool, NULL, NULL,
        PARAMS(corelane_integer("bytes", bytes), corelane_integer("scratch", scratch_bytes)));
}

static void eight_jobs_of_100_mib_pass_through_256_two_at_a_time(void **state) {
    (void)state;
    corelane_error err;
    corelane_pool *pool = open_pool(.workers = 4, .threads_per_worker = 1, .oversubscribe = true,
                                    .memory_bytes = 256 * MIB);
    for (int i = 0; i < 8; i++)
        submit_sized(pool, 100 * MIB, 0);
    await_status(pool, "clients.0.waiting_for_memory", 6);
    assert_near(status_at(pool, "memory.tensor_bytes"), 200 * MIB, 0);
    for (int i = 0; i < 8; i++) {
        corelane_job *job;
        assert_ok(corelane_pool_next(pool, PATIENCE_MS, &job, &err));
        assert_int_equal(take_byte(job), 1);
    }
    assert_near(status_at(pool, "memory.peak_bytes"), 200 * MIB, 0);
    expect_failure(submit_sized(pool, 200 * MIB, 100 * MIB), CORELANE_NO_MEMORY,
                   "needs 300 MiB of memory but the budget is 256 MiB");
    corelane_pool_close(pool);
}

static void waiting_for_memory_that_the_caller_holds_is_an_error(void **state) {
    (void)state;
    corelane_error err;
    corelane_pool *pool = open_pool(.memory_bytes = 16 * MIB);
    corelane_tensor *held = take_result(submit_sized(pool, 10 * MIB, 0)), *second;
    expect_failure(submit_sized(pool, 10 * MIB, 0), CORELANE_NO_MEMORY, "the largest is 10 MiB");
    assert_fails(corelane_tensor_create(pool, CORELANE_UINT8, SHAPE(10 * MIB), &second, &err),
                 CORELANE_NO_MEMORY, "were not released");
    /* A job that nobody waits for just stays in line. */
    corelane_job *patient = submit_sized(pool, MIB, 10 * MIB);
    sleep_ms(300);
    corelane_tensor_release(held);
    assert_int_equal(take_byte(patient), 1);
    corelane_pool_close(pool);
}

static int64_t resident_bytes(const void *data, int64_t bytes) {
    int64_t page = sysconf(_SC_PAGESIZE), resident = 0;
    unsigned char *pages = malloc((size_t)(bytes / page));
    require(pages && mincore((void *)data, (size_t)bytes, pages) == 0);
    for (int64_t i = 0; i < bytes / page; i++)
        resident += pages[i] & 1 ? page : 0;
    free(pages);
    return resident;
}

static void a_released_block_is_reused_and_given_back_when_the_pool_closes(void **state) {
    (void)state;
    corelane_pool *pool = open_pool();
    corelane_tensor *kept = take_result(submit_sized(pool, MIB, 0));
    corelane_tensor *first = take_result(submit_sized(pool, 8 * MIB, 0));
    const void *place = corelane_tensor_data(first);
    corelane_tensor_release(first);
    corelane_tensor *second = take_result(submit_sized(pool, 8 * MIB, 0));
    assert_ptr_equal(corelane_tensor_data(second), place);
    corelane_tensor_release(second);
    assert_int_equal(resident_bytes(place, 8 * MIB), 8 * MIB);
    corelane_pool_close(pool);
    int64_t left_bytes = resident_bytes(place, 8 * MIB);
    assert_int_equal(((const uint8_t *)corelane_tensor_data(kept))[MIB - 1], 1);
    corelane_tensor_release(kept);
    needs_linux_back_end("a way to give pages back");
    assert_int_equal(left_bytes, 0);
}

static void a_result_of_256_mib_needs_nothing_of_dev_shm(void **state) {
    (void)state;
    needs_linux_back_end("shared memory outside /dev/shm");
    corelane_pool *pool = open_pool(.memory_bytes = 512 * MIB);
    corelane_tensor *result = take_result(submit_sized(pool, 256 * MIB, 0));
    assert_int_equal(((const uint8_t *)corelane_tensor_data(result))[256 * MIB - 1], 1);
    FILE *maps = fopen("/proc/self/maps", "r");
    require(maps);
    int owners = 0;
    for (char line[512]; fgets(line, sizeof line, maps);) {
        char *end;
        uintptr_t low = strtoull(line, &end, 16), high = strtoull(end + 1, NULL, 16);
        uintptr_t data = (uintptr_t)corelane_tensor_data(result);
        owners += data >= low && data < high && strstr(line, "/memfd:corelane");
    }
    fclose(maps);
    assert_int_equal(owners, 1);
    corelane_tensor_release(result);
    corelane_pool_close(pool);
}

static void ten_thousand_results_live_on_64_descriptors(void **state) {
    (void)state;
    enum { COUNT = 10000 };
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    require(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, usual.rlim_max}) == 0);
    corelane_pool *pool = open_pool();
    static corelane_job *jobs[COUNT];
    for (int i = 0; i < COUNT; i++)
        jobs[i] = submit_next(pool, i % 200 ? jobs[i - 1] : NULL, JOB_OPTIONS(.more = true),
                              PARAMS(corelane_integer("bytes", 5000)));
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(corelane_job_wait(jobs[i], PATIENCE_MS, NULL), CORELANE_OK);
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(take_byte(jobs[i]), i % 200 + 1);
    corelane_pool_close(pool);
    setrlimit(RLIMIT_NOFILE, &usual);
}

static void a_job_writes_into_a_strided_slot_of_a_shared_tensor(void **state) {
    (void)state;
    corelane_error err;
    corelane_pool *pool = open_pool();
    corelane_tensor *table = random_tensor(pool, 1, SHAPE(3, 2)), *column;
    corelane_tensor *x = random_tensor(pool, 2, SHAPE(3));
    float *cells = corelane_tensor_data(table), *values = corelane_tensor_data(x), kept = cells[2];
    corelane_view upwards = {cells + 5, CORELANE_FLOAT32, 1, {3}, {-8}};
    assert_ok(corelane_tensor_alias(table, &upwards, &column, &err));
    corelane_named place = {NULL, column};
    const corelane_job_options *options =
        JOB_OPTIONS(.destinations = &place, .destination_count = 1);
    corelane_job *job;
    assert_ok(corelane_submit(pool, "add", (corelane_tensor *[]){x, x}, 2, NO_PARAMS, options, &job,
                              &err));
    corelane_tensor_release(table);
    corelane_tensor *result = take_result(job);
    assert_ptr_equal(corelane_tensor_data(result), cells + 5);
    for (int i = 0; i < 3; i++)
        assert_near(cells[5 - 2 * i], 2 * values[i], 0);
    assert_near(cells[2], kept, 0);

    assert_ok(corelane_submit(pool, "sigmoid", &column, 1, NO_PARAMS, options, &job, &err));
    expect_failure(job, CORELANE_INVALID, "overlaps");
    assert_ok(corelane_submit(pool, "cast", &x, 1, PARAMS(corelane_text("dtype", "int8")), options,
                              &job, &err));
    expect_failure(job, CORELANE_INVALID, "is int8 (3");
    upwards.shape[0] = 4;
    assert_fails(corelane_tensor_alias(result, &upwards, &table, &err), CORELANE_INVALID, "inside");
    corelane_tensor_release(column);
    corelane_tensor_release(result);
    corelane_tensor_release(x);
    await_status(pool, "memory.tensor_bytes", 0);
    corelane_pool_close(pool);
}

static void the_callers_memory_is_copied_at_any_strides(void **state) {
    (void)state;
    enum { ROWS = 150, COLUMNS = 70 };
    corelane_error err;
    corelane_pool *pool = open_pool();
    static int16_t values[COLUMNS][ROWS];
    for (int i = 0; i < ROWS * COLUMNS; i++)
        values[i % COLUMNS][i / COLUMNS] = (int16_t)i;
    const corelane_view views[] = {
        {values, CORELANE_INT16, 2, {ROWS, COLUMNS}, {2, 2 * ROWS}},
        {&values[COLUMNS - 1][0], CORELANE_INT16, 2, {ROWS / 2, COLUMNS}, {4, -2 * ROWS}},
        {values, CORELANE_INT16, 2, {ROWS, COLUMNS}, {2, 0}},
        {values, CORELANE_INT16, 2, {3, 5}, {2, 2 * ROWS}},
    };
    for (const corelane_view *view = views; view < views + 4; view++) {
        corelane_tensor *wrapped, *copied;
        assert_ok(corelane_tensor_wrap(view, &wrapped, &err));
        assert_ok(corelane_tensor_copy(pool, view, &copied, &err));
        const int16_t *next = corelane_tensor_data(copied);
        for (int64_t i = 0; i < view->shape[0]; i++)
            for (int64_t j = 0; j < view->shape[1]; j++)
                require(*next++ == ((const int16_t *)view
                                        ->data)[(i * view->strides[0] + j * view->strides[1]) / 2]);
        corelane_tensor *same = take_result(
            submit(pool, "cast", wrapped, NULL, PARAMS(corelane_text("dtype", "int16"))));
        assert_same_tensor(same, copied);
        corelane_tensor_release(wrapped);
        corelane_tensor_release(copied);
        corelane_tensor_release(same);
    }
    corelane_pool_close(pool);
}

static void count_deletion(DLManagedTensor *managed) {
    ++*(int *)managed->manager_ctx;
}

static void dlpack_goes_both_ways_without_a_copy(void **state) {
    (void)state;
    corelane_error err;
    corelane_pool *pool = open_pool();
    int deletions = 0;
    double values[] = {1, 2, 3, 4, 5, 6};
    DLManagedTensor foreign = {
        {values, {kDLCPU}, 2, {kDLFloat, 64, 1}, (int64_t[]){2, 2}, (int64_t[]){1, 3}, 8},
        &deletions,
        count_deletion};
    corelane_tensor *imported, *again;
    assert_ok(corelane_tensor_from_dlpack(&foreign, &imported, &err));
    corelane_tensor *doubled = take_result(submit(pool, "add", imported, imported, NO_PARAMS));
    corelane_tensor_release(imported);
    assert_int_equal(deletions, 1);
    void *exported;
    assert_ok(corelane_tensor_to_dlpack(doubled, &exported, &err));
    corelane_tensor_release(doubled);
    corelane_pool_close(pool);
    const DLTensor *seen = &((DLManagedTensor *)exported)->dl_tensor;
    assert_memory_equal(seen->data, ((double[]){4, 10, 6, 12}), 32);
    assert_memory_equal(seen->strides, ((int64_t[]){2, 1}), 16);
    assert_ok(corelane_tensor_from_dlpack(exported, &again, &err));
    assert_ptr_equal(again, doubled);
    corelane_tensor_release(again);
    foreign.dl_tensor.device.device_type = kDLCUDA;
    assert_fails(corelane_tensor_from_dlpack(&foreign, &again, &err), CORELANE_INVALID, "the CPU");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(eight_jobs_of_100_mib_pass_through_256_two_at_a_time),
        cmocka_unit_test(waiting_for_memory_that_the_caller_holds_is_an_error),
        cmocka_unit_test(a_released_block_is_reused_and_given_back_when_the_pool_closes),
        cmocka_unit_test(a_result_of_256_mib_needs_nothing_of_dev_shm),
        cmocka_unit_test(ten_thousand_results_live_on_64_descriptors),
        cmocka_unit_test(a_job_writes_into_a_strided_slot_of_a_shared_tensor),
        cmocka_unit_test(the_callers_memory_is_copied_at_any_strides),
        cmocka_unit_test(dlpack_goes_both_ways_without_a_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

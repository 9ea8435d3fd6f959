/* Hosts with many threads. cmocka's checks are for the main thread, so the others only count. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/client/rig.h"

enum { THREADS = 4 };

static atomic_bool is_over;
static atomic_int right_results;

static void *churn(void *sink) {
    for (size_t turn = 0; !is_over; turn++) {
        char *memory = malloc(1 + turn % 9999);
        fprintf(sink, "%p\n", (void *)memory);
        free(memory);
        if (turn % 256 == 0)
            usleep(200); /* leaves two cores some time for the pools */
    }
    return NULL;
}

static void a_busy_host_opens_and_closes_200_pools(void **state) {
    (void)state;
    FILE *sink = fopen("/dev/null", "w");
    int descriptors = count_entries("/proc/self/fd");
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        require(pthread_create(&threads[i], NULL, churn, sink) == 0);
    for (int i = 0; i < 200; i++) {
        corelane_pool *pool = open_pool(.workers = 1, .threads_per_worker = 1);
        assert_int_equal(take_byte(submit_next(pool, NULL, NULL, NO_PARAMS)), 1);
        corelane_pool_close(pool);
    }
    is_over = true;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
    require(!has_children());
    fclose(sink);
}

static void *open_and_leave(void *unused) {
    (void)unused;
    corelane_pool *pool;
    corelane_pool_options options = pool_options((corelane_pool_options){0});
    corelane_pool_open(&options, &pool, NULL);
    return pool;
}

static void a_pool_outlives_the_thread_that_opened_it(void **state) {
    (void)state;
    pthread_t thread;
    void *pool;
    require(pthread_create(&thread, NULL, open_and_leave, NULL) == 0);
    pthread_join(thread, &pool);
    require(pool);
    sleep_ms(50);
    assert_int_equal(take_byte(submit_next(pool, NULL, NULL, NO_PARAMS)), 1);
    assert_near(status_at(pool, "workers.0.restarts") + status_at(pool, "workers.1.restarts"), 0,
                0);
    corelane_pool_close(pool);
}

static void *double_numbers(void *pool) {
    for (int i = 0; i < 300; i++) {
        corelane_tensor *x, *sum = NULL;
        corelane_job *job = NULL;
        int64_t length = i % 2 ? 1 : 3000;
        if (corelane_tensor_create(pool, CORELANE_INT32, 1, &length, &x, NULL) != CORELANE_OK)
            break;
        *(int32_t *)corelane_tensor_data(x) = i;
        corelane_submit(pool, "add", (corelane_tensor *[]){x, x}, 2, NO_PARAMS,
                        JOB_OPTIONS(.more = i % 3 == 0), &job, NULL);
        corelane_job_output(job, NULL, &sum, NULL);
        corelane_job_release(job);
        corelane_tensor_release(x);
        corelane_status status;
        while ((status = corelane_tensor_wait(sum, i % 3 - 1, NULL)) == CORELANE_AGAIN)
            usleep(10);
        right_results += status == CORELANE_OK && *(int32_t *)corelane_tensor_data(sum) == 2 * i;
        corelane_tensor_release(sum);
    }
    return NULL;
}

static void threads_share_a_pool(void **state) {
    (void)state;
    corelane_pool *pool = open_pool(.queue_limit = 3);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        require(pthread_create(&threads[i], NULL, double_numbers, pool) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(right_results, THREADS * 300);
    corelane_pool_close(pool);
}

static void *wait_for_ever(void *job) {
    return corelane_job_wait(job, -1, NULL) == CORELANE_CANCELLED ? job : NULL;
}

static void closing_a_pool_wakes_all_its_waiters(void **state) {
    (void)state;
    corelane_pool *pool = open_pool();
    corelane_job *job = submit_next(pool, NULL, NULL, PARAMS(corelane_text("gate", "/never")));
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        require(pthread_create(&threads[i], NULL, wait_for_ever, job) == 0);
    sleep_ms(30);
    corelane_pool_close(pool);
    for (int i = 0; i < THREADS; i++) {
        void *cancelled;
        pthread_join(threads[i], &cancelled);
        assert_ptr_equal(cancelled, job);
    }
    corelane_job_release(job);
}

static void a_wide_worker_gives_the_bytes_of_a_narrow_one(void **state) {
    (void)state;
    corelane_tensor *results[2];
    for (int i = 0; i < 2; i++) {
        corelane_pool *pool =
            open_pool(.workers = 1, .threads_per_worker = 1 + 2 * i, .oversubscribe = true);
        corelane_tensor *volume = random_tensor(pool, 1, SHAPE(2, 70, 60, 50));
        results[i] =
            take_result(submit(pool, "zoom", volume, NULL, PARAMS(corelane_number("zoom", 1.4))));
        corelane_tensor_release(volume);
        require(!has_warning(pool, "Sanitizer"));
        corelane_pool_close(pool);
    }
    assert_same_tensor(results[1], results[0]);
    corelane_tensor_release(results[0]);
    corelane_tensor_release(results[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_busy_host_opens_and_closes_200_pools),
        cmocka_unit_test(a_pool_outlives_the_thread_that_opened_it),
        cmocka_unit_test(threads_share_a_pool),
        cmocka_unit_test(closing_a_pool_wakes_all_its_waiters),
        cmocka_unit_test(a_wide_worker_gives_the_bytes_of_a_narrow_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

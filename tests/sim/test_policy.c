/* The core's policies for order, lanes and faults. */
#include "tests/sim/policy.h"

static void graphs_run_depth_first_and_free_their_intermediates(void **state) {
    (void)state;
    struct sim_client *client = open_pool(1, 64 * MIB);
    struct sim_job kind = {.run_ns = 10 * MS, .block_bytes = MIB}, *ends[8];
    teach(client, kind);
    for (int i = 0; i < 8; i++) {
        ends[i] = client_submit(client, kind);
        for (int step = 0; step < 2; step++) {
            struct sim_job *input = ends[i];
            ends[i] = JOB(client, .run_ns = 10 * MS, .block_bytes = MIB, AFTER(input));
            client_release(input);
        }
        client_release(ends[i]);
    }
    world_run();
    for (int i = 0; i < 8; i++)
        assert_int_equal(ended_ms(ends[i]), 30 * (i + 1));
    assert_int_equal(core_memory_status(world.core).peak_bytes, 2 * MIB);
}

static void higher_priorities_go_first_and_equal_ones_in_order(void **state) {
    (void)state;
    struct sim_client *client = open_pool(1, MIB);
    const int32_t priorities[] = {0, -1, 0, 5, 0, 7, 5};
    const uint64_t expected_ms[] = {10, 70, 50, 30, 60, 20, 40}; /* the first starts at once */
    struct sim_job *jobs[COUNT_OF(priorities)];
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        jobs[i] = JOB(client, .run_ns = 10 * MS, .priority = priorities[i]);
    world_run();
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        assert_int_equal(ended_ms(jobs[i]), expected_ms[i]);
}

static void a_job_runs_on_the_lane_that_wrote_its_input(void **state) {
    (void)state;
    struct sim_client *client = open_pool(4, MIB);
    struct sim_job *inputs[4];
    for (int i = 0; i < 4; i++)
        inputs[i] = JOB(client, .run_ns = (10 + i) * MS);
    world_run();
    for (int i = 0; i < 4; i++)
        assert_int_equal(JOB(client, .run_ns = MS, AFTER(inputs[i]))->lane, inputs[i]->lane);
}

static void a_freed_block_is_reused_before_fresh_pages(void **state) {
    (void)state;
    struct sim_client *client = open_pool(1, 64 * MIB);
    for (int i = 0; i < 20; i++)
        teach(client, (struct sim_job){.run_ns = MS, .block_bytes = 4 * MIB, .signature = i});
    assert_int_equal(world.touched_bytes, 4 * MIB);
}

static void a_known_kind_of_job_needs_no_round_trip_to_plan(void **state) {
    (void)state;
    struct sim_client *client = open_pool(1, 64 * MIB);
    struct sim_job kind = {.run_ns = MS, .block_bytes = MIB, .scratch_bytes = MIB};
    struct sim_job *first = client_submit(client, kind);
    world_run();
    struct sim_job *second = client_submit(client, kind);
    world_run();
    assert_int_equal(first->dispatches, 2);
    assert_int_equal(second->dispatches, 1);
}

static void tiny_jobs_travel_many_at_a_time_and_long_ones_wait_for_a_lane(void **state) {
    (void)state;
    struct sim_client *client = open_pool(2, MIB);
    struct sim_job tiny = {.run_ns = 1000, .signature = 1}, slow = {.run_ns = 10 * MS};
    teach(client, tiny);
    teach(client, slow);
    for (int i = 0; i < 100; i++)
        assert_int_equal(client_submit(client, tiny)->dispatches, 1);
    world_run();
    for (int i = 0; i < 4; i++)
        assert_int_equal(client_submit(client, slow)->dispatches, i < 2);
}

static void a_wide_pool_has_few_tiny_jobs_in_hand_for_each_lane(void **state) {
    (void)state;
    struct sim_client *client = open_pool(256, MIB);
    teach(client, (struct sim_job){.run_ns = 1000});
    for (int i = 0; i < 3000; i++)
        assert_int_equal(JOB(client, .run_ns = 1000)->dispatches, i < 256 + 2048);
}

static void one_large_job_fills_every_lane(void **state) {
    (void)state;
    struct sim_client *client = open_pool(8, 64 * MIB);
    struct sim_job *job = JOB(client, .run_ns = 80 * MS, .block_bytes = MIB, .parts = 100);
    world_run();
    assert_int_equal(job->attempt_parts, 8);
    assert_int_equal(ended_ms(job), 10);
}

static void a_job_is_cut_into_as_many_parts_as_have_room_for_scratch(void **state) {
    (void)state;
    struct sim_client *client = open_pool(8, 11 * MIB);
    struct sim_job *job =
        JOB(client, .run_ns = 80 * MS, .block_bytes = MIB, .scratch_bytes = 2 * MIB, .parts = 8);
    world_run();
    assert_int_equal(job->attempt_parts, 5);
}

static void clients_get_equal_time_whatever_their_jobs_and_priorities(void **state) {
    (void)state;
    struct sim_client *owner = open_pool(2, MIB), *guest = client_join(true);
    for (int i = 0; i < 100; i++)
        JOB(owner, .run_ns = 40 * MS, .signature = 1, .priority = 9);
    for (int i = 0; i < 400; i++)
        JOB(guest, .run_ns = 10 * MS, .signature = 2);
    world_run_for(1000 * MS);
    assert_in_range(100 - owner->unfinished, 23, 27);
    assert_in_range(400 - guest->unfinished, 92, 108);
}

static void a_client_that_was_idle_cannot_save_up_much_time(void **state) {
    (void)state;
    struct sim_client *owner = open_pool(1, MIB), *guest = client_join(true);
    for (int i = 0; i < 400; i++)
        JOB(owner, .run_ns = 10 * MS);
    world_run_for(2000 * MS);
    for (int i = 0; i < 200; i++)
        JOB(guest, .run_ns = 10 * MS);
    world_run_for(1000 * MS);
    assert_in_range(200 - guest->unfinished, 49, 62); /* half, and a little credit */
}

static void a_failure_reaches_every_dependant_with_its_first_cause(void **state) {
    (void)state;
    struct sim_client *client = open_pool(2, MIB);
    struct sim_job *job = JOB(client, .fate = FATE_FAILS), *child = JOB(client, AFTER(job));
    struct sim_job *grandchild = JOB(client, AFTER(child));
    world_run();
    assert_string_equal(grandchild->message, "an input failed: the matrix is singular");
    assert_ended(JOB(client, AFTER(grandchild)), CORELANE_DATA, grandchild->message);
}

static void a_job_that_kills_its_workers_costs_those_behind_it_no_attempt(void **state) {
    (void)state;
    struct sim_client *client = open_pool(1, MIB);
    teach(client, (struct sim_job){.run_ns = 1000});
    struct sim_job *before = JOB(client, .run_ns = 1000, .max_attempts = 1);
    struct sim_job *killer = JOB(client, .run_ns = 1000, .fate = FATE_CRASHES);
    struct sim_job *behind = JOB(client, .run_ns = 1000, .max_attempts = 1);
    world_run();
    assert_ended(killer, CORELANE_CRASHED, "its worker died of signal 9 (attempts: 3)");
    assert_ended(before, CORELANE_OK, "");
    assert_ended(behind, CORELANE_OK, "");
}

static void a_job_that_hangs_is_stopped_on_each_attempt(void **state) {
    (void)state;
    struct sim_client *client = open_pool(1, MIB);
    struct sim_job *job = JOB(client, .run_ns = NS_PER_S, .timeout_ms = 50, .max_attempts = 2);
    world_run();
    assert_ended(job, CORELANE_TIMEOUT, "its limit of 50 ms (attempts: 2)");
    assert_int_equal(ended_ms(job), 100);
}

static void a_slow_job_behind_it_does_not_time_a_job_out(void **state) {
    (void)state;
    struct sim_client *client = open_pool(1, MIB);
    teach(client, (struct sim_job){.run_ns = 1000});
    struct sim_job *job = JOB(client, .run_ns = 1000, .timeout_ms = 50, .max_attempts = 1);
    JOB(client, .run_ns = NS_PER_S);
    world_run();
    assert_ended(job, CORELANE_OK, "");
}

static void cancelling_stops_a_long_job_but_lets_a_short_one_end(void **state) {
    (void)state;
    struct sim_client *client = open_pool(2, MIB);
    struct sim_job *slow = JOB(client, .run_ns = NS_PER_S), *brief = JOB(client, .run_ns = 5 * MS);
    client_cancel(slow);
    client_cancel(brief);
    world_run();
    assert_int_equal(ended_ms(slow), 10);
    assert_int_equal(core_lane_status(world.core, slow->lane).restarts, 1);
    assert_int_equal(core_lane_status(world.core, brief->lane).restarts, 0);
}

static void jobs_fail_with_the_reason_once_no_worker_can_start(void **state) {
    (void)state;
    struct sim_client *client = open_pool(2, MIB);
    world.faults.start_hopeless = 1;
    worker_crash(&world.workers[0]);
    world_run();
    struct sim_job *split = JOB(client, .run_ns = MS, .parts = 2);
    world_run();
    assert_ended(split, CORELANE_OK, "");
    struct sim_job *job = JOB(client, .run_ns = MS);
    worker_crash(&world.workers[1]);
    world_run();
    assert_ended(job, CORELANE_SYSTEM, "no worker can start: the plug-in is missing");
}

static void assert_evicts(struct event event, const char *reason) {
    core_step(world.core, &event, world.now_ns, &world.actions);
    assert_int_equal(world.actions.count, 1);
    assert_int_equal(world.actions.items[0].kind, ACTION_EVICT_CLIENT);
    assert_non_null(strstr(world.actions.items[0].message.text, reason));
}

static void a_client_that_names_the_wrong_job_is_evicted(void **state) {
    (void)state;
    struct sim_client *client = open_pool(1, MIB);
    client_release(JOB(client, .run_ns = MS));
    struct submit again = {.id = 1};
    struct submit orphan = {.id = 2, .dependencies = &(uint64_t){1}, .dependency_count = 1};
    assert_evicts((struct event){EVENT_SUBMIT, .submit = &again}, "number twice");
    assert_evicts((struct event){EVENT_SUBMIT, .submit = &orphan}, "input that it does not hold");
    assert_evicts((struct event){EVENT_RELEASE, .id = 1}, "job that it does not hold");
    assert_evicts((struct event){EVENT_CANCEL, .id = 7}, "job that it does not hold");
    struct submit early = {.id = 2, .predecessors = &(uint64_t){2}, .predecessor_count = 1};
    assert_evicts((struct event){EVENT_SUBMIT, .submit = &early}, "after a later one");
    assert_evicts((struct event){EVENT_FORGET, .id = 1}, "no failed writer");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(graphs_run_depth_first_and_free_their_intermediates),
        POOL_TEST(higher_priorities_go_first_and_equal_ones_in_order),
        POOL_TEST(a_job_runs_on_the_lane_that_wrote_its_input),
        POOL_TEST(a_freed_block_is_reused_before_fresh_pages),
        POOL_TEST(a_known_kind_of_job_needs_no_round_trip_to_plan),
        POOL_TEST(tiny_jobs_travel_many_at_a_time_and_long_ones_wait_for_a_lane),
        POOL_TEST(a_wide_pool_has_few_tiny_jobs_in_hand_for_each_lane),
        POOL_TEST(one_large_job_fills_every_lane),
        POOL_TEST(a_job_is_cut_into_as_many_parts_as_have_room_for_scratch),
        POOL_TEST(clients_get_equal_time_whatever_their_jobs_and_priorities),
        POOL_TEST(a_client_that_was_idle_cannot_save_up_much_time),
        POOL_TEST(a_failure_reaches_every_dependant_with_its_first_cause),
        POOL_TEST(a_job_that_kills_its_workers_costs_those_behind_it_no_attempt),
        POOL_TEST(a_job_that_hangs_is_stopped_on_each_attempt),
        POOL_TEST(a_slow_job_behind_it_does_not_time_a_job_out),
        POOL_TEST(cancelling_stops_a_long_job_but_lets_a_short_one_end),
        POOL_TEST(jobs_fail_with_the_reason_once_no_worker_can_start),
        POOL_TEST(a_client_that_names_the_wrong_job_is_evicted),
    };
    return cmocka_run_group_tests_name("policy", tests, NULL, NULL);
}

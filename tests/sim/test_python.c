/* How Python workers share the lanes, and what their faults cost. */
#include "tests/sim/policy.h"

#define PYTHON(group_, ...) JOB((group_)->client, .group = (group_), .surveys = 1, __VA_ARGS__)

static struct sim_group *start(struct sim_client *client, uint32_t size, bool is_stateful) {
    struct sim_group *group = group_start(client, size, is_stateful);
    world_run();
    return group;
}

static void workers_are_spread_over_the_lanes(void **state) {
    (void)state;
    struct sim_client *client = open_pool(4, MIB);
    uint32_t counts[4] = {0};
    for (int i = 0; i < 2; i++) {
        const struct sim_group *group = start(client, 6, false);
        for (uint32_t k = 0; k < group->size; k++)
            counts[group->workers[k].host]++;
    }
    for (size_t lane = 0; lane < COUNT_OF(counts); lane++)
        assert_int_equal(counts[lane], 3);
}

static void jobs_that_compute_take_turns_with_the_lanes_own(void **state) {
    (void)state;
    struct sim_client *client = open_pool(2, MIB);
    struct sim_group *group = start(client, 10, false);
    struct sim_job *jobs[12];
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        jobs[i] = i % 3 == 2 ? JOB(client, .run_ns = 10 * MS) : PYTHON(group, .run_ns = 10 * MS);
    world_run();
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        assert_int_equal(ended_ms(jobs[i]), 10 * (i / 2 + 1));
}

static void jobs_that_are_known_to_wait_run_all_at_once(void **state) {
    (void)state;
    struct sim_client *client = open_pool(2, MIB);
    struct sim_job kind = {
        .group = start(client, 16, false), .run_ns = 20 * MS, .waiting_share = 0.95};
    struct sim_job *jobs[32];
    teach(client, kind);
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        jobs[i] = client_submit(client, kind);
    world_run();
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        assert_int_equal(ended_ms(jobs[i]), i < 16 ? 20 : 40);
}

static void a_job_that_is_found_asleep_lends_its_lane(void **state) {
    (void)state;
    struct sim_client *client = open_pool(1, MIB);
    PYTHON(start(client, 1, false), .run_ns = 1000 * MS, .waiting_share = 1);
    struct sim_job *other = JOB(client, .run_ns = 10 * MS, .signature = 1);
    world_run();
    assert_int_equal(ended_ms(other), 2 + 2 + 10); /* it takes two probes */
}

static void a_stage_stays_on_the_lane_that_wrote_its_input(void **state) {
    (void)state;
    struct sim_client *client = open_pool(4, MIB);
    struct sim_group *group = start(client, 4, false);
    struct sim_job *inputs[4];
    for (int i = 0; i < 4; i++)
        inputs[i] = JOB(client, .run_ns = (10 + i) * MS);
    world_run();
    for (int i = 3; i >= 0; i--)
        assert_int_equal(PYTHON(group, .run_ns = MS, AFTER(inputs[i]))->lane, inputs[i]->lane);
}

static void pinned_jobs_run_in_order_and_hold_up_no_others(void **state) {
    (void)state;
    struct sim_group *group = start(open_pool(2, MIB), 2, true);
    struct sim_job *slow[3], *quick[3];
    for (int i = 0; i < 3; i++) {
        slow[i] = PYTHON(group, .run_ns = 100 * MS, .pinned = 1);
        quick[i] = PYTHON(group, .run_ns = 10 * MS, .pinned = 2, .signature = 1);
    }
    world_run();
    for (int i = 0; i < 3; i++) {
        assert_int_equal(ended_ms(slow[i]), 100 * (i + 1));
        assert_int_equal(ended_ms(quick[i]), 10 * (i + 1));
    }
}

static void a_crash_is_retried_unless_the_workers_have_state(void **state) {
    (void)state;
    struct sim_client *client = open_pool(1, MIB);
    for (int is_stateful = 0; is_stateful < 2; is_stateful++) {
        struct sim_group *group = start(client, 1, is_stateful);
        struct sim_job *job = PYTHON(group, .run_ns = 10 * MS), *next = PYTHON(group, .run_ns = MS);
        world_run_for(5 * MS);
        worker_crash(&group->workers[0]);
        world_run();
        assert_int_equal(job->dispatches, is_stateful ? 1 : 2);
        assert_ended(job, is_stateful ? CORELANE_CRASHED : CORELANE_OK, is_stateful ? "state" : "");
        assert_int_equal(next->status, job->status);
    }
}

static void a_result_waits_in_its_worker_for_memory(void **state) {
    (void)state;
    struct sim_client *client = open_pool(2, 4 * MIB);
    struct sim_group *group = start(client, 2, false);
    struct sim_job *held = JOB(client, .is_bare = true, .block_bytes = 3 * MIB);
    world_run();
    struct sim_job *job = PYTHON(group, .run_ns = 10 * MS, .block_bytes = 2 * MIB, .pinned = 2);
    world_run_for(50 * MS);
    assert_ptr_equal(job->keeper, &group->workers[1]);
    assert_int_equal(lane_busy_count(0) + lane_busy_count(1), 0);
    client_release(held);
    world_run();
    assert_ended(job, CORELANE_OK, "");
}

static void cancelling_a_job_cancels_its_stages(void **state) {
    (void)state;
    struct sim_client *client = open_pool(1, MIB);
    struct sim_group *group = start(client, 1, false);
    struct sim_job *first = JOB(client, .run_ns = 1000 * MS, .is_stage = true);
    struct sim_job *second = PYTHON(group, .is_stage = true, AFTER(first));
    struct sim_job *last = JOB(client, AFTER(second));
    world_run_for(MS);
    client_cancel(last);
    world_run();
    assert_ended(first, CORELANE_CANCELLED, "");
    assert_true(ended_ms(first) < 20 && second->dispatches == 0);
}

static void closing_a_group_ends_its_jobs_and_frees_the_lane(void **state) {
    (void)state;
    struct sim_client *client = open_pool(1, MIB);
    struct sim_group *group = start(client, 2, false);
    struct sim_job *hung = PYTHON(group, .run_ns = 1000 * NS_PER_S);
    struct sim_job *queued = PYTHON(group, .run_ns = MS), *own = JOB(client, .run_ns = 10 * MS);
    world_run_for(5 * MS);
    group_stop(group);
    world_run();
    assert_ended(hung, CORELANE_CANCELLED, "closed");
    assert_ended(queued, CORELANE_CANCELLED, "closed");
    assert_int_equal(ended_ms(own), 15);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(workers_are_spread_over_the_lanes),
        POOL_TEST(jobs_that_compute_take_turns_with_the_lanes_own),
        POOL_TEST(jobs_that_are_known_to_wait_run_all_at_once),
        POOL_TEST(a_job_that_is_found_asleep_lends_its_lane),
        POOL_TEST(a_stage_stays_on_the_lane_that_wrote_its_input),
        POOL_TEST(pinned_jobs_run_in_order_and_hold_up_no_others),
        POOL_TEST(a_crash_is_retried_unless_the_workers_have_state),
        POOL_TEST(a_result_waits_in_its_worker_for_memory),
        POOL_TEST(cancelling_a_job_cancels_its_stages),
        POOL_TEST(closing_a_group_ends_its_jobs_and_frees_the_lane),
    };
    return cmocka_run_group_tests_name("python", tests, NULL, NULL);
}

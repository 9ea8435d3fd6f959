/* The core's policy for memory that a job asks for while it runs, and what it says of room. A job
 * with one survey needs nothing for the first half of its time. */
#include "tests/sim/policy.h"

static void assert_asked(const struct sim_job *job, uint32_t grants, uint32_t refusals) {
    assert_ended(job, CORELANE_OK, "");
    assert_int_equal(job->grants, grants);
    assert_int_equal(job->refusals, refusals);
}

static void a_job_that_is_granted_its_memory_runs_once(void **state) {
    (void)state;
    struct sim_client *client = open_pool(1, 16 * MIB);
    struct sim_job *job = JOB(client, .run_ns = 40 * MS, .surveys = 3, .block_bytes = 12 * MIB,
                              .scratch_bytes = 4 * MIB);
    world_run();
    assert_asked(job, 3, 0); /* the last fits only because it gives back a block of 6 MiB */
    assert_int_equal(job->dispatches, 1);
    assert_int_equal(ended_ms(job), 40);
}

static void the_next_job_of_its_kind_does_not_have_to_ask(void **state) {
    (void)state;
    struct sim_client *client = open_pool(2, 16 * MIB);
    struct sim_job kind = {.surveys = 2, .block_bytes = 4 * MIB, .scratch_bytes = 2 * MIB};
    teach(client, kind);
    struct sim_job *first = client_submit(client, kind), *second = client_submit(client, kind);
    world_run();
    assert_asked(first, 0, 0);
    assert_asked(second, 0, 0);
}

static void a_refused_job_frees_its_lane_and_memory_and_then_starts_again(void **state) {
    (void)state;
    struct sim_client *client = open_pool(2, 8 * MIB);
    JOB(client, .run_ns = 100 * MS, .scratch_bytes = 5 * MIB);
    struct sim_job *job =
        JOB(client, .run_ns = 30 * MS, .surveys = 2, .block_bytes = 4 * MIB, .signature = 1);
    world_run_for(21 * MS);
    assert_int_equal(world.idle_count, 1);
    assert_int_equal(core_memory_status(world.core).block_bytes, 0);
    world_run();
    assert_asked(job, 1, 1);
    assert_int_equal(ended_ms(job), 100 + 30);
}

static void a_grant_takes_the_scratch_of_idle_lanes(void **state) {
    (void)state;
    struct sim_client *client = open_pool(2, 8 * MIB);
    JOB(client, .run_ns = MS, .scratch_bytes = 6 * MIB);
    struct sim_job *job =
        JOB(client, .run_ns = 20 * MS, .surveys = 1, .scratch_bytes = 7 * MIB, .signature = 1);
    world_run();
    assert_asked(job, 1, 0);
}

static void a_new_segment_leaves_address_space_for_the_block_that_is_replaced(void **state) {
    (void)state;
    world_open(&(struct core_config){1, 16 * MIB, 12 * MIB, 32 * MIB}, &(struct faults){0}, 1);
    struct sim_client *client = client_join(false);
    teach(client, (struct sim_job){.block_bytes = 12 * MIB});
    struct sim_job *job = JOB(client, .surveys = 1, .block_bytes = 16 * MIB);
    world_run();
    assert_asked(job, 1, 0);
}

static void a_part_of_a_split_job_is_refused(void **state) {
    (void)state;
    struct sim_client *client = open_pool(2, 16 * MIB);
    struct sim_job *job =
        JOB(client, .run_ns = 20 * MS, .surveys = 1, .parts = 2, .block_bytes = MIB);
    world_run();
    assert_asked(job, 0, 2);
}

/* Of 10 MiB, a job has 6 for 100 ms, and one of `waiter` waits for 7. */
static struct sim_job *starve(struct sim_client *owner, struct sim_client *waiter) {
    JOB(owner, .run_ns = 100 * MS, .scratch_bytes = 6 * MIB, .signature = 1);
    world_run_for(MS);
    return JOB(waiter, .run_ns = 10 * MS, .scratch_bytes = 7 * MIB, .signature = 2);
}

/* It would fit at first, but then hold up a job of 7 MiB. */
#define LONG_ASKER .run_ns = 120 * MS, .surveys = 1, .scratch_bytes = 4 * MIB

static void a_grant_does_not_starve_an_earlier_job(void **state) {
    (void)state;
    struct sim_client *client = open_pool(3, 10 * MIB);
    struct sim_job *waiting = starve(client, client), *job = JOB(client, LONG_ASKER);
    world_run();
    assert_asked(job, 0, 1);
    assert_int_equal(ended_ms(waiting), 110);
}

static void a_later_job_that_waits_does_not_stand_in_the_way(void **state) {
    (void)state;
    struct sim_client *client = open_pool(3, 10 * MIB);
    struct sim_job *job = JOB(client, LONG_ASKER);
    starve(client, client);
    world_run();
    assert_asked(job, 1, 0);
}

static void a_grant_does_not_starve_another_client(void **state) {
    (void)state;
    struct sim_client *owner = open_pool(3, 10 * MIB), *guest = client_join(true);
    struct sim_job *job = JOB(owner, LONG_ASKER), *waiting = starve(owner, guest);
    world_run();
    assert_asked(job, 0, 1);
    assert_true(waiting->ended_ns < job->ended_ns);
}

static void a_client_that_waits_for_a_release_does_not_stand_in_the_way(void **state) {
    (void)state;
    struct sim_client *owner = open_pool(2, 16 * MIB), *guest = client_join(true);
    JOB(guest, .is_bare = true, .block_bytes = 8 * MIB);
    JOB(guest, .is_bare = true, .block_bytes = 8 * MIB);
    struct sim_job *job = JOB(owner, LONG_ASKER);
    world_run();
    assert_int_equal(guest->stalls, 1);
    assert_asked(job, 1, 0);
}

static void a_guest_cannot_pass_its_share_in_small_steps(void **state) {
    (void)state;
    open_pool(1, 32 * MIB);
    struct sim_job *job = JOB(client_join(true), .surveys = 2, .scratch_bytes = 25 * MIB);
    world_run();
    assert_ended(job, CORELANE_NO_MEMORY, "needs 25 MiB of memory but the budget is 24 MiB");
}

static void grants_leave_graphs_room_to_finish(void **state) {
    (void)state;
    struct sim_client *client = open_pool(16, 24 * MIB);
    teach(client, (struct sim_job){.block_bytes = MIB, .signature = 2}); /* makes a segment */
    struct sim_job *lasts[12];
    for (size_t i = 0; i < COUNT_OF(lasts); i++) {
        struct sim_job *first =
            JOB(client, .run_ns = 10 * MS, .surveys = 1, .block_bytes = 4 * MIB);
        lasts[i] = JOB(client, .run_ns = MS, .block_bytes = 4 * MIB, .signature = 1, AFTER(first));
        client_release(first);
        client_release(lasts[i]);
    }
    world_run();
    assert_int_equal(client->stalls, 0);
    for (size_t i = 0; i < COUNT_OF(lasts); i++)
        assert_ended(lasts[i], CORELANE_OK, "");
}

static void room_leaves_out_results_but_not_caches_or_running_jobs(void **state) {
    (void)state;
    struct sim_client *client = open_pool(2, 16 * MIB);
    JOB(client, .is_bare = true, .block_bytes = 3 * MIB);
    JOB(client, .is_bare = true, .block_bytes = 5 * MIB, .is_cache_entry = true);
    JOB(client, .run_ns = 100 * MS, .block_bytes = 2 * MIB, .scratch_bytes = 4 * MIB);
    world_run_for(MS);
    assert_int_equal(JOB(client, .signature = 1)->room_bytes, 13 * MIB);
}

static void a_job_that_can_never_fit_is_refused_in_the_name_of_its_step(void **state) {
    (void)state;
    struct sim_client *client = open_pool(1, 8 * MIB);
    struct sim_job *job =
        JOB(client, .surveys = 1, .scratch_bytes = 9 * MIB, .step = "step 2 (zoom)");
    struct sim_job *unnamed = JOB(client, .scratch_bytes = 9 * MIB, .step = "");
    world_run();
    assert_string_equal(job->message,
                        "step 2 (zoom): the job needs 9 MiB of memory but the budget is 8 MiB");
    assert_string_equal(unnamed->message, "the job needs 9 MiB of memory but the budget is 8 MiB");
}

static void a_long_name_is_cut_between_characters_and_the_figures_stay(void **state) {
    (void)state;
    static char name[2 * CORELANE_MESSAGE_BYTES + 2] = "x";
    for (size_t at = 1; at < sizeof name - 1; at += 2)
        memcpy(name + at, "é", sizeof "é");
    struct sim_client *client = open_pool(1, 8 * MIB);
    for (int skipped = 0; skipped < 2; skipped++) {
        struct sim_job *job = JOB(client, .scratch_bytes = 9 * MIB, .step = name + skipped);
        world_run();
        assert_ended(job, CORELANE_NO_MEMORY,
                     "éé...: the job needs 9 MiB of memory but the budget is 8 MiB");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(a_job_that_is_granted_its_memory_runs_once),
        POOL_TEST(the_next_job_of_its_kind_does_not_have_to_ask),
        POOL_TEST(a_refused_job_frees_its_lane_and_memory_and_then_starts_again),
        POOL_TEST(a_grant_takes_the_scratch_of_idle_lanes),
        POOL_TEST(a_new_segment_leaves_address_space_for_the_block_that_is_replaced),
        POOL_TEST(a_part_of_a_split_job_is_refused),
        POOL_TEST(a_grant_does_not_starve_an_earlier_job),
        POOL_TEST(a_later_job_that_waits_does_not_stand_in_the_way),
        POOL_TEST(a_grant_does_not_starve_another_client),
        POOL_TEST(a_client_that_waits_for_a_release_does_not_stand_in_the_way),
        POOL_TEST(a_guest_cannot_pass_its_share_in_small_steps),
        POOL_TEST(grants_leave_graphs_room_to_finish),
        POOL_TEST(room_leaves_out_results_but_not_caches_or_running_jobs),
        POOL_TEST(a_job_that_can_never_fit_is_refused_in_the_name_of_its_step),
        POOL_TEST(a_long_name_is_cut_between_characters_and_the_figures_stay),
    };
    return cmocka_run_group_tests_name("grants", tests, NULL, NULL);
}

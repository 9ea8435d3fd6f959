/* The core's policies for memory. */
#include "tests/sim/policy.h"

static void eight_jobs_of_100_mib_run_two_at_a_time_in_256_mib(void **state) {
    (void)state;
    struct sim_client *client = open_pool(8, 256 * MIB);
    struct sim_job *jobs[8];
    for (int i = 0; i < 8; i++)
        jobs[i] = JOB(client, .run_ns = 10 * MS, .block_bytes = 100 * MIB);
    for (int i = 0; i < 8; i++) {
        while (!jobs[i]->has_ended)
            world_run_for(MS / 10);
        assert_ended(jobs[i], CORELANE_OK, "");
        assert_int_equal(ended_ms(jobs[i]), 10 * (i / 2 + 1));
        client_release(jobs[i]);
    }
    assert_int_equal(core_memory_status(world.core).peak_bytes, 200 * MIB);
}

/* Returns the last job of the last chain. */
static struct sim_job *submit_chains(struct sim_client *client, int count, const uint64_t *mib) {
    struct sim_job *last = NULL;
    for (int chain = 0; chain < count; chain++) {
        last = NULL;
        for (uint64_t step = 0; mib[step] > 0; step++) {
            struct sim_job *input = last;
            last = JOB(client, .run_ns = 10 * MS, .block_bytes = mib[step] * MIB, .signature = step,
                       .inputs = {input}, .input_count = input != NULL);
            if (input)
                client_release(input);
        }
        client_release(last);
    }
    return last;
}

static void many_lanes_do_not_fill_the_budget_with_graphs_that_cannot_go_on(void **state) {
    (void)state;
    struct sim_client *client = open_pool(16, 25 * MIB);
    const uint64_t shapes[][5] = {{10, 10}, {2, 7, 7, 1}, {1, 2, 4, 8}, {3, 3, 3, 3}};
    for (size_t i = 0; i < 2 * COUNT_OF(shapes); i++) { /* each without a history, then with */
        struct sim_job *last = submit_chains(client, 20, shapes[i / 2]);
        world_run();
        assert_int_equal(client->stalls, 0);
        assert_ended(last, CORELANE_OK, "");
    }
}

static void graphs_run_side_by_side_when_tensors_hold_most_of_the_budget(void **state) {
    (void)state;
    struct sim_client *client = open_pool(4, 64 * MIB);
    JOB(client, .is_bare = true, .block_bytes = 48 * MIB);
    struct sim_job *last = submit_chains(client, 8, (uint64_t[]){1, 1, 1, 0});
    world_run();
    assert_int_equal(ended_ms(last), 8 * 30 / 4);
}

static void a_job_that_can_never_fit_is_refused_with_both_figures(void **state) {
    (void)state;
    struct sim_client *client = open_pool(2, 256 * MIB);
    struct sim_job *job = JOB(client, .block_bytes = 200 * MIB, .scratch_bytes = 100 * MIB);
    world_run();
    assert_ended(job, CORELANE_NO_MEMORY, "needs 300 MiB of memory but the budget is 256 MiB");
}

static void a_job_that_can_never_fit_is_refused_while_another_waits_for_memory(void **state) {
    (void)state;
    struct sim_client *client = open_pool(2, 8 * MIB);
    JOB(client, .is_bare = true, .block_bytes = 6 * MIB);
    struct sim_job *waiting = JOB(client, .block_bytes = 4 * MIB);
    struct sim_job *job = JOB(client, .block_bytes = 9 * MIB);
    struct sim_job *tensor = JOB(client, .is_bare = true, .block_bytes = 10 * MIB);
    world_run();
    assert_false(waiting->has_ended);
    assert_ended(job, CORELANE_NO_MEMORY, "needs 9 MiB of memory but the budget is 8 MiB");
    assert_ended(tensor, CORELANE_NO_MEMORY, "needs 10 MiB of memory but the budget is 8 MiB");
}

static void small_jobs_do_not_starve_a_large_one(void **state) {
    (void)state;
    struct sim_client *client = open_pool(4, 8 * MIB);
    struct sim_job small = {.run_ns = 10 * MS, .block_bytes = 2 * MIB, .signature = 1}, *large;
    teach(client, small);
    for (int i = 0; i < 3; i++)
        client_release(client_submit(client, small));
    client_release(large = JOB(client, .run_ns = 10 * MS, .block_bytes = 7 * MIB));
    for (int i = 0; i < 30; i++)
        client_release(client_submit(client, small));
    world_run();
    assert_int_equal(ended_ms(large), 20);
}

static void a_stalled_job_waits_for_as_long_as_its_caller_does_not(void **state) {
    (void)state;
    struct sim_client *client = open_pool(2, 8 * MIB);
    struct sim_job *tensor = JOB(client, .is_bare = true, .block_bytes = 6 * MIB);
    struct sim_job *job = JOB(client, .block_bytes = 4 * MIB);
    world_run_for(3600 * NS_PER_S);
    assert_false(job->has_ended);
    assert_int_equal(client->stalls, 1);
    assert_int_equal(world.idle_count, 2);
    client_release(tensor);
    world_run();
    assert_ended(job, CORELANE_OK, "");
}

static void
waiting_for_a_job_that_cannot_fit_fails_it_and_names_what_holds_the_memory(void **state) {
    (void)state;
    struct sim_client *client = open_pool(2, 8 * MIB);
    JOB(client, .is_bare = true, .block_bytes = MIB);
    JOB(client, .is_bare = true, .block_bytes = 5 * MIB);
    struct sim_job *job = JOB(client, .block_bytes = 4 * MIB), *awaited = JOB(client, AFTER(job));
    for (world_run(); client->stall_number; world_run())
        client_answer_stall(client, awaited);
    assert_int_equal(ended_ms(awaited), 200);
    assert_ended(job, CORELANE_NO_MEMORY, "needs 4 MiB, but 6 MiB of the 8 MiB budget is held");
    assert_ended(awaited, CORELANE_NO_MEMORY, "(the largest is 5 MiB, from job 2)");
}

static void an_awaited_job_that_fits_passes_a_stalled_one(void **state) {
    (void)state;
    struct sim_client *client = open_pool(4, 8 * MIB);
    JOB(client, .is_bare = true, .block_bytes = 5 * MIB);
    struct sim_job *stalled = JOB(client, .block_bytes = 4 * MIB);
    struct sim_job *other = JOB(client, .block_bytes = 2 * MIB);
    struct sim_job *awaited = JOB(client, .block_bytes = MIB, .scratch_bytes = MIB, .parts = 4);
    world_run();
    client_answer_stall(client, awaited);
    world_run();
    assert_ended(awaited, CORELANE_OK, "");
    assert_false(stalled->has_ended || other->has_ended);
}

static void the_largest_cache_gives_up_what_it_used_last_and_no_more_than_is_needed(void **state) {
    (void)state;
    struct sim_client *owner = open_pool(1, 16 * MIB), *guest = client_join(true);
    struct sim_job entry = {.block_bytes = 2 * MIB, .is_cache_entry = true}, *entries[4];
    struct sim_job *own = client_submit(owner, entry);
    for (int i = 0; i < 4; i++)
        entries[i] = client_submit(guest, entry);
    world_run();
    JOB(guest, .signature = 1, AFTER(entries[1]));
    world_run();
    struct sim_job *job = JOB(owner, .block_bytes = 7 * MIB, .signature = 2);
    world_run();
    assert_ended(job, CORELANE_OK, "");
    assert_int_equal(owner->stalls, 0);
    for (int i = 0; i < 4; i++)
        assert_int_equal(entries[i]->is_reclaimed, i == 1);
    assert_false(own->is_reclaimed);
    assert_ended(JOB(guest, AFTER(entries[1])), CORELANE_EMPTY, "the cache had no room");
}

static void a_cache_is_kept_from_a_job_that_would_not_fit_without_it(void **state) {
    (void)state;
    struct sim_client *client = open_pool(1, 8 * MIB);
    struct sim_job *tensor = JOB(client, .is_bare = true, .block_bytes = 4 * MIB);
    struct sim_job *entry = JOB(client, .block_bytes = 3 * MIB, .is_cache_entry = true);
    struct sim_job *job = JOB(client, .block_bytes = 6 * MIB, .signature = 1);
    world_run();
    assert_false(entry->is_reclaimed || job->has_ended);
    client_release(tensor);
    world_run();
    assert_true(entry->is_reclaimed);
    assert_ended(job, CORELANE_OK, "");
}

static void a_client_with_work_ahead_is_told_how_much_to_give_up(void **state) {
    (void)state;
    struct sim_client *client = open_pool(1, 8 * MIB);
    struct sim_job *ahead = JOB(client, .is_bare = true, .block_bytes = 5 * MIB);
    JOB(client, .is_bare = true, .block_bytes = 2 * MIB, .is_cache_entry = true);
    struct sim_job *job = JOB(client, .block_bytes = 4 * MIB);
    world_run_for(NS_PER_S);
    client->has_work_ahead = true;
    client_answer_stall(client, job);
    assert_int_equal(client->wanted_bytes, MIB);
    client_release(ahead);
    world_run();
    assert_ended(job, CORELANE_OK, "");
}

static void a_stalled_guest_leaves_room_for_the_others(void **state) {
    (void)state;
    struct sim_client *owner = open_pool(2, 16 * MIB), *guest = client_join(true);
    for (int i = 0; i < 20; i++)
        JOB(guest, .block_bytes = MIB);
    world_run();
    assert_int_equal(guest->held_bytes, 12 * MIB);
    struct sim_job *job = JOB(owner, .block_bytes = 4 * MIB);
    world_run();
    assert_ended(job, CORELANE_OK, "");
}

static void the_results_of_a_guest_that_left_are_not_discarded(void **state) {
    (void)state;
    struct sim_client *owner = open_pool(2, 16 * MIB), *guest = client_join(true);
    JOB(guest, .block_bytes = 8 * MIB);
    world_run();
    JOB(guest, .run_ns = NS_PER_S, .signature = 1);
    client_leave(guest);
    struct sim_job *job = JOB(owner, .block_bytes = 12 * MIB, .signature = 2);
    world_run();
    assert_ended(job, CORELANE_OK, "");
    assert_int_equal(ended_ms(job), 10); /* once the guest's last worker has been stopped */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        POOL_TEST(eight_jobs_of_100_mib_run_two_at_a_time_in_256_mib),
        POOL_TEST(many_lanes_do_not_fill_the_budget_with_graphs_that_cannot_go_on),
        POOL_TEST(graphs_run_side_by_side_when_tensors_hold_most_of_the_budget),
        POOL_TEST(a_job_that_can_never_fit_is_refused_with_both_figures),
        POOL_TEST(a_job_that_can_never_fit_is_refused_while_another_waits_for_memory),
        POOL_TEST(small_jobs_do_not_starve_a_large_one),
        POOL_TEST(a_stalled_job_waits_for_as_long_as_its_caller_does_not),
        POOL_TEST(waiting_for_a_job_that_cannot_fit_fails_it_and_names_what_holds_the_memory),
        POOL_TEST(an_awaited_job_that_fits_passes_a_stalled_one),
        POOL_TEST(the_largest_cache_gives_up_what_it_used_last_and_no_more_than_is_needed),
        POOL_TEST(a_cache_is_kept_from_a_job_that_would_not_fit_without_it),
        POOL_TEST(a_client_with_work_ahead_is_told_how_much_to_give_up),
        POOL_TEST(a_stalled_guest_leaves_room_for_the_others),
        POOL_TEST(the_results_of_a_guest_that_left_are_not_discarded),
    };
    return cmocka_run_group_tests_name("budget", tests, NULL, NULL);
}

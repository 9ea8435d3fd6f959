/* The core's policies, one at a time, in a world with no delays and only the faults that a test
 * causes. Times follow from the jobs' lengths. */
#include "tests/sim/world.h"

#define MIB (UINT64_C(1) << 20)
#define MS NS_PER_MS
#define JOB(client, ...) client_submit(client, (struct sim_job){__VA_ARGS__})
#define AFTER(job) .inputs = {job}, .input_count = 1

static uint64_t start_ns;

static struct sim_client *open_pool(uint32_t lanes, uint64_t budget_bytes) {
    struct core_config config = {lanes, budget_bytes, 2 * budget_bytes, 2 * budget_bytes};
    world_open(&config, &(struct faults){0}, 1);
    world_run();
    start_ns = world.now_ns;
    return client_join(false);
}

static int close_pool(void **state) {
    (void)state;
    world_close();
    return 0;
}

static uint64_t ended_ms(const struct sim_job *job) {
    require(job->has_ended);
    return (job->ended_ns - start_ns) / MS;
}

static void assert_ended(const struct sim_job *job, corelane_status status, const char *text) {
    require(job->has_ended);
    expect(job->status == status && strstr(job->message ?: "", text),
           "expected status %d with \"%s\", got %d with \"%s\"", status, text, job->status,
           job->message ?: "");
}

/* Gives the core a history for this kind of job. */
static void teach(struct sim_client *client, struct sim_job kind) {
    client_release(client_submit(client, kind));
    world_run();
    start_ns = world.now_ns;
}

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
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(graphs_run_depth_first_and_free_their_intermediates, close_pool),
        cmocka_unit_test_teardown(higher_priorities_go_first_and_equal_ones_in_order, close_pool),
        cmocka_unit_test_teardown(a_job_runs_on_the_lane_that_wrote_its_input, close_pool),
        cmocka_unit_test_teardown(a_freed_block_is_reused_before_fresh_pages, close_pool),
        cmocka_unit_test_teardown(a_known_kind_of_job_needs_no_round_trip_to_plan, close_pool),
        cmocka_unit_test_teardown(tiny_jobs_travel_many_at_a_time_and_long_ones_wait_for_a_lane,
                                  close_pool),
        cmocka_unit_test_teardown(a_wide_pool_has_few_tiny_jobs_in_hand_for_each_lane, close_pool),
        cmocka_unit_test_teardown(one_large_job_fills_every_lane, close_pool),
        cmocka_unit_test_teardown(a_job_is_cut_into_as_many_parts_as_have_room_for_scratch,
                                  close_pool),
        cmocka_unit_test_teardown(clients_get_equal_time_whatever_their_jobs_and_priorities,
                                  close_pool),
        cmocka_unit_test_teardown(a_client_that_was_idle_cannot_save_up_much_time, close_pool),
        cmocka_unit_test_teardown(eight_jobs_of_100_mib_run_two_at_a_time_in_256_mib, close_pool),
        cmocka_unit_test_teardown(many_lanes_do_not_fill_the_budget_with_graphs_that_cannot_go_on,
                                  close_pool),
        cmocka_unit_test_teardown(graphs_run_side_by_side_when_tensors_hold_most_of_the_budget,
                                  close_pool),
        cmocka_unit_test_teardown(a_job_that_can_never_fit_is_refused_with_both_figures,
                                  close_pool),
        cmocka_unit_test_teardown(
            a_job_that_can_never_fit_is_refused_while_another_waits_for_memory, close_pool),
        cmocka_unit_test_teardown(small_jobs_do_not_starve_a_large_one, close_pool),
        cmocka_unit_test_teardown(a_stalled_job_waits_for_as_long_as_its_caller_does_not,
                                  close_pool),
        cmocka_unit_test_teardown(
            waiting_for_a_job_that_cannot_fit_fails_it_and_names_what_holds_the_memory, close_pool),
        cmocka_unit_test_teardown(an_awaited_job_that_fits_passes_a_stalled_one, close_pool),
        cmocka_unit_test_teardown(
            the_largest_cache_gives_up_what_it_used_last_and_no_more_than_is_needed, close_pool),
        cmocka_unit_test_teardown(a_cache_is_kept_from_a_job_that_would_not_fit_without_it,
                                  close_pool),
        cmocka_unit_test_teardown(a_client_with_work_ahead_is_told_how_much_to_give_up, close_pool),
        cmocka_unit_test_teardown(a_stalled_guest_leaves_room_for_the_others, close_pool),
        cmocka_unit_test_teardown(the_results_of_a_guest_that_left_are_not_discarded, close_pool),
        cmocka_unit_test_teardown(a_failure_reaches_every_dependant_with_its_first_cause,
                                  close_pool),
        cmocka_unit_test_teardown(a_job_that_kills_its_workers_costs_those_behind_it_no_attempt,
                                  close_pool),
        cmocka_unit_test_teardown(a_job_that_hangs_is_stopped_on_each_attempt, close_pool),
        cmocka_unit_test_teardown(a_slow_job_behind_it_does_not_time_a_job_out, close_pool),
        cmocka_unit_test_teardown(cancelling_stops_a_long_job_but_lets_a_short_one_end, close_pool),
        cmocka_unit_test_teardown(jobs_fail_with_the_reason_once_no_worker_can_start, close_pool),
        cmocka_unit_test_teardown(a_client_that_names_the_wrong_job_is_evicted, close_pool),
    };
    return cmocka_run_group_tests_name("policy", tests, NULL, NULL);
}

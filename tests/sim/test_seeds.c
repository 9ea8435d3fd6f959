/* Random programs on random machines with random faults.
 *
 *   test_seeds                 the first DEFAULT_SEEDS seeds
 *   test_seeds SEED            one seed, with every event and action printed
 *   test_seeds FIRST COUNT     a range of seeds
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/sim/world.h"

#define DEFAULT_SEEDS 3000
#define SEED_LIMIT_S 60 /* ends a core that loops within one step */

static uint64_t first_seed = 1, seed_count = DEFAULT_SEEDS;
static uint64_t *seed_in_hand; /* shared with the parent; 0 between seeds */

static double rate(uint64_t *random, double how_often, double most) {
    return random_between(random, 0, 1) < how_often ? random_between(random, 0, most) : 0;
}

/* Returns a digest of the run. */
static uint64_t run_seed(uint64_t seed, bool is_traced) {
    uint64_t random = seed;
    uint32_t lanes = 1U << random_below(&random, 9);
    lanes -= (uint32_t)random_below(&random, lanes / 2 + 1) * (random_below(&random, 2) == 0);
    struct core_config config = {lanes};
    config.budget_bytes =
        (4 + (uint64_t)random_below(&random, 8 << random_below(&random, 8))) * PAGE_BYTES;
    config.max_segment_bytes = config.budget_bytes << random_below(&random, 2);
    config.small_block_bytes = config.budget_bytes >> (2 + random_below(&random, 8));
    config.segment_bytes = PAGE_BYTES << random_below(&random, 12);
    struct faults faults = {0};
    faults.death = rate(&random, 0.4, 0.15);
    faults.stale_reply = rate(&random, 0.3, 0.1);
    faults.start_killed = rate(&random, 0.2, 0.95);
    faults.start_hopeless = rate(&random, 0.15, 0.5);
    faults.segment = rate(&random, 0.15, 0.5);
    faults.has_delays = random_below(&random, 8) > 0;

    world_open(&config, &faults, random_bits(&random));
    world.is_traced = is_traced;
    if (is_traced)
        printf("%u lanes, a budget of %" PRIu64 " pages\n", lanes,
               config.budget_bytes / PAGE_BYTES);
    for (uint64_t i = 0, count = 1 + world_below(5); i < count; i++) {
        uint32_t jobs = 1 + (uint32_t)world_below(60 + lanes);
        program_start(i > 0, jobs, world_delay_ns(200 * NS_PER_MS));
    }
    world_run();
    for (const struct sim_job *job = world.jobs; job; job = job->older)
        expect(job->client->has_left || (job->has_ended && job->is_released),
               "deadlock: nothing more can happen, but client %u has job %" PRIu64,
               job->client->number, job->id);
    uint64_t digest = world.random ^ world.now_ns ^ world.steps;
    world_close();
    return digest;
}

static void every_seed_keeps_the_invariants(void **state) {
    (void)state;
    for (uint64_t i = 0; i < seed_count; i++) {
        *seed_in_hand = first_seed + i;
        alarm(SEED_LIMIT_S);
        run_seed(first_seed + i, seed_count == 1);
    }
    *seed_in_hand = 0;
}

static void the_seeds_reach_every_path(void **state) {
    (void)state;
    if (seed_count < DEFAULT_SEEDS || *seed_in_hand)
        skip();
    const struct {
        const char *name;
        uint64_t count;
    } paths[] = {
        {"events", tally.events},
        {"jobs that succeeded", tally.ends[CORELANE_OK]},
        {"jobs that failed", tally.ends[CORELANE_DATA]},
        {"jobs without memory", tally.ends[CORELANE_NO_MEMORY]},
        {"jobs cancelled", tally.ends[CORELANE_CANCELLED]},
        {"jobs timed out", tally.ends[CORELANE_TIMEOUT]},
        {"jobs crashed", tally.ends[CORELANE_CRASHED]},
        {"jobs without a worker", tally.ends[CORELANE_SYSTEM]},
        {"waits for a predecessor", tally.ordered_waits},
        {"jobs that failed with their source", tally.failed_sources},
        {"jobs that ran after a failed predecessor", tally.failures_passed},
        {"cancelled writers that ended in turn", tally.delayed_ends},
        {"splits", tally.splits},
        {"later phases", tally.later_phases},
        {"jobs that started again after a phase", tally.phases_restarted},
        {"jobs that ended before their last phase", tally.phases_ended_early},
        {"replans", tally.replans},
        {"stacked dispatches", tally.stacked},
        {"kills", tally.kills},
        {"late replies", tally.late_replies},
        {"retired lanes", tally.retirements},
        {"stalls", tally.stalls},
        {"discards", tally.discards},
        {"trims", tally.trims},
        {"unmapped ranges", tally.unmaps},
        {"segments returned", tally.segments_returned},
        {"cache entries reclaimed", tally.reclaims},
        {"jobs without their cache entry", tally.ends[CORELANE_EMPTY]},
        {"requests to give up work", tally.requests_to_give_up},
        {"grants in mid-job", tally.grants},
        {"grants that replaced a block", tally.blocks_replaced},
        {"grants with dispatches behind", tally.stacked_grants},
        {"requests that waited for a segment", tally.segment_waits},
        {"requests refused", tally.refusals},
        {"requests of parts", tally.split_refusals},
        {"dispatches to Python workers", tally.python_dispatches},
        {"Python workers replaced", tally.python_replacements},
        {"probes", tally.probes},
        {"jobs beside one that waits", tally.lanes_shared},
        {"results kept in their worker", tally.results_kept},
        {"results withdrawn", tally.results_withdrawn},
        {"groups that lost their state", tally.states_lost},
        {"groups that lost their template", tally.templates_lost},
    };
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        print_message("# %9" PRIu64 " %s\n", paths[i].count, paths[i].name);
        expect(paths[i].count >= seed_count / 10, "too few %s", paths[i].name);
    }
}

static void a_seed_replays_exactly(void **state) {
    (void)state;
    if (*seed_in_hand)
        skip();
    uint64_t digest = run_seed(first_seed, false);
    assert_int_not_equal(run_seed(first_seed + 1, false), digest);
    assert_int_equal(run_seed(first_seed, false), digest);
}

/* The tests run in a child, so that the seed is named however they end. */
int main(int argc, char **argv) {
    if (argc > 1) {
        first_seed = strtoull(argv[1], NULL, 10);
        seed_count = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    }
    if (argc > 3 || first_seed == 0 || seed_count == 0) {
        fprintf(stderr, "usage: %s [SEED [COUNT]], both from 1\n", argv[0]);
        return 2;
    }
    seed_in_hand =
        mmap(NULL, sizeof *seed_in_hand, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(seed_in_hand != MAP_FAILED);
    setvbuf(stdout, NULL, _IOLBF, 0);
    pid_t child = fork();
    if (child == 0) {
        const struct CMUnitTest tests[] = {
            cmocka_unit_test(every_seed_keeps_the_invariants),
            cmocka_unit_test(the_seeds_reach_every_path),
            cmocka_unit_test(a_seed_replays_exactly),
        };
        return cmocka_run_group_tests_name("seeds", tests, NULL, NULL);
    }
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    if (*seed_in_hand)
        fprintf(stderr, "Seed %" PRIu64 " failed. To replay it: %s %" PRIu64 "\n", *seed_in_hand,
                argv[0], *seed_in_hand);
    return status != 0;
}

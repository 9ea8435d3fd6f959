/* What holds for every plan, on seeded random machines. plan_checked sees to it that lanes are
 * disjoint and inside the allowed set. */
#include <stdio.h>
#include <stdlib.h>

#include "plans.h"
#include "scheduler/machine/planner.h"

#define SEEDS 3000

struct sample {
    uint64_t seed, random;
    struct machine machine;
    struct cpu cpus[MAX_TEST_CPUS];
    int allowed, kinds, domains; /* a domain is the allowed CPUs of one kind on one node */
};

#define expect(sample, condition)                                                                  \
    ((condition) ? (void)0 : fail_test("seed %d: %s", (int)(sample)->seed, #condition))

static int draw(struct sample *sample, int low, int high) {
    return low + (int)random_below(&sample->random, high - low + 1);
}

static void add_domain(struct sample *sample, struct cpu cpu, int siblings, int percent_allowed) {
    int before = sample->allowed, cores = draw(sample, 1, 6);
    int count = draw(sample, 1, 3) * cores * siblings;
    for (int i = 0; i < count; i++) {
        cpu.id = sample->machine.cpu_count++;
        cpu.core = cpu.id - i % siblings;
        cpu.cache = cpu.id - i % (siblings * cores);
        cpu.is_allowed = cpu.id == 0 || draw(sample, 1, 100) <= percent_allowed;
        sample->allowed += cpu.is_allowed;
        sample->cpus[cpu.id] = cpu;
    }
    sample->domains += sample->allowed > before;
}

static void make_sample(struct sample *sample, uint64_t seed) {
    *sample = (struct sample){seed, seed, {.cpus = sample->cpus, .memory_bytes = 1 << 30}};
    int nodes = draw(sample, 1, 3), kinds = draw(sample, 1, 2);
    int percent_allowed = draw(sample, 0, 1) ? 100 : draw(sample, 5, 95);
    for (int kind = 0; kind < kinds; kind++) {
        int siblings = 1 << draw(sample, 0, 2), before = sample->allowed;
        for (int node = 0; node < nodes; node++)
            add_domain(sample, (struct cpu){.kind = kind, .node = node, .in_cpuset = true},
                       siblings, percent_allowed);
        sample->kinds += sample->allowed > before;
    }
}

static int count_threads(const struct layout *layout) {
    int threads = 0;
    for (int i = 0; i < layout->lane_count; i++)
        threads += layout->lanes[i].threads;
    return threads;
}

static void expect_lanes_inside(const struct sample *sample, const struct layout *layout,
                                bool one_node) {
    for (struct lane_place *lane = layout->lanes; lane < layout->lanes + layout->lane_count; lane++)
        for (int i = 1; i < lane->cpu_count; i++) {
            const struct cpu *a = &sample->cpus[lane->cpus[0]], *b = &sample->cpus[lane->cpus[i]];
            expect(sample, a->kind == b->kind && (!one_node || a->node == b->node));
        }
}

static void every_granted_core_gets_one_thread(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct sample sample;
        make_sample(&sample, seed);
        int granted = sample.allowed;
        struct layout_request request = {.expected_jobs = draw(&sample, 0, 9)};
        if (draw(&sample, 0, 3) == 0) {
            sample.machine.limits.quota_cores = draw(&sample, 1, 64) + 0.5;
            granted = min_int(granted, (int)sample.machine.limits.quota_cores);
        }
        if (draw(&sample, 0, 3) == 0)
            granted = min_int(granted, request.cores = draw(&sample, 1, 64));
        if (draw(&sample, 0, 1))
            request.workers = draw(&sample, sample.kinds, 40);
        if (draw(&sample, 0, 1))
            request.threads_per_worker = draw(&sample, 1, 20);
        if (request.workers && request.threads_per_worker)
            granted = min_int(granted, request.workers * request.threads_per_worker);
        struct layout layout = plan_checked(&sample.machine, request);
        expect(&sample, count_threads(&layout) == granted);
        expect(&sample, !request.workers || layout.lane_count == min_int(request.workers, granted));
        for (struct lane_place *lane = layout.lanes; lane < layout.lanes + layout.lane_count;
             lane++) {
            expect(&sample, lane->cpu_count == (granted == sample.allowed ? lane->threads : 0));
            expect(&sample,
                   !request.threads_per_worker || lane->threads <= request.threads_per_worker);
        }
        layout_free(&layout);
    }
}

static void enough_workers_never_cross_a_kind_or_node(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct sample sample;
        make_sample(&sample, seed);
        int workers = draw(&sample, 1, min_int(sample.allowed, 24));
        struct layout layout = plan_checked(&sample.machine, REQUEST(.workers = workers));
        expect_lanes_inside(&sample, &layout, workers >= sample.domains);
        layout_free(&layout);
    }
}

static void shares_are_disjoint_equal_and_cover_the_allowed_set(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS / 4; seed++) {
        struct sample sample;
        make_sample(&sample, seed);
        int count = draw(&sample, 1, min_int(sample.allowed, 8)), owners[MAX_TEST_CPUS] = {0};
        for (int index = 0; index < count; index++) {
            struct layout layout =
                plan_checked(&sample.machine, REQUEST(.share_index = index, .share_count = count));
            expect(&sample, abs(layout.lane_count * count - sample.allowed) < count);
            for (int i = 0; i < layout.lane_count; i++)
                owners[layout.lanes[i].cpus[0]]++;
            layout_free(&layout);
        }
        for (int id = 0; id < sample.machine.cpu_count; id++)
            expect(&sample, owners[id] == sample.cpus[id].is_allowed);
    }
}

static void whole_cores_are_taken_before_any_sibling(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct sample sample;
        make_sample(&sample, seed);
        char cpus[4 * MAX_TEST_CPUS];
        bool is_free[MAX_TEST_CPUS] = {0};
        int free_cores = 0;
        for (int id = 0, length = 0; id < sample.machine.cpu_count; id++)
            if (sample.cpus[id].is_allowed) {
                length += sprintf(cpus + length, "%s%d", length ? "," : "", id);
                free_cores += !is_free[sample.cpus[id].core];
                is_free[sample.cpus[id].core] = true;
            }
        int cores = draw(&sample, 1, sample.allowed);
        struct layout layout = plan_checked(&sample.machine, REQUEST(.cpus = cpus, .cores = cores));
        for (int i = 0; i < min_int(cores, free_cores); i++) {
            int core = sample.cpus[layout.lanes[i].cpus[0]].core;
            expect(&sample, is_free[core]);
            is_free[core] = false;
        }
        layout_free(&layout);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_granted_core_gets_one_thread),
        cmocka_unit_test(enough_workers_never_cross_a_kind_or_node),
        cmocka_unit_test(shares_are_disjoint_equal_and_cover_the_allowed_set),
        cmocka_unit_test(whole_cores_are_taken_before_any_sibling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

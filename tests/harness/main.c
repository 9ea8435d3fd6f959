/* Runs the registered checks as cmocka tests, or the benchmarks. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/clock.h"
#include "tests/harness/guarded.h"
#include "tests/harness/harness.h"

#define MAX_ENTRIES 256
#define MAX_TIMINGS 256 /* in one benchmark */
#define MIN_ROUND_NS (100 * NS_PER_US)
#define MIN_TIMING_NS (20 * NS_PER_MS)
#define MIN_ROUNDS 3

struct entry {
    const char *name;
    harness_fn *function;
    bool is_bench;
};

struct run {
    const struct entry *entry;
    enum isa isa;
    char name[160];
};

static struct entry entries[MAX_ENTRIES];
static int entry_count;
static uint64_t seed = 1, random_state;

/* The benchmark that is running, and what its cases took on the plain twin. */
static struct {
    struct run run;
    int timing;
    double plain_ns[MAX_TIMINGS];
} bench;

void harness_register(const char *name, harness_fn *function, bool is_bench) {
    CHECK(entry_count < MAX_ENTRIES);
    entries[entry_count++] = (struct entry){name, function, is_bench};
}

uint64_t *harness_random(void) {
    return &random_state;
}

static void run_once(const struct run *run, enum placement placement) {
    random_state = seed;
    guarded_restart(placement);
    run->entry->function(run->isa);
    guarded_release();
}

static void run_check(void **state) {
    for (enum placement placement = 0; placement < PLACEMENT_COUNT; placement++)
        run_once(*state, placement);
    guarded_restart(PLACE_AT_END);
}

/* A fault at a guard page has no message of ours, so this says which case it was. */
static int name_unfinished_case(void **state) {
    (void)state;
    if (*guarded_case_name())
        print_error("stopped in case: %s (--seed %" PRIu64 ")\n", guarded_case_name(), seed);
    return 0;
}

static bool is_chosen(const struct entry *entry, bool is_bench, const char *prefix) {
    return entry->is_bench == is_bench && strncmp(entry->name, prefix, strlen(prefix)) == 0;
}

static int run_checks(const char *prefix) {
    static struct run runs[MAX_ENTRIES * ISA_COUNT];
    static struct CMUnitTest tests[MAX_ENTRIES * ISA_COUNT];
    size_t count = 0;
    for (const struct entry *entry = entries; entry < entries + entry_count; entry++)
        for (enum isa isa = ISA_BASELINE; isa < ISA_COUNT; isa++) {
            bool can_run = isa == ISA_EMULATED ? HARNESS_HAS_EMULATED : isa_is_supported(isa);
            if (!can_run || !is_chosen(entry, false, prefix))
                continue;
            struct run *run = &runs[count];
            *run = (struct run){entry, isa};
            snprintf(run->name, sizeof run->name, "%s [%s]", entry->name, isa_name(isa));
            tests[count++] =
                (struct CMUnitTest){run->name, run_check, NULL, name_unfinished_case, run};
        }
    if (count == 0) {
        fprintf(stderr, "harness: no check's name starts with '%s'\n", prefix);
        return 2;
    }
    return _cmocka_run_group_tests("harness", tests, count, NULL, NULL) != 0;
}

static void print_timing(const struct harness_timer *timer) {
    CHECK(bench.timing < MAX_TIMINGS);
    double *plain_ns = &bench.plain_ns[bench.timing++];
    if (bench.run.isa == ISA_PLAIN)
        *plain_ns = timer->best_ns;
    printf("%-18s %-34s %-8s %12.1f ns %7.1fx %9.3f G%s/s\n", bench.run.entry->name,
           guarded_case_name(), isa_name(bench.run.isa), timer->best_ns, *plain_ns / timer->best_ns,
           timer->work / timer->best_ns, timer->work_unit);
}

bool harness_timer_next(struct harness_timer *timer) {
    uint64_t now_ns = clock_now_ns();
    if (timer->repeats == 0) {
        timer->repeats = 1;
        timer->first_ns = now_ns;
    } else if (now_ns - timer->round_ns < MIN_ROUND_NS) {
        timer->repeats *= 2;
    } else {
        double each_ns = (double)(now_ns - timer->round_ns) / (double)timer->repeats;
        if (timer->rounds++ == 0 || each_ns < timer->best_ns)
            timer->best_ns = each_ns;
        if (timer->rounds >= MIN_ROUNDS && now_ns - timer->first_ns >= MIN_TIMING_NS) {
            print_timing(timer);
            return false;
        }
    }
    timer->round_ns = clock_now_ns();
    return true;
}

static int run_benches(const char *prefix) {
    for (const struct entry *entry = entries; entry < entries + entry_count; entry++)
        for (enum isa isa = ISA_PLAIN; isa < ISA_COUNT; isa++) {
            if (!isa_is_supported(isa) || !is_chosen(entry, true, prefix))
                continue;
            bench.run = (struct run){entry, isa};
            bench.timing = 0;
            run_once(&bench.run, PLACE_AT_START);
        }
    if (!bench.run.entry)
        fprintf(stderr, "harness: no benchmark's name starts with '%s'\n", prefix);
    return bench.run.entry ? 0 : 2;
}

int main(int argc, char **argv) {
    static const struct option options[] = {
        {"bench", no_argument, NULL, 'b'}, {"seed", required_argument, NULL, 's'}, {0}};
    bool is_bench = false;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'b') {
            is_bench = true;
        } else if (option == 's') {
            seed = strtoull(optarg, NULL, 10);
        } else {
            fprintf(stderr, "usage: harness [--seed N] [--bench] [NAME_PREFIX]\n");
            return 2;
        }
    }
    const char *prefix = optind < argc ? argv[optind] : "";
    return is_bench ? run_benches(prefix) : run_checks(prefix);
}

/* The state that the steps of planning share. They do no I/O. */
#pragma once

#include "proto/error.h"
#include "scheduler/machine/machine.h"

/* A CPU that lanes may be placed on. */
struct cpu_slot {
    const struct cpu *cpu;
    int lane; /* or NO_LANE */
};
#define NO_LANE (-1)

/* Slots in the machine's order, so each kind, node, cache and core is a run of them. */
struct cpu_range {
    struct cpu_slot *slots;
    int count;
};

struct cause {
    const char *name; /* for programs */
    char reason[160]; /* for people */
};

struct layout_planner {
    const struct machine *machine;
    const struct layout_request *request;
    struct cpu_range set;
    bool is_owned;    /* the set is a list or a share, so no other program expects to use it */
    bool has_quota;   /* time is rationed, so others may run on any of these CPUs */
    int cores;        /* the budget, at most the set unless the caller oversubscribes */
    struct cause why; /* the limit that set the budget */
    int share_index, share_count; /* 0 of 1 for a program on its own */
    const char *share_source;
    uint64_t memory_bytes;
    struct cause memory_why;
    json_t *warnings;
};

/* Narrows the set to the slots that have a lane, which is only a mark here, and clears those. */
void range_keep_marked(struct cpu_range *set);

/* Lowers the budget to `cores`, if that is lower, and records why. */
__attribute__((format(printf, 4, 5))) void planner_limit(struct layout_planner *planner, int cores,
                                                         const char *name, const char *format, ...);
__attribute__((format(printf, 2, 3))) void planner_warn(struct layout_planner *planner,
                                                        const char *format, ...);

static inline int min_int(int a, int b) {
    return a < b ? a : b;
}
static inline int max_int(int a, int b) {
    return a > b ? a : b;
}
static inline int divide_up(int a, int b) {
    return (a + b - 1) / b;
}
static inline const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

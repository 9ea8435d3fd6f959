#include "scheduler/machine/memory.h"

#include <stdio.h>

#include "proto/integers.h"
#include "proto/shared.h"

#define MIB (UINT64_C(1) << 20)
/* What a worker takes before its first job. Most of it is OpenBLAS's buffer of 128 MiB. */
#define WORKER_DATA_BYTES (132 * MIB)
#define WORKER_ADDRESS_BYTES (192 * MIB)

struct bound {
    uint64_t bytes;
    const char *name, *owner;
};

/* The memory that all programs here have together. */
static struct bound find_common_bound(const struct machine *machine) {
    const struct bound limits[] = {
        {machine->limits.cgroup_bytes, "cgroup", "the cgroup's"},
        {machine->limits.slurm_bytes, "slurm", "the Slurm allocation's"},
    };
    struct bound least = {machine->memory_bytes, "machine", "the machine's"};
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (limits[i].bytes && limits[i].bytes < least.bytes)
            least = limits[i];
    return least;
}

/* The other half is for the calling program and the file cache. */
static void take_half(struct layout_planner *planner, struct bound bound) {
    struct cause *why = &planner->memory_why;
    planner->memory_bytes = bound.bytes / 2 / planner->share_count;
    why->name = bound.name;
    int length = snprintf(why->reason, sizeof why->reason, "half of %s %s", bound.owner,
                          bytes_text(bound.bytes).text);
    if (planner->share_count > 1)
        snprintf(why->reason + length, sizeof why->reason - length, ", shared among %d programs",
                 planner->share_count);
}

/* The program maps the segments, and a worker its scratch as well. */
static uint64_t fit_in_address_space(const struct limits *limits) {
    uint64_t limit = limits->address_bytes;
    uint64_t in_program =
        minus_u64(limit, limits->program_mapped_bytes) / MAPPED_BYTES_PER_BUDGET_BYTE;
    uint64_t in_worker =
        minus_u64(limit, WORKER_ADDRESS_BYTES) / (MAPPED_BYTES_PER_BUDGET_BYTE + 1);
    /* A worker that has no room for the buffer does without BLAS, and can still run small jobs. */
    return max_u64(min_u64(in_program, in_worker), limit / 8);
}

/* A ulimit holds for each process, so ranks do not divide it. */
static void keep_within_ulimit(struct layout_planner *planner, uint64_t bytes, char option,
                               uint64_t limit_bytes) {
    struct cause *why = &planner->memory_why;
    if (!limit_bytes || bytes >= planner->memory_bytes)
        return;
    planner->memory_bytes = bytes > MIB ? bytes - bytes % MIB : bytes;
    why->name = "ulimit";
    snprintf(why->reason, sizeof why->reason, "what fits under `ulimit -%c` of %s", option,
             bytes_text(limit_bytes).text);
}

static void take_as_asked(struct layout_planner *planner, struct bound bound) {
    uint64_t address_bytes = planner->machine->limits.address_bytes;
    if (address_bytes && address_bytes < bound.bytes)
        bound = (struct bound){address_bytes, .owner = "the `ulimit -v` of"};
    planner->memory_bytes = planner->request->memory_bytes;
    planner->memory_why = (struct cause){"memory", "as asked"};
    if (planner->memory_bytes > bound.bytes)
        planner_warn(planner, "the memory budget of %s is more than %s %s",
                     bytes_text(planner->memory_bytes).text, bound.owner,
                     bytes_text(bound.bytes).text);
}

corelane_status grant_memory(struct layout_planner *planner, corelane_error *err) {
    const struct limits *limits = &planner->machine->limits;
    struct bound bound = find_common_bound(planner->machine);
    if (planner->request->memory_bytes) {
        take_as_asked(planner, bound);
        return CORELANE_OK;
    }
    /* `ulimit -d` counts a worker's scratch, but no shared memory. */
    uint64_t scratch_bytes = minus_u64(limits->data_bytes, WORKER_DATA_BYTES);
    if (limits->data_bytes && !scratch_bytes)
        return fail(err, CORELANE_NO_MEMORY,
                    "`ulimit -d` allows %s, but a worker with its BLAS library takes %s before any "
                    "job; raise the limit, for example with `ulimit -d 1048576` for 1 GiB",
                    bytes_text(limits->data_bytes).text, bytes_text(WORKER_DATA_BYTES).text);
    take_half(planner, bound);
    keep_within_ulimit(planner, fit_in_address_space(limits), 'v', limits->address_bytes);
    keep_within_ulimit(planner, scratch_bytes, 'd', limits->data_bytes);
    return CORELANE_OK;
}

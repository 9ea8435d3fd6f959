#include "worker/affinity.h"

#include <errno.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_CPUS 8192
#define MASK_BITS (8 * sizeof(unsigned long))

struct mask {
    unsigned long words[MAX_CPUS / MASK_BITS];
};

static struct mask mask_of(const int32_t *numbers, size_t count) {
    struct mask mask = {{0}};
    for (size_t i = 0; i < count; i++)
        if (numbers[i] >= 0 && numbers[i] < MAX_CPUS)
            mask.words[(size_t)numbers[i] / MASK_BITS] |= 1UL << (size_t)numbers[i] % MASK_BITS;
    return mask;
}

/* A full node then spills to the others, where a strict binding would kill the worker. The mode for
 * several nodes needs Linux 5.15; without it, first touch from the bound cores does the same. */
static void prefer_nodes(const struct setup *setup) {
    enum { PREFER_MANY = 5 };
    struct mask nodes = mask_of(setup->nodes, setup->node_count);
    syscall(SYS_set_mempolicy, setup->node_count == 1 ? MPOL_PREFERRED : PREFER_MANY, nodes.words,
            (unsigned long)MAX_CPUS);
}

bool affinity_apply(const struct setup *setup, json_t *warnings) {
    if (setup->cpu_count == 0)
        return false;
    struct mask cpus = mask_of(setup->cpus, setup->cpu_count);
    if (sched_setaffinity(0, sizeof cpus.words, (cpu_set_t *)cpus.words) != 0) {
        json_array_append_new(warnings, json_sprintf("cannot bind workers to their cores (%s), so "
                                                     "the system places them",
                                                     strerror(errno)));
        return false;
    }
    if (setup->node_count > 0)
        prefer_nodes(setup);
    return true;
}

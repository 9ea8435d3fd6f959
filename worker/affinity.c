#include "worker/affinity.h"

#include <errno.h>

#include "proto/os.h"

static struct os_set set_of(const int32_t *numbers, size_t count) {
    struct os_set set = {{0}};
    for (size_t i = 0; i < count; i++)
        os_set_add(&set, numbers[i]);
    return set;
}

bool affinity_apply(const struct setup *setup, json_t *warnings) {
    if (setup->cpu_count == 0)
        return false;
    struct os_set cpus = set_of(setup->cpus, setup->cpu_count);
    if (!os_pin_process(0, &cpus)) {
        json_array_append_new(warnings, json_sprintf("cannot bind workers to their cores (%s), so "
                                                     "the system places them",
                                                     strerror(errno)));
        return false;
    }
    /* A strict binding would kill the worker when its node is full. */
    struct os_set nodes = set_of(setup->nodes, setup->node_count);
    if (setup->node_count > 0)
        os_prefer_nodes(&nodes);
    return true;
}

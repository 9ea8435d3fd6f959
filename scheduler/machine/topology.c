/* Flattens hwloc's tree into a list of CPUs. */
#include <errno.h>
#include <hwloc.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/error.h"
#include "proto/os.h"
#include "scheduler/machine/machine.h"

#define PLUGINS_VARIABLE "HWLOC_PLUGINS_PATH"

/* Favoured cores of one design boost a few percent higher. That does not make them a kind. */
#define SAME_KIND_TOLERANCE 0.1

/* hwloc's plug-ins find devices and cost more than all the rest; only a variable keeps them out. */
static int init_without_plugins(hwloc_topology_t *topology) {
    if (getenv(PLUGINS_VARIABLE))
        return hwloc_topology_init(topology);
    setenv(PLUGINS_VARIABLE, "", 1);
    int result = hwloc_topology_init(topology);
    unsetenv(PLUGINS_VARIABLE);
    return result;
}

/* hwloc builds whatever a synthetic string asks for, so its size is bounded first. */
static bool synthetic_is_too_large(const char *text) {
    double cpus = 1;
    int depth = 0;
    for (const char *at = text; *at; at++) {
        depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
        if (depth == 0 && *at >= '1' && *at <= '9' && (at == text || strchr(": 0x+", at[-1]))) {
            char *end;
            cpus *= (double)strtoull(at, &end, 10);
            at = end - 1;
        }
    }
    return cpus > OS_SET_CAPACITY;
}

static corelane_status choose_source(hwloc_topology_t topology, const char *text,
                                     corelane_error *err) {
    if (access(text, F_OK) == 0) {
        if (hwloc_topology_set_xml(topology, text) != 0)
            return fail(err, CORELANE_INVALID, "topology '%s' is not an hwloc XML file", text);
    } else if (synthetic_is_too_large(text)) {
        return fail(err, CORELANE_INVALID, "topology '%s' has more than %d CPUs", text,
                    OS_SET_CAPACITY);
    } else if (hwloc_topology_set_synthetic(topology, text) != 0) {
        return fail(err, CORELANE_INVALID,
                    "topology '%s' is neither a file nor an hwloc synthetic string such as "
                    "'package:2 core:8 pu:2'",
                    text);
    }
    return CORELANE_OK;
}

static corelane_status load(hwloc_topology_t topology, const char *text, corelane_error *err) {
    /* Without DONT_CHANGE_BINDING, discovery visits every CPU, those outside our mask too. */
    unsigned long flags =
        HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING;
#if HWLOC_API_VERSION >= 0x00020800
    flags |= HWLOC_TOPOLOGY_FLAG_NO_DISTANCES | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS;
#endif
    hwloc_topology_set_flags(topology, flags);
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_L1CACHE, HWLOC_TYPE_FILTER_KEEP_NONE);
    if (text)
        TRY(choose_source(topology, text, err));
    if (hwloc_topology_load(topology) == 0)
        return CORELANE_OK;
    if (text)
        return fail(err, CORELANE_INVALID, "topology '%s' is not an hwloc XML file", text);
    return fail_errno(err, CORELANE_SYSTEM, "cannot read this machine's topology");
}

static const char *kind_info(hwloc_topology_t topology, int index, const char *name) {
    unsigned count = 0;
    struct hwloc_info_s *infos = NULL;
    hwloc_cpukinds_get_info(topology, index, NULL, NULL, &count, &infos, 0);
    for (unsigned i = 0; i < count; i++)
        if (strcmp(infos[i].name, name) == 0)
            return infos[i].value;
    return NULL;
}

static bool kinds_are_alike(hwloc_topology_t topology, int first, int second) {
    const char *a = kind_info(topology, first, "CoreType");
    const char *b = kind_info(topology, second, "CoreType");
    if (a && b)
        return strcmp(a, b) == 0;
    static const char *const speeds[] = {"LinuxCapacity", "FrequencyMaxMHz"};
    bool is_known = false;
    for (size_t i = 0; i < COUNT_OF(speeds); i++) {
        a = kind_info(topology, first, speeds[i]);
        b = kind_info(topology, second, speeds[i]);
        if (!a || !b)
            continue;
        if (fabs(strtod(a, NULL) - strtod(b, NULL)) > SAME_KIND_TOLERANCE * strtod(a, NULL))
            return false;
        is_known = true;
    }
    return is_known;
}

/* hwloc lists kinds from the slowest to the fastest. */
static int kind_of(hwloc_topology_t topology, hwloc_obj_t pu) {
    int own = hwloc_cpukinds_get_by_cpuset(topology, pu->cpuset, 0);
    int kind = 0;
    for (int i = hwloc_cpukinds_get_nr(topology, 0) - 1; own >= 0 && i > own; i--)
        kind += !kinds_are_alike(topology, i, i - 1);
    return kind;
}

/* Any level may be missing. A core or cache is numbered after its lowest CPU. */
static struct cpu describe(hwloc_topology_t topology, hwloc_obj_t pu, hwloc_const_bitmap_t mask) {
    struct cpu cpu = {.id = (int)pu->os_index, .kind = kind_of(topology, pu), .node = -1};
    cpu.core = cpu.id;
    cpu.in_cpuset = hwloc_bitmap_isset(hwloc_topology_get_allowed_cpuset(topology), cpu.id);
    cpu.is_allowed = cpu.in_cpuset && hwloc_bitmap_isset(mask, cpu.id);
    for (hwloc_obj_t above = pu; above; above = above->parent) {
        if (above->type == HWLOC_OBJ_CORE)
            cpu.core = hwloc_bitmap_first(above->cpuset);
        else if (above->type == HWLOC_OBJ_PACKAGE)
            cpu.package = (int)above->logical_index;
        else if (hwloc_obj_type_is_dcache(above->type))
            cpu.cache = hwloc_bitmap_first(above->cpuset);
        if (cpu.node < 0 && above->memory_first_child)
            cpu.node = hwloc_bitmap_first(above->memory_first_child->nodeset);
    }
    cpu.node_is_bound = cpu.node >= 0 &&
                        hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_NUMANODE) > 1 &&
                        hwloc_bitmap_isset(hwloc_topology_get_allowed_nodeset(topology), cpu.node);
    if (cpu.node < 0)
        cpu.node = 0;
    return cpu;
}

static corelane_status read_mask(hwloc_bitmap_t mask, corelane_error *err) {
    struct os_set cpus;
    if (!os_allowed_cpus(0, &cpus))
        return errno == ENOTSUP ? CORELANE_OK
                                : fail_errno(err, CORELANE_SYSTEM, "cannot read the affinity mask");
    return hwloc_bitmap_from_ulongs(mask, COUNT_OF(cpus.words), cpus.words) == 0 ? CORELANE_OK
                                                                                 : fail_memory(err);
}

static corelane_status flatten(hwloc_topology_t topology, hwloc_const_bitmap_t mask,
                               struct machine *machine, corelane_error *err) {
    hwloc_const_bitmap_t all = hwloc_topology_get_complete_cpuset(topology);
    int count = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
    if (count < 1 || hwloc_bitmap_last(all) < 0 || hwloc_bitmap_last(all) >= OS_SET_CAPACITY)
        return fail(err, CORELANE_INVALID, "a topology needs from 1 to %d CPUs", OS_SET_CAPACITY);
    machine->cpus = calloc(count, sizeof *machine->cpus);
    machine->offline = calloc(hwloc_bitmap_weight(all), sizeof *machine->offline);
    if (!machine->cpus || !machine->offline)
        return fail_memory(err);
    for (int i = 0; i < count; i++) {
        struct cpu cpu = describe(topology, hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, i), mask);
        int at = machine->cpu_count++;
        for (; at > 0 && machine->cpus[at - 1].kind > cpu.kind; at--)
            machine->cpus[at] = machine->cpus[at - 1];
        machine->cpus[at] = cpu;
    }
    for (int id = hwloc_bitmap_first(all); id >= 0; id = hwloc_bitmap_next(all, id))
        if (!hwloc_bitmap_isset(hwloc_topology_get_topology_cpuset(topology), id))
            machine->offline[machine->offline_count++] = id;
    for (hwloc_obj_t node = NULL;
         (node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node));)
        if (hwloc_bitmap_isset(hwloc_topology_get_allowed_nodeset(topology), node->os_index))
            machine->memory_bytes += node->attr->numanode.local_memory;
    if (machine->memory_bytes == 0)
        machine->memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return CORELANE_OK;
}

corelane_status machine_read_topology(struct machine *machine, const char *topology,
                                      corelane_error *err) {
    hwloc_topology_t tree;
    if (init_without_plugins(&tree) != 0)
        return fail_errno(err, CORELANE_SYSTEM, "cannot start hwloc");
    hwloc_bitmap_t mask = hwloc_bitmap_alloc_full();
    corelane_status status = mask ? load(tree, topology, err) : fail_memory(err);
    if (status == CORELANE_OK && !topology)
        status = read_mask(mask, err);
    if (status == CORELANE_OK)
        status = flatten(tree, mask, machine, err);
    hwloc_bitmap_free(mask);
    hwloc_topology_destroy(tree);
    return status;
}

void machine_free(struct machine *machine) {
    free(machine->cpus);
    free(machine->offline);
}

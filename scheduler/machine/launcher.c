/* The limits that come with being started: a rank, a Slurm allocation, cgroups and `ulimit`. */
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "proto/os.h"
#include "scheduler/machine/machine.h"

/* 0 if it cannot be seen. */
static int count_allowed_cpus(pid_t pid) {
    struct os_set cpus;
    return pid > 0 && os_allowed_cpus(pid, &cpus) ? os_set_count(&cpus) : 0;
}

/* The program that started this coordinator is our parent. */
static int count_common_cpus(const struct machine *machine, enum common_cpus common) {
    struct os_process_info program;
    int count = 0;
    switch (common) {
    case COMMON_CPUS_OF_ALLOCATION:
        return machine->limits.slurm_cores;
    case COMMON_CPUS_OF_PARENT:
        return os_process_info(getppid(), &program) ? count_allowed_cpus(program.parent) : 0;
    case COMMON_CPUS_OF_SELF:
        for (int i = 0; i < machine->cpu_count; i++)
            count += machine->cpus[i].is_allowed;
        break;
    }
    return count;
}

void machine_take_rank(struct machine *machine, struct rank known) {
    struct launcher_report report = rank_find(known);
    struct ordinal local = report.rank.local;
    machine->ranks = (struct ranks){0};
    if (local.count > 1)
        machine->ranks = (struct ranks){local.index, local.count, report.local_source,
                                        count_common_cpus(machine, report.common_cpus)};
}

void machine_read_launcher(struct machine *machine) {
    int cores = environment_number("SLURM_CPUS_ON_NODE");
    int64_t node_mib = environment_number("SLURM_MEM_PER_NODE");
    int64_t cpu_mib = environment_number("SLURM_MEM_PER_CPU");
    if (node_mib <= 0 && cpu_mib > 0 && cores > 0)
        node_mib = cpu_mib * cores;
    machine->limits.slurm_cores = cores > 0 ? cores : 0;
    machine->limits.slurm_bytes = node_mib > 0 ? (uint64_t)node_mib << 20 : 0;
    machine_take_rank(machine, (struct rank){0});
}

void limits_read_cgroups(struct limits *limits, const char *root) {
    struct os_limits found = os_read_limits(root);
    limits->quota_cores = found.quota_cores;
    snprintf(limits->quota_cgroup, sizeof limits->quota_cgroup, "%s", found.quota_group);
    limits->cgroup_bytes = found.memory_bytes;
}

static uint64_t read_ulimit(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur : 0;
}

void limits_read_ulimits(struct limits *limits) {
    struct os_process_info program;
    limits->address_bytes = read_ulimit(RLIMIT_AS);
    limits->data_bytes = read_ulimit(RLIMIT_DATA);
    if (limits->address_bytes && os_process_info(getppid(), &program))
        limits->program_mapped_bytes = program.mapped_bytes;
}

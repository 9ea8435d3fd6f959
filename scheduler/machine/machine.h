/* The facts that a layout is planned from. Reading them is the only I/O in this folder. */
#pragma once

#include "scheduler/machine/layout.h"

/* One hardware thread: what the system calls a CPU, and what a budget counts as a core. */
struct cpu {
    int id;   /* the system's number */
    int kind; /* 0 for the fastest kind of core */
    int package;
    int node;  /* the system's number of the nearest NUMA node */
    int cache; /* CPUs with the same number share their last-level cache */
    int core;  /* SMT siblings have the same number */
    bool in_cpuset;
    bool is_allowed;    /* by the cpuset and the affinity mask */
    bool node_is_bound; /* there are several nodes, and we may take memory from this one */
};

/* Zero stands for no limit. */
struct limits {
    double quota_cores;
    char quota_cgroup[1024]; /* the folder of the cgroup that sets the quota */
    uint64_t cgroup_bytes;
    int slurm_cores;
    uint64_t slurm_bytes;
    uint64_t address_bytes, data_bytes; /* `ulimit -v` and `ulimit -d` */
    uint64_t program_mapped_bytes;      /* what the calling program has used of the first */
};

/* This program's place among those that one launcher started on this machine. */
struct ranks {
    int index, count;   /* a count of 0 without a launcher */
    const char *source; /* what gave the index */
    int launcher_cpus;  /* how many CPUs the ranks have together, or 0 if that is unknown */
};

struct machine {
    int cpu_count;
    struct cpu *cpus; /* online ones, by kind and then with neighbours together */
    int offline_count;
    int *offline;
    uint64_t memory_bytes;
    struct limits limits;
    struct ranks ranks;
    bool cannot_pin;
};

/* Fills the CPUs and the memory of a zeroed machine, from an hwloc synthetic string or XML file,
 * or from this machine for NULL. Free it whether or not this succeeds. Not thread-safe. */
corelane_status machine_read_topology(struct machine *machine, const char *topology,
                                      corelane_error *err);
void machine_free(struct machine *machine);

/* Reads this process's cgroups from the files under `root`, which is "" outside tests. */
void limits_read_cgroups(struct limits *limits, const char *root);

/* Reads the Slurm allocation and the local rank from the environment. */
void machine_read_launcher(struct machine *machine);
/* Finds the local rank again, for a program that knows more than its environment says. */
void machine_take_rank(struct machine *machine, struct rank known);

/* Reads the ulimits, which the program, this coordinator and its workers each have. */
void limits_read_ulimits(struct limits *limits);

/* layout_plan for a machine that has been read already. */
corelane_status layout_plan_for(const struct machine *machine, const struct layout_request *request,
                                struct layout *layout, corelane_error *err);

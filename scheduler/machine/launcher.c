/* What Slurm, torchrun and MPI launchers say through the environment. */
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "machine.h"
#include "proto/error.h"

/* -1 unless the variable is a whole number. */
static int read_variable(const char *name) {
    const char *text = getenv(name);
    if (!text || !text[0])
        return -1;
    char *end;
    long value = strtol(text, &end, 10);
    return *end || value < 0 || value > INT_MAX ? -1 : (int)value;
}

/* Slurm lists the tasks of every node in one variable: "4(x2),3" stands for 4, 4, 3. */
static int slurm_local_tasks(void) {
    char *at = getenv("SLURM_STEP_TASKS_PER_NODE");
    long node = read_variable("SLURM_NODEID");
    while (at && node >= 0) {
        long tasks = strtol(at, &at, 10);
        long repeats = strncmp(at, "(x", 2) == 0 ? strtol(at + 2, &at, 10) : 1;
        if (tasks < 1 || tasks > MAX_SHARES || repeats < 1)
            return -1;
        if (node < repeats)
            return (int)tasks;
        node -= repeats;
        at = strchr(at, ',');
        at = at ? at + 1 : NULL;
    }
    return -1;
}

/* torchrun is the parent of the program that started this coordinator. Its mask tells a mask that
 * all ranks inherited from one that was cut for this rank. */
static int torchrun_cpus(void) {
    char text[512];
    snprintf(text, sizeof text, "/proc/%d/stat", (int)getppid());
    FILE *file = fopen(text, "re");
    if (!file)
        return 0;
    const char *name_end = fgets(text, sizeof text, file) ? strrchr(text, ')') : NULL;
    fclose(file);
    const size_t parent_column = strlen(") S ");
    if (!name_end || strlen(name_end) <= parent_column)
        return 0;
    pid_t launcher = (pid_t)strtol(name_end + parent_column, NULL, 10);
    cpu_set_t sets[16];
    if (launcher <= 0 || sched_getaffinity(launcher, sizeof sets, sets) != 0)
        return 0;
    return CPU_COUNT_S(sizeof sets, sets);
}

static struct ranks read_ranks(void) {
    /* The innermost launcher comes first: srun often starts one of the others. */
    static const struct {
        const char *index, *count;
    } launchers[] = {
        {"LOCAL_RANK", "LOCAL_WORLD_SIZE"},
        {"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
        {"MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
        {"SLURM_LOCALID", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        int index = read_variable(launchers[i].index);
        int count = launchers[i].count ? read_variable(launchers[i].count) : slurm_local_tasks();
        if (index >= 0 && index < count && count > 1 && count <= MAX_SHARES)
            return (struct ranks){index, count, launchers[i].index};
    }
    return (struct ranks){0};
}

void machine_read_launcher(struct machine *machine) {
    int cores = read_variable("SLURM_CPUS_ON_NODE");
    int64_t node_mib = read_variable("SLURM_MEM_PER_NODE");
    int64_t cpu_mib = read_variable("SLURM_MEM_PER_CPU");
    if (node_mib <= 0 && cpu_mib > 0 && cores > 0)
        node_mib = cpu_mib * cores;
    machine->limits.slurm_cores = cores > 0 ? cores : 0;
    machine->limits.slurm_bytes = node_mib > 0 ? (uint64_t)node_mib << 20 : 0;

    machine->ranks = read_ranks();
    if (machine->ranks.count && getenv("TORCHELASTIC_RUN_ID"))
        machine->ranks.launcher_cpus = torchrun_cpus();
    else if (machine->ranks.count)
        machine->ranks.launcher_cpus = machine->limits.slurm_cores;
}

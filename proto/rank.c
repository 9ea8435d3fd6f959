#include "proto/rank.h"

#include <stdlib.h>
#include <string.h>

#include "proto/error.h"
#include "proto/os.h"

int32_t environment_number(const char *name) {
    const char *text = getenv(name);
    char *end = NULL;
    long long number = text ? strtoll(text, &end, 10) : -1;
    return end == text || *end || number < 0 || number > INT32_MAX ? -1 : (int32_t)number;
}

corelane_status ordinal_check(struct ordinal ordinal, const char *what, corelane_error *err) {
    bool is_unknown = ordinal.index == 0 && ordinal.count == 0;
    if (is_unknown || (ordinal.index >= 0 && ordinal.index < ordinal.count))
        return CORELANE_OK;
    return fail(err, CORELANE_INVALID, "there is no %s %d in a world of size %d", what,
                ordinal.index, ordinal.count);
}

/* An index beyond the count is kept, so that a loader can refuse it by name. */
static struct ordinal make_ordinal(int32_t index, int32_t count) {
    return index >= 0 && count > 0 ? (struct ordinal){index, count} : (struct ordinal){0};
}

static struct ordinal read_ordinal(const char *index, const char *count) {
    return make_ordinal(environment_number(index), environment_number(count));
}

static bool is_share(struct ordinal local) {
    return local.index < local.count && local.count <= MAX_SHARES;
}

/* ---- Slurm ---- */

/* Slurm lists the tasks of every node in one variable: "4(x2),3" stands for 4, 4, 3. */
static int32_t slurm_local_tasks(void) {
    char *at = getenv("SLURM_STEP_TASKS_PER_NODE");
    long node = environment_number("SLURM_NODEID");
    while (at && node >= 0) {
        long tasks = strtol(at, &at, 10);
        long repeats = strncmp(at, "(x", 2) == 0 ? strtol(at + 2, &at, 10) : 1;
        if (tasks < 1 || tasks > MAX_SHARES || repeats < 1)
            return -1;
        if (node < repeats)
            return (int32_t)tasks;
        node -= repeats;
        at = strchr(at, ',');
        at = at ? at + 1 : NULL;
    }
    return -1;
}

/* `srun --pty` gives one task a terminal, and the shells of the others end at once. A step that is
 * started from that shell inherits the variable, but its tasks have no terminal. */
static bool slurm_step_is_interactive(void) {
    struct os_process_info task;
    return getenv("SLURM_PTY_PORT") &&
           (!os_process_info(environment_number("SLURM_TASK_PID"), &task) || task.has_terminal);
}

/* A job that was submitted from a step inherits that step's variables. Slurm sets the job's nodes
 * and this node's list of tasks anew, so the step may not fit them. */
static bool slurm_step_is_another_jobs(void) {
    int32_t job_nodes = environment_number("SLURM_JOB_NUM_NODES");
    const char *tasks = getenv("SLURM_GTIDS");
    return (job_nodes > 0 && job_nodes < environment_number("SLURM_STEP_NUM_NODES")) ||
           (tasks && !strchr(tasks, ',') && slurm_local_tasks() > 1);
}

/* A batch script has SLURM_NTASKS but is no task, so only srun's variables count. */
static struct rank read_slurm(void) {
    if (slurm_step_is_interactive() || slurm_step_is_another_jobs())
        return (struct rank){0};
    return (struct rank){read_ordinal("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
                         make_ordinal(environment_number("SLURM_LOCALID"), slurm_local_tasks())};
}

/* ---- MPI ---- */

static struct rank read_open_mpi(void) {
    return (struct rank){read_ordinal("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
                         read_ordinal("OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE")};
}

/* `srun --mpi=pmi2` repeats its own rank in MPICH's variables, which then add nothing. */
static struct rank read_mpich(void) {
    struct rank rank = {read_ordinal("PMI_RANK", "PMI_SIZE"),
                        read_ordinal("MPI_LOCALRANKID", "MPI_LOCALNRANKS")};
    bool is_sruns =
        !rank.local.count && rank.world.count == environment_number("SLURM_STEP_NUM_TASKS");
    return is_sruns ? (struct rank){0} : rank;
}

/* ---- PyTorch ---- */

static struct rank read_torchrun(void) {
    return (struct rank){read_ordinal("RANK", "WORLD_SIZE"),
                         read_ordinal("LOCAL_RANK", "LOCAL_WORLD_SIZE")};
}

static bool ranks_meet_on_loopback(void) {
    const char *address = getenv("MASTER_ADDR");
    return address && (strncmp(address, "127.", 4) == 0 || strcmp(address, "localhost") == 0 ||
                       strcmp(address, "::1") == 0);
}

/* Lightning gives every node the same number of ranks, but does not say how many. Returns 0 if the
 * program knows its world, and so has a better way to find out than a guess. */
static int32_t lightning_ranks_per_node(struct ordinal known, int32_t world_size, int32_t node,
                                        int32_t local_rank) {
    int32_t stated = environment_number("LOCAL_WORLD_SIZE");
    if (stated > 0)
        return stated;
    if (known.count && node > 0)
        return (known.index - local_rank) / node;
    if (known.count && !ranks_meet_on_loopback())
        return 0;
    /* The fewest nodes that are possible. */
    for (int64_t nodes = (int64_t)node + 1; nodes <= world_size && nodes <= MAX_SHARES; nodes++)
        if (world_size % nodes == 0)
            return (int32_t)(world_size / nodes);
    return 0;
}

/* It sets LOCAL_RANK, NODE_RANK and WORLD_SIZE, or under a spawn strategy only the first. */
static struct rank read_lightning(struct ordinal known) {
    int32_t local_rank = environment_number("LOCAL_RANK"), node = environment_number("NODE_RANK");
    int32_t world_size = known.count ?: environment_number("WORLD_SIZE");
    if (local_rank < 0 || world_size < 1 ||
        (node < 0 && getenv("RANK") && !ranks_meet_on_loopback()))
        return (struct rank){0};
    node = node < 0 ? 0 : node;
    int32_t per_node = lightning_ranks_per_node(known, world_size, node, local_rank);
    int64_t index = (int64_t)node * per_node + local_rank;
    if (per_node <= local_rank || index >= world_size)
        return (struct rank){0};
    return (struct rank){{(int32_t)index, world_size}, {local_rank, per_node}};
}

/* ---- Choosing ---- */

enum { PROGRAM, TORCHRUN, LIGHTNING, OPEN_MPI, MPICH, SLURM, LAUNCHER_COUNT };

/* Returns LAUNCHER_COUNT if none says. */
static int choose_world(const struct launcher_report *reports) {
    int chosen = 0;
    while (chosen < LAUNCHER_COUNT && !reports[chosen].rank.world.count)
        chosen++;
    return chosen;
}

static bool places_all_ranks(const struct launcher_report *report, int32_t world_size) {
    return report->rank.world.count == world_size && is_share(report->rank.local);
}

/* The innermost launcher with several ranks here wins: another's only rank on this machine may
 * still share it with an outer launcher's tasks. Returns LAUNCHER_COUNT if none says. */
static int choose_local(const struct launcher_report *reports, int32_t world_size) {
    if (reports[PROGRAM].rank.local.count)
        return PROGRAM;
    /* Lightning's number may be a guess, so a launcher that started the same ranks knows better. */
    bool skips_lightning = false;
    for (int i = LIGHTNING + 1; i < LAUNCHER_COUNT; i++)
        skips_lightning |= places_all_ranks(&reports[i], world_size);
    int alone = LAUNCHER_COUNT;
    for (int i = TORCHRUN; i < LAUNCHER_COUNT; i++) {
        if (i == LIGHTNING && skips_lightning)
            continue;
        if (is_share(reports[i].rank.local) && reports[i].rank.local.count > 1)
            return i;
        if (places_all_ranks(&reports[i], world_size))
            alone = i;
    }
    return alone;
}

struct launcher_report rank_find(struct rank known) {
    bool is_lightning = getenv("LOCAL_RANK") && getenv("NODE_RANK");
    bool is_node_guessed = environment_number("NODE_RANK") > 0 && !getenv("LOCAL_WORLD_SIZE");
    enum common_cpus of_torchrun = getenv("TORCHELASTIC_RUN_ID") ? COMMON_CPUS_OF_PARENT
                                   : is_lightning                ? COMMON_CPUS_OF_SELF
                                                                 : COMMON_CPUS_OF_ALLOCATION;
    /* The innermost launcher comes first: srun often starts one of the others. */
    const struct launcher_report reports[] = {
        [PROGRAM] = {known, "the process group",
                     is_lightning ? COMMON_CPUS_OF_SELF : COMMON_CPUS_OF_PARENT},
        [TORCHRUN] = {read_torchrun(), "LOCAL_RANK", of_torchrun},
        [LIGHTNING] = {read_lightning(known.world), "LOCAL_RANK", COMMON_CPUS_OF_SELF,
                       is_node_guessed ? "that is a guess, since LOCAL_WORLD_SIZE does not say how "
                                         "many ranks a node has"
                                       : NULL},
        [OPEN_MPI] = {read_open_mpi(), "OMPI_COMM_WORLD_LOCAL_RANK"},
        [MPICH] = {read_mpich(), "MPI_LOCALRANKID"},
        [SLURM] = {read_slurm(), "SLURM_LOCALID",
                   .doubt =
                       "only Slurm's variables say so, and its tasks may be unrelated programs"},
        [LAUNCHER_COUNT] = {.rank.world = {0, 1}},
    };
    const struct launcher_report *world = &reports[choose_world(reports)];
    struct launcher_report report = reports[choose_local(reports, world->rank.world.count)];
    report.rank.world = world->rank.world;
    report.doubt = report.rank.world.count > 1 ? world->doubt : NULL;
    return report;
}

#include "scheduler/machine/cores.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

static corelane_status mark_cpu(struct layout_planner *planner, long id, corelane_error *err) {
    for (int i = 0; i < planner->set.count; i++)
        if (planner->set.slots[i].cpu->id == id) {
            planner->set.slots[i].lane = 0;
            return CORELANE_OK;
        }
    const char *problem = "does not exist or is offline";
    for (int i = 0; i < planner->machine->cpu_count; i++)
        if (planner->machine->cpus[i].id == id)
            problem = planner->machine->cpus[i].in_cpuset ? "is outside the affinity mask"
                                                          : "is outside the cpuset";
    return fail(err, CORELANE_INVALID, "cpus '%s': CPU %ld %s", planner->request->cpus, id,
                problem);
}

static long parse_cpu(const char **at) {
    if (!isdigit((unsigned char)**at))
        return -1;
    char *end;
    long id = strtol(*at, &end, 10);
    *at = end;
    return id;
}

static corelane_status keep_list(struct layout_planner *planner, corelane_error *err) {
    const char *at = planner->request->cpus;
    do {
        long first = parse_cpu(&at), last = first;
        if (*at == '-') {
            at++;
            last = parse_cpu(&at);
        }
        if (first < 0 || last < first || (*at && *at != ','))
            return fail(err, CORELANE_INVALID, "cpus '%s' is not a list such as 0-3,8",
                        planner->request->cpus);
        for (long id = first; id <= last; id++)
            TRY(mark_cpu(planner, id, err));
    } while (*at++);
    range_keep_marked(&planner->set);
    planner->is_owned = true;
    planner_limit(planner, planner->set.count, "cpus", "the CPU list has %d", planner->set.count);
    return CORELANE_OK;
}

/* How many of `count` things, dealt in turn, go to the shares before share `index`. */
static int dealt_before(int count, int index, int shares) {
    return count / shares * index + min_int(count % shares, index);
}

/* Each kind of core is cut on its own, so that no share is left with only slow ones. */
static void keep_share(struct layout_planner *planner) {
    struct cpu_range *set = &planner->set;
    int index = planner->share_index, shares = planner->share_count, total = set->count;
    if (shares > total) {
        planner_warn(planner, "%d programs share %d core%s, so they will slow each other down",
                     shares, total, plural(total));
        shares = total;
        index %= total;
    }
    for (int begin = 0, end = 0; begin < total; begin = end) {
        while (end < total && set->slots[end].cpu->kind == set->slots[begin].cpu->kind)
            end++;
        int from = dealt_before(end, index, shares) - dealt_before(begin, index, shares);
        int to = dealt_before(end, index + 1, shares) - dealt_before(begin, index + 1, shares);
        for (int i = from; i < to; i++)
            set->slots[begin + i].lane = 0;
    }
    range_keep_marked(set);
    planner->is_owned = true;
    planner_limit(planner, set->count, "share", "share %d/%d of %d CPUs, from %s",
                  planner->share_index, planner->share_count, total, planner->share_source);
}

static void keep_rank(struct layout_planner *planner, int cpuset_count) {
    const struct ranks *ranks = &planner->machine->ranks;
    planner->share_index = ranks->index;
    planner->share_count = ranks->count;
    planner->share_source = ranks->source;
    int together = ranks->launcher_cpus ? ranks->launcher_cpus : cpuset_count;
    if (planner->request->cpus)
        return;
    if (planner->set.count >= together) {
        keep_share(planner);
        return;
    }
    /* The launcher has cut our mask. If it is still wider than a fair part (a whole socket, say),
     * other ranks have it too, and we cannot tell which. */
    planner_limit(planner, divide_up(together, ranks->count), "share",
                  "%d local ranks have %d CPUs together", ranks->count, together);
}

/* Returns how many CPUs the cpuset allows. */
static int keep_allowed(struct layout_planner *planner) {
    const struct machine *machine = planner->machine;
    int in_cpuset = 0;
    for (int i = 0; i < machine->cpu_count; i++) {
        in_cpuset += machine->cpus[i].in_cpuset;
        if (machine->cpus[i].is_allowed)
            planner->set.slots[planner->set.count++] =
                (struct cpu_slot){&machine->cpus[i], NO_LANE};
    }
    int online = machine->cpu_count, allowed = planner->set.count;
    planner_limit(planner, online, "machine", "the machine has %d CPU%s online", online,
                  plural(online));
    planner_limit(planner, in_cpuset, "cpuset", "the cpuset allows %d of %d CPUs", in_cpuset,
                  online);
    planner_limit(planner, allowed, "affinity", "the affinity mask allows %d of %d CPUs", allowed,
                  online);
    if (allowed == 1 && in_cpuset > 1 && !planner->request->cpus)
        planner_warn(planner,
                     "the inherited affinity mask allows only CPU %d of the %d available; "
                     "OMP_PROC_BIND, taskset or a launcher may have narrowed it",
                     planner->set.slots[0].cpu->id, in_cpuset);
    return in_cpuset;
}

/* Programs that share the CPUs share these allowances too. */
static void apply_allowances(struct layout_planner *planner) {
    const struct limits *limits = &planner->machine->limits;
    int shares = planner->share_count, before = planner->cores;
    char among[40] = "";
    if (shares > 1)
        snprintf(among, sizeof among, ", shared among %d programs", shares);
    if (limits->slurm_cores)
        planner_limit(planner, max_int(1, limits->slurm_cores / shares), "slurm",
                      "the Slurm allocation has %d CPU%s on this node%s", limits->slurm_cores,
                      plural(limits->slurm_cores), among);
    /* Rounding up would be throttled in every period. */
    double quota = limits->quota_cores / shares;
    if (quota > 0 && quota < planner->cores)
        planner_limit(planner, max_int(1, (int)quota), "quota", "the cgroup's CPU quota is %g%s",
                      limits->quota_cores, among);
    planner->has_quota = planner->cores < before;
}

corelane_status grant_cores(struct layout_planner *planner, corelane_error *err) {
    const struct layout_request *request = planner->request;
    planner->set.slots = calloc(planner->machine->cpu_count, sizeof *planner->set.slots);
    if (!planner->set.slots)
        return fail_memory(err);
    int cpuset_count = keep_allowed(planner);
    if (planner->set.count == 0)
        return fail(err, CORELANE_INVALID, "none of the topology's %d CPUs is allowed",
                    planner->machine->cpu_count);
    if (request->cpus)
        TRY(keep_list(planner, err));
    planner->share_count = 1;
    if (request->share_count > 1) {
        planner->share_index = request->share_index;
        planner->share_count = request->share_count;
        planner->share_source = "the options";
        keep_share(planner);
    } else if (request->share_count == 0 && planner->machine->ranks.count) {
        keep_rank(planner, cpuset_count);
    }
    apply_allowances(planner);
    return CORELANE_OK;
}

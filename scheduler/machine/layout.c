/* Turns a request and the cores granted into lanes. */
#include <stdlib.h>

#include "proto/os.h"
#include "scheduler/machine/cores.h"
#include "scheduler/machine/memory.h"
#include "scheduler/machine/place.h"
#include "scheduler/machine/report.h"

#define MIN_CORES_TO_SPARE 4

/* A zero stands for as many as the cores allow. */
struct shape {
    int workers, threads;
    int widest; /* with no fixed `threads`, the most that a worker may have */
};

static corelane_status check_range(const char *name, int64_t value, int64_t most,
                                   corelane_error *err) {
    if (value < 0)
        return fail(err, CORELANE_INVALID, "%s is %" PRId64 " but cannot be negative", name, value);
    if (value > most)
        return fail(err, CORELANE_INVALID, "%s is %" PRId64 " but can be at most %" PRId64, name,
                    value, most);
    return CORELANE_OK;
}

static corelane_status check_request(const struct layout_request *request, corelane_error *err) {
    TRY(check_range("workers", request->workers, MAX_WORKERS, err));
    TRY(check_range("threads_per_worker", request->threads_per_worker, MAX_THREADS_PER_WORKER,
                    err));
    TRY(check_range("cores", request->cores, MAX_WORKERS * MAX_THREADS_PER_WORKER, err));
    TRY(check_range("spare_cores", request->spare_cores, INT32_MAX, err));
    TRY(check_range("expected_jobs", request->expected_jobs, INT64_MAX, err));
    TRY(check_range("share_count", request->share_count, MAX_SHARES, err));
    if (request->share_index < 0 || request->share_index >= max_int(request->share_count, 1))
        return fail(err, CORELANE_INVALID, "there is no share %d/%d: shares count from 0",
                    request->share_index, request->share_count);
    TRY(check_range("local_world_size", request->rank.local.count, MAX_SHARES, err));
    TRY(ordinal_check(request->rank.world, "rank", err));
    TRY(ordinal_check(request->rank.local, "local rank", err));
    if (request->memory_bytes > INT64_MAX)
        return fail(err, CORELANE_INVALID, "a memory budget of %s is too large",
                    bytes_text(request->memory_bytes).text);
    return CORELANE_OK;
}

/* The caller keeps the first CPUs, which are fast ones and siblings of each other. Threads that
 * were asked for by number come before it. */
static void leave_spare_cores(struct layout_planner *planner) {
    const struct layout_request *request = planner->request;
    int asked = max_int(request->workers, 1) * max_int(request->threads_per_worker, 1);
    int spare = min_int(request->spare_cores, planner->cores - max_int(asked, request->cores));
    if (spare <= 0 || planner->cores < MIN_CORES_TO_SPARE)
        return;
    if (planner->cores == planner->set.count) {
        planner->set.count -= spare;
        for (int i = 0; i < planner->set.count; i++)
            planner->set.slots[i] = planner->set.slots[i + spare];
    }
    planner_limit(planner, planner->cores - spare, "spare_cores",
                  "%d of %d cores are left to the calling program", spare, planner->cores);
}

static void apply_core_count(struct layout_planner *planner) {
    int cores = planner->request->cores;
    if (cores > planner->cores && planner->request->oversubscribe)
        planner->why.name = NULL;
    else if (cores > planner->cores)
        planner_warn(planner, "%d cores were asked for, but %s; using %d", cores,
                     planner->why.reason, planner->cores);
    if (cores)
        planner_limit(planner, cores, "cores", "a limit of %d was asked for", cores);
}

static struct shape cut_back(struct layout_planner *planner, struct shape asked) {
    int cores = planner->cores, threads = max_int(asked.threads, 1);
    int workers = min_int(max_int(asked.workers, 1), cores);
    planner_warn(planner,
                 "%d threads were asked for, but %s; cut back to %d worker%s on %d core%s "
                 "(oversubscribe allows more)",
                 max_int(asked.workers, 1) * threads, planner->why.reason, workers, plural(workers),
                 cores, plural(cores));
    return (struct shape){workers, 0, threads};
}

static struct shape choose_shape(struct layout_planner *planner) {
    const struct layout_request *request = planner->request;
    struct shape shape = {request->workers, request->threads_per_worker, MAX_THREADS_PER_WORKER};
    int asked = max_int(shape.workers, 1) * max_int(shape.threads, 1);
    if (asked > planner->cores && !request->oversubscribe)
        return cut_back(planner, shape);
    if (asked > planner->cores)
        return (struct shape){max_int(shape.workers, 1), max_int(shape.threads, 1)};
    if (shape.workers && shape.threads)
        planner_limit(planner, asked, "workers", "%d worker%s of %d thread%s", shape.workers,
                      plural(shape.workers), shape.threads, plural(shape.threads));
    else if (shape.workers)
        planner_limit(planner, shape.workers * MAX_THREADS_PER_WORKER, "workers",
                      "a worker has at most %d threads", MAX_THREADS_PER_WORKER);
    else if (!shape.threads && request->expected_jobs && request->expected_jobs < planner->cores)
        shape.workers = max_int(min_int((int)request->expected_jobs, MAX_WORKERS),
                                divide_up(planner->cores, MAX_THREADS_PER_WORKER));
    else if (!shape.threads)
        shape.threads = 1;
    if (!shape.workers && planner->cores > MAX_WORKERS * shape.threads)
        return (struct shape){MAX_WORKERS, 0, MAX_THREADS_PER_WORKER};
    return shape;
}

/* Keeps the best `count` slots: whole cores, fast ones first, spread over nodes and caches. */
static void narrow_set(struct cpu_range *set, int count) {
    int lanes = 0;
    place_exactly(*set, count, 1, &lanes);
    range_keep_marked(set);
}

/* A worker's threads get equal parts of a job, so slow cores would hold back its fast ones. */
static void keep_kinds_apart(struct layout_planner *planner, struct shape *shape) {
    struct cpu_range *set = &planner->set;
    int kinds = range_count_groups(*set, LEVEL_KIND);
    if (shape->workers >= kinds || planner->request->threads_per_worker)
        return;
    if (!planner->request->workers) {
        shape->workers = kinds;
        return;
    }
    int kept = 0;
    for (int i = 0; i < shape->workers; i++)
        kept += range_group(*set, kept, LEVEL_KIND).count;
    set->count = kept;
    planner_limit(planner, kept, "core_kind",
                  "a worker keeps to one kind of core, and the faster ones have %d CPUs", kept);
}

/* Gives the slots their lanes and returns how many there are. */
static int place(struct layout_planner *planner, struct shape shape) {
    int lanes = 0;
    if (shape.workers && shape.threads) {
        place_exactly(planner->set, shape.workers, shape.threads, &lanes);
        return lanes;
    }
    if (planner->cores < planner->set.count)
        narrow_set(&planner->set, planner->cores);
    if (shape.workers) {
        keep_kinds_apart(planner, &shape);
        place_evenly(planner->set, shape.workers, shape.widest, &lanes);
    } else {
        place_filling(planner->set, shape.threads, &lanes);
    }
    return lanes;
}

static void insert_sorted(int *items, int *count, int item) {
    for (int i = 0; i < *count; i++)
        if (items[i] == item)
            return;
    int at = (*count)++;
    for (; at > 0 && items[at - 1] > item; at--)
        items[at] = items[at - 1];
    items[at] = item;
}

/* Binds a lane to the slots that have `number`, and to their memory. */
static corelane_status bind_lane(struct lane_place *lane, struct cpu_range set, int number,
                                 corelane_error *err) {
    int count = 0;
    for (int i = 0; i < set.count; i++)
        count += set.slots[i].lane == number;
    CHECK(count > 0);
    lane->cpus = calloc(count, sizeof *lane->cpus);
    lane->nodes = calloc(count, sizeof *lane->nodes);
    if (!lane->cpus || !lane->nodes)
        return fail_memory(err);
    for (int i = 0; i < set.count; i++) {
        const struct cpu *cpu = set.slots[i].cpu;
        if (set.slots[i].lane != number)
            continue;
        insert_sorted(lane->cpus, &lane->cpu_count, cpu->id);
        if (cpu->node_is_bound)
            insert_sorted(lane->nodes, &lane->node_count, cpu->node);
    }
    return CORELANE_OK;
}

static corelane_status add_lanes(struct layout *layout, int count, corelane_error *err) {
    layout->lanes = calloc(count, sizeof *layout->lanes);
    if (!layout->lanes)
        return fail_memory(err);
    layout->lane_count = count;
    return CORELANE_OK;
}

/* Lanes are listed by their first CPU, those on a second sibling last, so that a pool that is not
 * full works on whole fast cores. */
static corelane_status make_pinned_lanes(struct layout_planner *planner, struct shape shape,
                                         struct layout *layout, corelane_error *err) {
    int count = place(planner, shape);
    if (count > MAX_WORKERS)
        return fail(err, CORELANE_INVALID, "the layout has %d workers but can have at most %d",
                    count, MAX_WORKERS);
    TRY(add_lanes(layout, count, err));
    struct cpu_range set = planner->set;
    bool is_listed[MAX_WORKERS] = {0};
    struct lane_place *lane = layout->lanes;
    for (int round = 0; round < 2; round++)
        for (int i = 0; i < set.count; i++) {
            int number = set.slots[i].lane;
            bool is_sibling = i > 0 && set.slots[i - 1].cpu->core == set.slots[i].cpu->core;
            if (number == NO_LANE || is_listed[number] || (is_sibling && round == 0))
                continue;
            is_listed[number] = true;
            TRY(bind_lane(lane, set, number, err));
            lane->threads = lane->cpu_count;
            lane++;
        }
    return CORELANE_OK;
}

/* The system places these lanes. In a set that we own they stay inside it, each in a part of its
 * own unless there are more threads than CPUs. */
static corelane_status make_floating_lanes(struct layout_planner *planner, struct shape shape,
                                           struct layout *layout, corelane_error *err) {
    CHECK(shape.workers || shape.threads);
    int cores = planner->cores;
    int count = shape.workers ? shape.workers : divide_up(cores, shape.threads), total = 0;
    TRY(add_lanes(layout, count, err));
    for (int i = 0; i < count; i++) {
        int threads = shape.threads ? shape.threads : (cores + count - 1 - i) / count;
        layout->lanes[i].threads = shape.workers ? threads : min_int(threads, cores - total);
        total += layout->lanes[i].threads;
    }
    if (!planner->is_owned || planner->machine->cannot_pin)
        return CORELANE_OK;
    struct cpu_range set = planner->set;
    bool has_room = total <= set.count;
    for (int i = 0, before = 0; i < count; before += layout->lanes[i++].threads) {
        int begin = before * set.count / total;
        int end = (before + layout->lanes[i].threads) * set.count / total;
        struct cpu_range part = has_room ? (struct cpu_range){set.slots + begin, end - begin} : set;
        TRY(bind_lane(&layout->lanes[i], part, NO_LANE, err));
    }
    return CORELANE_OK;
}

static corelane_status make_lanes(struct layout_planner *planner, struct layout *layout,
                                  corelane_error *err) {
    leave_spare_cores(planner);
    apply_core_count(planner);
    struct shape shape = choose_shape(planner);
    int threads = max_int(planner->cores, shape.workers * shape.threads);
    if (planner->machine->cannot_pin) {
        if (planner->request->cpus || planner->request->share_count > 1)
            planner_warn(planner, "the portable back end cannot pin, so the CPUs that were asked "
                                  "for only set the number of threads");
        return make_floating_lanes(planner, shape, layout, err);
    }
    /* Every program given a count would pick the same CPUs, so a count alone pins nothing. */
    bool is_pinned = threads == planner->set.count ||
                     (threads < planner->set.count && planner->is_owned && !planner->has_quota);
    return is_pinned ? make_pinned_lanes(planner, shape, layout, err)
                     : make_floating_lanes(planner, shape, layout, err);
}

corelane_status layout_plan_for(const struct machine *machine, const struct layout_request *request,
                                struct layout *layout, corelane_error *err) {
    *layout = (struct layout){0};
    TRY(check_request(request, err));
    struct layout_planner planner = {
        .machine = machine, .request = request, .warnings = json_array()};
    corelane_status status = planner.warnings ? grant_cores(&planner, err) : fail_memory(err);
    if (status == CORELANE_OK)
        status = grant_memory(&planner, err);
    if (status == CORELANE_OK)
        status = make_lanes(&planner, layout, err);
    layout->memory_bytes = planner.memory_bytes;
    layout->has_ulimit = machine->limits.address_bytes || machine->limits.data_bytes;
    if (status == CORELANE_OK && !(layout->report = report_json(&planner, layout)))
        status = fail_memory(err);
    json_decref(planner.warnings);
    free(planner.set.slots);
    return status;
}

corelane_status layout_plan(const struct layout_request *request, struct layout *layout,
                            corelane_error *err) {
    *layout = (struct layout){0};
    struct machine machine = {0};
    corelane_status status = machine_read_topology(&machine, request->topology, err);
    if (status == CORELANE_OK && !request->topology) {
        machine.cannot_pin = !os_can_pin();
        limits_read_cgroups(&machine.limits, "");
        limits_read_ulimits(&machine.limits);
        machine_read_launcher(&machine);
        if (request->rank.world.count || request->rank.local.count)
            machine_take_rank(&machine, request->rank);
    }
    if (status == CORELANE_OK)
        status = layout_plan_for(&machine, request, layout, err);
    machine_free(&machine);
    return status;
}

void layout_free(struct layout *layout) {
    if (!layout)
        return;
    for (int i = 0; i < layout->lane_count; i++) {
        free(layout->lanes[i].cpus);
        free(layout->lanes[i].nodes);
    }
    free(layout->lanes);
    json_decref(layout->report);
    *layout = (struct layout){0};
}

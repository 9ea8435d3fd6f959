#include "scheduler/core/load.h"

#include "scheduler/core/actions.h"
#include "scheduler/core/lane.h"

#define LOAD_WAITING (LOAD_FULL / 32)
/* Jobs that mostly wait compute at random moments, so it takes more than a full load of them to
 * keep the cores busy. */
#define MAX_LOAD_OF_WAITERS (2 * LOAD_FULL)
#define MIN_PROBE_INTERVAL_NS (2 * NS_PER_MS)
#define MAX_PROBE_INTERVAL_NS (100 * NS_PER_MS)

static void set_load(struct core *core, struct lane *worker, uint32_t load) {
    struct lane *host = worker->host;
    bool was_taken = lane_is_taken(host);
    host->python_load += load - worker->load;
    worker->load = load;
    if (was_taken != lane_is_taken(host))
        lane_set_state(core, host, host->state);
}

void load_expect(struct core *core, struct lane *worker, uint32_t load, uint64_t expected_ns) {
    worker->expected_load = load;
    worker->was_waiting = false;
    worker->probe_interval_ns = MIN_PROBE_INTERVAL_NS;
    worker->probe_ns =
        core->now_ns + MIN_PROBE_INTERVAL_NS + min_u64(2 * expected_ns, MAX_PROBE_INTERVAL_NS);
    set_load(core, worker, load);
}

uint32_t load_of_result(const struct result *result) {
    if (result->waited_ns == 0)
        return LOAD_FULL;
    return (uint32_t)max_u64(LOAD_FULL * result->cpu_ns / (result->cpu_ns + result->waited_ns), 1);
}

static bool may_start(const struct lane *worker, uint32_t load, bool is_awaited) {
    const struct lane *host = worker->host;
    uint32_t most = is_awaited ? LOAD_TAKEN - 1 : MAX_LOAD_OF_WAITERS;
    return worker->state == LANE_IDLE &&
           (!lane_is_taken(host) || (load < LOAD_FULL / 2 && host->python_load + load <= most));
}

/* Lower is better: a free lane, then the one that wrote the job's input, then the least loaded. */
static uint64_t rank_host(const struct lane *host, const struct job *job) {
    bool is_cold = (int32_t)host->number != job->warm_lane;
    return (uint64_t)lane_is_taken(host) << 33 | (uint64_t)is_cold << 32 | host->python_load;
}

/* Among equals the first is taken, so workers that are not needed never touch their memory. */
struct lane *load_find_worker(const struct job *job, uint32_t load, bool is_awaited) {
    if (job->worker)
        return may_start(job->worker, load, is_awaited) ? job->worker : NULL;
    struct group *group = job->group;
    struct lane *best = NULL;
    for (struct lane *worker = group->workers; worker < group->workers + group->size; worker++)
        if (may_start(worker, load, is_awaited) &&
            (!best || rank_host(worker->host, job) < rank_host(best->host, job)))
            best = worker;
    return best;
}

void load_probe(struct core *core) {
    struct lane *worker;
    TAILQ_FOREACH(worker, &core->busy_python, link) {
        if (worker->expected_load <= LOAD_WAITING)
            continue;
        if (worker->probe_ns <= core->now_ns) {
            core_emit(core, ACTION_PROBE)->lane = worker->number;
            worker->probe_ns = CORE_NEVER;
        }
        core_wake_at(core, worker->probe_ns);
    }
}

/* Any job sleeps for a moment now and then, so it takes two probes in a row. */
void load_probed(struct core *core, struct lane *worker, bool is_waiting) {
    if (worker->state != LANE_BUSY || worker->probe_ns != CORE_NEVER)
        return;
    set_load(core, worker,
             is_waiting && worker->was_waiting ? LOAD_WAITING : worker->expected_load);
    worker->probe_interval_ns = is_waiting && !worker->was_waiting
                                    ? MIN_PROBE_INTERVAL_NS
                                    : min_u64(2 * worker->probe_interval_ns, MAX_PROBE_INTERVAL_NS);
    worker->probe_ns = core->now_ns + worker->probe_interval_ns;
    worker->was_waiting = is_waiting;
}

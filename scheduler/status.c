#include "scheduler/status.h"

#include <unistd.h>

#include "proto/clock.h"
#include "scheduler/process.h"
#include "scheduler/python_process.h"

/* A long job counts while it runs, not only once it has ended. */
static uint64_t in_hand_ns(struct lane_status lane) {
    uint64_t now_ns = clock_now_ns();
    return lane.dealt_ns < now_ns ? now_ns - lane.dealt_ns : 0;
}

static json_t *lane_json(const struct coordinator *coordinator, int number) {
    const struct lane_place *place = &coordinator->layout.lanes[number];
    struct lane_status lane = core_lane_status(coordinator->core, (uint32_t)number);
    json_t *cpus = json_array();
    for (int i = 0; i < place->cpu_count; i++)
        json_array_append_new(cpus, json_integer(place->cpus[i]));
    return must_have(json_pack(
        "{si si so ss so sI sf sI}", "pid", (int)process_pid(coordinator->processes[number]),
        "threads", place->threads, "cpus", cpus, "state", lane.state, "client",
        lane.client < 0 ? json_null() : json_integer(lane.client), "jobs", (json_int_t)lane.jobs,
        "busy_seconds", ns_to_seconds(lane.busy_ns + in_hand_ns(lane)), "restarts",
        (json_int_t)lane.restarts));
}

static json_t *client_json(const struct peer *peer) {
    struct client_status client = core_client_status(peer->coordinator->core, peer->number);
    for (int number = 0; client.running && number < peer->coordinator->layout.lane_count;
         number++) {
        struct lane_status lane = core_lane_status(peer->coordinator->core, (uint32_t)number);
        client.busy_ns += lane.client == (int)peer->number ? in_hand_ns(lane) : 0;
    }
    uint64_t blocked =
        client.unfinished - client.running - client.ready - client.waiting_for_memory;
    return must_have(
        json_pack("{si si sb sI sI sI sI sI sf sI}", "id", (int)peer->number, "pid", (int)peer->pid,
                  "owner", peer->number == OWNER, "running", (json_int_t)client.running, "ready",
                  (json_int_t)client.ready, "waiting_for_memory",
                  (json_int_t)client.waiting_for_memory, "waiting_for_inputs", (json_int_t)blocked,
                  "finished", (json_int_t)client.finished, "busy_seconds",
                  ns_to_seconds(client.busy_ns), "memory_bytes", (json_int_t)client.block_bytes));
}

static json_t *python_workers_json(const struct coordinator *coordinator) {
    json_t *list = must_have(json_array());
    for (size_t i = 0; i < MAX_PYTHON_WORKERS; i++) {
        struct python_process_status worker =
            python_process_status(coordinator->python_processes[i]);
        if (worker.is_connected)
            json_array_append_new(list, json_pack("{si si si sb}", "pid", (int)worker.pid, "client",
                                                  (int)worker.client, "worker", (int)worker.host,
                                                  "busy", worker.is_busy));
    }
    return list;
}

char *status_json(const struct coordinator *coordinator) {
    json_t *workers = json_array(), *clients = json_array();
    for (int lane = 0; lane < coordinator->layout.lane_count; lane++)
        json_array_append_new(workers, lane_json(coordinator, lane));
    for (size_t i = 0; i < CORE_MAX_CLIENTS; i++)
        if (coordinator->peers[i] && coordinator->peers[i]->has_joined)
            json_array_append_new(clients, client_json(coordinator->peers[i]));
    struct memory_status memory = core_memory_status(coordinator->core);
    json_t *status = must_have(
        json_pack("{si sf so so s{sI sI sI sI sI sI sI}}", "pid", (int)getpid(), "seconds",
                  ns_to_seconds(clock_now_ns() - coordinator->started_ns), "workers", workers,
                  "clients", clients, "memory", "budget_bytes", (json_int_t)memory.budget_bytes,
                  "tensor_bytes", (json_int_t)memory.block_bytes, "idle_bytes",
                  (json_int_t)memory.idle_bytes, "scratch_bytes", (json_int_t)memory.scratch_bytes,
                  "peak_bytes", (json_int_t)memory.peak_bytes, "cache_bytes",
                  (json_int_t)memory.cache_bytes, "mapped_bytes", (json_int_t)memory.mapped_bytes));
    json_object_set_new(status, "python_workers", python_workers_json(coordinator));
    char *text = must_have(json_dumps(status, JSON_COMPACT));
    json_decref(status);
    return text;
}

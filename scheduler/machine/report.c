#include "scheduler/machine/report.h"

#include "proto/os.h"

/* A failed append drops the list, and the NULL then fails the json_pack that takes it. */
static json_t *append(json_t *list, json_t *item) {
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

static json_t *integers(const int *values, int count) {
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        list = append(list, json_integer(values[i]));
    return list;
}

static json_t *describe_workers(const struct layout *layout) {
    json_t *list = json_array();
    for (const struct lane_place *lane = layout->lanes; lane < layout->lanes + layout->lane_count;
         lane++)
        list = append(list, json_pack("{so si so}", "cpus", integers(lane->cpus, lane->cpu_count),
                                      "threads", lane->threads, "nodes",
                                      integers(lane->nodes, lane->node_count)));
    return list;
}

static json_t *describe_topology(const struct machine *machine) {
    json_t *list = json_array();
    for (const struct cpu *cpu = machine->cpus; cpu < machine->cpus + machine->cpu_count; cpu++)
        list = append(list, json_pack("{si si si si si si sb}", "cpu", cpu->id, "core", cpu->core,
                                      "cache", cpu->cache, "node", cpu->node, "package",
                                      cpu->package, "kind", cpu->kind, "allowed", cpu->is_allowed));
    return json_pack("{so so sI}", "cpus", list, "offline",
                     integers(machine->offline, machine->offline_count), "memory_bytes",
                     (json_int_t)machine->memory_bytes);
}

static json_t *describe_share(const struct layout_planner *planner) {
    if (planner->share_count == 1)
        return json_null();
    return json_pack("{si si}", "index", planner->share_index, "count", planner->share_count);
}

static json_t *describe_quota(const struct limits *limits) {
    if (limits->quota_cores == 0)
        return json_null();
    /* A folder's name need not be UTF-8; then it is null. */
    return json_pack("{sf so?}", "cores", limits->quota_cores, "cgroup",
                     json_string(limits->quota_cgroup));
}

json_t *report_json(const struct layout_planner *planner, const struct layout *layout) {
    json_t *memory =
        json_pack("{sI ss ss}", "bytes", (json_int_t)planner->memory_bytes, "limited_by",
                  planner->memory_why.name, "reason", planner->memory_why.reason);
    return json_pack("{si ss ss ss sb so so so so so sO}", "cores", planner->cores, "limited_by",
                     planner->why.name, "reason", planner->why.reason, "back_end", os_back_end(),
                     "pinned", layout->lanes[0].cpu_count > 0, "workers", describe_workers(layout),
                     "memory", memory, "share", describe_share(planner), "quota",
                     describe_quota(&planner->machine->limits), "topology",
                     describe_topology(planner->machine), "warnings", planner->warnings);
}

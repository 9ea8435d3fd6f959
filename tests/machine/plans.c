#include "plans.h"

#include <stdio.h>
#include <string.h>

struct machine describe_machine(const char *topology) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", TOPOLOGY_FOLDER, topology);
    struct machine machine = {0};
    corelane_error err;
    assert_ok(machine_read_topology(&machine, strstr(topology, ".xml") ? path : topology, &err));
    return machine;
}

const struct cpu *find_cpu(const struct machine *machine, int id) {
    for (int i = 0; i < machine->cpu_count; i++)
        if (machine->cpus[i].id == id)
            return &machine->cpus[i];
    fail_test("CPU %d is not online", id);
}

static int reported_cores(const struct layout *layout) {
    return (int)json_integer_value(json_object_get(layout->report, "cores"));
}

struct layout plan_checked(const struct machine *machine, struct layout_request request) {
    struct layout layout;
    corelane_error err;
    assert_ok(layout_plan_for(machine, &request, &layout, &err));
    bool is_used[MAX_TEST_CPUS] = {0};
    int threads = 0;
    for (struct lane_place *lane = layout.lanes; lane < layout.lanes + layout.lane_count; lane++) {
        require(lane->threads > 0);
        threads += lane->threads;
        for (int i = 0; i < lane->cpu_count; i++) {
            require(find_cpu(machine, lane->cpus[i])->is_allowed);
            require(request.oversubscribe || !is_used[lane->cpus[i]]);
            is_used[lane->cpus[i]] = true;
        }
        require(request.oversubscribe || !lane->cpu_count || lane->threads <= lane->cpu_count);
    }
    require(request.oversubscribe || threads == reported_cores(&layout));
    return layout;
}

void assert_lanes(const struct machine *machine, struct layout_request request, const char *lanes) {
    struct layout layout = plan_checked(machine, request);
    char text[4096] = "";
    FILE *file = fmemopen(text, sizeof text, "w");
    require(file);
    for (struct lane_place *lane = layout.lanes; lane < layout.lanes + layout.lane_count; lane++) {
        fputs(lane == layout.lanes ? "" : " ", file);
        if (lane->cpu_count != lane->threads)
            fprintf(file, "%dt%s", lane->threads, lane->cpu_count ? "@" : "");
        for (int i = 0; i < lane->cpu_count; i++)
            fprintf(file, "%s%d", i ? "," : "", lane->cpus[i]);
    }
    fclose(file);
    layout_free(&layout);
    assert_string_equal(text, lanes);
}

void assert_cores(const struct machine *machine, struct layout_request request, int cores,
                  const char *limited_by) {
    struct layout layout = plan_checked(machine, request);
    assert_int_equal(reported_cores(&layout), cores);
    assert_string_equal(json_string_value(json_object_get(layout.report, "limited_by")),
                        limited_by);
    layout_free(&layout);
}

void assert_warns(const struct machine *machine, struct layout_request request, const char *text) {
    struct layout layout = plan_checked(machine, request);
    json_t *warnings = json_object_get(layout.report, "warnings");
    assert_int_equal(json_array_size(warnings), text != NULL);
    const char *warning = json_string_value(json_array_get(warnings, 0));
    if (text && !strstr(warning, text))
        fail_test("'%s' does not contain '%s'", warning, text);
    layout_free(&layout);
}

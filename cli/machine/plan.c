/* `corelane plan`: the lanes that the options would give, drawn over the topology. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "arguments.h"
#include "member.h"
#include "output.h"
#include "plans.h"
#include "text.h"

enum { ROW_COLUMNS = 80, UNUSED = -1, SHARED = -2 };

struct drawing {
    const json_t *cpus;
    int *lanes; /* by CPU number */
    int digits;
    int64_t last_kind;
};

static struct drawing drawing_make(const json_t *plan) {
    const json_t *topology = json_object_get(plan, "topology");
    struct drawing drawing = {json_object_get(topology, "cpus")};
    int64_t highest = 0;
    foreach (cpu, topology, "cpus") {
        highest = member_integer(cpu, "cpu") > highest ? member_integer(cpu, "cpu") : highest;
        drawing.last_kind = member_integer(cpu, "kind");
    }
    drawing.digits = snprintf(NULL, 0, "%" PRId64, highest);
    drawing.lanes = allocate(highest + 1, sizeof *drawing.lanes);
    for (int64_t id = 0; id <= highest; id++)
        drawing.lanes[id] = UNUSED;
    foreach (worker, plan, "workers")
        foreach (id, worker, "cpus") {
            int *lane = &drawing.lanes[json_integer_value(id)];
            *lane = *lane == UNUSED ? (int)worker_index : SHARED;
        }
    return drawing;
}

static bool differs(const json_t *a, const json_t *b, const char *name) {
    return !a || !b || member_integer(a, name) != member_integer(b, name);
}

static bool starts_domain(const json_t *before, const json_t *cpu) {
    return differs(before, cpu, "kind") || differs(before, cpu, "package") ||
           differs(before, cpu, "node");
}

static void print_domain(const struct drawing *drawing, const json_t *cpu) {
    int64_t kind = member_integer(cpu, "kind");
    const char *speed = kind == 0 ? ", fast cores" : ", medium cores";
    if (kind == drawing->last_kind)
        speed = kind == 0 ? "" : ", slow cores";
    printf("\npackage %" PRId64 ", node %" PRId64 "%s\n", member_integer(cpu, "package"),
           member_integer(cpu, "node"), speed);
}

static void append_lane(const struct drawing *drawing, const json_t *cpu, char **row) {
    int lane = drawing->lanes[member_integer(cpu, "cpu")];
    const char *mark = json_is_true(json_object_get(cpu, "allowed")) ? "." : "x";
    if (lane >= 0)
        text_append(row, "%*d", drawing->digits, lane);
    else
        text_append(row, "%*s", drawing->digits, lane == SHARED ? "*" : mark);
}

/* Draws whole cores of one cache from `at` on, until the row is full. Returns where it stopped. */
static size_t print_row(const struct drawing *drawing, size_t at) {
    const json_t *before = at ? json_array_get(drawing->cpus, at - 1) : NULL;
    const json_t *cpu = json_array_get(drawing->cpus, at);
    if (starts_domain(before, cpu))
        print_domain(drawing, cpu);
    bool starts_cache = starts_domain(before, cpu) || differs(before, cpu, "cache");
    char *ids = NULL, *lanes = NULL;
    for (int columns = 0;;) {
        const json_t *next = json_array_get(drawing->cpus, ++at);
        const char *open = differs(before, cpu, "core") ? "[" : " ";
        const char *close = differs(cpu, next, "core") ? "]" : "";
        text_append(&ids, "%s%*" PRId64 "%s", open, drawing->digits, member_integer(cpu, "cpu"),
                    close);
        text_append(&lanes, " ");
        append_lane(drawing, cpu, &lanes);
        text_append(&lanes, "%s", close[0] ? " " : "");
        columns += drawing->digits + 1 + (close[0] != 0);
        if (starts_domain(cpu, next) || differs(cpu, next, "cache") ||
            (close[0] && columns >= ROW_COLUMNS - 10))
            break;
        before = cpu;
        cpu = next;
    }
    /* The lanes' row ends with a blank under the last bracket. */
    printf("  %s  cpu  %s\n         lane %.*s\n", starts_cache ? "cache" : "     ", ids,
           (int)strlen(lanes) - 1, lanes);
    free(ids);
    free(lanes);
    return at;
}

static void print_topology(const json_t *plan) {
    struct drawing drawing = drawing_make(plan);
    for (size_t at = 0; at < json_array_size(drawing.cpus);)
        at = print_row(&drawing, at);
    free(drawing.lanes);
    puts("\n[ ] one physical core   . no lane bound   x not allowed   * several lanes");
    char *offline = ranges_text(json_object_get(json_object_get(plan, "topology"), "offline"), "");
    if (offline[0])
        printf("Offline CPUs: %s\n", offline);
    free(offline);
}

static void print_lanes(const json_t *plan) {
    puts("\nlane  threads  memory    cpus");
    foreach (worker, plan, "workers") {
        char *cpus = ranges_text(json_object_get(worker, "cpus"), "any");
        char *nodes = ranges_text(json_object_get(worker, "nodes"), "");
        printf("%4zu  %7" PRId64 "  %s %-4s %s\n", worker_index, member_integer(worker, "threads"),
               nodes[0] ? "node" : "any ", nodes, cpus);
        free(cpus);
        free(nodes);
    }
}

static const char *placement_text(const json_t *plan) {
    if (json_is_true(json_object_get(plan, "pinned")))
        return "pinned";
    return member_is(plan, "back_end", "portable")
               ? "placed by the system (the portable back end cannot pin)"
               : "placed by the system (--cpus or --share pins them)";
}

static void print_plan(const json_t *plan) {
    const json_t *memory = json_object_get(plan, "memory");
    char *shape = plan_shape_text(plan);
    print_line("Cores:  %" PRId64 " (%s)", member_integer(plan, "cores"),
               member_text(plan, "reason"));
    print_line("Memory: %s (%s)", figure_bytes(member_integer(memory, "bytes")).text,
               member_text(memory, "reason"));
    print_line("Lanes:  %s, %s", shape, placement_text(plan));
    free(shape);
    /* For single threads the drawing says it all. */
    if (json_array_size(json_object_get(plan, "workers")) != (size_t)member_integer(plan, "cores"))
        print_lanes(plan);
    print_topology(plan);
}

static int run_plan(const struct arguments *arguments) {
    if (arguments->operand_count)
        return usage_error(arguments->command, "unexpected argument '%s'", arguments->operands[0]);
    corelane_pool_options options = arguments->pool;
    const char *jobs = arguments_value(arguments, "jobs");
    if (jobs && !parse_integer("jobs", jobs, 1, INT64_MAX, &options.expected_jobs))
        return EXIT_USAGE;
    json_t *plan;
    int status = plan_fetch(&options, arguments_value(arguments, "topology"), &plan);
    if (status != EXIT_DONE)
        return status;
    plan_print_warnings(plan);
    if (arguments->json)
        print_json(plan);
    else
        print_plan(plan);
    json_decref(plan);
    return EXIT_DONE;
}

const struct command command_plan = {
    .name = "plan",
    .synopsis = "[--topology T] [--jobs N]",
    .summary = "Show how the cores and memory would be divided into lanes",
    .details = "A lane is one worker process with its own cores. The plan names the limit that "
               "set the budget of cores and of memory, and draws the lanes over the machine's "
               "packages, NUMA nodes, shared caches and cores. No worker is started.\n\n"
               "  corelane plan --workers 4\n"
               "  corelane plan --topology 'package:2 [numa] l3:1 core:28 pu:2' --threads 8",
    .takes = TAKES_CORES | TAKES_MEMORY | TAKES_JSON,
    .flags =
        (const struct flag[]){
            {"topology", "T", "Plan for another machine: an hwloc synthetic string or XML file."},
            {"jobs", "N", "Plan as `run` does for N inputs: few inputs get wide workers."},
            {NULL},
        },
    .run = run_plan,
};

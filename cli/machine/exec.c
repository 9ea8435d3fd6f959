/* `corelane exec`: becomes another program, on a part of the machine. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "arguments.h"
#include "member.h"
#include "output.h"
#include "plans.h"
#include "proto/os.h"
#include "text.h"
#include "variables.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static void bind_cpus(const json_t *plan) {
    struct os_set cpus = {{0}};
    foreach (worker, plan, "workers")
        foreach (cpu, worker, "cpus")
            os_set_add(&cpus, json_integer_value(cpu));
    if (os_set_count(&cpus) > 0 && !os_pin_process(0, &cpus))
        print_warning("cannot bind to the CPUs, so the program runs unbound: %s", strerror(errno));
}

static void bind_memory(const json_t *plan) {
    struct os_set nodes = {{0}};
    foreach (worker, plan, "workers")
        foreach (node, worker, "nodes")
            os_set_add(&nodes, json_integer_value(node));
    if (os_set_count(&nodes) > 0 && !os_require_nodes(&nodes))
        print_warning("cannot bind memory to the CPUs' nodes: %s", strerror(errno));
}

static void set_thread_variables(const json_t *plan, bool is_per_worker) {
    int64_t threads = member_integer(plan, "cores");
    foreach (worker, plan, "workers")
        if (is_per_worker && (worker_index == 0 || member_integer(worker, "threads") < threads))
            threads = member_integer(worker, "threads");
    char *value = text_format("%" PRId64, threads);
    for (const char *const *name = thread_count_variables; *name; name++)
        setenv(*name, value, 1);
    free(value);
    if (getenv("GOMP_CPU_AFFINITY"))
        print_warning("GOMP_CPU_AFFINITY is set and may move the program's threads to other CPUs");
}

static int run_exec(const struct arguments *arguments) {
    if (arguments->operand_count == 0)
        return usage_error(arguments->command, "exec needs a program to run");
    corelane_pool_options options = arguments->pool;
    if (options.threads_per_worker && !options.workers)
        options.workers = 1;
    options.memory_bytes = 1; /* no worker starts, so a ulimit need not leave room for one */
    json_t *plan;
    int status = plan_fetch(&options, NULL, &plan);
    if (status != EXIT_DONE)
        return status;
    plan_print_warnings(plan);
    bind_cpus(plan);
    bind_memory(plan);
    set_thread_variables(plan, options.workers > 0);
    json_decref(plan);

    /* With no process in between, signals and the exit status are the program's own. */
    execvp(arguments->operands[0], (char *const *)arguments->operands);
    status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    print_error("cannot run '%s': %s", arguments->operands[0], strerror(errno));
    return status;
}

const struct command command_exec = {
    .name = "exec",
    .synopsis = "[--share I/N | --cpus LIST] -- PROGRAM [ARGUMENT...]",
    .summary = "Run any program on a part of the cores, with its thread variables set to match",
    .details = "The program is bound to the CPUs and to their NUMA nodes' memory. OMP_NUM_THREADS "
               "and the like for OpenBLAS, MKL, BLIS and NumExpr are set to the number of cores, "
               "or to --threads. For a program that starts N processes of its own, --workers N "
               "divides that number among them. A count alone (--cores) sets the variables and "
               "binds nothing.\n\n"
               "The program replaces this process, so signals and the exit status are its own. The "
               "status is 127 if it is not found, and 126 if it cannot be run.\n\n"
               "  corelane exec --share 0/2 -- python train.py",
    .takes = TAKES_CORES,
    .ends_at_operand = true,
    .run = run_exec,
};

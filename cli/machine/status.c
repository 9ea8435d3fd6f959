/* `corelane status`: a server's lanes, clients, queues and memory. */
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "member.h"
#include "output.h"
#include "plans.h"
#include "pool.h"
#include "proto/os.h"
#include "server.h"
#include "text.h"

/* Rates are since `before`, or since the server started if that is NULL. */
struct status_pair {
    const json_t *before, *now;
};

static double busy_share(struct status_pair interval, const json_t *before, const json_t *now) {
    double seconds =
        member_number(interval.now, "seconds") - member_number(interval.before, "seconds");
    double busy = member_number(now, "busy_seconds") - member_number(before, "busy_seconds");
    return seconds > 0 ? fmax(busy / seconds, 0) : 0;
}

static void print_lanes(struct status_pair interval) {
    printf("\n%4s %8s %7s %-10s %6s %5s %10s %8s  %s\n", "lane", "pid", "threads", "state",
           "client", "use", "jobs", "restarts", "cpus");
    foreach (lane, interval.now, "workers") {
        const json_t *before =
            json_array_get(json_object_get(interval.before, "workers"), lane_index);
        char *cpus = ranges_text(json_object_get(lane, "cpus"), "any");
        char *client = json_is_integer(json_object_get(lane, "client"))
                           ? text_format("%" PRId64, member_integer(lane, "client"))
                           : text_copy("-");
        print_line(
            "%4zu %8" PRId64 " %7" PRId64 " %-10s %6s %4.0f%% %10" PRId64 " %8" PRId64 "  %s",
            lane_index, member_integer(lane, "pid"), member_integer(lane, "threads"),
            member_text(lane, "state"), client, 100 * fmin(busy_share(interval, before, lane), 1),
            member_integer(lane, "jobs"), member_integer(lane, "restarts"), cpus);
        free(client);
        free(cpus);
    }
}

static const json_t *find_client(const json_t *status, const json_t *wanted) {
    foreach (client, status, "clients")
        if (member_integer(client, "id") == member_integer(wanted, "id") &&
            member_integer(client, "pid") == member_integer(wanted, "pid"))
            return client;
    return NULL;
}

static void print_clients(struct status_pair interval) {
    size_t lanes = json_array_size(json_object_get(interval.now, "workers"));
    if (json_array_size(json_object_get(interval.now, "clients")) == 0) {
        puts("\nNo client is connected.");
        return;
    }
    printf("\n%6s %8s %5s %7s %7s %10s %10s %9s %10s  %s\n", "client", "pid", "share", "running",
           "ready", "for inputs", "for memory", "finished", "memory", "program");
    foreach (client, interval.now, "clients") {
        char program[64] = "?";
        os_process_name((pid_t)member_integer(client, "pid"), program, sizeof program);
        double share = busy_share(interval, find_client(interval.before, client), client);
        print_line("%6" PRId64 " %8" PRId64 " %4.0f%% %7" PRId64 " %7" PRId64 " %10" PRId64
                   " %10" PRId64 " %9" PRId64 " %10s  %s",
                   member_integer(client, "id"), member_integer(client, "pid"),
                   100 * fmin(share / (double)lanes, 1), member_integer(client, "running"),
                   member_integer(client, "ready"), member_integer(client, "waiting_for_inputs"),
                   member_integer(client, "waiting_for_memory"), member_integer(client, "finished"),
                   figure_bytes(member_integer(client, "memory_bytes")).text, program);
    }
}

static void print_status(const char *path, struct status_pair interval) {
    const json_t *memory = json_object_get(interval.now, "memory");
    print_line("Server: %s, pid %" PRId64 ", up %s", path, member_integer(interval.now, "pid"),
               figure_seconds(member_number(interval.now, "seconds")).text);
    print_line("Memory: %s in tensors, %s in scratch and %s kept warm, of %s",
               figure_bytes(member_integer(memory, "tensor_bytes")).text,
               figure_bytes(member_integer(memory, "scratch_bytes")).text,
               figure_bytes(member_integer(memory, "idle_bytes")).text,
               figure_bytes(member_integer(memory, "budget_bytes")).text);
    print_clients(interval);
    print_lanes(interval);
}

/* This command is a client too, and so is the `serve` that holds the pool. Neither has work. */
static void drop_bystanders(json_t *status) {
    json_t *clients = json_object_get(status, "clients");
    for (size_t i = json_array_size(clients); i-- > 0;) {
        const json_t *client = json_array_get(clients, i);
        bool is_idle_owner = json_is_true(json_object_get(client, "owner")) &&
                             !member_integer(client, "finished") &&
                             !member_integer(client, "running") && !member_integer(client, "ready");
        if (is_idle_owner || member_integer(client, "pid") == getpid())
            json_array_remove(clients, i);
    }
}

/* With an interval of 0 it shows the status once. */
static int show(corelane_pool *pool, const char *path, bool as_json, double seconds) {
    json_t *before = NULL, *now;
    while (!is_interrupted() && (now = pool_report(pool, CORELANE_REPORT_STATUS))) {
        drop_bystanders(now);
        if (as_json) {
            (seconds > 0 ? print_json_line : print_json)(now);
        } else {
            if (seconds > 0)
                fputs(isatty(STDOUT_FILENO) ? "\033[H\033[J" : before ? "\n" : "", stdout);
            print_status(path, (struct status_pair){before, now});
        }
        json_decref(before);
        before = now;
        if (seconds == 0 || fflush(stdout) != 0) {
            json_decref(before);
            return EXIT_DONE;
        }
        poll(NULL, 0, (int)(seconds * 1000));
    }
    json_decref(before);
    return is_interrupted() ? EXIT_INTERRUPTED : EXIT_FAILED;
}

static int run_status(const struct arguments *arguments) {
    if (arguments->operand_count)
        return usage_error(arguments->command, "unexpected argument '%s'", arguments->operands[0]);
    const char *interval = arguments_value(arguments, "interval");
    double seconds = arguments_has(arguments, "watch");
    if (interval && !parse_number("interval", interval, 0.05, 3600, &seconds))
        return EXIT_USAGE;
    char *path = server_socket_path(arguments, false);
    if (!path)
        return EXIT_FAILED;
    corelane_pool_options options = {.size = sizeof options, .socket_path = path};
    corelane_pool *pool = NULL;
    int status = pool_open(&options, &pool);
    if (status == EXIT_DONE)
        status = show(pool, path, arguments->json, seconds);
    pool_close(pool);
    free(path);
    return status;
}

const struct command command_status = {
    .name = "status",
    .synopsis = "[--watch] [--socket PATH]",
    .summary = "Show a server's lanes, clients, queues and memory",
    .details = "A lane's use and a client's share are parts of the time since the server started "
               "or, with --watch, since the last view. A client's jobs are running, ready, or "
               "waiting for inputs or for memory. With --watch and --json, each view is one line.",
    .takes = TAKES_JSON,
    .flags =
        (const struct flag[]){
            {"watch", NULL, "Show it again every second, until Ctrl-C."},
            {"interval", "SECONDS", "Watch, with this long between views."},
            SOCKET_FLAG,
            {NULL},
        },
    .run = run_status,
};

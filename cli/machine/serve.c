/* `corelane serve`: holds a pool open for this user's other programs. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>

#include "member.h"
#include "output.h"
#include "plans.h"
#include "pool.h"
#include "server.h"
#include "text.h"

/* A signal ends the sleep at once. This only bounds how late a warning or a death is seen. */
enum { CHECK_INTERVAL_MS = 500 };

static void print_export(const char *path) {
    char *quoted = text_quote(path);
    printf("export CORELANE_SOCKET=%s\n", quoted);
    free(quoted);
}

static int announce(corelane_pool *pool, const char *path, bool as_json) {
    json_t *plan = pool_report(pool, CORELANE_REPORT_PLAN);
    if (!plan)
        return EXIT_FAILED;
    char *shape = plan_shape_text(plan);
    print_note("serving with %s and %s; programs join with this in their environment:", shape,
               figure_bytes(member_integer(json_object_get(plan, "memory"), "bytes")).text);
    free(shape);
    json_t *result = json_pack("{so so}", "socket", json_from_text(path), "plan", plan);
    if (as_json)
        print_json_line(result);
    else
        print_export(path);
    json_decref(result);
    fflush(stdout);
    return EXIT_DONE;
}

static int serve(corelane_pool *pool) {
    while (!is_interrupted()) {
        json_t *status = pool_report(pool, CORELANE_REPORT_STATUS);
        if (!status && !is_interrupted())
            return EXIT_FAILED;
        json_decref(status);
        pool_print_warnings(pool);
        poll(NULL, 0, CHECK_INTERVAL_MS);
    }
    /* SIGTERM is how a service is meant to end. */
    return interrupt_signal() == SIGTERM ? EXIT_DONE : EXIT_INTERRUPTED;
}

static int run_serve(const struct arguments *arguments) {
    if (arguments->operand_count)
        return usage_error(arguments->command, "unexpected argument '%s'", arguments->operands[0]);
    char *path = server_socket_path(arguments, true);
    if (!path)
        return EXIT_FAILED;
    /* A reader that only wanted the first line must not take the server with it. */
    signal(SIGPIPE, SIG_IGN);
    corelane_pool_options options = arguments->pool;
    options.socket_path = "";
    options.listen_path = path;
    corelane_pool *pool = NULL;
    int status = pool_open(&options, &pool);
    if (status == EXIT_DONE)
        status = announce(pool, path, arguments->json);
    if (status == EXIT_DONE)
        status = serve(pool);
    pool_close(pool);
    free(path);
    return status;
}

const struct command command_serve = {
    .name = "serve",
    .synopsis = "[--socket PATH]",
    .summary = "Run one pool that all of your programs share fairly",
    .details = "A program that has CORELANE_SOCKET in its environment joins this pool instead of "
               "starting its own, so any number of programs use exactly these cores. Only you can "
               "open the socket. Clients get equal shares of the workers' time and cannot see each "
               "other's tensors.\n\n"
               "When it is ready it prints the line that sets the variable. It runs until Ctrl-C, "
               "or until SIGTERM, which ends it with status 0.\n\n"
               "  export CORELANE_SOCKET=$XDG_RUNTIME_DIR/corelane.socket\n"
               "  corelane serve &",
    .takes = TAKES_CORES | TAKES_MEMORY | TAKES_PLUGINS | TAKES_JSON,
    .flags = (const struct flag[]){SOCKET_FLAG, {NULL}},
    .run = run_serve,
};

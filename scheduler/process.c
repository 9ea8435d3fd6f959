#include "scheduler/process.h"

#include <stdlib.h>
#include <unistd.h>

#include "proto/clock.h"
#include "proto/leftovers.h"
#include "proto/os.h"
#include "scheduler/core/alloc.h"
#include "scheduler/exit.h"

/* How long a worker that has lost its socket gets to end by itself, and so to show how it ended. */
#define EXIT_GRACE_MS 20
/* An idle worker leaves at once, and is given time to run its exit handlers. */
#define IDLE_GRACE_MS 1000
/* Some builds of OpenBLAS map their buffer as they load, and retry for ever if a ulimit refuses it.
 * A busy machine adds nothing to CPU time, so it cannot make a sound worker look like that. */
#define MAX_START_CPU_SECONDS 5
#define START_CHECK_MS 250
#define MAX_PRINTED_LINES 1000 /* that one worker may pass on as warnings */

struct process {
    uv_process_t handle;
    uv_poll_t printed; /* its standard output and error */
    uv_timer_t timer;  /* watches its start, and later ends it once it is dismissed */
    int open_handles;
    struct process_options options;
    struct link *link;
    int printed_descriptor, progress_descriptor;
    bool is_ready, was_killed;
    char line[512], last_line[512];
    size_t line_length, line_count;
    corelane_error failure; /* why it could not start, if it said */
};

pid_t process_pid(const struct process *process) {
    return process ? process->handle.pid : 0;
}

void process_send(struct process *process, const struct message *message, int descriptor) {
    if (process && process->link)
        link_send(process->link, message, descriptor);
}

void process_kill(struct process *process) {
    if (!process)
        return;
    process->was_killed = true;
    uv_process_kill(&process->handle, SIGKILL);
}

static void on_grace_over(uv_timer_t *timer) {
    struct process *process = timer->data;
    uv_process_kill(&process->handle, SIGKILL);
}

void process_dismiss(struct process *process, bool is_idle) {
    if (!process || !process->link)
        return;
    link_close(process->link);
    process->link = NULL;
    uv_timer_start(&process->timer, on_grace_over, is_idle ? IDLE_GRACE_MS : EXIT_GRACE_MS, 0);
}

static void on_start_check(uv_timer_t *timer) {
    struct process *process = timer->data;
    uint64_t cpu_ns;
    if (!os_process_cpu_ns(process_pid(process), &cpu_ns) ||
        cpu_ns < MAX_START_CPU_SECONDS * NS_PER_S)
        return;
    error_set(&process->failure, CORELANE_NO_MEMORY,
              "it was still starting after %d s of CPU time, as when `ulimit -v` or `ulimit -d` "
              "leaves its BLAS library no room; raise the limit",
              MAX_START_CPU_SECONDS);
    process_dismiss(process, false);
}

static void end_line(struct process *process) {
    if (process->line_length == 0)
        return;
    process->line[process->line_length] = '\0';
    process->line_length = 0;
    memcpy(process->last_line, process->line, sizeof process->line);
    if (process->is_ready && ++process->line_count <= MAX_PRINTED_LINES)
        process->options.handlers->printed(process->options.owner, process->options.lane,
                                           process->line);
}

static ssize_t read_printed(struct process *process) {
    char bytes[4096];
    ssize_t count = read(process->printed_descriptor, bytes, sizeof bytes);
    for (ssize_t i = 0; i < count; i++) {
        if (bytes[i] != '\n')
            process->line[process->line_length++] = bytes[i];
        if (bytes[i] == '\n' || process->line_length == sizeof process->line - 1)
            end_line(process);
    }
    return count;
}

static void on_printed(uv_poll_t *poll, int error, int events) {
    (void)events;
    if (error < 0 || read_printed(poll->data) == 0)
        uv_poll_stop(poll);
}

static void on_ready(struct process *process, const struct ready *ready) {
    const struct process_options *options = &process->options;
    if (ready->version != PROTOCOL_VERSION)
        error_set(&process->failure, CORELANE_INVALID, "%s speaks protocol %" PRIu32 ", not %d",
                  options->path, ready->version, PROTOCOL_VERSION);
    else if (ready->outcome.status != CORELANE_OK)
        error_set(&process->failure, ready->outcome.status, "%s", ready->outcome.message);
    if (process->failure.status != CORELANE_OK) {
        process_dismiss(process, false);
        return;
    }
    process->is_ready = true;
    if (process->link)
        uv_timer_stop(&process->timer);
    options->handlers->ready(options->owner, options->lane, ready);
}

static void on_message(void *owner, const struct message *message) {
    struct process *process = owner;
    const struct process_options *options = &process->options;
    if (message->type == MESSAGE_READY && !process->is_ready)
        on_ready(process, &message->ready);
    else if (message->type == MESSAGE_RESULT && process->is_ready)
        options->handlers->event(
            options->owner,
            &(struct event){EVENT_RESULT, .lane = options->lane, .result = &message->result});
    else if (message->type == MESSAGE_ASK_MEMORY && process->is_ready)
        options->handlers->event(
            options->owner,
            &(struct event){EVENT_ASK_MEMORY, .lane = options->lane, .request = &message->request});
    else
        process_dismiss(process, false);
}

static void on_broken(void *owner, const corelane_error *why) {
    (void)why;
    process_dismiss(owner, false);
}

static void on_closed(uv_handle_t *handle) {
    struct process *process = handle->data;
    if (--process->open_handles > 0)
        return;
    close(process->printed_descriptor);
    close(process->progress_descriptor);
    free(process);
}

static void process_close(struct process *process) {
    link_close(process->link);
    uv_close((uv_handle_t *)&process->handle, on_closed);
    uv_close((uv_handle_t *)&process->printed, on_closed);
    uv_close((uv_handle_t *)&process->timer, on_closed);
}

static void explain_exit(struct process *process, int64_t status, int signal, corelane_error *how) {
    for (int turns = 0; turns < 64 && read_printed(process) > 0; turns++)
        continue;
    end_line(process);
    const char *joint = process->last_line[0] && signal != SIGKILL ? " after printing: " : "";
    const char *said = joint[0] ? process->last_line : "";
    if (process->failure.status != CORELANE_OK)
        *how = process->failure;
    else
        error_set(how, CORELANE_SYSTEM, "%s%s%s", exit_text((int)status, signal).text, joint, said);
}

static void on_exit_of_worker(uv_process_t *handle, int64_t status, int signal) {
    struct process *process = handle->data;
    if (process->link)
        link_drain(process->link);
    corelane_error how;
    char doing[CORELANE_MESSAGE_BYTES];
    explain_exit(process, status, signal, &how);
    struct event death = {EVENT_LANE_DIED, .lane = process->options.lane, .text = how.message};
    death.id = exit_read_progress(process->progress_descriptor, doing, sizeof doing);
    exit_remove_leftovers(process->progress_descriptor);
    death.doing = death.id ? doing : NULL;
    /* SIGKILL comes from outside and says nothing about the next try. */
    death.cannot_start = !process->is_ready && (process->failure.status || signal != SIGKILL);
    process_close(process);
    process->options.handlers->ended(
        process->options.owner,
        &(struct process_end){&death, how.status, process->is_ready, process->was_killed});
}

enum { OUR_SOCKET, ITS_SOCKET, OUR_PIPE, ITS_PIPE, PROGRESS, DESCRIPTOR_COUNT };

/* Takes the descriptors that stay with us out of `made`. */
static corelane_status launch(const struct process_options *given, int *made,
                              struct process **launched, corelane_error *err) {
    static const struct link_handlers handlers = {on_message, on_broken};
    struct process *process = must_alloc(1, sizeof *process);
    *process = (struct process){.open_handles = 3,
                                .options = *given,
                                .printed_descriptor = made[OUR_PIPE],
                                .progress_descriptor = made[PROGRESS]};
    uv_stdio_container_t stdio[] = {
        {UV_IGNORE},
        {UV_INHERIT_FD, .data.fd = made[ITS_PIPE]},
        {UV_INHERIT_FD, .data.fd = made[ITS_PIPE]},
        [CHANNEL_DESCRIPTOR] = {UV_INHERIT_FD, .data.fd = made[ITS_SOCKET]},
        [PROGRESS_DESCRIPTOR] = {UV_INHERIT_FD, .data.fd = made[PROGRESS]},
    };
    uv_process_options_t options = {.exit_cb = on_exit_of_worker,
                                    .file = given->path,
                                    .args = (char *[]){(char *)given->path, NULL},
                                    .stdio = stdio,
                                    .stdio_count = COUNT_OF(stdio)};
    int error = uv_spawn(given->links->loop, &process->handle, &options);
    CHECK(uv_poll_init(given->links->loop, &process->printed, made[OUR_PIPE]) == 0);
    uv_timer_init(given->links->loop, &process->timer);
    process->handle.data = process->printed.data = process->timer.data = process;
    made[OUR_PIPE] = made[PROGRESS] = -1;
    if (error) {
        process_close(process);
        return fail(err, CORELANE_SYSTEM, "cannot run %s: %s", options.file, uv_strerror(error));
    }
    uv_poll_start(&process->printed, UV_READABLE, on_printed);
    process->link = link_open(given->links, made[OUR_SOCKET], &handlers, process);
    made[OUR_SOCKET] = -1;
    *launched = process;
    if (given->has_ulimit)
        uv_timer_start(&process->timer, on_start_check, START_CHECK_MS, START_CHECK_MS);
    return CORELANE_OK;
}

corelane_status process_spawn(const struct process_options *options, struct process **process,
                              corelane_error *err) {
    int made[DESCRIPTOR_COUNT] = {-1, -1, -1, -1, -1};
    corelane_status status = segment_create(sizeof(struct worker_page), &made[PROGRESS], err);
    if (status == CORELANE_OK &&
        (!os_socket_pair(&made[OUR_SOCKET]) || !os_pipe_open(&made[OUR_PIPE], true)))
        status = fail_errno(err, CORELANE_SYSTEM, "cannot make a pipe to a worker");
    if (status == CORELANE_OK)
        status = launch(options, made, process, err);
    for (int i = 0; i < DESCRIPTOR_COUNT; i++)
        if (made[i] >= 0)
            close(made[i]);
    return status;
}

/* Worker processes: starting them, listening to them, and explaining their deaths. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/clock.h"
#include "proto/leftovers.h"
#include "proto/os.h"
#include "proto/view.h"
#include "scheduler/coordinator.h"
#include "scheduler/exit.h"

/* How long a worker that has lost its socket gets to end by itself, and so to show how it ended. */
#define EXIT_GRACE_MS 20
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
    struct coordinator *coordinator;
    uint32_t lane;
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

void process_dismiss(struct process *process) {
    if (!process || !process->link)
        return;
    link_close(process->link);
    process->link = NULL;
    /* An idle worker leaves at once, and is given time to run its exit handlers. */
    bool is_idle = process->coordinator->is_stopping && process->is_ready &&
                   core_lane_status(process->coordinator->core, process->lane).is_idle;
    uv_timer_start(&process->timer, on_grace_over, is_idle ? 50 * EXIT_GRACE_MS : EXIT_GRACE_MS, 0);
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
    process_dismiss(process);
}

static void end_line(struct process *process) {
    if (process->line_length == 0)
        return;
    process->line[process->line_length] = '\0';
    process->line_length = 0;
    memcpy(process->last_line, process->line, sizeof process->line);
    if (process->is_ready && ++process->line_count <= MAX_PRINTED_LINES)
        peers_warn(process->coordinator, "worker %" PRIu32 ": %s", process->lane, process->line);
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
    struct coordinator *coordinator = process->coordinator;
    if (ready->version != PROTOCOL_VERSION)
        error_set(&process->failure, CORELANE_INVALID, "%s speaks protocol %" PRIu32 ", not %d",
                  coordinator->worker_path, ready->version, PROTOCOL_VERSION);
    else if (ready->outcome.status != CORELANE_OK)
        error_set(&process->failure, ready->outcome.status, "%s", ready->outcome.message);
    if (process->failure.status != CORELANE_OK) {
        process_dismiss(process);
        return;
    }
    process->is_ready = true;
    if (process->link)
        uv_timer_stop(&process->timer);
    for (size_t i = 0; i < ready->warning_count; i++)
        peers_warn_once(coordinator, ready->warnings[i]);
    if (!coordinator->operations_json && process->lane == 0) {
        coordinator->operations_json = must_have(strdup(ready->operations_json));
        coordinator->worker_json = must_have(strdup(ready->worker_json));
    }
    coordinator_step(coordinator, &(struct event){EVENT_LANE_READY, .lane = process->lane});
    if (coordinator->lanes_awaited > 0 && --coordinator->lanes_awaited == 0) {
        peer_welcome(coordinator->peers[OWNER], NULL);
        listener_start(coordinator->listener);
    }
}

static void on_message(void *owner, const struct message *message) {
    struct process *process = owner;
    if (message->type == MESSAGE_READY && !process->is_ready)
        on_ready(process, &message->ready);
    else if (message->type == MESSAGE_RESULT && process->is_ready)
        coordinator_step(process->coordinator, &(struct event){EVENT_RESULT, .lane = process->lane,
                                                               .result = &message->result});
    else if (message->type == MESSAGE_ASK_MEMORY && process->is_ready)
        coordinator_step(
            process->coordinator,
            &(struct event){EVENT_ASK_MEMORY, .lane = process->lane, .request = &message->request});
    else
        process_dismiss(process);
}

static void on_broken(void *owner, const corelane_error *why) {
    (void)why;
    process_dismiss(owner);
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
    struct coordinator *coordinator = process->coordinator;
    if (process->link)
        link_drain(process->link);
    corelane_error how;
    char doing[CORELANE_MESSAGE_BYTES];
    explain_exit(process, status, signal, &how);
    struct event death = {EVENT_LANE_DIED, .lane = process->lane, .text = how.message};
    death.id = exit_read_progress(process->progress_descriptor, doing, sizeof doing);
    exit_remove_leftovers(process->progress_descriptor);
    death.doing = death.id ? doing : NULL;
    /* SIGKILL comes from outside and says nothing about the next try. */
    death.cannot_start = !process->is_ready && (process->failure.status || signal != SIGKILL);
    coordinator->processes[process->lane] = NULL;
    process_close(process);
    if (coordinator->is_stopping)
        return;
    coordinator->lanes_awaited += process->is_ready && coordinator->lanes_awaited > 0;
    if (process->is_ready && !process->was_killed)
        peers_warn(coordinator, "worker %" PRIu32 " %s; starting another", death.lane, how.message);
    coordinator->start_status = how.status;
    coordinator_step(coordinator, &death);
}

static void send_setup(struct process *process) {
    struct coordinator *coordinator = process->coordinator;
    struct setup setup = coordinator_setup(coordinator, process->lane);
    setup.wants_reports = process->lane == 0 && !coordinator->operations_json;
    process_send(process, &(struct message){MESSAGE_SETUP, .setup = setup}, -1);
    for (uint32_t i = 0; i < coordinator->segment_count; i++) {
        struct message notice = coordinator_segment_message(coordinator, i);
        if (notice.segment.bytes > 0)
            process_send(process, &notice, coordinator->segments[i].descriptor);
    }
}

enum { OUR_SOCKET, ITS_SOCKET, OUR_PIPE, ITS_PIPE, PROGRESS, DESCRIPTOR_COUNT };

/* Takes the descriptors that stay with us out of `made`. */
static corelane_status launch(struct coordinator *coordinator, uint32_t lane, int *made,
                              corelane_error *err) {
    static const struct link_handlers handlers = {on_message, on_broken};
    struct process *process = must_alloc(1, sizeof *process);
    *process = (struct process){.open_handles = 3,
                                .coordinator = coordinator,
                                .lane = lane,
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
                                    .file = coordinator->worker_path,
                                    .args = (char *[]){coordinator->worker_path, NULL},
                                    .stdio = stdio,
                                    .stdio_count = COUNT_OF(stdio)};
    int error = uv_spawn(&coordinator->loop, &process->handle, &options);
    CHECK(uv_poll_init(&coordinator->loop, &process->printed, made[OUR_PIPE]) == 0);
    uv_timer_init(&coordinator->loop, &process->timer);
    process->handle.data = process->printed.data = process->timer.data = process;
    made[OUR_PIPE] = made[PROGRESS] = -1;
    if (error) {
        process_close(process);
        return fail(err, CORELANE_SYSTEM, "cannot run %s: %s", options.file, uv_strerror(error));
    }
    uv_poll_start(&process->printed, UV_READABLE, on_printed);
    process->link = link_open(&coordinator->links, made[OUR_SOCKET], &handlers, process);
    made[OUR_SOCKET] = -1;
    coordinator->processes[lane] = process;
    if (coordinator->layout.has_ulimit)
        uv_timer_start(&process->timer, on_start_check, START_CHECK_MS, START_CHECK_MS);
    send_setup(process);
    return CORELANE_OK;
}

corelane_status process_spawn(struct coordinator *coordinator, uint32_t lane, corelane_error *err) {
    int made[DESCRIPTOR_COUNT] = {-1, -1, -1, -1, -1};
    corelane_status status = segment_create(sizeof(struct worker_page), &made[PROGRESS], err);
    if (status == CORELANE_OK &&
        (!os_socket_pair(&made[OUR_SOCKET]) || !os_pipe_open(&made[OUR_PIPE], true)))
        status = fail_errno(err, CORELANE_SYSTEM, "cannot make a pipe to a worker");
    if (status == CORELANE_OK)
        status = launch(coordinator, lane, made, err);
    for (int i = 0; i < DESCRIPTOR_COUNT; i++)
        if (made[i] >= 0)
            close(made[i]);
    return status;
}

#include "scheduler/python_process.h"

#include <stdlib.h>
#include <unistd.h>

#include "proto/clock.h"
#include "proto/os.h"
#include "scheduler/core/alloc.h"
#include "scheduler/exit.h"
#include "scheduler/watch.h"

/* The time that a worker gets to end by itself. An idle one may have files to flush. */
#define BUSY_GRACE_MS 250
#define IDLE_GRACE_MS 1000
/* How long the news of a worker that has ended may take to come from its template. */
#define REPORT_GRACE_MS 200

struct python_process {
    uv_timer_t timer;
    const struct python_process_handlers *handlers;
    void *owner;
    uint32_t number, client;
    struct python_place place;
    struct link *link;        /* NULL once it has been dismissed */
    struct os_process system; /* as `watch` holds it */
    struct watch *watch;      /* NULL until it has been forked */
    int progress_descriptor;
    int its_socket; /* -1 once its template has it, or never will */
    bool is_ready, was_stopped;
    bool is_visible; /* its id means the same to us as to its template */
    bool has_lost_template;
    uint64_t unanswered; /* dispatches */
    uint64_t probed_ns, probed_cpu_ns;
};

static void close_its_socket(struct python_process *process) {
    if (process->its_socket >= 0)
        close(process->its_socket);
    process->its_socket = -1;
}

static void on_closed(uv_handle_t *handle) {
    struct python_process *process = handle->data;
    close_its_socket(process);
    close(process->progress_descriptor);
    free(process);
}

static void report_end(struct python_process *process, const char *how, bool cannot_start) {
    if (process->link)
        link_drain(process->link);
    char doing[CORELANE_MESSAGE_BYTES];
    struct event death = {EVENT_LANE_DIED, .lane = process->number, .text = how,
                          .cannot_start = cannot_start};
    death.id = exit_read_progress(process->progress_descriptor, doing, sizeof doing);
    death.doing = death.id ? doing : NULL;
    link_close(process->link);
    watch_stop(process->watch);
    uv_close((uv_handle_t *)&process->timer, on_closed);
    process->handlers->ended(process->owner, process->place.index, &death,
                             process->is_ready && !process->was_stopped);
}

static void on_report_overdue(uv_timer_t *timer) {
    report_end(timer->data, "ended", false);
}

static void on_exit_seen(void *owner) {
    struct python_process *process = owner;
    uv_timer_start(&process->timer, on_report_overdue,
                   process->has_lost_template ? 0 : REPORT_GRACE_MS, 0);
}

void python_process_lose_template(struct python_process *process) {
    if (!process)
        return;
    process->has_lost_template = true;
    close_its_socket(process);
}

void python_process_exited(struct python_process *process, const struct fork_news *news) {
    if (!process || !process->watch || process->system.pid != news->pid)
        return;
    int code = news->exit_code;
    report_end(process, exit_text(code, code < 0 && code > -NSIG ? -code : 0).text, false);
}

/* One that has not been forked yet has never been given work, and ends as it finds no socket. */
static void on_grace_over(uv_timer_t *timer) {
    struct python_process *process = timer->data;
    if (process->watch)
        os_process_signal(&process->system, SIGKILL);
    else
        report_end(process, "was not forked", false);
}

static void dismiss(struct python_process *process) {
    if (!process->link)
        return;
    link_close(process->link);
    process->link = NULL;
    if (!uv_is_active((uv_handle_t *)&process->timer))
        uv_timer_start(&process->timer, on_grace_over,
                       process->unanswered > 0 || !process->watch ? BUSY_GRACE_MS : IDLE_GRACE_MS,
                       0);
}

void python_process_stop(struct python_process *process) {
    if (!process || process->was_stopped)
        return;
    process->was_stopped = true;
    if (process->unanswered > 0)
        os_process_signal(&process->system, SIGTERM);
    dismiss(process);
}

void python_process_send(struct python_process *process, const struct message *message,
                         int descriptor) {
    if (!process || !process->link || !process->watch)
        return;
    process->unanswered += message->type == MESSAGE_DISPATCH;
    link_send(process->link, message, descriptor);
}

void python_process_set_up(struct python_process *process, struct setup setup) {
    python_process_send(process, &(struct message){MESSAGE_SETUP, .setup = setup},
                        process->progress_descriptor);
}

bool python_process_forked(struct python_process *process, const struct fork_news *news, int handle,
                           bool is_visible) {
    struct os_process system = {news->pid, handle};
    bool is_reachable = news->pid > 0 && (handle >= 0 || is_visible);
    if (!process || process->watch || news->outcome.status != CORELANE_OK || !is_reachable) {
        os_process_close(&system);
        if (process && !process->watch)
            report_end(process,
                       news->pid > 0 ? "its process cannot be watched" : news->outcome.message,
                       true);
        return false;
    }
    close_its_socket(process);
    process->system = system;
    process->is_visible = is_visible;
    process->watch = watch_process(process->timer.loop, system, on_exit_seen, process);
    return true;
}

static void on_message(void *owner, const struct message *message) {
    struct python_process *process = owner;
    struct event event = {EVENT_LANE_READY, .lane = process->number};
    if (message->type == MESSAGE_READY && !process->is_ready && process->watch) {
        process->is_ready = true;
    } else if (message->type == MESSAGE_RESULT && process->unanswered > 0) {
        process->unanswered--;
        event = (struct event){EVENT_RESULT, .lane = process->number, .result = &message->result};
    } else if (message->type == MESSAGE_ASK_MEMORY && process->unanswered > 0) {
        event =
            (struct event){EVENT_ASK_MEMORY, .lane = process->number, .request = &message->request};
    } else {
        dismiss(process);
        return;
    }
    process->handlers->event(process->owner, &event);
}

static void on_broken(void *owner, const corelane_error *why) {
    (void)why;
    dismiss(owner);
}

corelane_status python_process_open(struct links *links, const struct action *fork,
                                    const struct python_process_handlers *handlers, void *owner,
                                    struct python_process **opened, int *socket,
                                    corelane_error *err) {
    static const struct link_handlers link_handlers = {on_message, on_broken};
    int progress, sockets[2];
    TRY(segment_create(sizeof(struct progress), &progress, err));
    if (!os_socket_pair(sockets)) {
        error_set_errno(err, CORELANE_SYSTEM, "cannot make a socket for it");
        close(progress);
        return CORELANE_SYSTEM;
    }
    struct python_process *process = must_alloc(1, sizeof *process);
    *process = (struct python_process){.handlers = handlers,
                                       .owner = owner,
                                       .number = fork->lane,
                                       .client = fork->client,
                                       .place = fork->place,
                                       .system.descriptor = -1,
                                       .progress_descriptor = progress,
                                       .its_socket = sockets[1]};
    uv_timer_init(links->loop, &process->timer);
    process->timer.data = process;
    process->link = link_open(links, sockets[0], &link_handlers, process);
    *opened = process;
    *socket = sockets[1];
    return CORELANE_OK;
}

/* Its main thread may sleep while its other threads compute. */
bool python_process_is_waiting(struct python_process *process) {
    uint64_t now_ns = clock_now_ns(), cpu_ns;
    if (!process || !process->is_visible || !os_process_cpu_ns(process->system.pid, &cpu_ns))
        return false;
    bool has_computed = 2 * (cpu_ns - process->probed_cpu_ns) > now_ns - process->probed_ns;
    process->probed_ns = now_ns;
    process->probed_cpu_ns = cpu_ns;
    return !has_computed && os_process_is_asleep(process->system.pid);
}

struct python_process_status python_process_status(const struct python_process *process) {
    if (!process || !process->link)
        return (struct python_process_status){0};
    return (struct python_process_status){true, process->unanswered > 0, process->system.pid,
                                          process->client, process->place.host};
}

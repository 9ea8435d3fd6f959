#include "scheduler/template.h"

#include <stdlib.h>

#include "scheduler/core/alloc.h"

struct template {
    struct peer *peer; /* NULL once it is closed */
    LIST_ENTRY(template) entry;
    uint64_t group;
    struct links *links;
    struct link *link; /* NULL once it is lost */
    const struct template_handlers *handlers;
    void *owner;
    uint32_t size, live_count;
    struct python_process *workers[]; /* NULL where there is none */
};

struct template *template_find(const struct peer *peer, uint64_t group) {
    struct template *template;
    LIST_FOREACH(template, &peer->templates, entry) {
        if (template->group == group)
            break;
    }
    return template;
}

static void free_if_over(struct template *template) {
    if (template->peer || template->live_count > 0)
        return;
    link_close(template->link);
    free(template);
}

void template_close(struct template *template) {
    LIST_REMOVE(template, entry);
    template->peer = NULL;
    for (uint32_t i = 0; i < template->size; i++)
        python_process_stop(template->workers[i]);
    free_if_over(template);
}

void templates_send(const struct peer *peer, const struct message *message, int descriptor) {
    const struct template *template;
    LIST_FOREACH(template, &peer->templates, entry) {
        for (uint32_t i = 0; i < template->size; i++)
            python_process_send(template->workers[i], message, descriptor);
    }
}

/* ---- Its workers ---- */

static void on_worker_event(void *owner, const struct event *event) {
    const struct template *template = owner;
    template->handlers->event(template->owner, event);
}

/* The worker still counts while its death is handled, which may close the template. */
static void on_worker_ended(void *owner, uint32_t index, const struct event *death,
                            bool has_crashed) {
    struct template *template = owner;
    if (template->peer && has_crashed) {
        corelane_error warning;
        error_set(&warning, CORELANE_CRASHED, "Python worker %" PRIu32 " %s%s%s", index,
                  death->text, death->doing ? " in " : "", death->doing ?: "");
        peer_warn(template->peer, warning.message);
    }
    template->workers[index] = NULL;
    template->handlers->event(template->owner, death);
    template->live_count--;
    free_if_over(template);
}

corelane_status template_fork(struct template *template, const struct action *fork,
                              struct python_process **worker, corelane_error *err) {
    static const struct python_process_handlers handlers = {on_worker_event, on_worker_ended};
    if (!template->link)
        return fail(err, CORELANE_SYSTEM, "there is no connection to the process that forks it");
    int socket;
    TRY(python_process_open(template->links, fork, &handlers, template, worker, &socket, err));
    template->workers[fork->place.index] = *worker;
    template->live_count++;
    link_send(template->link, &(struct message){MESSAGE_FORK, .fork.index = fork->place.index},
              socket);
    return CORELANE_OK;
}

/* ---- Its socket ---- */

static void on_forked(struct template *template, const struct fork_news *news) {
    struct python_process *worker = template->workers[news->index];
    const struct peer *peer = template->peer;
    int handle = news->has_handle ? link_take_descriptor(template->link) : -1;
    /* A client that we cannot see has other numbers for its processes than we do. */
    if (python_process_forked(worker, news, handle, peer && peer->pid > 0) && peer)
        template->handlers->forked(template->owner, peer, worker);
}

static void on_message(void *owner, const struct message *message) {
    struct template *template = owner;
    const struct fork_news *news = &message->fork;
    if ((message->type != MESSAGE_FORKED && message->type != MESSAGE_EXITED) ||
        news->index >= template->size)
        link_break(template->link, CORELANE_INVALID,
                   "it sent a message that templates do not send");
    else if (message->type == MESSAGE_EXITED)
        python_process_exited(template->workers[news->index], news);
    else
        on_forked(template, news);
}

static void on_broken(void *owner, const corelane_error *why) {
    (void)why;
    struct template *template = owner;
    link_close(template->link);
    template->link = NULL;
    for (uint32_t i = 0; i < template->size; i++)
        python_process_lose_template(template->workers[i]);
    if (template->peer)
        template->handlers->event(
            template->owner,
            &(struct event){EVENT_GROUP_LOST, .client = template->peer->number,
                            .id = template->group,
                            .text = "the process that forks its Python workers ended"});
}

void template_open(struct peer *peer, const struct group_request *request, struct links *links,
                   int socket, const struct template_handlers *handlers, void *owner) {
    static const struct link_handlers link_handlers = {on_message, on_broken,
                                                       .takes_descriptors = true};
    struct template *template =
        must_alloc(1, sizeof *template + request->size * sizeof(struct python_process *));
    *template = (struct template){peer,           .group = request->id,
                                  .links = links, .handlers = handlers,
                                  .owner = owner, .size = request->size};
    if (socket >= 0)
        template->link = link_open(links, socket, &link_handlers, template);
    LIST_INSERT_HEAD(&peer->templates, template, entry);
}

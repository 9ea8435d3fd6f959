#include "scheduler/template.h"

#include <stdlib.h>
#include <unistd.h>

#include "scheduler/python_process.h"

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

void template_forget_worker(struct template *template, uint32_t index) {
    template->workers[index] = NULL;
    template->live_count--;
    free_if_over(template);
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
        python_process_forked(template->workers[news->index], news,
                              news->has_handle ? link_take_descriptor(template->link) : -1);
}

static void on_broken(void *owner, const corelane_error *why) {
    (void)why;
    struct template *template = owner;
    link_close(template->link);
    template->link = NULL;
    if (template->peer)
        coordinator_step(
            template->coordinator,
            &(struct event){EVENT_GROUP_LOST, .client = template->peer->number,
                            .id = template->group,
                            .text = "the process that forks its Python workers ended"});
}

void template_open(struct peer *peer, const struct group_request *request, int socket) {
    static const struct link_handlers handlers = {on_message, on_broken, .takes_descriptors = true};
    struct coordinator *coordinator = peer->coordinator;
    struct template *template =
        must_alloc(1, sizeof *template + request->size * sizeof(struct python_process *));
    *template = (struct template){coordinator, peer, .group = request->id, .size = request->size};
    if (socket >= 0)
        template->link = link_open(&coordinator->links, socket, &handlers, template);
    LIST_INSERT_HEAD(&peer->templates, template, entry);
    coordinator_step(coordinator,
                     &(struct event){EVENT_OPEN_GROUP, .client = peer->number, .group = request});
}

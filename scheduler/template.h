/* A template is a process that a Python client has forked. At our request it forks that client's
 * Python workers, and it reaps them. It ends when we close its socket. */
#pragma once

#include "scheduler/coordinator.h"

/* It is freed once its client has closed it and its workers have ended. */
struct template {
    struct coordinator *coordinator;
    struct peer *peer; /* NULL once it is closed */
    LIST_ENTRY(template) entry;
    uint64_t group;
    struct link *link; /* NULL once it is lost */
    uint32_t size, live_count;
    struct python_process *workers[]; /* NULL where there is none */
};

/* Takes the socket, which is -1 if it was lost on its way. */
void template_open(struct peer *peer, const struct group_request *request, int socket);
struct template *template_find(const struct peer *peer, uint64_t group);
void template_close(struct template *template);
void template_forget_worker(struct template *template, uint32_t index);

/* To each of the client's Python workers. */
void templates_send(const struct peer *peer, const struct message *message, int descriptor);

/* A client, as the I/O layer knows it. */
#pragma once

#include "scheduler/link.h"
#include "scheduler/watch.h"

struct peer {
    struct coordinator *coordinator;
    uint32_t number;
    struct link *link;
    pid_t pid;
    struct watch *watch;
    LIST_HEAD(, template) templates;
    bool has_joined; /* the core knows of it */
};

static inline void peer_warn(const struct peer *peer, const char *text) {
    link_send(peer->link, &(struct message){MESSAGE_WARNING, .text = text}, -1);
}

/* A channel on the event loop. Messages are queued, and written together at the end of a turn. */
#pragma once

#include <sys/queue.h>
#include <uv.h>

#include "proto/message.h"

struct link;

struct link_handlers {
    /* The message lives until the handler returns. */
    void (*message)(void *owner, const struct message *message);
    /* The peer is gone or sent nonsense. Called once, and the owner must close the link. */
    void (*broken)(void *owner, const corelane_error *why);
    bool takes_descriptors;
};

/* All of a loop's links. */
struct links {
    uv_loop_t *loop;
    msgpack_zone zone;
    TAILQ_HEAD(, link) unflushed;
};

void links_init(struct links *links, uv_loop_t *loop);
void links_flush(struct links *links);
void links_free(struct links *links);

/* Takes the socket. */
struct link *link_open(struct links *links, int socket, const struct link_handlers *handlers,
                       void *owner);

/* A failure surfaces later, through `broken`. `descriptor` is -1 or is duplicated. */
void link_send(struct link *link, const struct message *message, int descriptor);

/* The descriptor that came with the message in hand, now the caller's, or -1. */
int link_take_descriptor(struct link *link);

/* Breaks the link at the end of this turn. */
void link_break(struct link *link, corelane_status status, const char *reason);

/* Handles everything that the peer has sent so far. */
void link_drain(struct link *link);

/* Sends what is queued, waiting for as long as that takes. */
void link_flush_now(struct link *link);

/* No handler is called afterwards. Accepts NULL. */
void link_close(struct link *link);

#include "scheduler/link.h"

#include <poll.h>
#include <stdlib.h>

#include "scheduler/core/alloc.h"

/* A peer that lets this much go unread has stopped reading. */
#define MAX_UNSENT_BYTES ((size_t)1 << 30)

struct link {
    uv_poll_t poll;
    struct links *links;
    struct channel channel;
    const struct link_handlers *handlers;
    void *owner;
    TAILQ_ENTRY(link) entry;
    bool is_listed, is_closed, waits_to_write;
    corelane_error failure;
};

void links_init(struct links *links, uv_loop_t *loop) {
    links->loop = loop;
    must_have(msgpack_zone_init(&links->zone, ZONE_CHUNK_BYTES) ? links : NULL);
    TAILQ_INIT(&links->unflushed);
}

void links_free(struct links *links) {
    msgpack_zone_destroy(&links->zone);
}

static void set_listed(struct link *link, bool is_listed) {
    if (is_listed && !link->is_listed)
        TAILQ_INSERT_TAIL(&link->links->unflushed, link, entry);
    if (!is_listed && link->is_listed)
        TAILQ_REMOVE(&link->links->unflushed, link, entry);
    link->is_listed = is_listed;
}

static bool is_healthy(const struct link *link) {
    return !link->is_closed && link->failure.status == CORELANE_OK;
}

/* Returns whether there may be more to read. */
static bool read_once(struct link *link) {
    corelane_error err;
    corelane_status status = channel_fill(&link->channel, false, &err);
    if (status == CORELANE_AGAIN)
        return false;
    struct message message;
    while (status == CORELANE_OK && is_healthy(link)) {
        status = message_next(&link->channel, &link->links->zone, &message, &err);
        if (status == CORELANE_OK)
            link->handlers->message(link->owner, &message);
    }
    if (status != CORELANE_AGAIN && is_healthy(link)) {
        link->failure = err;
        set_listed(link, true);
    }
    return is_healthy(link);
}

static void on_poll(uv_poll_t *poll, int error, int events) {
    struct link *link = poll->data;
    if (error < 0) {
        link_drain(link);
        link_break(link, CORELANE_CLOSED, "the connection was reset");
        return;
    }
    if (events & UV_WRITABLE)
        set_listed(link, true);
    if (events & UV_READABLE)
        read_once(link);
}

struct link *link_open(struct links *links, int socket, const struct link_handlers *handlers,
                       void *owner) {
    struct link *link = must_alloc(1, sizeof *link);
    *link = (struct link){.links = links,
                          .channel = {socket, handlers->takes_descriptors},
                          .handlers = handlers,
                          .owner = owner};
    CHECK(uv_poll_init(links->loop, &link->poll, socket) == 0);
    link->poll.data = link;
    uv_poll_start(&link->poll, UV_READABLE, on_poll);
    return link;
}

void link_send(struct link *link, const struct message *message, int descriptor) {
    if (!is_healthy(link))
        return;
    corelane_status status = message_queue(&link->channel, message, descriptor, &link->failure);
    if (channel_unsent_bytes(&link->channel) > MAX_UNSENT_BYTES)
        link_break(link, CORELANE_INVALID, "it stopped reading its results");
    if (status != CORELANE_OK || !link->waits_to_write)
        set_listed(link, true);
}

int link_take_descriptor(struct link *link) {
    return channel_take_descriptor(&link->channel);
}

void link_break(struct link *link, corelane_status status, const char *reason) {
    if (!is_healthy(link))
        return;
    error_set(&link->failure, status, "%s", reason);
    set_listed(link, true);
}

void link_drain(struct link *link) {
    while (is_healthy(link) && read_once(link))
        continue;
}

void link_flush_now(struct link *link) {
    struct pollfd writable = {link->channel.socket, POLLOUT, 0};
    while (channel_flush(&link->channel, false, NULL) == CORELANE_AGAIN)
        poll(&writable, 1, -1);
}

void links_flush(struct links *links) {
    for (struct link *link; (link = TAILQ_FIRST(&links->unflushed));) {
        set_listed(link, false);
        corelane_error err;
        corelane_status status = channel_flush(&link->channel, false, &err);
        if (status != CORELANE_OK && status != CORELANE_AGAIN && is_healthy(link)) {
            /* A peer that has gone may have left its last messages behind. */
            link_drain(link);
            link->failure = err;
        }
        if (!is_healthy(link)) {
            link->handlers->broken(link->owner, &link->failure);
            CHECK(link->is_closed);
        } else if (link->waits_to_write != (status == CORELANE_AGAIN)) {
            link->waits_to_write = status == CORELANE_AGAIN;
            uv_poll_start(&link->poll, UV_READABLE | (link->waits_to_write ? UV_WRITABLE : 0),
                          on_poll);
        }
    }
}

static void on_closed(uv_handle_t *handle) {
    struct link *link = handle->data;
    channel_close(&link->channel);
    free(link);
}

void link_close(struct link *link) {
    if (!link)
        return;
    link->is_closed = true;
    set_listed(link, false);
    uv_close((uv_handle_t *)&link->poll, on_closed);
}

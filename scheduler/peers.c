/* Clients: their hello, their requests and their departure. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "scheduler/template.h"

void peers_warn(struct coordinator *coordinator, const char *format, ...) {
    char text[CORELANE_MESSAGE_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    /* Only the owner hears it: a worker's words may be about any client's job. */
    if (coordinator->peers[OWNER])
        link_send(coordinator->peers[OWNER]->link, &(struct message){MESSAGE_WARNING, .text = text},
                  -1);
}

void peers_warn_once(struct coordinator *coordinator, const char *text) {
    if (json_object_get(coordinator->warned, text))
        return;
    json_object_set_new_nocheck(coordinator->warned, text, json_null());
    peers_warn(coordinator, "%s", text);
}

void peer_close(struct peer *peer) {
    if (!peer)
        return;
    struct coordinator *coordinator = peer->coordinator;
    for (size_t i = 0; i < coordinator->segment_count; i++)
        if (coordinator->segments[i].peer == peer)
            coordinator->segments[i].peer = NULL;
    if (peer->has_joined)
        coordinator_step(coordinator, &(struct event){EVENT_CLIENT_LEFT, .client = peer->number});
    while (!LIST_EMPTY(&peer->templates))
        template_close(LIST_FIRST(&peer->templates));
    coordinator->peers[peer->number] = NULL;
    link_close(peer->link);
    watch_stop(peer->watch);
    free(peer);
}

void peer_welcome(struct peer *peer, const corelane_error *failure) {
    struct coordinator *coordinator = peer->coordinator;
    struct message message = {MESSAGE_WELCOME, .welcome.version = PROTOCOL_VERSION};
    struct welcome *welcome = &message.welcome;
    if (failure) {
        welcome->outcome = (struct outcome){failure->status, failure->message};
    } else {
        welcome->workers = coordinator->layout.lane_count;
        for (int lane = 0; lane < welcome->workers; lane++)
            welcome->threads += coordinator->layout.lanes[lane].threads;
        welcome->plan_json = coordinator->plan_json;
        welcome->operations_json = coordinator->operations_json;
        welcome->worker_json = coordinator->worker_json;
    }
    link_send(peer->link, &message, -1);
    if (!failure && coordinator->core) {
        peer->has_joined = true;
        coordinator_step(coordinator, &(struct event){EVENT_CLIENT_JOINED, .client = peer->number,
                                                      .is_guest = peer->number != OWNER});
    } else if (peer->number == OWNER) {
        link_flush_now(peer->link);
        coordinator_stop(coordinator);
    } else {
        link_break(peer->link, CORELANE_INVALID, failure ? failure->message : "it came too early");
    }
}

/* A guest that means to keep within some cores or memory must hear that it does not. */
static void warn_of_unused_limits(struct peer *peer, const struct layout_request *layout) {
    static const char text[] = "this program has joined a server, whose cores and memory hold in "
                               "place of those that it asked for; unset CORELANE_SOCKET to have a "
                               "pool of its own";
    if (layout->cores || layout->cpus || layout->share_count > 1 || layout->memory_bytes)
        link_send(peer->link, &(struct message){MESSAGE_WARNING, .text = text}, -1);
}

static void on_hello(struct peer *peer, const struct hello *hello) {
    struct coordinator *coordinator = peer->coordinator;
    corelane_error err = {0};
    if (hello->version != PROTOCOL_VERSION)
        error_set(&err, CORELANE_INVALID,
                  "the library speaks protocol %" PRIu32 " but the coordinator speaks %d",
                  hello->version, PROTOCOL_VERSION);
    else if (peer->number != OWNER && hello->plugin_count > 0)
        error_set(&err, CORELANE_INVALID, "a server's plug-ins are chosen when it starts");
    else if (peer->number == OWNER && coordinator_start(coordinator, hello, &err) == CORELANE_OK &&
             !hello->is_plan_only)
        return; /* the welcome waits for the workers */
    if (peer->number != OWNER)
        warn_of_unused_limits(peer, &hello->layout);
    peer_welcome(peer, err.status == CORELANE_OK ? NULL : &err);
}

/* The segment may have been dropped since the client asked. */
static void send_segment_again(struct peer *peer, uint32_t number) {
    const struct coordinator *coordinator = peer->coordinator;
    if (number >= coordinator->segment_count || coordinator->segments[number].peer != peer)
        return;
    struct message notice = coordinator_segment_message(coordinator, number);
    link_send(peer->link, &notice, coordinator->segments[number].descriptor);
}

static void close_group(struct peer *peer, uint64_t id) {
    coordinator_step(peer->coordinator,
                     &(struct event){EVENT_CLOSE_GROUP, .client = peer->number, .id = id});
    struct template *template = template_find(peer, id);
    if (template)
        template_close(template);
}

static void on_message(void *owner, const struct message *message) {
    struct peer *peer = owner;
    struct coordinator *coordinator = peer->coordinator;
    if (!peer->has_joined) {
        if (message->type == MESSAGE_HELLO && (peer->number != OWNER || !coordinator->core))
            on_hello(peer, &message->hello);
        else
            link_break(peer->link, CORELANE_INVALID, "it did not start with a hello");
        return;
    }
    struct event event = {.client = peer->number};
    if (message->type == MESSAGE_SUBMIT) {
        event.kind = EVENT_SUBMIT;
        event.submit = &message->submit;
    } else if (message->type == MESSAGE_RELEASE || message->type == MESSAGE_CANCEL) {
        event.kind = message->type == MESSAGE_RELEASE ? EVENT_RELEASE : EVENT_CANCEL;
        event.id = message->id;
    } else if (message->type == MESSAGE_FORGET) {
        event.kind = EVENT_FORGET;
        event.id = message->id;
    } else if (message->type == MESSAGE_STUCK) {
        event.kind = EVENT_STUCK;
        event.stall = &message->stall;
    } else if (message->type == MESSAGE_ASK_STATUS) {
        char *json = status_json(coordinator);
        link_send(peer->link, &(struct message){MESSAGE_STATUS, .text = json}, -1);
        free(json);
        return;
    } else if (message->type == MESSAGE_ASK_SEGMENT) {
        send_segment_again(peer, message->segment.segment);
        return;
    } else if (message->type == MESSAGE_OPEN_GROUP) {
        template_open(peer, &message->group, link_take_descriptor(peer->link));
        return;
    } else if (message->type == MESSAGE_CLOSE_GROUP) {
        close_group(peer, message->id);
        return;
    } else {
        link_break(peer->link, CORELANE_INVALID, "it sent a message that clients do not send");
        return;
    }
    coordinator_step(coordinator, &event);
}

static void on_broken(void *owner, const corelane_error *why) {
    struct peer *peer = owner;
    if (peer->number == OWNER) {
        fprintf(stderr, "%s\n", why->message);
        coordinator_stop(peer->coordinator);
        return;
    }
    if (why->status != CORELANE_CLOSED)
        peers_warn(peer->coordinator, "dropped the client with process id %d: %s", (int)peer->pid,
                   why->message);
    peer_close(peer);
}

static void on_exit_of_program(void *owner) {
    struct peer *peer = owner;
    link_drain(peer->link);
    link_break(peer->link, CORELANE_CLOSED, "the program ended");
}

/* The socket is new, so the one small message fits in its buffer. */
static void turn_away(struct coordinator *coordinator, int socket, pid_t pid) {
    corelane_error why;
    error_set(&why, CORELANE_BUSY, "the server has %d clients, which is its limit",
              CORE_MAX_CLIENTS - 1);
    peers_warn(coordinator, "turned process %d away: %s", (int)pid, why.message);
    struct message refusal = {MESSAGE_WELCOME, .welcome.version = PROTOCOL_VERSION,
                              .welcome.outcome = {why.status, why.message}};
    struct channel channel = {.socket = socket};
    if (message_queue(&channel, &refusal, -1, NULL) == CORELANE_OK)
        channel_flush(&channel, false, NULL);
    channel_close(&channel);
}

void peer_open(struct coordinator *coordinator, int socket, pid_t pid) {
    static const struct link_handlers handlers = {on_message, on_broken, .takes_descriptors = true};
    uint32_t number = 0;
    while (number < CORE_MAX_CLIENTS && coordinator->peers[number])
        number++;
    if (number == CORE_MAX_CLIENTS) {
        turn_away(coordinator, socket, pid);
        return;
    }
    struct peer *peer = must_alloc(1, sizeof *peer);
    *peer = (struct peer){.coordinator = coordinator, .number = number, .pid = pid};
    peer->link = link_open(&coordinator->links, socket, &handlers, peer);
    peer->watch = watch_start(&coordinator->loop, pid, on_exit_of_program, peer);
    coordinator->peers[number] = peer;
}

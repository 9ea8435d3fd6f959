#include "scheduler/requests.h"

#include <stdio.h>
#include <stdlib.h>

#include "scheduler/listener.h"
#include "scheduler/status.h"
#include "scheduler/template.h"

/* A guest that means to keep within some cores or memory must hear that it does not. */
static void warn_of_unused_limits(struct peer *peer, const struct layout_request *layout) {
    static const char text[] = "this program has joined a server, whose cores and memory hold in "
                               "place of those that it asked for; unset CORELANE_SOCKET to have a "
                               "pool of its own";
    if (layout->cores || layout->cpus || layout->share_count > 1 || layout->memory_bytes)
        peer_warn(peer, text);
}

static void on_caller(void *coordinator, int socket, pid_t pid) {
    requests_accept(coordinator, socket, pid);
}

static corelane_status open_pool(struct coordinator *coordinator, const struct hello *hello,
                                 corelane_error *err) {
    TRY(coordinator_plan(coordinator, hello, err));
    if (hello->is_plan_only)
        return CORELANE_OK;
    if (hello->listen_path)
        TRY(listener_open(&coordinator->loop, hello->listen_path, on_caller, coordinator,
                          &coordinator->listener, err));
    return coordinator_start(coordinator, hello, err);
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
    else if (peer->number == OWNER && open_pool(coordinator, hello, &err) == CORELANE_OK &&
             !hello->is_plan_only)
        return; /* the welcome waits for the workers */
    if (peer->number != OWNER)
        warn_of_unused_limits(peer, &hello->layout);
    coordinator_welcome(peer, err.status == CORELANE_OK ? NULL : &err);
}

/* The segment may have been dropped since the client asked. */
static void send_segment_again(struct peer *peer, uint32_t number) {
    const struct segment_table *segments = &peer->coordinator->segments;
    if (number >= segments->count || segments->items[number].peer != peer)
        return;
    struct message notice = segment_table_notice(segments, number);
    link_send(peer->link, &notice, segments->items[number].descriptor);
}

static void send_status(struct peer *peer) {
    char *json = status_json(peer->coordinator);
    link_send(peer->link, &(struct message){MESSAGE_STATUS, .text = json}, -1);
    free(json);
}

static void report(struct peer *peer, struct event event) {
    event.client = peer->number;
    coordinator_step(peer->coordinator, &event);
}

static void close_group(struct peer *peer, uint64_t id) {
    report(peer, (struct event){EVENT_CLOSE_GROUP, .id = id});
    struct template *template = template_find(peer, id);
    if (template)
        template_close(template);
}

static void on_request(struct peer *peer, const struct message *message) {
    if (message->type == MESSAGE_SUBMIT)
        report(peer, (struct event){EVENT_SUBMIT, .submit = &message->submit});
    else if (message->type == MESSAGE_RELEASE)
        report(peer, (struct event){EVENT_RELEASE, .id = message->id});
    else if (message->type == MESSAGE_CANCEL)
        report(peer, (struct event){EVENT_CANCEL, .id = message->id});
    else if (message->type == MESSAGE_FORGET)
        report(peer, (struct event){EVENT_FORGET, .id = message->id});
    else if (message->type == MESSAGE_STUCK)
        report(peer, (struct event){EVENT_STUCK, .stall = &message->stall});
    else if (message->type == MESSAGE_ASK_STATUS)
        send_status(peer);
    else if (message->type == MESSAGE_ASK_SEGMENT)
        send_segment_again(peer, message->segment.segment);
    else if (message->type == MESSAGE_OPEN_GROUP)
        coordinator_open_group(peer, &message->group, link_take_descriptor(peer->link));
    else if (message->type == MESSAGE_CLOSE_GROUP)
        close_group(peer, message->id);
    else
        link_break(peer->link, CORELANE_INVALID, "it sent a message that clients do not send");
}

static void on_message(void *owner, const struct message *message) {
    struct peer *peer = owner;
    if (peer->has_joined)
        on_request(peer, message);
    else if (message->type == MESSAGE_HELLO && (peer->number != OWNER || !peer->coordinator->core))
        on_hello(peer, &message->hello);
    else
        link_break(peer->link, CORELANE_INVALID, "it did not start with a hello");
}

static void on_broken(void *owner, const corelane_error *why) {
    struct peer *peer = owner;
    if (peer->number == OWNER) {
        fprintf(stderr, "%s\n", why->message);
        coordinator_stop(peer->coordinator);
        return;
    }
    if (why->status != CORELANE_CLOSED)
        coordinator_warn(peer->coordinator, "dropped the client with process id %d: %s",
                         (int)peer->pid, why->message);
    coordinator_drop_peer(peer);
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
    coordinator_warn(coordinator, "turned process %d away: %s", (int)pid, why.message);
    struct message refusal = {MESSAGE_WELCOME, .welcome.version = PROTOCOL_VERSION,
                              .welcome.outcome = {why.status, why.message}};
    struct channel channel = {.socket = socket};
    if (message_queue(&channel, &refusal, -1, NULL) == CORELANE_OK)
        channel_flush(&channel, false, NULL);
    channel_close(&channel);
}

void requests_accept(struct coordinator *coordinator, int socket, pid_t pid) {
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

#include "scheduler/core/actions.h"

struct action *core_emit(struct core *core, enum action_kind kind) {
    struct actions *out = core->out;
    out->items = must_grow(out->items, out->count, &out->capacity, sizeof *out->items);
    out->items[out->count] = (struct action){.kind = kind};
    return &out->items[out->count++];
}

struct message *core_tell_client(struct core *core, const struct client *client,
                                 enum message_type type) {
    struct action *action = core_emit(core, ACTION_TELL_CLIENT);
    action->client = client->number;
    action->message.type = type;
    return &action->message;
}

struct message *core_tell_lane(struct core *core, const struct lane *lane, enum message_type type) {
    struct action *action = core_emit(core, ACTION_TELL_LANE);
    action->lane = lane->number;
    action->message.type = type;
    return &action->message;
}

void core_evict(struct core *core, const struct client *client, const char *reason) {
    struct action *action = core_emit(core, ACTION_EVICT_CLIENT);
    action->client = client->number;
    action->message.text = reason;
}

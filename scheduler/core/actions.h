/* What one step of the core asks the I/O layer to do. */
#pragma once

#include "scheduler/core/state.h"

/* Adds an action for the caller to fill in, before it adds the next. */
struct action *core_emit(struct core *core, enum action_kind kind);

/* Each gives the message to fill in. */
struct message *core_tell_client(struct core *core, const struct client *client,
                                 enum message_type type);
struct message *core_tell_lane(struct core *core, const struct lane *lane, enum message_type type);

/* For a client that broke the protocol. `reason` must outlive the step. */
void core_evict(struct core *core, const struct client *client, const char *reason);

/* Asks for an EVENT_TICK no later than this. */
static inline void core_wake_at(struct core *core, uint64_t when_ns) {
    core->deadline_ns = min_u64(core->deadline_ns, when_ns);
}

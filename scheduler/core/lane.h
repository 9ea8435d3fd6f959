/* A worker's state, the list that it waits in, and the deadlines of what it has in hand. */
#pragma once

#include "scheduler/core/state.h"

/* A lane with less than this queued may be given more, so short jobs share writes and wake-ups. */
#define OPEN_LANE_NS (2500 * NS_PER_US)

/* Busy, but not for long. */
bool lane_is_open(const struct lane *lane);

/* Also moves it to the right place in the right list, even if the state is the same. */
void lane_set_state(struct core *core, struct lane *lane, enum lane_state state);

void lane_kill(struct core *core, struct lane *lane);
bool lane_is_overdue(struct lane *lane, uint64_t now_ns);

/* Gives the workers that run the job a short time to answer, before they are killed. */
void lanes_recall(struct core *core, struct job *job);

/* Kills the workers that are overdue, and asks for a tick at the next deadline. */
void lanes_check_deadlines(struct core *core);

/* More memory for a running job. It is granted or refused at once, and a job that is refused gives
 * everything back before it waits. So no job waits for memory while it holds some. */
#pragma once

#include "scheduler/core/state.h"

/* Answers at once, unless a segment has to be made first. */
void grant_ask(struct core *core, struct lane *lane, const struct memory_request *request);

/* Answers the open request once its segment has been made, or will not be. Call it before any job
 * starts, so that no other takes the segment first. */
void grant_resume(struct core *core);

/* A group is the Python workers of one template. They belong to one client, and each stays on the
 * lane that it was given. */
#pragma once

#include "scheduler/core/state.h"

/* NULL unless it is open. */
struct group *group_find(const struct client *client, uint64_t id);

void group_open(struct core *core, struct client *client, const struct group_request *request);
void group_close(struct core *core, struct group *group);

/* Stops its workers and fails its jobs. The first reason holds. */
__attribute__((format(printf, 4, 5))) void
group_end(struct core *core, struct group *group, corelane_status status, const char *format, ...);

/* Has a dead worker forked again, or else ends its group. */
void group_replace(struct core *core, struct lane *worker, const struct event *death);

/* Frees the client's closed groups that have no job or worker left. */
void groups_forget_closed(struct core *core, struct client *client);

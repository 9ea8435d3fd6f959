/* The way to a coordinator: starting one, or joining a server. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "proto/error.h"

/* A coordinator that we started. Its pid is 0 if there is none. */
struct child {
    pid_t pid;
    int printed; /* its standard error */
};

/* Finds a helper program beside the library, or where CORELANE_COORDINATOR or CORELANE_WORKER say.
 */
enum helper { HELPER_COORDINATOR, HELPER_WORKER };
corelane_status launch_find_helper(enum helper helper, char path[PATH_MAX], corelane_error *err);

corelane_status launch_coordinator(struct child *child, int *socket, corelane_error *err);
corelane_status launch_join(const char *path, int *socket, corelane_error *err);

/* Gives a coordinator whose socket has closed a moment to end, and then kills it. Reap it next. */
void launch_abandon(const struct child *child);

/* Waits for a coordinator whose socket has closed, and says how it ended in `how`, if not NULL. */
void launch_reap(struct child *child, corelane_error *how);

/* Takes a descriptor that has just been made, or -1, and moves it above those that the host's
 * standard streams and our helpers' fixed descriptors may use. Returns -1 on failure. */
int descriptor_lift(int descriptor);

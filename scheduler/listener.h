/* The Unix socket at which this user's other programs join. */
#pragma once

#include <uv.h>

#include "proto/error.h"

struct listener;

/* It takes the caller's socket. */
typedef void listener_handler(void *owner, int socket, pid_t pid);

/* Callers wait until it is started. */
corelane_status listener_open(uv_loop_t *loop, const char *path, listener_handler *on_caller,
                              void *owner, struct listener **opened, corelane_error *err);

/* Both accept NULL. Closing removes the socket's file. */
void listener_start(struct listener *listener);
void listener_close(struct listener *listener);

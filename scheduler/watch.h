/* Notices the end of a program that is not our child. Its socket is not enough, because children
 * that it forked keep that open. */
#pragma once

#include <uv.h>

#include "proto/os.h"

/* Calls `on_exit` at most once. */
struct watch *watch_start(uv_loop_t *loop, pid_t pid, void (*on_exit)(void *owner), void *owner);
/* The same, and it takes the process over. */
struct watch *watch_process(uv_loop_t *loop, struct os_process process,
                            void (*on_exit)(void *owner), void *owner);
void watch_stop(struct watch *watch);

/* Notices the end of a program that is not our child. Its socket is not enough, because children
 * that it forked keep that open. */
#pragma once

#include <uv.h>

/* Calls `on_exit` at most once. */
struct watch *watch_start(uv_loop_t *loop, pid_t pid, void (*on_exit)(void *owner), void *owner);
void watch_stop(struct watch *watch);

/* A worker's one pool of compute threads. corelane_plugin.h declares how to run tasks on it. */
#pragma once

#include "corelane_plugin.h"

#define THREADS_MAX 1024

/* Makes a pool of `count` threads, the caller being thread 0. The others inherit its CPU mask.
 * With `cpus` (`count` of them, or NULL) each thread is also bound to its own; a failed bind is
 * ignored here. Idle threads spin briefly, then sleep. */
corelane_status threads_create(int count, const int *cpus, corelane_threads **threads,
                               corelane_error *err);
void threads_destroy(corelane_threads *threads);

/* `threads`, or NULL if work that takes one core about `cost_ns` is too small to gain from them. */
corelane_threads *threads_for_cost(corelane_threads *threads, double cost_ns);

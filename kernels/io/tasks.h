/* Parallel tasks that can fail. */
#pragma once

#include "corelane_plugin.h"

typedef corelane_status fallible_task_fn(void *context, int64_t index, int thread,
                                         corelane_error *err);

/* Like corelane_parallel. Gives the failure with the lowest index, and may skip later tasks. */
corelane_status tasks_run(corelane_threads *threads, int64_t count, fallible_task_fn *task,
                          void *context, corelane_error *err);

#include "kernels/io/tasks.h"

#include <pthread.h>
#include <stdatomic.h>

struct fallible_tasks {
    fallible_task_fn *task;
    void *context;
    pthread_mutex_t lock;
    atomic_llong failed_index;
    corelane_status status;
    corelane_error *err;
};

static void run_task(void *context, int64_t index, int thread) {
    struct fallible_tasks *tasks = context;
    if (index > atomic_load(&tasks->failed_index))
        return;
    corelane_error err;
    corelane_status status = tasks->task(tasks->context, index, thread, &err);
    if (status == CORELANE_OK)
        return;
    pthread_mutex_lock(&tasks->lock);
    if (index < atomic_load(&tasks->failed_index)) {
        atomic_store(&tasks->failed_index, index);
        tasks->status = status;
        if (tasks->err)
            *tasks->err = err;
    }
    pthread_mutex_unlock(&tasks->lock);
}

corelane_status tasks_run(corelane_threads *threads, int64_t count, fallible_task_fn *task,
                          void *context, corelane_error *err) {
    struct fallible_tasks tasks = {task,  context,     PTHREAD_MUTEX_INITIALIZER,
                                   count, CORELANE_OK, err};
    corelane_parallel(threads, count, run_task, &tasks);
    return tasks.status;
}

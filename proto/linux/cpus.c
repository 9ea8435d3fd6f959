/* Where threads run, where their memory comes from, and how they sleep. */
#include <dirent.h>
#include <errno.h>
#include <linux/futex.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/clock.h"
#include "proto/os.h"

/* The kernel refuses a mask of nodes that is longer than a page. */
#define NODE_MASK_BITS 8192UL

const char *os_back_end(void) {
    return "linux";
}

bool os_can_pin(void) {
    return true;
}

bool os_pin_thread(pthread_t thread, const struct os_set *cpus) {
    int error = pthread_setaffinity_np(thread, sizeof cpus->words, (const cpu_set_t *)cpus->words);
    errno = error ?: errno;
    return error == 0;
}

static bool pin_task(pid_t task, const struct os_set *cpus) {
    return sched_setaffinity(task, sizeof cpus->words, (const cpu_set_t *)cpus->words) == 0;
}

/* Linux pins one thread at a time. One that has ended meanwhile needs nothing. */
bool os_pin_process(pid_t pid, const struct os_set *cpus) {
    if (!pin_task(pid, cpus))
        return false;
    char path[32] = "/proc/self/task";
    if (pid != 0)
        snprintf(path, sizeof path, "/proc/%d/task", (int)pid);
    DIR *tasks = opendir(path);
    if (!tasks)
        return true;
    for (const struct dirent *entry; (entry = readdir(tasks));) {
        pid_t task = (pid_t)strtol(entry->d_name, NULL, 10);
        if (task > 0)
            pin_task(task, cpus);
    }
    closedir(tasks);
    return true;
}

/* The mode for several nodes needs Linux 5.15. Without it, first touch from pinned cores does the
 * same. */
void os_prefer_nodes(const struct os_set *nodes) {
    enum { PREFER_MANY = 5 };
    syscall(SYS_set_mempolicy, os_set_count(nodes) == 1 ? MPOL_PREFERRED : PREFER_MANY,
            nodes->words, NODE_MASK_BITS);
}

bool os_require_nodes(const struct os_set *nodes) {
    return syscall(SYS_set_mempolicy, MPOL_BIND, nodes->words, NODE_MASK_BITS) == 0;
}

void os_word_wait(atomic_uint *word, unsigned seen) {
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
}

void os_word_wake(atomic_uint *word, int thread_count) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, thread_count, NULL, NULL, 0);
}

void os_condition_init(pthread_cond_t *condition) {
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

void os_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline_ns) {
    struct timespec deadline = {(time_t)(deadline_ns / NS_PER_S), (long)(deadline_ns % NS_PER_S)};
    pthread_cond_timedwait(condition, mutex, &deadline);
}

/* How threads start and sleep. */
#include "proto/posix/threads.h"

#include <errno.h>
#include <signal.h>

#include "proto/clock.h"
#include "proto/os.h"

#define BACKGROUND_STACK_BYTES (512 << 10)

bool background_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument) {
    pthread_attr_t attributes;
    sigset_t all, own;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, BACKGROUND_STACK_BYTES);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &own);
    int error = pthread_create(thread, &attributes, run, argument);
    if (error == EINVAL) /* the program's thread-local variables need more */
        error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &own, NULL);
    pthread_attr_destroy(&attributes);
    errno = error ?: errno;
    return error == 0;
}

/* A worker waits on only two words, so one condition serves them all. */
static pthread_mutex_t word_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t word_changed = PTHREAD_COND_INITIALIZER;

void os_word_wait(atomic_uint *word, unsigned seen) {
    pthread_mutex_lock(&word_mutex);
    if (atomic_load(word) == seen)
        pthread_cond_wait(&word_changed, &word_mutex);
    pthread_mutex_unlock(&word_mutex);
}

void os_word_wake(atomic_uint *word, int thread_count) {
    (void)word, (void)thread_count;
    pthread_mutex_lock(&word_mutex);
    pthread_cond_broadcast(&word_changed);
    pthread_mutex_unlock(&word_mutex);
}

void os_condition_init(pthread_cond_t *condition) {
    pthread_cond_init(condition, NULL);
}

/* macOS times a condition only by the clock of the day. */
void os_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline_ns) {
    uint64_t now_ns = clock_now_ns();
    if (deadline_ns <= now_ns)
        return;
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    uint64_t end_ns = (uint64_t)end.tv_nsec + (deadline_ns - now_ns);
    end.tv_sec += (time_t)(end_ns / NS_PER_S);
    end.tv_nsec = (long)(end_ns % NS_PER_S);
    pthread_cond_timedwait(condition, mutex, &end);
}

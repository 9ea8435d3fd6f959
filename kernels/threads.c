#include "kernels/threads.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "proto/clock.h"
#include "proto/error.h"
#include "proto/os.h"

/* Long enough to bridge the gap between two steps of a chain, short enough to be no load. */
#define SPIN_NS (50 * NS_PER_US)
/* Waking a sleeping thread costs some tens of microseconds. */
#define MIN_PARALLEL_NS 100e3

struct helper_thread {
    corelane_threads *pool;
    pthread_t thread;
    int index;
};

/* A word that threads can wait on, and how many of them sleep. */
struct signal {
    _Alignas(64) atomic_uint value;
    atomic_uint sleepers;
};

struct corelane_threads {
    struct signal round; /* odd while helpers may join the current tasks */
    struct signal busy;  /* helpers that have joined */
    _Alignas(64) atomic_llong next;
    _Alignas(64) corelane_task_fn *task;
    void *context;
    int64_t task_count;
    atomic_bool is_stopping;
    int count;
    struct helper_thread helpers[THREADS_MAX];
};

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void signal_wait_change(struct signal *signal, unsigned seen) {
    uint64_t until_ns = clock_now_ns() + SPIN_NS;
    while (atomic_load(&signal->value) == seen) {
        relax();
        if (clock_now_ns() < until_ns)
            continue;
        atomic_fetch_add(&signal->sleepers, 1);
        os_word_wait(&signal->value, seen);
        atomic_fetch_sub(&signal->sleepers, 1);
    }
}

static void signal_wake(struct signal *signal, int64_t count) {
    if (atomic_load(&signal->sleepers) > 0)
        os_word_wake(&signal->value, (int)(count < THREADS_MAX ? count : THREADS_MAX));
}

static void run_tasks(corelane_threads *pool, int thread) {
    for (int64_t index; (index = atomic_fetch_add(&pool->next, 1)) < pool->task_count;)
        pool->task(pool->context, index, thread);
}

/* A helper that wakes late finds the round closed, so the caller never waits for a sleeper. */
static void *helper_main(void *argument) {
    const struct helper_thread *helper = argument;
    corelane_threads *pool = helper->pool;
    for (unsigned seen = 0;;) {
        signal_wait_change(&pool->round, seen);
        seen = atomic_load(&pool->round.value);
        if (atomic_load(&pool->is_stopping))
            return NULL;
        if (seen % 2 == 0)
            continue;
        atomic_fetch_add(&pool->busy.value, 1);
        if (atomic_load(&pool->round.value) == seen)
            run_tasks(pool, helper->index);
        if (atomic_fetch_sub(&pool->busy.value, 1) == 1)
            signal_wake(&pool->busy, 1);
    }
}

void corelane_parallel(corelane_threads *threads, int64_t count, corelane_task_fn *task,
                       void *context) {
    if (corelane_threads_count(threads) == 1 || count <= 1) {
        for (int64_t index = 0; index < count; index++)
            task(context, index, 0);
        return;
    }
    CHECK(atomic_load(&threads->round.value) % 2 == 0);
    threads->task = task;
    threads->context = context;
    threads->task_count = count;
    atomic_store(&threads->next, 0);
    atomic_fetch_add(&threads->round.value, 1);
    signal_wake(&threads->round, count - 1);
    run_tasks(threads, 0);
    atomic_fetch_add(&threads->round.value, 1);
    for (unsigned busy; (busy = atomic_load(&threads->busy.value)) > 0;)
        signal_wait_change(&threads->busy, busy);
}

int corelane_threads_count(const corelane_threads *threads) {
    return threads ? threads->count : 1;
}

corelane_threads *threads_for_cost(corelane_threads *threads, double cost_ns) {
    return cost_ns < MIN_PARALLEL_NS ? NULL : threads;
}

static void bind_thread(pthread_t thread, int cpu) {
    struct os_set only = {{0}};
    os_set_add(&only, cpu);
    os_pin_thread(thread, &only);
}

corelane_status threads_create(int count, const int *cpus, corelane_threads **threads,
                               corelane_error *err) {
    CHECK(count >= 1 && count <= THREADS_MAX);
    corelane_threads *pool = aligned_alloc(_Alignof(corelane_threads), sizeof *pool);
    if (!pool)
        return fail_memory(err);
    *pool = (corelane_threads){.count = 1};
    for (; pool->count < count; pool->count++) {
        struct helper_thread *helper = &pool->helpers[pool->count];
        *helper = (struct helper_thread){.pool = pool, .index = pool->count};
        int error = pthread_create(&helper->thread, NULL, helper_main, helper);
        if (error != 0) {
            int number = pool->count + 1;
            threads_destroy(pool);
            errno = error;
            return fail_errno(err, CORELANE_SYSTEM, "cannot start thread %d of %d", number, count);
        }
        if (cpus)
            bind_thread(helper->thread, cpus[helper->index]);
    }
    if (cpus)
        bind_thread(pthread_self(), cpus[0]);
    *threads = pool;
    return CORELANE_OK;
}

void threads_destroy(corelane_threads *threads) {
    if (!threads)
        return;
    atomic_store(&threads->is_stopping, true);
    atomic_fetch_add(&threads->round.value, 2);
    signal_wake(&threads->round, THREADS_MAX);
    for (int i = 1; i < threads->count; i++)
        pthread_join(threads->helpers[i].thread, NULL);
    free(threads);
}

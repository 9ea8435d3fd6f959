/* The fork witness is a roll in shared memory. Each fork by a process that it covers takes a place
 * in it, which the child fills with its number before it runs anything else. A process that calls
 * exec stays on the roll until it ends. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

#include "proto/common/common.h"
#include "proto/os.h"

/* After more forks than this, or one that failed, the children are never found gone. */
#define ROLL_PLACES 4000

struct roll {
    atomic_size_t count;
    _Atomic pid_t pids[ROLL_PLACES]; /* 0 while the fork is under way */
};

struct witness {
    LIST_ENTRY(witness) link;
    struct roll *roll;
    size_t place; /* of this process's fork that is under way */
    pid_t opener;
    bool covers_us;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
/* Those that this process's forks must sign: the inherited ones, and those not yet armed. */
static LIST_HEAD(, witness) covering;

static void take_places(void) {
    pthread_mutex_lock(&mutex);
    for (struct witness *each = LIST_FIRST(&covering); each; each = LIST_NEXT(each, link))
        each->place = atomic_fetch_add(&each->roll->count, 1);
}

static void unlock(void) {
    pthread_mutex_unlock(&mutex);
}

static void sign_rolls(void) {
    for (struct witness *each = LIST_FIRST(&covering); each; each = LIST_NEXT(each, link))
        if (each->place < ROLL_PLACES)
            each->roll->pids[each->place] = getpid();
    unlock();
}

static bool has_handlers;

static void add_handlers(void) {
    has_handlers = pthread_atfork(take_places, unlock, sign_rolls) == 0;
}

struct os_fork_witness os_fork_witness_open(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_handlers);
    struct witness *witness = has_handlers ? calloc(1, sizeof *witness) : NULL;
    if (!witness ||
        !(witness->roll = map_pages(-1, 0, sizeof *witness->roll, MAP_SHARED | MAP_ANONYMOUS))) {
        free(witness);
        return (struct os_fork_witness){-1, NULL};
    }
    witness->opener = getpid();
    witness->covers_us = true;
    pthread_mutex_lock(&mutex);
    LIST_INSERT_HEAD(&covering, witness, link);
    unlock();
    return (struct os_fork_witness){-1, witness};
}

void os_fork_witness_arm(struct os_fork_witness *handle) {
    struct witness *witness = handle->mapping;
    if (!witness || !witness->covers_us)
        return;
    pthread_mutex_lock(&mutex);
    LIST_REMOVE(witness, link);
    witness->covers_us = false;
    unlock();
}

/* A process takes its child's place before it can end, so the count is read after each check. */
bool os_fork_witness_is_gone(const struct os_fork_witness *handle) {
    const struct witness *witness = handle->mapping;
    if (!witness || witness->covers_us)
        return false;
    for (size_t i = 0; i < witness->roll->count; i++)
        if (i == ROLL_PLACES || witness->roll->pids[i] == 0 ||
            !pid_has_ended(witness->roll->pids[i]))
            return false;
    return true;
}

void os_fork_witness_close(struct os_fork_witness *handle) {
    struct witness *witness = handle->mapping;
    if (witness && (witness->opener == getpid() || !witness->covers_us)) {
        os_fork_witness_arm(handle);
        munmap(witness->roll, sizeof *witness->roll);
        free(witness);
    }
    handle->mapping = NULL;
}

/* Shared and private memory. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "proto/common/common.h"
#include "proto/integers.h"
#include "proto/os.h"

#define FIXED_NAMES 4
#define MAX_NAME_TRIES 64
#define NAME_BYTES 32 /* the most that macOS takes, with the end */

/* The name lasts for two calls. All of a user's programs try the same names, and remove each one
 * that they try, so a name whose maker was killed between the two goes with the next segment. That
 * does a live maker no harm, since it has its descriptor and nobody else ever opens the name.
 * Random names follow, in case another user has taken the fixed ones. */
static int open_and_unlink(void) {
    for (unsigned tries = 0; tries < MAX_NAME_TRIES; tries++) {
        unsigned number = tries;
        if (tries >= FIXED_NAMES && getentropy(&number, sizeof number) != 0)
            return -1;
        char name[NAME_BYTES];
        snprintf(name, sizeof name, "/corelane-%x-%x", (unsigned)geteuid(), number);
        int descriptor = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
        if (descriptor < 0 && errno != EEXIST)
            return -1;
        shm_unlink(name);
        if (descriptor >= 0)
            return descriptor;
    }
    errno = EEXIST;
    return -1;
}

/* On Linux the pages lie in /dev/shm, which a container may keep small. Touching one that does not
 * fit there is fatal. */
static bool has_room(int descriptor, uint64_t bytes) {
    struct statvfs space;
    if (fstatvfs(descriptor, &space) != 0 || space.f_blocks == 0 ||
        bytes <= (uint64_t)space.f_bavail * space.f_frsize)
        return true;
    errno = ENOSPC;
    return false;
}

int os_shared_create(uint64_t bytes) {
    int descriptor = open_and_unlink();
    if (descriptor >= 0 &&
        (!has_room(descriptor, bytes) || ftruncate(descriptor, (off_t)bytes) != 0))
        close_and_forget(&descriptor);
    return descriptor;
}

void *os_shared_map(int descriptor, uint64_t offset, uint64_t bytes) {
    return map_pages(descriptor, offset, bytes, MAP_SHARED);
}

void *os_private_resize(void *base, size_t old_bytes, size_t bytes) {
    size_t kept = round_up(bytes, (uint64_t)sysconf(_SC_PAGESIZE));
    if (base && bytes <= old_bytes)
        return kept >= old_bytes || munmap((char *)base + kept, old_bytes - kept) == 0 ? base
                                                                                       : NULL;
    void *grown = map_pages(-1, 0, bytes, MAP_PRIVATE | MAP_ANONYMOUS);
    if (grown && base) {
        memcpy(grown, base, old_bytes);
        munmap(base, old_bytes);
    }
    return grown;
}

#include "proto/leftovers.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/integers.h"

static struct leftovers *own;

void leftovers_keep_in(struct leftovers *list) {
    own = list;
}

void leftovers_note(const char *path) {
    if (!own)
        return;
    size_t bytes = strlen(path) + 1, at = atomic_fetch_add(&own->used_bytes, bytes);
    if (at + bytes <= sizeof own->paths)
        memcpy(own->paths + at, path, bytes);
}

void leftovers_forget(void) {
    if (own)
        own->used_bytes = 0;
}

static void remove_if_abandoned(const char *path, bool waits_for_lock) {
    const char *slash = strrchr(path, '/');
    if (fnmatch(".corelane-*.part", slash ? slash + 1 : path, 0) != 0)
        return;
    int file = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0)
        return;
    struct stat opened, named;
    int lock = waits_for_lock ? LOCK_EX : LOCK_EX | LOCK_NB;
    bool has_writer = flock(file, lock) != 0 && errno == EWOULDBLOCK;
    if (!has_writer && fstat(file, &opened) == 0 && lstat(path, &named) == 0 &&
        opened.st_ino == named.st_ino)
        unlink(path);
    close(file);
}

/* The worker may have died in the middle of a path. */
static void remove_listed(const struct leftovers *list, bool waits_for_locks) {
    size_t bytes = min_u64(list->used_bytes, sizeof list->paths);
    const char *end = list->paths + bytes;
    for (const char *path = list->paths, *path_end;
         (path_end = memchr(path, '\0', (size_t)(end - path))); path = path_end + 1)
        remove_if_abandoned(path, waits_for_locks);
}

void leftovers_remove(const struct leftovers *list) {
    remove_listed(list, false);
}

/* The child is an orphan as soon as the worker's threads begin to exit, which may be before the
 * last of them has closed its files. */
void leftovers_remove_own(void) {
    if (own)
        remove_listed(own, true);
}

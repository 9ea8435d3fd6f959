/* Whether a process waits, computes or has ended. These are read often, so they avoid stdio. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/common/common.h"
#include "proto/os.h"

static bool read_start(const char *path, char *text, size_t bytes) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    ssize_t count = read(file, text, bytes - 1);
    close(file);
    text[count > 0 ? count : 0] = '\0';
    return count > 0;
}

/* The columns from the state on, or NULL. The name before them may hold anything. */
static const char *read_state(pid_t pid, char *text, size_t bytes) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    const char *name_end = read_start(path, text, bytes) ? strrchr(text, ')') : NULL;
    return name_end && strlen(name_end) > 2 ? name_end + 2 : NULL;
}

bool os_process_is_asleep(pid_t pid) {
    char text[128];
    const char *state = read_state(pid, text, sizeof text);
    return state && *state != 'R';
}

/* In a container, orphans go to its first process, which may be the user's program and reap none.
 * The state is only the main thread's, so the others must have ended too. */
bool pid_has_ended(pid_t pid) {
    enum { STATE = 3, THREAD_COUNT = 20 }; /* as proc(5) numbers the columns */
    char text[512];
    const char *at = read_state(pid, text, sizeof text);
    if (!at || *at != 'Z')
        return pid_is_gone(pid);
    for (int column = STATE; at && column < THREAD_COUNT; column++)
        at = strchr(at + 1, ' ');
    return at && strtol(at, NULL, 10) <= 1;
}

bool os_thread_queued_ns(uint64_t *ns) {
    char text[96];
    const char *second =
        read_start("/proc/thread-self/schedstat", text, sizeof text) ? strchr(text, ' ') : NULL;
    if (second)
        *ns = strtoull(second, NULL, 10);
    return second != NULL;
}

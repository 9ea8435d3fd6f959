/* Whether a process waits or computes. These are read often, so they avoid stdio. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

bool os_process_is_asleep(pid_t pid) {
    char path[64], text[128];
    snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    const char *name_end = read_start(path, text, sizeof text) ? strrchr(text, ')') : NULL;
    return name_end && strlen(name_end) > 2 && name_end[2] != 'R';
}

bool os_thread_queued_ns(uint64_t *ns) {
    char text[96];
    const char *second =
        read_start("/proc/thread-self/schedstat", text, sizeof text) ? strchr(text, ' ') : NULL;
    if (second)
        *ns = strtoull(second, NULL, 10);
    return second != NULL;
}

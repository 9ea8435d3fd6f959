/* The helpers of common.h, and the calls of os.h that are the same in both back ends. */
#include "proto/common/common.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/os.h"

void close_and_forget(int *descriptor) {
    int error = errno;
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
    errno = error;
}

void close_listed_from(const char *folder, int first) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor >= first && descriptor != dirfd(listing))
            close(descriptor);
    }
    closedir(listing);
}

int os_descriptor_lift(int descriptor, int lowest) {
    if (descriptor < 0 || descriptor >= lowest)
        return descriptor;
    int lifted = fcntl(descriptor, F_DUPFD_CLOEXEC, lowest);
    close_and_forget(&descriptor);
    return lifted;
}

int descriptor_in_folder(const char *folder, const char *path, const char **rest) {
    if (strncmp(path, folder, strlen(folder)) != 0)
        return -1;
    const char *digits = path + strlen(folder);
    *rest = digits + strspn(digits, "0123456789");
    bool is_number = *rest > digits && *rest - digits < 10 && (!**rest || **rest == '/');
    return is_number ? (int)strtol(digits, NULL, 10) : -1;
}

void *map_pages(int descriptor, uint64_t offset, size_t bytes, int flags) {
    void *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, descriptor, (off_t)offset);
    return base == MAP_FAILED ? NULL : base;
}

bool pid_signal(pid_t pid, int signal) {
    if (pid > 0) /* to kill(), the other numbers mean whole groups */
        return kill(pid, signal) == 0;
    errno = ESRCH;
    return false;
}

bool pid_is_gone(pid_t pid) {
    return !pid_signal(pid, 0) && errno == ESRCH;
}

void os_process_close(struct os_process *process) {
    close_and_forget(&process->descriptor);
    process->pid = 0;
}

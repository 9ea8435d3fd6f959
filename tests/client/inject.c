/* A preloaded library that fails one call in one of our programs.
 *
 * FAIL_PROGRAM names the program, FAIL_KIND the family of calls and FAIL_AT which of them, from 1.
 * The failure creates the file FAIL_MARKER, and happens only if that is new. Allocations count only
 * when our code, or a library that holds our own data, asks for them.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#pragma GCC visibility push(default)

static const char *armed_kind, *marker;
static long calls_left;

__attribute__((constructor)) static void arm(void) {
    const char *program = getenv("FAIL_PROGRAM"), *at = getenv("FAIL_AT");
    if (!program || !at || strcmp(program, program_invocation_short_name) != 0)
        return;
    marker = getenv("FAIL_MARKER");
    calls_left = strtol(at, NULL, 10);
    armed_kind = getenv("FAIL_KIND");
}

static bool is_ours(const void *caller) {
    Dl_info object;
    const char *slash = dladdr(caller, &object) ? strrchr(object.dli_fname, '/') : NULL;
    return slash &&
           (strstr(slash, "corelane") || strstr(slash, "msgpack") || strstr(slash, "yaml"));
}

static bool fails(const char *kind, const void *caller, int error) {
    if (!armed_kind || strcmp(kind, armed_kind) != 0 || (caller && !is_ours(caller)) ||
        --calls_left != 0)
        return false;
    int file = open(marker, O_CREAT | O_EXCL | O_WRONLY, 0600);
    if (file >= 0)
        close(file);
    errno = error;
    return file >= 0;
}

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))
#define FAILS_TO_ALLOCATE() fails("allocate", __builtin_return_address(0), ENOMEM)

/* dlsym allocates, so these go to glibc by its own names. */
void *glibc_malloc(size_t) __asm__("__libc_malloc");
void *glibc_calloc(size_t, size_t) __asm__("__libc_calloc");
void *glibc_realloc(void *, size_t) __asm__("__libc_realloc");

void *malloc(size_t bytes) {
    return FAILS_TO_ALLOCATE() ? NULL : glibc_malloc(bytes);
}

void *calloc(size_t count, size_t bytes) {
    return FAILS_TO_ALLOCATE() ? NULL : glibc_calloc(count, bytes);
}

void *realloc(void *memory, size_t bytes) {
    return FAILS_TO_ALLOCATE() ? NULL : glibc_realloc(memory, bytes);
}

char *strdup(const char *text) {
    return FAILS_TO_ALLOCATE() ? NULL : REAL(strdup)(text);
}

void *mmap(void *at, size_t bytes, int protection, int flags, int file, off_t offset) {
    return FAILS_TO_ALLOCATE() ? MAP_FAILED
                               : REAL(mmap64)(at, bytes, protection, flags, file, offset);
}

int memfd_create(const char *name, unsigned flags) {
    return FAILS_TO_ALLOCATE() ? -1 : REAL(memfd_create)(name, flags);
}

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) {
    return fails("spawn", NULL, EAGAIN)
               ? EAGAIN
               : REAL(posix_spawn)(pid, path, actions, attributes, argv, envp);
}

pid_t fork(void) {
    return fails("spawn", NULL, EAGAIN) ? -1 : REAL(fork)();
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                   void *argument) {
    return fails("spawn", NULL, EAGAIN) ? EAGAIN
                                        : REAL(pthread_create)(thread, attributes, start, argument);
}

int socketpair(int domain, int type, int protocol, int ends[2]) {
    return fails("spawn", NULL, EMFILE) ? -1 : REAL(socketpair)(domain, type, protocol, ends);
}

ssize_t sendmsg(int socket, const struct msghdr *message, int flags) {
    return fails("write", NULL, ENOBUFS) ? -1 : REAL(sendmsg)(socket, message, flags);
}

ssize_t write(int file, const void *data, size_t bytes) {
    return fails("write", __builtin_return_address(0), ENOSPC) ? -1
                                                               : REAL(write)(file, data, bytes);
}

ssize_t pwrite(int file, const void *data, size_t bytes, off_t offset) {
    return fails("write", NULL, ENOSPC) ? -1 : REAL(pwrite64)(file, data, bytes, offset);
}

/* Every bind fails, as in a sandbox that forbids it. */
int sched_setaffinity(pid_t pid, size_t bytes, const cpu_set_t *cpus) {
    if (!armed_kind || strcmp(armed_kind, "bind") != 0)
        return REAL(sched_setaffinity)(pid, bytes, cpus);
    errno = EPERM;
    return -1;
}

/* What corelane needs from the operating system, where systems differ. No other source names a
 * call, a header or a path that only one system has.
 *
 * There are two back ends: linux/, and the portable one in posix/. Both use common/. For what POSIX
 * has no call at all, each system has a system.c, which serves either back end.
 *
 * A call that fails returns -1, NULL or false, and sets errno. Every descriptor is close-on-exec,
 * and is the caller's to close. Where a comment says what happens if the system lacks something,
 * callers cope with that, so a back end may do just the same. All calls are thread-safe. */
#pragma once

#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/types.h>

/* "linux" or "portable". */
const char *os_back_end(void);

/* ---- CPUs and NUMA nodes ---- */

#define OS_SET_CAPACITY 16384
#define OS_SET_WORD_BITS (8 * sizeof(unsigned long))

/* A set of the system's numbers for CPUs, or for nodes. Starts as zero. */
struct os_set {
    unsigned long words[OS_SET_CAPACITY / OS_SET_WORD_BITS];
};

/* A number that does not fit is left out. */
static inline void os_set_add(struct os_set *set, int64_t number) {
    if (number >= 0 && number < OS_SET_CAPACITY)
        set->words[(size_t)number / OS_SET_WORD_BITS] |= 1UL << (size_t)number % OS_SET_WORD_BITS;
}

static inline bool os_set_has(const struct os_set *set, int64_t number) {
    return number >= 0 && number < OS_SET_CAPACITY &&
           (set->words[(size_t)number / OS_SET_WORD_BITS] >> (size_t)number % OS_SET_WORD_BITS & 1);
}

static inline int os_set_count(const struct os_set *set) {
    int count = 0;
    for (size_t i = 0; i < OS_SET_CAPACITY / OS_SET_WORD_BITS; i++)
        count += __builtin_popcountl(set->words[i]);
    return count;
}

/* The CPUs that a process may run on; for a `pid` of 0, those of the calling thread. It fails
 * with ENOTSUP on a system that has no such masks. */
bool os_allowed_cpus(pid_t pid, struct os_set *cpus);

bool os_can_pin(void);
/* These keep one of our threads, or all the threads of a process (0 for this one), on the CPUs.
 * Threads and children that start later inherit that. They fail unless os_can_pin. */
bool os_pin_thread(pthread_t thread, const struct os_set *cpus);
bool os_pin_process(pid_t pid, const struct os_set *cpus);

/* Both hold for the calling thread and those that it starts. The first is a hint, so a full node
 * spills to the others. After the second, memory comes from these nodes or not at all. */
void os_prefer_nodes(const struct os_set *nodes);
bool os_require_nodes(const struct os_set *nodes);

/* ---- Waiting ---- */

/* Sleeps while the word holds `seen`, until another thread of this process wakes it. It may also
 * return early. */
void os_word_wait(atomic_uint *word, unsigned seen);
void os_word_wake(atomic_uint *word, int thread_count);

/* A condition variable, and a wait on it until a time of clock_now_ns. It may return early. */
void os_condition_init(pthread_cond_t *condition);
void os_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline_ns);

/* ---- Memory ---- */

/* Shared memory with no name, which can only be mapped. Where the system allows it, nobody can
 * change its size, so that a peer cannot cause SIGBUS. */
int os_shared_create(uint64_t bytes);
/* Maps a part of it to read and write, out of core dumps if it can. munmap undoes it. */
void *os_shared_map(int descriptor, uint64_t offset, uint64_t bytes);
/* These give whole pages of it back to the system, in every process, and their contents are lost.
 * Where the system lacks that, pages go back only when all of it is unmapped and closed. */
void os_shared_discard(int descriptor, uint64_t offset, uint64_t bytes);
void os_shared_discard_mapped(void *address, uint64_t bytes);

/* Maps private memory, in huge pages where it can, or resizes what an earlier call gave. That keeps
 * its contents and may move; on failure it stays as it was. munmap undoes it. */
void *os_private_resize(void *base, size_t old_bytes, size_t bytes);

/* Asks malloc to keep up to this much freed memory for reuse, however large the pieces. */
void os_heap_keep(int bytes);

/* A heap that has grown much since the last call has free pieces that are too small to be reused.
 * This gives their pages back, except for `kept_bytes` at the top. `*end` starts as 0, and keeps
 * where the heap ended. */
void os_heap_drop_outgrown(uintptr_t *end, int kept_bytes);

/* ---- Processes ---- */

/* Any process of this user: it need not be our child. */
struct os_process {
    pid_t pid;
    /* Becomes readable when the process has ended, and never stands for a later process with the
     * same number. If it is -1, as on an old kernel, ask os_process_has_ended from time to time. */
    int descriptor;
};

struct os_process os_process_open(pid_t pid);
void os_process_close(struct os_process *process);
/* Fails with ESRCH once the process is gone. */
bool os_process_signal(const struct os_process *process, int signal);
/* Does not wait. A process has ended even if its parent has not reaped it yet. */
bool os_process_has_ended(const struct os_process *process);

/* Has this process killed soon after its parent ends. On Linux, the end of the thread that forked
 * it is enough. A parent that has ended already is missed, so a child must also notice that its
 * socket closes. Children that it forks do not inherit this. After such a kill, the portable back
 * end calls `clean_up`, unless it is NULL, in a short-lived child. */
bool os_die_with_parent(void (*clean_up)(void));

struct os_process_info {
    pid_t parent;
    bool has_terminal;
    uint64_t mapped_bytes; /* what `ulimit -v` counts */
};

/* These fail if there is no such process, or if the system does not show it here. */
bool os_process_info(pid_t pid, struct os_process_info *info);
bool os_process_name(pid_t pid, char *name, size_t name_bytes);
/* The time that all its threads have spent computing, without its children's. */
bool os_process_cpu_ns(pid_t pid, uint64_t *ns);
/* Its resident memory, with each shared page divided among those that map it; 0 if unknown. */
uint64_t os_process_memory_bytes(pid_t pid);

/* Whether its main thread is neither on a CPU nor waiting for one. False if that is not known. */
bool os_process_is_asleep(pid_t pid);
/* The time for which the calling thread has been ready to run while others had its CPUs. */
bool os_thread_queued_ns(uint64_t *ns);

/* The file of the running program, for the caller to free. */
char *os_program_path(void);
/* Calls `visit` with the path of each shared library that this process has loaded. */
void os_list_libraries(void (*visit)(const char *path, void *context), void *context);

/* A flag that is true here and false in a child of fork(). Where the system lacks that, it is
 * always false, or NULL. */
bool *os_unforked_flag_create(void);
void os_unforked_flag_destroy(bool *flag);

/* Tells when the child of one fork, and the children that it forked, have all exited or called
 * exec, whatever descriptors they closed. The parent opens it before the fork and arms it after.
 * They may be found gone late, or never, but not early. */
struct os_fork_witness {
    int descriptor;
    void *mapping;
};

struct os_fork_witness os_fork_witness_open(void);
void os_fork_witness_arm(struct os_fork_witness *witness);
bool os_fork_witness_is_gone(const struct os_fork_witness *witness);
/* A child that closes its copy still counts. */
void os_fork_witness_close(struct os_fork_witness *witness);

/* ---- Descriptors and files ---- */

/* Closes `first` and every descriptor above it. */
void os_close_from(int first);
/* The same for a program about to be spawned, which must also do it for itself, since this does
 * nothing where the C library lacks it. Returns an error number, as posix_spawn's calls do. */
int os_spawn_close_from(posix_spawn_file_actions_t *actions, int first);

/* Takes a descriptor that has just been made, or -1, and moves it to `lowest` or above. */
int os_descriptor_lift(int descriptor, int lowest);

/* These make Unix stream sockets and pipes. Where the system marks them close-on-exec only in a
 * second call, a program that another thread starts at that moment inherits them. */
int os_socket_open(void);
int os_socket_accept(int listener);
bool os_socket_pair(int ends[2]);
bool os_pipe_open(int ends[2], bool may_block);

/* Like sendmsg and recvmsg, but with no SIGPIPE. To send without blocking, the socket must
 * also be in non-blocking mode. That fails with EAGAIN while the socket is full. */
ssize_t os_socket_send(int socket, const struct msghdr *message, bool may_block);
ssize_t os_socket_receive(int socket, struct msghdr *message, bool may_block);

/* Who is at the other end of a Unix socket. `pid` is 0 if that cannot be seen from here. */
bool os_socket_peer(int socket, pid_t *pid, uid_t *user);

/* One descriptor to poll, which is readable while a socket is or while a flag is raised. It may
 * cost a thread. Neither descriptor is a standard stream's, and a forked child may close both. */
struct os_notifier {
    int descriptor, flag;
    bool is_raised;
    struct os_relay *relay;
};

/* The notifier stays where it is until it is closed. A failure leaves both descriptors at -1. */
bool os_notifier_open(struct os_notifier *notifier, int socket);
/* Call this after each read from the socket too, and from one thread at a time. */
void os_notifier_set(struct os_notifier *notifier, bool is_raised);
/* Shut the socket down before this, and close it afterwards. Takes descriptors of -1. */
void os_notifier_close(struct os_notifier *notifier);

/* An empty file to read and write, which is in no folder. `label` shows in diagnostic tools. */
int os_memory_file(const char *label);

/* A new file in the folder's file system that has no name, and so vanishes unless it is given one.
 * Many file systems lack that, but a missing folder always gives ENOENT. */
int os_unnamed_open(const char *folder);
bool os_unnamed_can_link(void);
/* Fails with EEXIST if the name is taken. */
bool os_unnamed_link(int descriptor, const char *path);

/* Gives each of two files or folders the other's name, in one step. Many file systems lack that. */
bool os_exchange_names(const char *one, const char *other);

#define OS_WALK_MAX_DEPTH 64

/* `name` is the file's path below the folder. */
typedef void os_file_fn(void *context, const char *name, const struct stat *status);

/* Visits each file below the folder, hidden ones too, in no fixed order. It follows links, but not
 * in circles. It passes over what it cannot read, and the folder `skip`, which may be NULL. */
void os_walk_files(const char *folder, const char *skip, os_file_fn *visit, void *context);

/* Visits the files of these names, which end with NULL, in each folder above this one, up to the
 * first that has none of them. A visited file's name starts with "../". */
void os_walk_above(const char *folder, const char *const *names, os_file_fn *visit, void *context);

/* A path FOLDER/#CHOICE that names no file chooses among what the folder holds, such as its series.
 * Gives the choice and the folder, which has room for PATH_MAX bytes; or else NULL. */
const char *os_path_choice(const char *path, char *folder);

/* The descriptor that a path such as /dev/fd/9/x starts from, or -1. `*rest` is what follows it. */
int os_path_descriptor(const char *path, const char **rest);

/* The name that an open file had last, in PATH_MAX bytes. Another file may have it by now. */
bool os_descriptor_name(int descriptor, char *name);

struct os_path {
    char text[64];
};

/* The path by which another process opens one of this process's descriptors. It is empty if the
 * system has no such paths. */
struct os_path os_descriptor_path(int descriptor);
/* For any other path that means something else in each process: gives the start that makes it mean
 * this process's everywhere, and the rest of the path. False for an ordinary path. */
bool os_path_is_own(const char *path, struct os_path *start, const char **rest);

/* ---- The machine ---- */

/* What a container or a batch system allows this process. Zero stands for no limit. */
struct os_limits {
    double quota_cores;
    char quota_group[1024]; /* the folder of the cgroup that sets the quota */
    uint64_t memory_bytes;
};

/* Reads the system's files under `root`, which is "" outside tests. */
struct os_limits os_read_limits(const char *root);

/* How many of the quota's periods have passed, and in how many the group used it up. */
struct os_throttling {
    int64_t periods, throttled_periods;
};

struct os_throttling os_read_throttling(const char *quota_group);

bool os_processor_model(char *model, size_t model_bytes);
/* How long these CPUs together have had nothing to run since the machine started; 0 if unknown. */
double os_idle_seconds(const struct os_set *cpus);

/* What the portable back end lacks. os.h says, for each call, how its callers cope. */
#include <errno.h>
#include <unistd.h>

#include "proto/os.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

static bool is_lacking(void) {
    errno = ENOTSUP;
    return false;
}

const char *os_back_end(void) {
    return "portable";
}

/* ---- Pinning ---- */

bool os_can_pin(void) {
    return false;
}

bool os_pin_thread(pthread_t thread, const struct os_set *cpus) {
    return is_lacking();
}

bool os_pin_process(pid_t pid, const struct os_set *cpus) {
    return is_lacking();
}

void os_prefer_nodes(const struct os_set *nodes) {
}

bool os_require_nodes(const struct os_set *nodes) {
    return is_lacking();
}

/* ---- Advice about memory ---- */

void os_shared_discard(int descriptor, uint64_t offset, uint64_t bytes) {
}

void os_shared_discard_mapped(void *address, uint64_t bytes) {
}

void os_heap_keep(int bytes) {
}

void os_heap_drop_outgrown(uintptr_t *end, int kept_bytes) {
}

bool *os_unforked_flag_create(void) {
    return NULL;
}

void os_unforked_flag_destroy(bool *flag) {
}

/* ---- Reports on processes and the machine ---- */

bool os_process_info(pid_t pid, struct os_process_info *info) {
    return is_lacking();
}

bool os_process_name(pid_t pid, char *name, size_t name_bytes) {
    return is_lacking();
}

uint64_t os_process_memory_bytes(pid_t pid) {
    return 0;
}

bool os_processor_model(char *model, size_t model_bytes) {
    return is_lacking();
}

double os_idle_seconds(const struct os_set *cpus) {
    return 0;
}

/* ---- Descriptors and files ---- */

int os_spawn_close_from(posix_spawn_file_actions_t *actions, int first) {
    return 0;
}

int os_unnamed_open(const char *folder) {
    if (access(folder, F_OK) == 0)
        errno = ENOTSUP;
    return -1;
}

bool os_unnamed_can_link(void) {
    return false;
}

bool os_unnamed_link(int descriptor, const char *path) {
    return is_lacking();
}

bool os_exchange_names(const char *one, const char *other) {
    return is_lacking();
}
/* NOLINTEND(misc-unused-parameters) */

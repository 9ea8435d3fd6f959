/* What the system says about another process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_info {
    pid_t parent;
    bool has_terminal;
    uint64_t mapped_bytes; /* what `ulimit -v` counts */
    double cpu_seconds;
};

/* False if there is no such process, or it cannot be seen from here. */
bool process_info_read(pid_t pid, struct process_info *info);

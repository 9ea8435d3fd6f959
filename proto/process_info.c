#include "proto/process_info.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The columns of /proc/PID/stat, numbered as in proc(5). The name before them may hold anything. */
enum { PARENT = 4, TERMINAL = 7, USER_TICKS = 14, SYSTEM_TICKS = 15, MAPPED_BYTES = 23 };

bool process_info_read(pid_t pid, struct process_info *info) {
    char text[1024];
    snprintf(text, sizeof text, "/proc/%d/stat", (int)pid);
    FILE *file = fopen(text, "re");
    if (!file)
        return false;
    char *at = fgets(text, sizeof text, file) ? strrchr(text, ')') : NULL;
    fclose(file);
    if (!at || strlen(at) < strlen(") S "))
        return false;
    at += strlen(") S ");
    long long columns[MAPPED_BYTES + 1];
    for (int i = PARENT; i <= MAPPED_BYTES; i++)
        columns[i] = strtoll(at, &at, 10);
    *info = (struct process_info){
        .parent = (pid_t)columns[PARENT],
        .has_terminal = columns[TERMINAL] != 0,
        .mapped_bytes = (uint64_t)columns[MAPPED_BYTES],
        .cpu_seconds =
            (double)(columns[USER_TICKS] + columns[SYSTEM_TICKS]) / (double)sysconf(_SC_CLK_TCK),
    };
    return true;
}

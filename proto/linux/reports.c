/* What the kernel's text files say about processes and the machine. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/os.h"

/* The value on the first line of the form "NAME value" or "NAME : value". */
static bool read_field(const char *path, const char *name, char *value, size_t value_bytes) {
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char line[512];
    size_t length = strlen(name), gap = 0;
    while (!gap && fgets(line, sizeof line, file))
        gap = strncmp(line, name, length) == 0 ? strspn(line + length, " \t:") : 0;
    fclose(file);
    if (gap)
        snprintf(value, value_bytes, "%.*s", (int)strcspn(line + length + gap, "\n"),
                 line + length + gap);
    return gap > 0;
}

static int64_t read_number(const char *path, const char *name) {
    char value[32];
    return read_field(path, name, value, sizeof value) ? strtoll(value, NULL, 10) : 0;
}

static struct os_path process_file(pid_t pid, const char *name) {
    struct os_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", (int)pid, name);
    return path;
}

bool os_process_info(pid_t pid, struct os_process_info *info) {
    /* The columns are numbered as in proc(5). The name before them may hold anything. */
    enum { PARENT = 4, TERMINAL = 7, MAPPED_BYTES = 23 };
    FILE *file = fopen(process_file(pid, "stat").text, "re");
    if (!file)
        return false;
    char text[1024];
    char *at = fgets(text, sizeof text, file) ? strrchr(text, ')') : NULL;
    fclose(file);
    if (!at || strlen(at) < strlen(") S "))
        return false;
    at += strlen(") S ");
    long long columns[MAPPED_BYTES + 1];
    for (int i = PARENT; i <= MAPPED_BYTES; i++)
        columns[i] = strtoll(at, &at, 10);
    *info = (struct os_process_info){.parent = (pid_t)columns[PARENT],
                                     .has_terminal = columns[TERMINAL] != 0,
                                     .mapped_bytes = (uint64_t)columns[MAPPED_BYTES]};
    return true;
}

bool os_process_name(pid_t pid, char *name, size_t name_bytes) {
    return read_field(process_file(pid, "status").text, "Name", name, name_bytes);
}

uint64_t os_process_memory_bytes(pid_t pid) {
    return (uint64_t)read_number(process_file(pid, "smaps_rollup").text, "Pss") * 1024;
}

bool os_processor_model(char *model, size_t model_bytes) {
    return read_field("/proc/cpuinfo", "model name", model, model_bytes);
}

double os_idle_seconds(const struct os_set *cpus) {
    enum { NUMBER, USER, NICE, SYSTEM, IDLE, IO_WAIT, COLUMNS };
    FILE *file = fopen("/proc/stat", "re");
    if (!file)
        return 0;
    int64_t ticks = 0;
    char line[512];
    while (fgets(line, sizeof line, file) && strncmp(line, "cpu", 3) == 0) {
        int64_t values[COLUMNS];
        char *at = line + 3;
        for (int i = 0; i < COLUMNS; i++)
            values[i] = strtoll(at, &at, 10);
        if (isdigit((unsigned char)line[3]) && os_set_has(cpus, values[NUMBER]))
            ticks += values[IDLE] + values[IO_WAIT];
    }
    fclose(file);
    return (double)ticks / (double)sysconf(_SC_CLK_TCK);
}

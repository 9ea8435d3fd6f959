/* CPU quotas and memory limits of cgroup v1 and v2. hwloc knows neither. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/os.h"

struct cgroup {
    char folder[PATH_MAX];
    size_t mount_length; /* ancestors end at this prefix of the folder */
};

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
        return NULL;
    return fopen(path, "re");
}

static bool list_has(const char *list, const char *word) {
    size_t length = strlen(word);
    for (const char *at = list; (at = strstr(at, word)); at += length)
        if ((at == list || at[-1] == ',') && (at[length] == ',' || at[length] == '\0'))
            return true;
    return false;
}

/* Returns the version of the hierarchy that has the controller, or 0. Lines are ID:NAMES:PATH. */
static int find_membership(const char *root, const char *controller, char path[PATH_MAX]) {
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file)
        return 0;
    int version = 0;
    char line[PATH_MAX];
    while (version != 1 && fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *names = strsep(&rest, ":");
        if (!rest || (names[0] && !list_has(names, controller)))
            continue;
        version = names[0] ? 1 : 2;
        snprintf(path, PATH_MAX, "%s", strsep(&rest, "\n"));
    }
    fclose(file);
    return version;
}

/* A container may see only a subtree, whose top the mount names. Outside it, that top is all that
 * we can read. */
static const char *path_below(const char *path, const char *top) {
    size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(path, top, length) != 0 || path[length] != '/' || strstr(path, "/.."))
        return "";
    return path[length + 1] ? path + length : "";
}

static bool find_cgroup(const char *root, const char *controller, struct cgroup *cgroup) {
    char path[PATH_MAX];
    int version = find_membership(root, controller, path);
    FILE *file = version ? open_in(root, "proc/self/mountinfo") : NULL;
    if (!file)
        return false;
    bool found = false;
    char *line = NULL;
    size_t line_bytes = 0;
    while (!found && getline(&line, &line_bytes, file) > 0) {
        char top[1024], mount[1024], type[16], options[256];
        const char *tail = strstr(line, " - cgroup");
        if (!tail || sscanf(tail, " - %15s %*s %255s", type, options) != 2 ||
            sscanf(line, "%*s %*s %*s %1023s %1023s", top, mount) != 2)
            continue;
        found = version == 2 ? strcmp(type, "cgroup2") == 0 : list_has(options, controller);
        cgroup->mount_length = strlen(root) + strlen(mount);
        snprintf(cgroup->folder, PATH_MAX, "%s%s%s", root, mount, path_below(path, top));
    }
    free(line);
    fclose(file);
    return found;
}

static bool go_to_parent(struct cgroup *cgroup) {
    char *slash = strrchr(cgroup->folder, '/');
    if (!slash || (size_t)(slash - cgroup->folder) < cgroup->mount_length)
        return false;
    *slash = '\0';
    return true;
}

/* The number in the given column. A missing file, "max" and -1 all give 0. */
static uint64_t read_number(const struct cgroup *cgroup, const char *name, int column) {
    FILE *file = open_in(cgroup->folder, name);
    if (!file)
        return 0;
    char line[64];
    char *at = fgets(line, sizeof line, file);
    fclose(file);
    long long value = 0;
    for (int i = 0; at && i <= column; i++)
        value = strtoll(at, &at, 10);
    return value > 0 ? (uint64_t)value : 0;
}

/* The number on the first line that starts with `start`, or 0. */
static uint64_t read_named(const char *folder, const char *name, const char *start) {
    FILE *file = open_in(folder, name);
    if (!file)
        return 0;
    uint64_t number = 0;
    for (char line[128]; !number && fgets(line, sizeof line, file);)
        if (strncmp(line, start, strlen(start)) == 0)
            number = strtoull(line + strlen(start), NULL, 10);
    fclose(file);
    return number;
}

static void tighten_quota(struct os_limits *limits, const struct cgroup *cgroup) {
    uint64_t quota = read_number(cgroup, "cpu.max", 0);
    uint64_t period = quota ? read_number(cgroup, "cpu.max", 1) : 0;
    if (!quota && (quota = read_number(cgroup, "cpu.cfs_quota_us", 0)))
        period = read_number(cgroup, "cpu.cfs_period_us", 0);
    if (!period)
        return;
    double cores = (double)quota / (double)period;
    if (limits->quota_cores == 0 || cores < limits->quota_cores) {
        limits->quota_cores = cores;
        snprintf(limits->quota_group, sizeof limits->quota_group, "%s", cgroup->folder);
    }
}

static void tighten_memory(struct os_limits *limits, const struct cgroup *cgroup) {
    /* Above memory.high nothing is killed, but every allocation stalls. The last, of v1, has the
     * limits of ancestors too, which a container cannot see. */
    const uint64_t found[] = {
        read_number(cgroup, "memory.max", 0), read_number(cgroup, "memory.high", 0),
        read_number(cgroup, "memory.limit_in_bytes", 0),
        read_named(cgroup->folder, "memory.stat", "hierarchical_memory_limit ")};
    for (size_t i = 0; i < sizeof found / sizeof *found; i++)
        if (found[i] && (limits->memory_bytes == 0 || found[i] < limits->memory_bytes))
            limits->memory_bytes = found[i];
}

struct os_limits os_read_limits(const char *root) {
    struct os_limits limits = {0};
    struct cgroup cgroup;
    for (bool more = find_cgroup(root, "cpu", &cgroup); more; more = go_to_parent(&cgroup))
        tighten_quota(&limits, &cgroup);
    for (bool more = find_cgroup(root, "memory", &cgroup); more; more = go_to_parent(&cgroup))
        tighten_memory(&limits, &cgroup);
    return limits;
}

struct os_throttling os_read_throttling(const char *quota_group) {
    return (struct os_throttling){(int64_t)read_named(quota_group, "cpu.stat", "nr_periods "),
                                  (int64_t)read_named(quota_group, "cpu.stat", "nr_throttled ")};
}

#include "drive.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_WORDS = 64, MAX_KEPT = 1 << 16 };

/* Reachable from here, and so no leak. */
static void *keep(void *memory) {
    __attribute__((used)) static void *kept[MAX_KEPT];
    static size_t count;
    require(memory && count < MAX_KEPT);
    kept[count++] = memory;
    return memory;
}

const char *format(const char *pattern, ...) {
    va_list values;
    char *text;
    va_start(values, pattern);
    int length = vasprintf(&text, pattern, values);
    va_end(values);
    require(length >= 0);
    return keep(text);
}

int enter_new_folder(void **state) {
    static int count;
    (void)state;
    const char *folder = temp_path(format("%d", count++));
    return mkdir(folder, 0777) || chdir(folder);
}

struct child cli_start(const char *const *words, int terminal) {
    const char *line[MAX_WORDS] = {getenv("CORELANE_COMMAND")};
    require(line[0]);
    for (size_t i = 0; words[i]; i++)
        line[i + 1] = words[i];
    struct child child = {0, memfd_create("out", MFD_CLOEXEC), memfd_create("err", MFD_CLOEXEC)};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, child.out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, terminal < 0 ? child.err : terminal, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
    require(posix_spawn(&child.pid, line[0], &actions, &attributes, (char *const *)line, environ) ==
            0);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return child;
}

static const char *read_and_close(int descriptor, size_t *count) {
    struct stat status;
    require(fstat(descriptor, &status) == 0);
    char *bytes = keep(calloc((size_t)status.st_size + 1, 1));
    require(pread(descriptor, bytes, (size_t)status.st_size, 0) == status.st_size);
    close(descriptor);
    if (count)
        *count = (size_t)status.st_size;
    return bytes;
}

struct outcome cli_finish(struct child child) {
    int status;
    require(waitpid(child.pid, &status, 0) == child.pid);
    return (struct outcome){WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status),
                            read_and_close(child.out, NULL), read_and_close(child.err, NULL)};
}

struct outcome expect_at(struct outcome outcome, int status, const char *text, const char *file,
                         int line) {
    if (outcome.status != status || !strstr(outcome.err, text) || strstr(outcome.err, "Sanitizer"))
        fail_test_at(file, line, "expected status %d and \"%s\", but got %d and:\n%s", status, text,
                     outcome.status, outcome.err);
    return outcome;
}

const json_t *parse_json(const char *text) {
    json_error_t problem;
    json_t *value = json_loads(text, 0, &problem);
    if (!value)
        fail_test("%s in: %s", problem.text, text);
    return keep(value);
}

const json_t *json_at(const json_t *value, const char *path) {
    for (const char *part = path; *part; part += *part == '/') {
        size_t length = strcspn(part, "/");
        value = json_is_array(value) ? json_array_get(value, strtoul(part, NULL, 10))
                                     : json_object_getn(value, part, length);
        part += length;
    }
    if (!value)
        fail_test("the JSON has no %s", path);
    return value;
}

int count_in(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static FILE *create(const char *path) {
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        mkdir(format("%.*s", (int)(slash - path), path), 0777);
    FILE *file = fopen(path, "wb");
    require(file);
    return file;
}

void write_bytes(const char *path, const void *bytes, size_t count) {
    FILE *file = create(path);
    fwrite(bytes, 1, count, file);
    require(fclose(file) == 0);
}

void write_text(const char *path, const char *text) {
    write_bytes(path, text, strlen(text));
}

const char *read_bytes(const char *path, size_t *count) {
    int descriptor = open(path, O_RDONLY);
    if (descriptor < 0)
        fail_test("%s is missing", path);
    return read_and_close(descriptor, count);
}

bool exists(const char *path) {
    return access(path, F_OK) == 0;
}

void wait_for_file(const char *path) {
    for (int waited_ms = 0; !exists(path); waited_ms++) {
        require(waited_ms < 20000);
        usleep(1000);
    }
}

void write_scan(const char *path, const int16_t shape[3], float spacing, const int32_t *values) {
    static uint64_t seed = 1;
    char header[NIFTI_DATA_AT] = {0};
    int16_t dims[8] = {3, shape[0], shape[1], shape[2], 1, 1, 1, 1};
    float pixdim_and_offset[9] = {1, spacing, spacing, spacing, 1, 1, 1, 1, NIFTI_DATA_AT};
    float rows[3][4] = {{spacing}, {0, spacing}, {0, 0, spacing}};
    memcpy(header, &(int32_t){348}, 4);
    memcpy(header + 40, dims, sizeof dims);
    memcpy(header + NIFTI_TYPE_AT, (int16_t[]){8, 32}, 4);
    memcpy(header + 76, pixdim_and_offset, sizeof pixdim_and_offset);
    memcpy(header + 254, &(int16_t){1}, 2);
    memcpy(header + 280, rows, sizeof rows);
    memcpy(header + 344, "n+1", 4);
    FILE *file = create(path);
    fwrite(header, sizeof header, 1, file);
    for (int i = 0; i < shape[0] * shape[1] * shape[2]; i++)
        fwrite(&(int32_t){values ? values[i] : (int32_t)random_below(&seed, 1000)}, 4, 1, file);
    require(fclose(file) == 0);
}

void write_scans(const char *folder, int count) {
    for (int i = 0; i < count; i++)
        write_scan(format("%s/%d.nii", folder, i), (int16_t[]){8, 6, 4}, 1, NULL);
}

void write_npy(const char *path, const char *descr, const char *shape, const void *data,
               size_t bytes) {
    FILE *file = create(path);
    fwrite("\x93NUMPY\1\0\x76\0", 10, 1, file);
    fprintf(file, "%-117s\n",
            format("{'descr': '%s', 'fortran_order': False, 'shape': %s}", descr, shape));
    fwrite(data, 1, bytes, file);
    require(fclose(file) == 0);
}

const void *read_npy(const char *path, const char *descr, size_t bytes) {
    size_t count;
    const char *file = read_bytes(path, &count);
    size_t start = 10 + (unsigned char)file[8] + 256u * (unsigned char)file[9];
    assert_int_equal(count, start + bytes);
    require(strstr(file + 10, descr) && strstr(file + 10, "'fortran_order': False"));
    return file + start;
}

int count_files(const char *folder, const char *reference) {
    DIR *listing = opendir(folder);
    int count = 0;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (!strcmp(name, ".") || !strcmp(name, "..") || !strcmp(name, ".corelane"))
            continue;
        char path[PATH_MAX]; /* not kept, since tests call this in a loop while they wait */
        require(snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path);
        const char *twin = reference ? format("%s/%s", reference, name) : NULL;
        struct stat status;
        if (stat(path, &status) != 0)
            continue;
        count += S_ISDIR(status.st_mode) ? count_files(path, twin) : 1;
        if (twin && !S_ISDIR(status.st_mode)) {
            size_t ours, theirs;
            const char *one = read_bytes(path, &ours), *other = read_bytes(twin, &theirs);
            if (ours != theirs || memcmp(one, other, ours) != 0)
                fail_test("%s differs from %s", path, twin);
        }
    }
    if (listing)
        closedir(listing);
    return count;
}

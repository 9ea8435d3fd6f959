/* Walks through folders. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "proto/os.h"

struct file_walk {
    os_file_fn *visit;
    void *context;
    char name[PATH_MAX];
    struct stat closed[OS_WALK_MAX_DEPTH + 2]; /* the skipped folder, then those above us */
};

static bool is_closed(const struct file_walk *walk, const struct stat *folder, int depth) {
    for (int i = 0; i <= depth + 1; i++)
        if (walk->closed[i].st_dev == folder->st_dev && walk->closed[i].st_ino == folder->st_ino)
            return true;
    return false;
}

/* `walk->name` starts with the folder's own name, in `length` bytes with its slash. */
static void walk_folder(struct file_walk *walk, int parent, const char *name, size_t length,
                        int depth) {
    int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = descriptor >= 0 ? fdopendir(descriptor) : NULL;
    if (!folder) {
        if (descriptor >= 0)
            close(descriptor);
        return;
    }
    fstat(descriptor, &walk->closed[depth + 1]);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        size_t end = length + strlen(entry->d_name);
        struct stat status;
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..") || end + 2 > PATH_MAX ||
            fstatat(descriptor, entry->d_name, &status, 0) != 0)
            continue;
        memcpy(walk->name + length, entry->d_name, end - length + 1);
        if (!S_ISDIR(status.st_mode)) {
            walk->visit(walk->context, walk->name, &status);
        } else if (depth < OS_WALK_MAX_DEPTH && !is_closed(walk, &status, depth)) {
            walk->name[end] = '/';
            walk_folder(walk, descriptor, entry->d_name, end + 1, depth + 1);
        }
    }
    closedir(folder);
}

void os_walk_files(const char *folder, const char *skip, os_file_fn *visit, void *context) {
    struct file_walk walk = {visit, context};
    if (skip && stat(skip, &walk.closed[0]) != 0)
        walk.closed[0] = (struct stat){0};
    walk_folder(&walk, AT_FDCWD, folder, 0, 0);
}

void os_walk_above(const char *folder, const char *const *names, os_file_fn *visit, void *context) {
    char path[PATH_MAX];
    size_t start = (size_t)snprintf(path, sizeof path, "%s/", folder), end = start;
    bool is_found = true;
    for (int depth = 0; is_found && depth < OS_WALK_MAX_DEPTH && end < PATH_MAX - NAME_MAX - 4;
         depth++) {
        end += (size_t)snprintf(path + end, sizeof path - end, "../");
        is_found = false;
        for (const char *const *name = names; *name; name++) {
            struct stat status;
            snprintf(path + end, sizeof path - end, "%s", *name);
            if (stat(path, &status) == 0) {
                visit(context, path + start, &status);
                is_found = true;
            }
        }
    }
}

const char *os_path_choice(const char *path, char *folder) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    struct stat status;
    if (name[0] != '#' || !name[1] || name - path >= PATH_MAX || lstat(path, &status) == 0)
        return NULL;
    if (slash)
        snprintf(folder, PATH_MAX, "%.*s", slash == path ? 1 : (int)(slash - path), path);
    else
        snprintf(folder, PATH_MAX, ".");
    return stat(folder, &status) == 0 && S_ISDIR(status.st_mode) ? name + 1 : NULL;
}

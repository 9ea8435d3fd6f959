#include "path.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/os.h"
#include "text.h"

enum file_kind path_kind(const char *path) {
    return suffix_find(path)->kind;
}

bool path_is_picture(const char *path) {
    return suffix_find(path)->is_picture;
}

bool path_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

char *path_trim(char *path) {
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    return path;
}

const char *path_suffix(const char *path) {
    return path + strlen(path) - strlen(suffix_find(path)->text);
}

char *path_join(const char *folder, const char *name) {
    while (name[0] == '.' && name[1] == '/')
        name += 1 + strspn(name + 1, "/");
    if (*name == '/' || !*folder || strcmp(folder, ".") == 0)
        return text_copy(name);
    return text_format("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
}

char *path_folder(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? text_format("%.*s", slash == path ? 1 : (int)(slash - path), path)
                 : text_copy(".");
}

char *path_normal(const char *base, const char *path) {
    char *whole = text_format("%s/%s", *path == '/' ? "" : base, path);
    size_t used = 0;
    for (const char *part = whole; *(part += strspn(part, "/"));) {
        size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", 2) == 0) {
            while (used > 0 && whole[--used] != '/') {
            }
        } else if (length != 1 || *part != '.') {
            whole[used++] = '/';
            memmove(whole + used, part, length);
            used += length;
        }
        part += length;
    }
    whole[used ? used : 1] = '\0';
    return whole;
}

const char *path_below(const char *folder, const char *path) {
    size_t length = folder[1] ? strlen(folder) : 0;
    if (strncmp(folder, path, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path[length] && path[length + 1] ? path + length + 1 : ".";
}

void path_widen(char *folder, const char *path) {
    while (!path_below(folder, path)) {
        char *slash = strrchr(folder, '/');
        slash[slash == folder] = '\0';
    }
}

char *path_between(const char *folder, const char *path) {
    size_t common = 0;
    for (size_t i = 0; path[i] && (path[i] == folder[i] || (path[i] == '/' && !folder[i])); i++) {
        common = path[i] == '/' ? i : common;
        if (!folder[i])
            break;
    }
    char *way = text_copy("");
    for (const char *rest = folder + common; *rest; rest++)
        if (rest[0] == '/' && rest[1])
            text_append(&way, "../");
    text_append(&way, "%s", path + common + 1);
    return way;
}

int path_descriptor(const char *path) {
    const char *rest;
    int descriptor = os_path_descriptor(path, &rest);
    if (descriptor >= 0)
        return *rest ? -1 : descriptor;
    return strcmp(path, "/dev/stdin") == 0 ? STDIN_FILENO : -1;
}

static void respell_descriptor(char *message, const char *given) {
    struct os_path link = os_descriptor_path(path_descriptor(given));
    size_t length = strlen(link.text), shorter = strlen(given);
    for (char *found = message; shorter <= length && (found = strstr(found, link.text)); found++)
        if (!isdigit((unsigned char)found[length]))
            memmove(mempcpy(found, given, shorter), found + length, strlen(found + length) + 1);
}

void path_respell(char *message, const char *given) {
    if (path_descriptor(given) >= 0)
        respell_descriptor(message, given);
    if (*given == '/')
        return;
    char *current = path_current();
    size_t added = strlen(current) + (current[1] != '\0');
    char *stem = text_format("%s%s%.*s", current, current[1] ? "/" : "",
                             (int)(path_suffix(given) - given), given);
    for (char *found = message; (found = strstr(found, stem)); found++)
        if (found == message || strchr(" '(", found[-1]))
            memmove(found, found + added, strlen(found + added) + 1);
    free(stem);
    free(current);
}

char *path_of_patch(const char *path, int patch) {
    const char *suffix = path_suffix(path);
    return patch < 0 ? text_copy(path)
                     : text_format("%.*s_%d%s", (int)(suffix - path), path, patch, suffix);
}

char *path_current(void) {
    char *folder = getcwd(NULL, 0);
    return folder ? folder : text_copy("/");
}

const char *path_temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && folder[0] ? folder : "/tmp";
}

bool path_make_folders(const char *path) {
    if (mkdir(path, 0777) == 0 || errno == EEXIST)
        return true;
    if (errno != ENOENT)
        return false;
    char *parent = path_folder(path);
    bool has_parent = strcmp(parent, path) != 0 && path_make_folders(parent);
    free(parent);
    return has_parent && (mkdir(path, 0777) == 0 || errno == EEXIST);
}

bool path_is_same(const char *one, const char *other) {
    struct stat first, second;
    if (stat(one, &first) == 0 && stat(other, &second) == 0)
        return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
    char *base = path_current();
    char *left = path_normal(base, one), *right = path_normal(base, other);
    bool is_same = strcmp(left, right) == 0;
    free(left);
    free(right);
    free(base);
    return is_same;
}

bool path_is_within(const char *path, const char *place) {
    char *inner = realpath(path, NULL), *outer = realpath(place, NULL);
    bool is_within = (inner && outer && path_below(outer, inner)) || path_is_same(path, place);
    free(inner);
    free(outer);
    return is_within;
}

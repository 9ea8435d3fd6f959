#include "client/path.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "proto/error.h"
#include "proto/os.h"

/* The descriptor that a path starts from, or -1. `*rest` receives what follows it. */
static int find_descriptor(const char *path, const char **rest) {
    static const char *const streams[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
    *rest = "";
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        if (strcmp(path, streams[i]) == 0)
            return (int)i;
    return os_path_descriptor(path, rest);
}

/* A file's own name stays right after the caller has closed or reused the descriptor. One that is
 * open for writing does not get it: an output replaces a file, which the descriptor would not see.
 */
static corelane_status name_descriptor(int descriptor, const char *path, char name[PATH_MAX],
                                       corelane_error *err) {
    struct stat opened, named;
    if (fstat(descriptor, &opened) != 0)
        return fail(err, CORELANE_IO, "%s: descriptor %d is not open", path, descriptor);
    if (!S_ISREG(opened.st_mode) && !S_ISDIR(opened.st_mode))
        return fail(err, CORELANE_IO, "%s is a pipe or a device; use a regular file instead", path);
    if ((fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY &&
        os_descriptor_name(descriptor, name) && stat(name, &named) == 0 &&
        named.st_dev == opened.st_dev && named.st_ino == opened.st_ino)
        return CORELANE_OK;
    struct os_path link = os_descriptor_path(descriptor);
    if (!link.text[0])
        return fail(err, CORELANE_IO, "workers cannot open %s on this system; give a file's name",
                    path);
    memcpy(name, link.text, sizeof link.text);
    return CORELANE_OK;
}

corelane_status path_respell_own(const char **path, char buffer[PATH_MAX], corelane_error *err) {
    struct os_path own;
    char start[PATH_MAX];
    const char *rest;
    int descriptor = find_descriptor(*path, &rest);
    if (descriptor >= 0) {
        TRY(name_descriptor(descriptor, *path, start, err));
    } else if (os_path_is_own(*path, &own, &rest)) {
        memcpy(start, own.text, sizeof own.text);
    } else {
        return CORELANE_OK;
    }
    if (snprintf(buffer, PATH_MAX, "%s%s", start, rest) >= PATH_MAX)
        return fail(err, CORELANE_IO, "the path %s is too long", excerpt(*path).text);
    *path = buffer;
    return CORELANE_OK;
}

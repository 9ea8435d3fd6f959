#include "descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "output.h"
#include "path.h"
#include "pool.h"
#include "text.h"

/* Sets errno on failure. It waits in slices, so that Ctrl-C ends a pipe that stays silent. */
static bool copy_rest(int from, FILE *to) {
    char bytes[1 << 16];
    for (uint64_t total = 0; total <= DESCRIPTOR_MAX_PIPED_BYTES && !is_interrupted();) {
        if (poll(&(struct pollfd){from, POLLIN}, 1, WAIT_SLICE_MS) <= 0)
            continue;
        ssize_t count = read(from, bytes, sizeof bytes);
        if (count == 0)
            return fflush(to) == 0;
        if (count < 0 || fwrite(bytes, 1, (size_t)count, to) != (size_t)count)
            return false;
        total += (uint64_t)count;
    }
    errno = is_interrupted() ? EINTR : EFBIG;
    return false;
}

/* Copies what is left of `from` to a new file in `folder`. Returns its path, or NULL. */
static char *save_copy(int from, const char *given, const char *folder, corelane_error *err) {
    char *path = path_join(folder, "corelane-input-XXXXXX");
    int file = mkostemp(path, O_CLOEXEC);
    FILE *stream = file < 0 ? NULL : fdopen(file, "wb");
    bool is_saved = stream && copy_rest(from, stream);
    if (!is_saved)
        error_format(err, "cannot copy %s to %s: %s", given, folder, strerror(errno));
    if (stream)
        fclose(stream);
    if (is_saved)
        return path;
    if (file >= 0)
        unlink(path);
    free(path);
    return NULL;
}

static bool spool(int descriptor, const char *given, corelane_error *err) {
    char *path = save_copy(descriptor, given, path_temporary_folder(), err);
    if (!path)
        return false;
    int copy = open(path, O_RDONLY | O_CLOEXEC);
    bool is_placed = (copy >= 0 && dup2(copy, descriptor) == descriptor) ||
                     refuse(err, "cannot read the copy of %s: %s", given, strerror(errno));
    if (copy >= 0)
        close(copy);
    unlink(path);
    free(path);
    return is_placed;
}

/* All of our own descriptors close on exec, and none that we inherited does. */
static bool is_inherited(int descriptor, const char *given, corelane_error *err) {
    return fcntl(descriptor, F_GETFD) == 0 ||
           refuse(err, "cannot read %s: descriptor %d is not open", given, descriptor);
}

bool descriptor_settle(const char *path, corelane_error *err) {
    int descriptor = path_descriptor(path);
    struct stat status;
    if (descriptor < 0)
        return true;
    if (!is_inherited(descriptor, path, err))
        return false;
    bool is_stream = fstat(descriptor, &status) == 0 &&
                     (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || isatty(descriptor));
    return !is_stream || spool(descriptor, path, err);
}

/* NULL after a failure. */
static char *find_name(const char *path, const char *folder, corelane_error *err) {
    if (!descriptor_settle(path, err))
        return NULL;
    char *name = realpath(path, NULL);
    if (name && path_is_same(name, path))
        return name;
    free(name);
    if (!folder)
        return text_copy(path);
    if (path_make_folders(folder) && lseek(path_descriptor(path), 0, SEEK_SET) == 0)
        return save_copy(path_descriptor(path), path, folder, err);
    error_format(err, "cannot copy %s to %s: %s", path, folder, strerror(errno));
    return NULL;
}

/* The path starts at `path_at` in the word. */
static bool respell(struct arguments *arguments, const char **word, size_t path_at,
                    const char *folder, corelane_error *err) {
    if (path_descriptor(*word + path_at) < 0)
        return true;
    char *name = find_name(*word + path_at, folder, err);
    if (name)
        *word = arguments_keep(arguments, text_format("%.*s%s", (int)path_at, *word, name));
    free(name);
    return name != NULL;
}

bool descriptors_respell(struct arguments *arguments, const char *folder, corelane_error *err) {
    bool is_valid = true;
    for (size_t i = 0; is_valid && i < arguments->operand_count; i++)
        is_valid = respell(arguments, &arguments->operands[i], 0, folder, err);
    for (size_t i = 0; is_valid && i < arguments->given_count; i++) {
        struct given_flag *given = &arguments->given[i];
        bool is_list = strcmp(given->flag->name, "files-from") == 0;
        /* Unlike /dev/stdin, "-" goes on from where an earlier reader stopped. */
        if (is_list && strcmp(given->value, "-") == 0) {
            given->value = "/dev/stdin";
            is_valid = is_inherited(STDIN_FILENO, given->value, err) &&
                       spool(STDIN_FILENO, given->value, err);
        } else if (is_list || strcmp(given->flag->name, "steps") == 0) {
            is_valid = respell(arguments, &given->value, 0, folder, err);
        } else if (strcmp(given->flag->name, "input") == 0 && strchr(given->value, '=')) {
            is_valid =
                respell(arguments, &given->value, strcspn(given->value, "=") + 1, folder, err);
        }
    }
    return is_valid;
}

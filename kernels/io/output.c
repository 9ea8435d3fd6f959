#include "kernels/io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "proto/leftovers.h"
#include "proto/os.h"

#define TEMP_NAME_BYTES sizeof ".corelane-0123456789abcdef.part"

/* Including the last slash; 0 for a bare name. */
static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

void output_temp_path(const char *path, uint64_t number, char temp_path[PATH_MAX]) {
    snprintf(temp_path, PATH_MAX, "%.*s.corelane-%016" PRIx64 ".part", folder_length(path), path,
             number);
}

uint64_t output_temp_number(const char *path, uint32_t attempt) {
    const char *name = path + folder_length(path);
    return (uint64_t)crc32_z(0, (const Bytef *)name, strlen(name)) << 32 | attempt;
}

static void set_temp_path(struct output_file *output, uint64_t number) {
    output_temp_path(output->path, number, output->temp_path);
    leftovers_note(output->temp_path);
}

/* `folder` ends with a slash. */
static corelane_status make_folders(char *folder, corelane_error *err) {
    for (char *slash = folder; (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        if (mkdir(folder, 0777) != 0 && errno != EEXIST)
            return fail_errno(err, CORELANE_IO, "cannot make the folder %s", folder);
        *slash = '/';
    }
    return CORELANE_OK;
}

bool output_is_named(int fd, const char *path) {
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && lstat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

corelane_status output_open_named(struct output_file *output, const char *path,
                                  corelane_error *err) {
    output->path = path;
    output->size_bytes = 0;
    output->has_temp_name = false;
    for (uint32_t attempt = 0; attempt < 1024; attempt++) {
        set_temp_path(output, output_temp_number(path, attempt));
        output->fd = open(output->temp_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (output->fd < 0)
            return fail_errno(err, CORELANE_IO, "cannot create");
        /* A live writer holds the lock. With no locks to tell by, only a name of our own is safe.
         */
        bool is_locked = flock(output->fd, LOCK_EX | LOCK_NB) == 0;
        bool lacks_locks = !is_locked && errno != EWOULDBLOCK;
        if (is_locked && output_is_named(output->fd, output->temp_path)) {
            output->has_temp_name = true;
            return ftruncate(output->fd, 0) == 0 ? CORELANE_OK
                                                 : fail_errno(err, CORELANE_IO, "cannot create");
        }
        close(output->fd);
        if (lacks_locks) {
            unlink(output->temp_path);
            break;
        }
    }
    uint64_t unique;
    output->fd = -1;
    if (getentropy(&unique, sizeof unique) == 0) {
        set_temp_path(output, unique);
        output->fd = open(output->temp_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    }
    output->has_temp_name = output->fd >= 0;
    return output->fd >= 0 ? CORELANE_OK : fail_errno(err, CORELANE_IO, "cannot create");
}

/* Sets `folder` to the path's, with a slash at its end and room for a hidden file's name. */
static corelane_status find_folder(const char *path, char folder[PATH_MAX], corelane_error *err) {
    int length = folder_length(path);
    if (length + TEMP_NAME_BYTES > PATH_MAX)
        return fail(err, CORELANE_IO, "the path is too long");
    snprintf(folder, PATH_MAX, "%.*s", length ? length : 2, length ? path : "./");
    return CORELANE_OK;
}

corelane_status output_make_folders(const char *path, corelane_error *err) {
    char folder[PATH_MAX];
    TRY(find_folder(path, folder, err));
    return access(folder, F_OK) == 0 ? CORELANE_OK : make_folders(folder, err);
}

/* Leaves `fd` at -1 if no file without a name can be made there. */
static corelane_status try_unnamed(char *folder, int *fd, corelane_error *err) {
    *fd = os_unnamed_open(folder);
    if (*fd < 0 && errno == ENOENT) {
        TRY(make_folders(folder, err));
        *fd = os_unnamed_open(folder);
    }
    return CORELANE_OK;
}

corelane_status output_open_unnamed(const char *beside, int *fd, corelane_error *err) {
    char in_tmpdir[PATH_MAX], folder[PATH_MAX], named[PATH_MAX];
    const char *tmpdir = getenv("TMPDIR");
    snprintf(in_tmpdir, sizeof in_tmpdir, "%s/", tmpdir && *tmpdir ? tmpdir : P_tmpdir);
    *fd = -1;
    TRY(find_folder(beside ? beside : in_tmpdir, folder, err));
    TRY(try_unnamed(folder, fd, err));
    if (*fd >= 0)
        return CORELANE_OK;
    snprintf(named, sizeof named, "%s.corelane-XXXXXX", folder);
    *fd = mkostemp(named, O_CLOEXEC);
    if (*fd < 0)
        return fail_errno(err, CORELANE_IO, "cannot create a temporary file in %s", folder);
    unlink(named);
    return CORELANE_OK;
}

corelane_status output_open(struct output_file *output, const char *path, corelane_error *err) {
    output->path = path;
    output->fd = -1;
    output->size_bytes = 0;
    output->has_temp_name = false;
    char folder[PATH_MAX];
    TRY(find_folder(path, folder, err));
    TRY(try_unnamed(folder, &output->fd, err));
    if (output->fd >= 0 && os_unnamed_can_link())
        return CORELANE_OK;
    output_close(output);
    return output_open_named(output, path, err);
}

corelane_status output_write_at(const struct output_file *output, int64_t offset, const void *data,
                                size_t bytes, corelane_error *err) {
    for (size_t done = 0; done < bytes;) {
        ssize_t count =
            pwrite(output->fd, (const char *)data + done, bytes - done, offset + (int64_t)done);
        if (count < 0 && errno != EINTR)
            return fail_errno(err, CORELANE_IO, "cannot write");
        done += count < 0 ? 0 : (size_t)count;
    }
    return CORELANE_OK;
}

corelane_status output_append(struct output_file *output, const void *data, size_t bytes,
                              corelane_error *err) {
    output->size_bytes += (int64_t)bytes;
    return output_write_at(output, output->size_bytes - (int64_t)bytes, data, bytes, err);
}

corelane_status output_commit(struct output_file *output, corelane_error *err) {
    if (output->has_temp_name) {
        /* A network file system reports a full disk only on closing. The copy keeps our lock. */
        int copy = fcntl(output->fd, F_DUPFD_CLOEXEC, 0);
        if (copy < 0 || close(copy) != 0)
            return fail_errno(err, CORELANE_IO, "cannot write");
    } else {
        if (os_unnamed_link(output->fd, output->path))
            return CORELANE_OK;
        /* Linking cannot replace a file, and renaming needs a name. */
        struct stat info;
        if (errno != EEXIST || fstat(output->fd, &info) != 0)
            return fail_errno(err, CORELANE_IO, "cannot create");
        set_temp_path(output, info.st_ino);
        if (!os_unnamed_link(output->fd, output->temp_path))
            return fail_errno(err, CORELANE_IO, "cannot replace");
        output->has_temp_name = true;
    }
    if (rename(output->temp_path, output->path) != 0)
        return fail_errno(err, CORELANE_IO, "cannot replace");
    output->has_temp_name = false;
    return CORELANE_OK;
}

void output_close(struct output_file *output) {
    if (output->has_temp_name)
        unlink(output->temp_path);
    if (output->fd >= 0)
        close(output->fd);
    output->has_temp_name = false;
    output->fd = -1;
}

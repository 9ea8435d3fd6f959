#include "kernels/io/output_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "proto/os.h"

#define MAX_ATTEMPTS 1024
#define REMOVAL_DESCRIPTORS 16

/* ---- Removing ---- */

static int remove_below(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind;
    return place->level > 0 ? remove(path) : 0;
}

/* Neither follows a link. */
static bool empty_folder(const char *path) {
    return nftw(path, remove_below, REMOVAL_DESCRIPTORS, FTW_DEPTH | FTW_PHYS) == 0;
}

static void remove_all(const char *path) {
    empty_folder(path);
    remove(path);
}

/* ---- Opening ---- */

static int open_folder(const char *path) {
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static corelane_status make_unique(const char *beside, char path[PATH_MAX], corelane_error *err) {
    uint64_t unique;
    if (getentropy(&unique, sizeof unique) != 0)
        return fail_errno(err, CORELANE_IO, "cannot create");
    output_temp_path(beside, unique, path);
    return mkdir(path, 0777) == 0 ? CORELANE_OK : fail_errno(err, CORELANE_IO, "cannot create");
}

/* A live writer holds the lock. With no locks to tell by, only a name of our own is safe. */
static corelane_status take_temp_folder(struct output_folder *output, corelane_error *err) {
    for (uint32_t attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        output_temp_path(output->path, output_temp_number(output->path, attempt),
                         output->temp_path);
        bool is_new = mkdir(output->temp_path, 0777) == 0;
        if (!is_new && errno != EEXIST)
            return fail_errno(err, CORELANE_IO, "cannot create");
        int fd = open_folder(output->temp_path);
        if (fd < 0)
            continue;
        bool is_locked = flock(fd, LOCK_EX | LOCK_NB) == 0;
        bool lacks_locks = !is_locked && errno != EWOULDBLOCK;
        if (is_locked && output_is_named(fd, output->temp_path) &&
            empty_folder(output->temp_path)) {
            output->fd = fd;
            return CORELANE_OK;
        }
        close(fd);
        if (lacks_locks) {
            rmdir(output->temp_path);
            break;
        }
    }
    TRY(make_unique(output->path, output->temp_path, err));
    output->fd = open_folder(output->temp_path);
    return output->fd >= 0 ? CORELANE_OK : fail_errno(err, CORELANE_IO, "cannot create");
}

corelane_status output_folder_open(struct output_folder *output, const char *path,
                                   occupant_check_fn *check_occupant, corelane_error *err) {
    *output = (struct output_folder){path, check_occupant, -1};
    TRY(check_occupant(path, err));
    TRY(output_make_folders(path, err));
    return take_temp_folder(output, err);
}

/* ---- Files ---- */

corelane_status output_folder_begin_file(const struct output_folder *output, const char *name,
                                         struct output_file *file, corelane_error *err) {
    *file = (struct output_file){.path = name, .fd = -1};
    char folder[PATH_MAX];
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - name), name);
        if (mkdirat(output->fd, folder, 0777) != 0 && errno != EEXIST)
            return fail_errno(err, CORELANE_IO, "cannot create");
    }
    file->fd = openat(output->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return file->fd >= 0 ? CORELANE_OK : fail_errno(err, CORELANE_IO, "cannot create");
}

/* A network file system reports a full disk only on closing. */
corelane_status output_folder_end_file(struct output_file *file, corelane_error *err) {
    int fd = file->fd;
    file->fd = -1;
    return close(fd) == 0 ? CORELANE_OK : fail_errno(err, CORELANE_IO, "cannot write");
}

/* ---- Publishing ---- */

/* The old folder is about to get our hidden name. Without a lock, another writer would then take it
 * for abandoned, and fill it while we remove it. Gives -1 if no folder is there. */
static int lock_occupant(const char *path) {
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        int fd = open_folder(path);
        if (fd < 0 || flock(fd, LOCK_EX) != 0 || output_is_named(fd, path))
            return fd;
        close(fd);
    }
    return -1;
}

/* Where two names cannot be exchanged, as on NFS, the output is absent for a moment. */
static corelane_status replace_in_two_steps(struct output_folder *output, corelane_error *err) {
    char aside[PATH_MAX], old[PATH_MAX + sizeof "/old"];
    TRY(make_unique(output->path, aside, err));
    snprintf(old, sizeof old, "%s/old", aside);
    corelane_status status = CORELANE_OK;
    if (rename(output->path, old) != 0 || rename(output->temp_path, output->path) != 0) {
        status = fail_errno(err, CORELANE_IO, "cannot replace");
        rename(old, output->path);
    }
    remove_all(aside);
    return status;
}

static corelane_status replace_occupant(struct output_folder *output, corelane_error *err) {
    TRY(output->check_occupant(output->path, err));
    int occupant = lock_occupant(output->path);
    corelane_status status = CORELANE_OK;
    if (os_exchange_names(output->temp_path, output->path))
        remove_all(output->temp_path);
    else
        status = replace_in_two_steps(output, err);
    if (occupant >= 0)
        close(occupant);
    return status;
}

corelane_status output_folder_commit(struct output_folder *output, corelane_error *err) {
    if (rename(output->temp_path, output->path) != 0) {
        if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR)
            return fail_errno(err, CORELANE_IO, "cannot create");
        TRY(replace_occupant(output, err));
    }
    close(output->fd);
    output->fd = -1;
    return CORELANE_OK;
}

void output_folder_close(struct output_folder *output) {
    if (!output->path || output->fd < 0)
        return;
    remove_all(output->temp_path);
    close(output->fd);
    output->fd = -1;
}

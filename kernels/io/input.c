#include "kernels/io/input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "proto/view.h"

static corelane_status open_path(struct input *input, struct stat *info, corelane_error *err) {
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    input->fd = open(input->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (input->fd < 0 || fstat(input->fd, info) != 0)
        return fail_errno(err, CORELANE_IO, "cannot open");
    if (!S_ISREG(info->st_mode) && !S_ISDIR(info->st_mode))
        return fail(err, CORELANE_IO, "is not a regular file");
    return CORELANE_OK;
}

corelane_status input_read_exactly(int fd, int64_t offset, void *memory, size_t bytes,
                                   corelane_error *err) {
    for (uint8_t *to = memory; bytes > 0;) {
        ssize_t count = pread(fd, to, bytes, offset);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return fail_errno(err, CORELANE_IO, "cannot read");
        if (count == 0)
            return fail(err, CORELANE_IO, "the file shrank while it was being read");
        to += count;
        offset += count;
        bytes -= (size_t)count;
    }
    return CORELANE_OK;
}

corelane_status input_open(struct input *input, const char *path, corelane_error *err) {
    *input = (struct input){.kind = INPUT_FILE, .path = path};
    TRY(open_path(input, &input->identity, err));
    if (S_ISDIR(input->identity.st_mode)) {
        input->kind = INPUT_FOLDER;
        input_close(input);
        return CORELANE_OK;
    }
    input->size_bytes = input->identity.st_size;
    input->head_bytes = INPUT_HEAD_BYTES;
    return input_read_exactly(input->fd, 0, input->head,
                              (size_t)min_i64(input->size_bytes, INPUT_HEAD_BYTES), err);
}

void input_open_memory(struct input *input, const char *name, const void *data, size_t bytes) {
    *input = (struct input){
        .kind = INPUT_MEMORY, .path = name, .memory = data, .fd = -1, .size_bytes = (int64_t)bytes};
    if (bytes > 0)
        memcpy(input->head, data, (size_t)min_i64(input->size_bytes, INPUT_HEAD_BYTES));
}

void input_close(struct input *input) {
    if (input->fd >= 0)
        close(input->fd);
    input->fd = -1;
}

corelane_status input_reopen(struct input *input, corelane_error *err) {
    if (input->kind != INPUT_FILE || input->fd >= 0)
        return CORELANE_OK;
    struct stat now;
    corelane_status status = open_path(input, &now, err);
    const struct stat *then = &input->identity;
    if (status == CORELANE_OK && (now.st_ino != then->st_ino || now.st_size != then->st_size ||
                                  now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
                                  now.st_mtim.tv_nsec != then->st_mtim.tv_nsec))
        status = fail(err, CORELANE_IO, "the file changed while it was being read");
    if (status != CORELANE_OK)
        input_close(input);
    return status;
}

corelane_status input_open_again(struct input *input, const char *path, const struct stat *identity,
                                 corelane_error *err) {
    *input = (struct input){INPUT_FILE, path, NULL, -1, identity->st_size, *identity};
    return input_reopen(input, err);
}

corelane_status input_read(const struct input *input, int64_t offset, void *to, size_t bytes,
                           corelane_error *err) {
    if (offset > input->size_bytes - (int64_t)bytes)
        return fail(err, CORELANE_FORMAT, "the file is truncated at byte %" PRId64,
                    input->size_bytes);
    if (offset + (int64_t)bytes <= input->head_bytes)
        memcpy(to, input->head + offset, bytes);
    else if (input->kind == INPUT_MEMORY)
        memcpy(to, input->memory + offset, bytes);
    else
        return input_read_exactly(input->fd, offset, to, bytes, err);
    return CORELANE_OK;
}

bool path_has_suffix(const char *path, const char *suffix) {
    size_t path_length = strlen(path), length = strlen(suffix);
    return path_length >= length && strcasecmp(path + path_length - length, suffix) == 0;
}

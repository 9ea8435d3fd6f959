/* A file open for reading. Messages here leave naming the file to the caller. */
#pragma once

#include <sys/stat.h>

#include "proto/error.h"

/* Holds most headers, and the whole of a tiny file, which then costs one read. */
#define INPUT_HEAD_BYTES 4096

struct input {
    const char *path; /* borrowed */
    int fd;           /* -1 while closed */
    int64_t size_bytes;
    struct stat identity;
    uint8_t head[INPUT_HEAD_BYTES]; /* the file's first bytes, then zeros */
};

/* Accepts regular files only. Close the input whether or not this succeeds. */
corelane_status input_open(struct input *input, const char *path, corelane_error *err);
void input_close(struct input *input);

/* Opens a closed input again, unless the file has changed since its first opening. */
corelane_status input_reopen(struct input *input, corelane_error *err);

/* Reads exactly `bytes`. Safe from several threads at once. */
corelane_status input_read(const struct input *input, int64_t offset, void *to, size_t bytes,
                           corelane_error *err);

/* Whether the name ends in `suffix`, in any letter case. */
bool path_has_suffix(const char *path, const char *suffix);

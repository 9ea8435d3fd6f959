/* The bytes that every format reads: a file, or a span of memory. Messages here leave naming the
 * file to the caller. */
#pragma once

#include <sys/stat.h>

#include "proto/error.h"

/* Holds most headers, and the whole of a tiny file, which then costs one read. */
#define INPUT_HEAD_BYTES 4096

enum input_kind { INPUT_FILE, INPUT_FOLDER, INPUT_MEMORY };

struct input {
    enum input_kind kind;
    const char *path;      /* borrowed; for memory, only a name for messages */
    const uint8_t *memory; /* borrowed */
    int fd;                /* -1 unless this is a file and it is open */
    int64_t size_bytes;    /* 0 for a folder */
    struct stat identity;
    int64_t head_bytes;             /* that can be read from `head` */
    uint8_t head[INPUT_HEAD_BYTES]; /* the first bytes, then zeros */
};

/* Where compressed bytes start in their file. All zeros is a gzip file. */
struct packed_start {
    int64_t offset_bytes;
    bool is_zlib;
};

/* Accepts regular files and folders. Close the input whether or not this succeeds. */
corelane_status input_open(struct input *input, const char *path, corelane_error *err);
void input_open_memory(struct input *input, const char *name, const void *data, size_t bytes);
void input_close(struct input *input);

/* Makes a closed input readable again, unless its file has changed since its first opening. */
corelane_status input_reopen(struct input *input, corelane_error *err);

/* Opens a file whose header was read earlier, unless it has changed since. It has no `head`, and
 * is closed after a failure. */
corelane_status input_open_again(struct input *input, const char *path, const struct stat *identity,
                                 corelane_error *err);

/* Reads exactly `bytes`. Safe from several threads at once. */
corelane_status input_read(const struct input *input, int64_t offset, void *to, size_t bytes,
                           corelane_error *err);

/* The same from any open file. */
corelane_status input_read_exactly(int fd, int64_t offset, void *memory, size_t bytes,
                                   corelane_error *err);

/* Whether the name ends in `suffix`, in any letter case. */
bool path_has_suffix(const char *path, const char *suffix);

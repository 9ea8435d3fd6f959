/* Reads the contents of one or more gzip members, or of a zlib stream, front to back. */
#pragma once

#include <isa-l/igzip_lib.h>

#include "kernels/io/input.h"

/* Deflate cannot shrink anything by more than this factor. */
#define DEFLATE_MAX_RATIO 1032

struct gzip_reader {
    const struct input *input;
    bool is_zlib;
    int64_t input_offset; /* of the next compressed bytes to fetch */
    int64_t position;     /* in the contents */
    uint8_t *buffer;
    size_t buffer_bytes;
    bool is_in_member;
    struct inflate_state state;
};

bool gzip_has_magic(const struct input *input);

/* Tells which of the two starts at `offset`, and fails if neither does. */
corelane_status gzip_find_start(const struct input *input, int64_t offset,
                                struct packed_start *start, corelane_error *err);

/* The reader fetches compressed bytes into `buffer`. There is nothing to release. */
void gzip_reader_init(struct gzip_reader *reader, const struct input *input,
                      struct packed_start start, void *buffer, size_t buffer_bytes);

/* Gives fewer than `bytes` only at the end of the contents. */
corelane_status gzip_read_some(struct gzip_reader *reader, void *to, size_t bytes, size_t *done,
                               corelane_error *err);

/* Reads exactly `bytes` from `offset`, which is at or after the reader's position. */
corelane_status gzip_read_at(struct gzip_reader *reader, int64_t offset, void *to, size_t bytes,
                             corelane_error *err);

/* Runs to the end of the current member, whose checksum vouches for what was read. */
corelane_status gzip_reader_finish(struct gzip_reader *reader, corelane_error *err);

/* Output that bypasses the caches, and so is written in whole lines. */
#pragma once

#include "kernels/simd/isa.h"

struct mix_kernels;

struct stream {
    /* The bytes of the line that `at` is in, up to `at`. They are not in memory yet. */
    _Alignas(LINE_BYTES) char waiting[LINE_BYTES];
    char *start, *at;
};

static inline int64_t bytes_into_line(const void *address) {
    return (int64_t)((uintptr_t)address % LINE_BYTES);
}

/* Appends bytes to a stream, and writes out what still waits at its end. */
void stream_append(const struct mix_kernels *kernels, struct stream *stream, const char *from,
                   int64_t bytes);
void stream_finish(const struct stream *stream);

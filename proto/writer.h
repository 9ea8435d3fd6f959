/* Bytes that are borrowed, bytes that grow, and memory that is freed all at once. */
#pragma once

#include <msgpack.h>

#include "proto/error.h"

struct span {
    const char *data;
    size_t size;
};

/* Starts as zero. After a failed allocation it takes no more bytes, and `failed` stays set. */
struct writer {
    char *data;
    size_t size, capacity;
    bool failed;
};

/* Makes room for `bytes` more without adding them. */
bool writer_reserve(struct writer *writer, size_t bytes);
void writer_free(struct writer *writer);

static inline void writer_add(struct writer *writer, const void *data, size_t bytes) {
    if (bytes == 0 || ((bytes > writer->capacity - writer->size || writer->failed) &&
                       !writer_reserve(writer, bytes)))
        return;
    memcpy(writer->data + writer->size, data, bytes);
    writer->size += bytes;
}

static inline void writer_clear(struct writer *writer) {
    writer->size = 0;
    writer->failed = false;
}

static inline struct span writer_span(const struct writer *writer) {
    return (struct span){writer->data, writer->size};
}

#define ZONE_CHUNK_BYTES 32768

/* Zeroed memory and strings that live until the zone is cleared. NULL if memory ran out. */
void *zone_alloc(msgpack_zone *zone, size_t count, size_t item_bytes);
char *zone_text(msgpack_zone *zone, const char *text, size_t length);

#include "proto/writer.h"

#include <stdlib.h>

bool writer_reserve(struct writer *writer, size_t bytes) {
    if (writer->failed || bytes <= writer->capacity - writer->size)
        return !writer->failed;
    size_t capacity = 2 * (writer->size + bytes) + 256;
    char *data = realloc(writer->data, capacity);
    if (!data) {
        writer->failed = true;
        return false;
    }
    writer->data = data;
    writer->capacity = capacity;
    return true;
}

void writer_free(struct writer *writer) {
    free(writer->data);
    *writer = (struct writer){0};
}

void *zone_alloc(msgpack_zone *zone, size_t count, size_t item_bytes) {
    size_t bytes;
    if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > SIZE_MAX / 4)
        return NULL;
    /* msgpack_zone_malloc aligns to less than a pointer in some versions. */
    const size_t align = _Alignof(max_align_t);
    char *memory = msgpack_zone_malloc_no_align(zone, bytes + align);
    if (!memory)
        return NULL;
    return memset(memory + -(uintptr_t)memory % align, 0, bytes);
}

char *zone_text(msgpack_zone *zone, const char *text, size_t length) {
    char *copy = zone_alloc(zone, length + 1, 1);
    if (copy && length > 0)
        memcpy(copy, text, length);
    return copy;
}

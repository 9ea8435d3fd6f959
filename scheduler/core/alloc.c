#include "scheduler/core/alloc.h"

#include <stdio.h>
#include <stdlib.h>

void *must_have(void *memory) {
    if (!memory) {
        fputs("out of memory\n", stderr);
        _Exit(EXIT_FAILURE);
    }
    return memory;
}

void *must_alloc(size_t count, size_t item_bytes) {
    return must_have(calloc(count ? count : 1, item_bytes));
}

void *must_grow(void *items, size_t count, size_t *capacity, size_t item_bytes) {
    if (count < *capacity)
        return items;
    *capacity = 2 * count + 16;
    return must_have(realloc(items, *capacity * item_bytes));
}

/* The coordinator's allocations. It cannot keep its promises without its own bookkeeping, so when
 * one fails it says so and exits; clients then get that as the error of every waiting call. */
#pragma once

#include "proto/error.h"

/* Returns `memory` unless it is NULL. */
void *must_have(void *memory) __attribute__((returns_nonnull));

/* Zeroed. */
void *must_alloc(size_t count, size_t item_bytes) __attribute__((returns_nonnull));

/* Makes an array hold at least one more than `count` items. */
void *must_grow(void *items, size_t count, size_t *capacity, size_t item_bytes)
    __attribute__((returns_nonnull));

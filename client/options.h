/* Reads an option struct that a program may have been compiled with in another release. */
#pragma once

#include <string.h>

#include "proto/error.h"

/* `given` may be NULL. `options` has `bytes`, and fields that the caller lacks become zero. */
static inline corelane_status options_read(const void *given, void *options, size_t bytes,
                                           corelane_error *err) {
    memset(options, 0, bytes);
    if (!given)
        return CORELANE_OK;
    size_t size = *(const size_t *)given;
    if (size < sizeof size || size > 4096)
        return fail(err, CORELANE_INVALID, "set the options' `size` to sizeof the struct");
    for (size_t i = bytes; i < size; i++)
        if (((const char *)given)[i])
            return fail(err, CORELANE_INVALID,
                        "an option is newer than corelane " CORELANE_VERSION);
    memcpy(options, given, size < bytes ? size : bytes);
    return CORELANE_OK;
}

/* For a handle or a place for a result. */
#define REQUIRE(pointer)                                                                           \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return fail(err, CORELANE_INVALID, "%s: %s is NULL", __func__, #pointer);              \
    } while (0)

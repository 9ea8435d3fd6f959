/* What libFuzzer calls. A target fails by crashing, leaking or hanging; CHECK states the rest. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "proto/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Exactly `bytes`, so that the sanitizer sees any overrun. */
static inline void *fuzz_allocate(size_t bytes) {
    void *memory = NULL;
    CHECK(posix_memalign(&memory, 64, bytes + !bytes) == 0);
    return memory;
}

/* A failure always says why. */
static inline bool fuzz_succeeded(corelane_status status, const corelane_error *err) {
    CHECK(status == CORELANE_OK || (err->status == status && err->message[0]));
    return status == CORELANE_OK;
}

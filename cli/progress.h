/* A bar on a terminal, and elsewhere a plain line now and then. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct progress_meter {
    size_t total;
    double start_seconds, next_seconds;
    bool is_terminal;
};

struct progress_meter progress_start(size_t total);

/* Cheap enough to call for every sample. `ended` includes `failed`. */
void progress_update(struct progress_meter *progress, size_t ended, size_t failed);

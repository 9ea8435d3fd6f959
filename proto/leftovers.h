/* The hidden files that a worker is writing, listed so that whoever outlives it can remove them.
 * That is needed only where files cannot be written without a name. */
#pragma once

#include <stdatomic.h>

#include "proto/shared.h"

/* For one job's paths. A file that does not fit stays until its output is written again. */
#define LEFTOVERS_BYTES 32768

struct leftovers {
    atomic_size_t used_bytes;
    char paths[LEFTOVERS_BYTES];
};

/* What a lane's own worker shares with the coordinator. */
struct worker_page {
    struct progress progress;
    struct leftovers leftovers;
};

/* Gives this process its list. Until then the next three calls do nothing. */
void leftovers_keep_in(struct leftovers *list);
/* Call it, from any thread, before making the file. */
void leftovers_note(const char *path);
/* Call it between jobs. */
void leftovers_forget(void);
/* For a forked child, once the worker is dying. It waits for each file's lock. */
void leftovers_remove_own(void);

/* Removes the listed files that have a hidden output's name and that no live writer has locked. */
void leftovers_remove(const struct leftovers *list);

/* What a folder of outputs remembers, so that a run does only what is missing or outdated.
 *
 * A record is one hash of everything that a finished sample depends on and of the files that it
 * gave, so it is either true or never matched. Inputs are named from DIR, so that a project can
 * move as a whole. records.h has the format.
 *
 * Runs that share a folder hold a lock on one byte of DIR/.corelane/lock for each file that they
 * are writing. The system drops those locks when a process dies. */
#pragma once

#include <xxhash.h>

#include "batch.h"

/* Reads the records. Unless this is a dry run, it makes the folder. Returns an exit status. */
int resume_open(struct batch *batch, struct resume **resume);
void resume_close(struct resume *resume);

/* Reads what other processes have recorded since the last look. Returns the number of finished
 * samples. */
size_t resume_refresh(struct resume *resume);

/* If it is, its item gets the number of patches that it has. */
bool resume_is_current(struct resume *resume, size_t sample);

/* Checks what the pending samples would replace; see origins.h. Returns an exit status. */
int resume_check(struct resume *resume);

enum claim {
    CLAIM_TAKEN,    /* the sample is ours until resume_release */
    CLAIM_BUSY,     /* another run is writing it */
    CLAIM_NEEDLESS, /* another run has written it */
    CLAIM_REFUSED,  /* another run has put another input's output there; `err` says which */
};

/* What a claim was made on. */
struct claim_terms {
    XXH128_hash_t inputs; /* their state before the work */
    int patch_count;      /* whose files are locked */
};

enum claim resume_claim(struct resume *resume, size_t sample, struct claim_terms *lease,
                        corelane_error *err);

/* If the sample `is_done`, this first records it as finished. */
void resume_release(struct resume *resume, size_t sample, const struct claim_terms *lease,
                    bool is_done);

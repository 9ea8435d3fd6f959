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
int resume_open(const struct batch *batch, struct resume **resume);
void resume_close(struct resume *resume);

/* Reads what other processes have recorded since the last look. Returns the number of finished
 * samples. */
size_t resume_refresh(struct resume *resume);

bool resume_is_current(struct resume *resume, size_t sample);

/* Checks what the pending samples would replace; see origins.h. Returns an exit status. */
int resume_check(struct resume *resume);

enum claim {
    CLAIM_TAKEN,    /* the sample is ours until resume_release */
    CLAIM_BUSY,     /* another run is writing it */
    CLAIM_NEEDLESS, /* another run has written it */
    CLAIM_REFUSED,  /* another run has put another input's output there; `err` says which */
};

/* `inputs` receives the state of the inputs before the work, for resume_release. */
enum claim resume_claim(struct resume *resume, size_t sample, XXH128_hash_t *inputs,
                        corelane_error *err);

/* With `inputs`, it first records the sample as finished. */
void resume_release(struct resume *resume, size_t sample, const XXH128_hash_t *inputs);

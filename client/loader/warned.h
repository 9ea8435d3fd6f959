/* The warnings that a loader has shown, so that no later item or epoch shows them again. */
#pragma once

#include "client/job.h"

#define MAX_LOADER_WARNINGS 65536

/* Starts as zero. */
struct warned {
    struct table hashes;
    size_t count;
};

/* Gives the pool those warnings of a job that are new. The job ended well. The one after the last
 * that there is room for says that no more will come. */
void warned_show_new(struct warned *warned, const corelane_job *job);
void warned_free(struct warned *warned);

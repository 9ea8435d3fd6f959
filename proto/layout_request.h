/* What a client asks of the machine. The fields mean what they do in corelane_pool_options. */
#pragma once

#include "proto/rank.h"

#define MAX_WORKERS 1024
#define MAX_THREADS_PER_WORKER 1024

struct layout_request {
    int32_t workers, threads_per_worker, cores, spare_cores;
    int32_t share_index, share_count;
    int64_t expected_jobs;
    uint64_t memory_bytes;
    bool oversubscribe;
    const char *cpus;     /* or NULL */
    const char *topology; /* or NULL for this machine */
    struct rank rank;     /* as far as the program knows it */
};

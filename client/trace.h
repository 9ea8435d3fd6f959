/* Chrome trace JSON, with one track for each lane and Python worker. It is written as jobs end. */
#pragma once

#include "proto/message.h"
#include "proto/task.h"

/* Starts as zero, which traces nothing. */
struct trace {
    bool is_open;
    int file;
    uint64_t opened_ns;
    struct writer unwritten;
    uint32_t python_lanes[MAX_WORKERS]; /* from 1: that in the name of each one's latest track */
};

corelane_status trace_open(struct trace *trace, const char *path, int lane_count,
                           corelane_error *err);
/* These two fail at most once, since a failure to write ends the trace. */
corelane_status trace_add(struct trace *trace, const char *title, corelane_status status,
                          const struct done *done, const struct manifest *results,
                          corelane_error *err);
corelane_status trace_flush(struct trace *trace, corelane_error *err);
/* Ends with a mark that names the Python step `worth_replacing`, unless that is NULL. */
void trace_close(struct trace *trace, const char *worth_replacing);

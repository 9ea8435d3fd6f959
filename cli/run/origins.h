/* Whose each output is, so that one input's output never silently replaces another's. */
#pragma once

#include "outputs.h"
#include "records.h"

struct origins {
    const struct batch *batch;
    struct records *records;
    const char *folder; /* for outputs; absolute and normal */
    time_t start_time;
    bool has_warned;
};

/* Before any work: refuses a run that would replace another input's output, and warns of files
 * that it would replace with no record of where they came from. Returns an exit status. */
int origins_check(struct origins *origins);

/* The same for one sample whose outputs are locked, since another run may have written them. */
bool origins_allow(struct origins *origins, const struct sample_outputs *outputs,
                   corelane_error *err);

/* Adds records that name these outputs' inputs. Before the work, it does so for those that do not
 * exist yet, which then have an owner however the run ends. */
void origins_add(struct origins *origins, const struct sample_outputs *outputs, bool is_written);

/* Whether a file that changed at this time may have changed since the run started. */
bool origins_is_recent(const struct origins *origins, time_t changed);

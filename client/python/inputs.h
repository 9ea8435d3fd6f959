/* A Python job's inputs, as private copies. A step may change them in place, and neither a cache
 * entry nor a retry sees that. Large ones are copied page by page, as they are written. */
#pragma once

#include "client/private/corelane_python.h"
#include "proto/message.h"
#include "proto/task.h"

/* Starts as zero. */
struct python_inputs {
    struct writer list;        /* a corelane_python_input for each */
    struct writer provenances; /* and a pointer to its provenance */
};

/* They point into the dispatch and the zone. Closing is needed even after a failure. */
corelane_status python_inputs_open(struct python_inputs *inputs, const struct task *task,
                                   const struct dispatch *dispatch, struct mappings *mappings,
                                   msgpack_zone *zone, corelane_error *err);

/* Call it before the job is answered, since their blocks may then be reused. */
void python_inputs_close(struct python_inputs *inputs);

static inline size_t python_inputs_count(const struct python_inputs *inputs) {
    return inputs->list.size / sizeof(corelane_python_input);
}

const struct provenance *python_inputs_provenance(const struct python_inputs *inputs, size_t index);

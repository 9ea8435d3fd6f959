/* What a value knows of its past, on its way from one job to the next. */
#pragma once

#include "worker/value.h"

/* Larger facts and attachments stay behind, and so do those beyond the limit for a job. */
#define NOTE_MAX_BYTES ((size_t)64 << 10)
#define JOB_NOTES_BYTES ((size_t)4 << 20)

/* Describes the value in memory from `zone`. `buffer` is only borrowed. `spent` adds up a job's. */
corelane_status provenance_write(const struct value *value, msgpack_zone *zone,
                                 struct writer *buffer, size_t *spent,
                                 struct provenance *provenance, corelane_error *err);

/* What the job that made a value took it for. */
struct past_kind {
    corelane_kind kind; /* 0 if that is not known */
    bool is_undeclared;
};

/* Gives a value that has its view its path, header, attachment and way back. They point into
 * `provenance` and the zone. */
corelane_status provenance_read(const struct provenance *provenance, msgpack_zone *zone,
                                struct value *value, struct past_kind *past, corelane_error *err);

/* If the value is a vector of bytes, takes it for a struct way_back, and replaces it with a value
 * that describes that tensor. The new one's node is still the vector's. */
corelane_status provenance_recall(msgpack_zone *zone, const struct value **value,
                                  corelane_error *err);

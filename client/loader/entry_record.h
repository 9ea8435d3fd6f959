/* entry.json, which describes the tensors of one entry in a cache folder.
 *
 * Version 2 is {"version": 2, "tensors": [...]}. A tensor has its "key", the "bytes" of its file,
 * its "view", its "origin" (a view or null) and the workers' "notes" in hexadecimal. Version 1 is
 * only the list, with no notes.
 */
#pragma once

#include <jansson.h>

#include "proto/task.h"

struct stored {
    const char *key;
    corelane_view view; /* with no data */
    struct provenance provenance;
    int64_t file_bytes;
};

struct stored_sample {
    struct stored *tensors;
    size_t count;
};

/* NULL if memory ran out. */
json_t *entry_record_make(struct stored_sample sample);

/* Whether the record is whole. If so, describes it in `zone`. `record` may be NULL. */
bool entry_record_read(json_t *record, msgpack_zone *zone, struct stored_sample *sample);

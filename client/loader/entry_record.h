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

/* NULL if memory ran out. */
json_t *entry_record_make(const struct stored *tensors, size_t count);

/* Whether the record is whole and has these keys, in this order. If so, fills in the rest, with the
 * notes in `zone`. `record` may be NULL. */
bool entry_record_read(json_t *record, struct stored *tensors, size_t count, msgpack_zone *zone);

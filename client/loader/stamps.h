/* Noticing that an item's files have changed. */
#pragma once

#include <jansson.h>

#include "client/loader/items.h"

/* Starts as zero. */
struct stamps {
    json_t *pairs; /* for each format of two files, the suffixes of both */
};

/* Learns from the pool's catalogue which files come in pairs. */
corelane_status stamps_init(struct stamps *stamps, corelane_pool *pool, corelane_error *err);
void stamps_free(struct stamps *stamps);

/* Changes when one of the item's files does, or the other half of a pair that it names. */
uint64_t stamps_of_item(const struct stamps *stamps, const struct item *item);

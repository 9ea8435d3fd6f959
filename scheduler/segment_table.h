/* The segments of shared memory that exist, by the numbers that the core gave them. */
#pragma once

#include "proto/message.h"

struct segment {
    int descriptor;
    uint64_t bytes;          /* 0 if the number is free */
    struct ranges ranges;    /* that have not been unmapped */
    const struct peer *peer; /* whose it is, until that leaves */
};

/* Starts as zero. */
struct segment_table {
    struct segment *items;
    size_t count, capacity;
};

/* Makes a segment with the number and size of `block`. */
corelane_status segment_table_add(struct segment_table *table, struct block block,
                                  const struct peer *peer, corelane_error *err);
void segment_table_remove(struct segment_table *table, uint32_t number);

/* For a client that leaves. Its segments stay until the core drops them. */
void segment_table_disown(struct segment_table *table, const struct peer *peer);

/* The SEGMENT message that goes with that segment's descriptor. */
struct message segment_table_notice(const struct segment_table *table, uint32_t number);

void segment_table_free(struct segment_table *table);

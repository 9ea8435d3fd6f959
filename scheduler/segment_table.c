#include "scheduler/segment_table.h"

#include <stdlib.h>
#include <unistd.h>

#include "scheduler/core/alloc.h"

corelane_status segment_table_add(struct segment_table *table, struct block block,
                                  const struct peer *peer, corelane_error *err) {
    struct segment segment = {.bytes = block.bytes, .peer = peer};
    TRY(segment_create(segment.bytes, &segment.descriptor, err));
    while (table->count <= block.segment) {
        table->items = must_grow(table->items, table->count, &table->capacity, sizeof segment);
        table->items[table->count++] = (struct segment){0};
    }
    segment.ranges = (struct ranges){must_alloc(1, sizeof(struct range)), 1};
    segment.ranges.items[0].bytes = segment.bytes;
    table->items[block.segment] = segment;
    return CORELANE_OK;
}

void segment_table_remove(struct segment_table *table, uint32_t number) {
    struct segment *segment = &table->items[number];
    close(segment->descriptor);
    free(segment->ranges.items);
    *segment = (struct segment){0};
}

void segment_table_disown(struct segment_table *table, const struct peer *peer) {
    for (size_t i = 0; i < table->count; i++)
        if (table->items[i].peer == peer)
            table->items[i].peer = NULL;
}

struct message segment_table_notice(const struct segment_table *table, uint32_t number) {
    const struct segment *segment = &table->items[number];
    return (struct message){MESSAGE_SEGMENT, .segment = {number, segment->bytes, segment->ranges}};
}

void segment_table_free(struct segment_table *table) {
    for (size_t i = 0; i < table->count; i++)
        free(table->items[i].ranges.items);
    free(table->items);
}

/* Finds entries by an id that mostly counts upwards. Entries are embedded in their owners. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct table_entry {
    uint64_t id;
    struct table_entry *next;
};

/* Starts as zero. */
struct table {
    struct table_entry **buckets, *only_bucket;
    size_t mask, count;
};

/* Cannot fail: without memory to grow, the table only gets slower. */
void table_add(struct table *table, struct table_entry *entry);
void table_remove(struct table *table, struct table_entry *entry);
struct table_entry *table_find(struct table *table, uint64_t id);

/* Visits every entry. `visit` may remove the one that it is given, and no other. */
void table_each(struct table *table, void (*visit)(struct table_entry *entry, void *context),
                void *context);
void table_free(struct table *table);

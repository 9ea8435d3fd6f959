#include "proto/table.h"

#include <stdlib.h>

static struct table_entry **bucket_of(struct table *table, uint64_t id) {
    return table->buckets ? &table->buckets[id & table->mask] : &table->only_bucket;
}

static void link_entry(struct table_entry *entry, void *table) {
    struct table_entry **bucket = bucket_of(table, entry->id);
    entry->next = *bucket;
    *bucket = entry;
}

void table_add(struct table *table, struct table_entry *entry) {
    if (table->count > table->mask) {
        struct table grown = {.mask = 4 * table->mask + 3, .count = table->count};
        grown.buckets = calloc(grown.mask + 1, sizeof *grown.buckets);
        if (grown.buckets) {
            table_each(table, link_entry, &grown);
            table_free(table);
            *table = grown;
        }
    }
    link_entry(entry, table);
    table->count++;
}

void table_remove(struct table *table, struct table_entry *entry) {
    struct table_entry **link = bucket_of(table, entry->id);
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    table->count--;
}

struct table_entry *table_find(struct table *table, uint64_t id) {
    struct table_entry *entry = *bucket_of(table, id);
    while (entry && entry->id != id)
        entry = entry->next;
    return entry;
}

void table_each(struct table *table, void (*visit)(struct table_entry *entry, void *context),
                void *context) {
    for (size_t i = 0; i <= table->mask; i++) {
        for (struct table_entry *entry = *bucket_of(table, i), *next; entry; entry = next) {
            next = entry->next;
            visit(entry, context);
        }
    }
}

void table_free(struct table *table) {
    free(table->buckets);
    *table = (struct table){0};
}

/* Making the facts of a header, and finding them again. */
#pragma once

#include "kernels/io/header.h"
#include "proto/error.h"

#define CHANGE_ANY (CHANGE_VALUES | CHANGE_GRID | CHANGE_AXES | CHANGE_CHANNELS | CHANGE_CONTENT)

/* A larger colour profile or list of extensions is not carried. */
#define FACT_MAX_BYTES (4 << 20)

/* It owns its facts' data. All zeros is an empty list. */
struct fact_list {
    struct header_fact items[HEADER_MAX_FACTS];
    size_t count;
};

/* Copies the data, unless there is none. `name` is a constant. */
corelane_status facts_add(struct fact_list *list, const char *name, const void *data, size_t bytes,
                          uint32_t ends_with, corelane_error *err);

/* Keeps the facts that stay true when the file of `other` is stacked on the channel axis. */
void facts_keep_shared(struct fact_list *list, const struct fact_list *other);

/* Drops the facts that end with one of the changes. */
void facts_drop(struct fact_list *list, uint32_t changes);

void facts_clear(struct fact_list *list);

/* Gives NULL if there is no such fact. */
const struct header_fact *header_find(const struct header *header, const char *name);

/* Copies the fact's data, if there is such a fact and it has that size. */
bool header_get(const struct header *header, const char *name, void *to, size_t bytes);

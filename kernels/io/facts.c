#include "kernels/io/facts.h"

#include <stdlib.h>
#include <string.h>

corelane_status facts_add(struct fact_list *list, const char *name, const void *data, size_t bytes,
                          uint32_t ends_with, corelane_error *err) {
    if (bytes == 0)
        return CORELANE_OK;
    CHECK(list->count < HEADER_MAX_FACTS && bytes <= FACT_MAX_BYTES);
    void *copy = malloc(bytes);
    if (!copy)
        return fail_memory(err);
    memcpy(copy, data, bytes);
    list->items[list->count++] = (struct header_fact){name, copy, bytes, ends_with};
    return CORELANE_OK;
}

static void remove_fact(struct fact_list *list, size_t index) {
    free((void *)list->items[index].data);
    list->items[index] = list->items[--list->count];
}

void facts_keep_shared(struct fact_list *list, const struct fact_list *other) {
    facts_drop(list, CHANGE_CHANNELS);
    for (size_t i = list->count; i-- > 0;) {
        const struct header_fact *fact = &list->items[i];
        const struct header_fact *twin =
            header_find(&(struct header){other->items, other->count}, fact->name);
        if (!twin || twin->bytes != fact->bytes || memcmp(twin->data, fact->data, fact->bytes) != 0)
            remove_fact(list, i);
    }
}

void facts_drop(struct fact_list *list, uint32_t changes) {
    for (size_t i = list->count; i-- > 0;)
        if (list->items[i].ends_with & changes)
            remove_fact(list, i);
}

void facts_clear(struct fact_list *list) {
    while (list->count > 0)
        free((void *)list->items[--list->count].data);
}

const struct header_fact *header_find(const struct header *header, const char *name) {
    for (size_t i = 0; i < header->count; i++)
        if (strcmp(header->facts[i].name, name) == 0)
            return &header->facts[i];
    return NULL;
}

bool header_get(const struct header *header, const char *name, void *to, size_t bytes) {
    const struct header_fact *fact = header_find(header, name);
    if (!fact || fact->bytes != bytes)
        return false;
    memcpy(to, fact->data, bytes);
    return true;
}

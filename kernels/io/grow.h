/* Arrays on the heap that grow by one item at a time, and so need no stated capacity. */
#pragma once

#include <stdlib.h>

/* Gives the array with room for one more than its `count` items, or NULL if memory ran out. `items`
 * then stays as it was. The room doubles whenever `count` reaches a power of two. */
static inline void *grow_by_one(void *items, size_t count, size_t item_bytes) {
    return count & (count - 1) ? items : realloc(items, (count ? 2 * count : 1) * item_bytes);
}

/* A loader's items. Each is kept encoded, in about as many bytes as its paths and numbers take, so
 * that millions fit. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "client/draft.h"
#include "proto/table.h"

/* Folds the bytes, and so their length, into a running hash. */
static inline void hash_mix(XXH128_hash_t *hash, const void *data, size_t bytes) {
    XXH128_hash_t both[] = {*hash, XXH3_128bits(data, bytes)};
    *hash = XXH3_128bits(both, sizeof both);
}

/* Starts as zero. */
struct items {
    int64_t count;
    struct writer records, ends; /* the items back to back, and a size_t for where each ends */
    struct writer arrays;        /* a struct array * for each distinct shared tensor */
    struct table arrays_by_address;
    uint64_t array_bytes;
    char **keys; /* of all items, in the order in which they first came */
    size_t key_count;
    bool is_passing; /* they are one pushed batch's, and are never cached */
};

/* An item's values in the order of its owner's keys. They live as long as their zone. */
struct item {
    int64_t index; /* by which the caller knows it */
    struct ref *values;
    size_t count;
    const struct items *owner; /* which holds its arrays, and may be gone once it is delivered */
    int64_t record;            /* its place there */
};

/* A failure calls the item `index`. */
corelane_status items_append(struct items *items, corelane_pool *pool, int64_t index,
                             const corelane_named *item, size_t key_count, corelane_error *err);
/* Fills empty items, which a failure leaves empty. Arrays that are not in `pool` are copied. */
corelane_status items_copy(struct items *items, corelane_pool *pool, const struct items *from,
                           corelane_error *err);
/* Leaves them empty. */
void items_free(struct items *items);

corelane_status items_get(const struct items *items, int64_t index, msgpack_zone *zone,
                          struct item *item, corelane_error *err);

/* Makes the item the job's inputs. */
corelane_status items_feed(const struct item *item, struct job_draft *job, corelane_error *err);

/* Equal for items that are the same within this loader, which takes no look at their arrays. */
XXH128_hash_t items_identity(const struct item *item);

/* Equal for items that are the same in any process: their keys, paths, numbers and arrays. */
XXH128_hash_t items_digest(const struct item *item);

/* The first file of `key`, or with NULL of any key; NULL if there is none. */
const char *item_path(const struct item *item, const char *key);

/* Keeps the results of the cacheable steps, in the pool's memory or in a folder.
 *
 * An item's first use submits two jobs: the cacheable steps, and the rest on their outputs. In
 * memory the first job is the entry. For a folder, a third job then writes its outputs to files.
 * The coordinator takes an entry's memory back when another job needs it, and the entry is made
 * again once there is room.
 */
#pragma once

#include "client/loader/folder.h"
#include "client/loader/items.h"
#include "client/loader/program.h"
#include "client/loader/tally.h"
#include "client/loader/warned.h"

/* Starts as zero, which is no cache. */
struct cache {
    enum { CACHE_NONE, CACHE_MEMORY, CACHE_FOLDER } kind;
    corelane_pool *pool;
    const struct loader_program *program;
    struct tally *tally;
    struct warned *warned;
    struct folder folder;

    bool knows_size;   /* from a plan or an entry */
    bool cuts_patches; /* in a cacheable step, and a folder cannot hold those */
    uint64_t expected_bytes, smallest_bytes; /* of the last entry, and of any so far */

    struct table entries;
    LIST_HEAD(, cache_entry) unfinished;
    uint64_t bytes, limit_bytes; /* in memory */
    bool has_own_limit;
    uint64_t coming_bytes; /* expected of the unfinished entries that had room */
    uint64_t reclaims_seen;
    uint64_t hits, misses;
    bool is_full;           /* an item has been left out since the last one was kept */
    corelane_error failure; /* the last, of writing to the folder */
};

/* Where a job's inputs came from. */
struct cache_use {
    enum { FROM_ITEM, FROM_MEMORY, FROM_FOLDER, FROM_NEW_ENTRY } source;
    XXH128_hash_t hash;
    uint64_t passing_bytes; /* of a new entry that is not expected to stay in memory */
    bool avoids_memory;     /* set by the caller: use no entry in memory, and make none */
};

corelane_status cache_open(struct cache *cache, const corelane_loader_options *options,
                           corelane_error *err);

/* Finishes the entries whose files are being written. */
void cache_close(struct cache *cache);

/* From a plan of the cacheable steps on some item. */
void cache_expect(struct cache *cache, const struct manifest *plan);

/* Gives up the entries that are still being computed. */
void cache_drop_unfinished(struct cache *cache);

/* Gives `job` its inputs and steps: the cached sample and the later steps, if need be after
 * starting to make that, or else the item and all steps. `stamp` is the item's. */
corelane_status cache_feed(struct cache *cache, const struct item *item, uint64_t stamp,
                           struct job_draft *job, struct cache_use *use, corelane_error *err);

/* Moves unfinished entries on, and forgets those that were taken back, without waiting. */
void cache_advance(struct cache *cache);

/* Counts a use when its sample is delivered. */
void cache_count(struct cache *cache, const struct cache_use *use);

/* For the stats. */
json_t *cache_report(struct cache *cache);

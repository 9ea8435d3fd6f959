/* The data loader: epochs of batches from a list of items and a pipeline. corelane.h includes this
 * header, and its rules hold here too.
 *
 * What a loader delivers depends only on its items, pipeline and options, never on the pool's
 * layout, a worker's death or what the cache holds; having a cache at all changes only rounding. It
 * submits work only during corelane_loader_next and corelane_loader_push, and the workers carry on
 * with that between calls.
 */
#ifndef CORELANE_LOADER_H
#define CORELANE_LOADER_H

#include "corelane.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct corelane_loader corelane_loader;
typedef struct corelane_batch corelane_batch;

/* What to do when the ranks do not divide the items: 10 on 4 ranks give these counts. */
typedef enum corelane_sharding {
    CORELANE_SHARD_PAD = 0,  /* 3, 3, 3, 3: some items come twice */
    CORELANE_SHARD_DROP = 1, /* 2, 2, 2, 2: some are left out */
    CORELANE_SHARD_EXACT = 2 /* 3, 3, 2, 2 */
} corelane_sharding;

typedef struct corelane_loader_options {
    size_t size;
    uint64_t seed;      /* for the order and the random steps; the same on every rank */
    int32_t batch_size; /* items in a batch; default 1, at most 65,536 */
    int32_t rank;       /* from 0 */
    int32_t world_size; /* default: this and `rank` are the launcher's, or else there is one rank */
    corelane_sharding sharding;
    /* Batches to work on ahead, of at most `prefetch_bytes` together but never fewer than one.
     * Default: enough to keep every worker busy, in a quarter of the pool's memory. */
    int32_t prefetch_batches;
    uint32_t timeout_ms; /* for each attempt at an item; default none */
    uint64_t prefetch_bytes;
    /* Keep what the steps before the first random one give: in this folder, which other loaders and
     * later runs share, or with `cache_in_memory` in the pool. Items beyond `cache_bytes` are
     * computed anew each time. Default: half of the pool's memory, or of the folder's free space.
     */
    const char *cache_folder;
    uint64_t cache_bytes;
    bool cache_in_memory;
    bool shuffle;
    bool drop_last; /* leave out an epoch's last batch if it is short */
    bool unordered; /* deliver whichever of the epoch's batches is ready first */
    /* Leave an item that fails out of its batch, and count it. Another item stands in if the batch
     * would be empty, or with `drop_last` short, so the number of batches never changes. */
    bool skip_errors;
    /* One weight for each item, which the loader copies. Each epoch then draws `epoch_length` items
     * (default: as many as there are), with repeats, in proportion to their weights. Those draws
     * are sharded among the ranks. */
    const double *weights;
    size_t weight_count;
    int64_t epoch_length;
    /* The caller gives each batch with corelane_loader_push. That order is this rank's, and is not
     * sharded. `batch_size` is then only a hint of how far to work ahead. */
    bool pushed;
    bool keep_types; /* do not make images of four axes float32 */
} corelane_loader_options;

/* Makes a loader with no items. It checks and copies the pipeline, which may be NULL for no steps.
 * Several loaders may share a pool. Once that is closed they fail with CORELANE_CLOSED. */
CORELANE_API corelane_status corelane_loader_open(corelane_pool *pool,
                                                  const corelane_pipeline *pipeline,
                                                  const corelane_loader_options *options,
                                                  corelane_loader **loader, corelane_error *err);

/* Cancels the work done ahead. Batches stay valid. */
CORELANE_API void corelane_loader_close(corelane_loader *loader);

/* Adds an item, before the first batch is asked for. Items may differ in their keys, of which there
 * are at most 256 in all. A value is a file, the caller's memory, which is copied now, or a shared
 * tensor, which is borrowed. An output that does not exist yet is waited for.
 *
 * A loader's jobs are not ordered with other jobs. So first wait for any job that writes to the
 * item's files or tensors. */
CORELANE_API corelane_status corelane_loader_append(corelane_loader *loader,
                                                    const corelane_named *item, size_t key_count,
                                                    corelane_error *err);

/* Gives a loader that has no items yet those of another. Arrays are copied if its pool is another
 * one, which may have been closed. */
CORELANE_API corelane_status corelane_loader_copy_items(corelane_loader *loader,
                                                        corelane_loader *from, corelane_error *err);

/* Shards the items anew, for a rank that is known late. The two numbers mean what they do in the
 * options. If they change anything, the loader goes back to the start of its epoch. */
CORELANE_API corelane_status corelane_loader_set_rank(corelane_loader *loader, int32_t rank,
                                                      int32_t world_size, corelane_error *err);

/* One item of a pushed batch: the one that was appended as number `item`, or else `values`, which
 * the loader keeps only until it has delivered them, and never caches. `item` is then any number to
 * know them by. */
typedef struct corelane_pick {
    int64_t item;
    const corelane_named *values; /* or NULL */
    size_t key_count;
} corelane_pick;

/* Adds a batch to this epoch of a `pushed` loader, or with a count of 0 says that no more follow.
 * An item's draws come from its place in the epoch. At most 1,048,576 batches can be waiting.
 *
 * The loader forgets its pushed batches when it goes to the start of an epoch, and when it is
 * restored. After a restore, push the epoch from its start: the batches that had been delivered are
 * skipped. */
CORELANE_API corelane_status corelane_loader_push(corelane_loader *loader,
                                                  const corelane_pick *picks, size_t count,
                                                  corelane_error *err);

/* How many more pushed batches it could work on now. 0 once the epoch's end has been pushed. */
CORELANE_API int64_t corelane_loader_wanted(corelane_loader *loader);

/* How many pushed batches have not been delivered yet. */
CORELANE_API int64_t corelane_loader_waiting(corelane_loader *loader);

/* The number of batches that this rank gets in each epoch, or that have been pushed in this one. */
CORELANE_API int64_t corelane_loader_length(corelane_loader *loader);

/* Waits for the next batch. After an epoch's last it returns CORELANE_EMPTY once, and moves on to
 * the next epoch. A failed item fails its batch, and the call after that gives the next one.
 *
 * It can outlast `timeout_ms`. For a cache, and for batches made ahead of their epoch, the loader
 * watches the items' files for changes. If a new or changed file may name others, as a .mhd header
 * does, the call waits with no limit for a worker to list them. */
CORELANE_API corelane_status corelane_loader_next(corelane_loader *loader, int timeout_ms,
                                                  corelane_batch **batch, corelane_error *err);

/* The epoch of the next batch, from 0. Setting it goes to that epoch's start, except that a
 * position just restored in the same epoch is kept. */
CORELANE_API uint64_t corelane_loader_epoch(corelane_loader *loader);
CORELANE_API void corelane_loader_set_epoch(corelane_loader *loader, uint64_t epoch);

/* The position after the batches delivered so far, as JSON, and the way back to it in any process,
 * on any pool and any rank. Restoring takes over the seed, and refuses other items or batching. */
CORELANE_API corelane_status corelane_loader_state(corelane_loader *loader, char **json,
                                                   corelane_error *err);
CORELANE_API corelane_status corelane_loader_restore(corelane_loader *loader, const char *json,
                                                     corelane_error *err);

/* As JSON: how long the caller waited, where the workers' time went, the cache's use and the items
 * skipped. Later releases only add members. */
CORELANE_API corelane_status corelane_loader_stats(corelane_loader *loader, char **json,
                                                   corelane_error *err);

/* ---- Batches ---- */

/* A batch has a row for each item, or for each patch of each item. Images of four axes are
 * float32, unless `keep_types` is set. No memory of a batch is written again while any of its
 * tensors is held. */
CORELANE_API size_t corelane_batch_row_count(const corelane_batch *batch);

/* The key at `index`, among those that any row has. It lives as long as the batch; NULL past the
 * last. */
CORELANE_API const char *corelane_batch_key(const corelane_batch *batch, size_t index);

/* A key's rows as one C-contiguous tensor with one more leading axis. If they differ in shape or
 * type, or one lacks the key, it fails and names the items. */
CORELANE_API corelane_status corelane_batch_tensor(corelane_batch *batch, const char *key,
                                                   corelane_tensor **tensor, corelane_error *err);

typedef struct corelane_row {
    size_t size;
    int64_t item;           /* its place among the items, from 0 */
    int32_t patch;          /* -1 unless a step cut patches */
    const char *path;       /* the key's (first) file, or NULL; lives as long as the batch */
    corelane_view view;     /* the row, with its affine; its data lives as long as the batch */
    corelane_view original; /* the key's shape and affine before any step; `dtype` 0 if it is new */
} corelane_row;

/* Describes one row of a key in `row`, whose `size` the caller sets, and gives it as a tensor.
 * Either may be NULL. CORELANE_EMPTY means that only other rows have the key. */
CORELANE_API corelane_status corelane_batch_row(corelane_batch *batch, const char *key,
                                                size_t index, corelane_row *row,
                                                corelane_tensor **tensor, corelane_error *err);

CORELANE_API void corelane_batch_release(corelane_batch *batch);

#ifdef __cplusplus
}
#endif
#endif

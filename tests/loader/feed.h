/* What the loader's tests share: a small dataset on disk, and a summary of each epoch. */
#pragma once

#include <corelane.h>

#include "tests/support/check.h"

#define SIDE 24
#define MAX_BATCHES 64
#define MAX_ROWS 256
#define OPTIONS(...)                                                                               \
    ((corelane_loader_options){.size = sizeof(corelane_loader_options), __VA_ARGS__})

extern corelane_error err;

/* Fixed steps, then patches with several random steps. */
extern const char TRAINING_STEPS[];

corelane_pool *pool_of(int workers, uint64_t memory_bytes);

/* Item `index` has an image of SIDE^3 whose values are `offset` plus the place in C order, a label
 * with a few ones, and its number. */
const char *image_path(int index);
void write_item(corelane_pool *pool, int index, float offset);
corelane_loader *loader_of(corelane_pool *pool, const char *steps, int item_count,
                           corelane_loader_options options);

/* A group's fixture: a pool of one worker as the state, and the files of this many items. */
#define FIXTURE_ITEMS 6
int open_pool(void **state);
int close_pool(void **state);

struct epoch {
    int batch_count, row_count;
    uint64_t digests[MAX_BATCHES]; /* of all of a batch's bytes and affines */
    int64_t items[MAX_ROWS];
    float first_values[MAX_ROWS]; /* of each row's image */
};

/* Takes the rest of an epoch, or at most `limit` batches of it. */
struct epoch take_some(corelane_loader *loader, int limit);
struct epoch take_epoch(corelane_loader *loader);
uint64_t batch_digest(corelane_batch *batch);
void assert_same_batches(struct epoch actual, struct epoch expected);

/* A number in JSON text, by a path such as "cache.hits" or "workers.0.pid". Frees the text. */
int64_t number_in(char *json, const char *path);
int64_t loader_number(corelane_loader *loader, const char *path);
int64_t pool_number(corelane_pool *pool, const char *path);

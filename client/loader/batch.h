/* A batch, from its submission until the caller releases it. */
#pragma once

#include "client/loader/cache.h"
#include "client/loader/order.h"

struct batch_sample {
    enum { SAMPLE_PENDING, SAMPLE_READY, SAMPLE_SKIPPED } state;
    struct item item;
    struct pick pick;
    bool has_stamp;
    uint64_t stamp;
    struct cache_use cached;
    corelane_job *job;
    int stand_ins; /* tried in this place so far */
    bool was_rebuilt;
};

/* The shared memory that the workers write one key's rows into. */
struct column {
    const char *key;
    corelane_view rows; /* of one sample, with no data; patches add a leading axis */
    corelane_job *block;
};

struct row {
    const struct batch_sample *sample;
    const struct output *outputs; /* one for each of its keys */
    size_t key_count;
};

struct corelane_batch {
    msgpack_zone zone; /* holds all that is pointed to here, but the jobs */
    uint64_t epoch;
    int64_t number;
    uint64_t bytes;     /* that it counts for while it is made ahead */
    struct lease lease; /* on its jobs, while it is made ahead */
    bool is_lean;       /* made in as little memory as can be: no columns, and no cache in memory */
    struct corelane_batch *next;

    struct batch_sample *samples;
    size_t sample_count;
    struct column *columns;
    size_t column_count;
    struct skipped_item *skipped;

    /* Set on delivery. */
    struct row *rows;
    const char **keys; /* that any row has */
    size_t row_count, key_count;
};

struct skipped_item {
    int64_t item;
    const char *message;
    struct skipped_item *next;
};

corelane_status batch_create(size_t sample_count, corelane_batch **batch, corelane_error *err);

/* Lists the rows of the samples that are ready, of which there is at least one. CORELANE_INVALID
 * means that their keys do not make a batch. */
corelane_status batch_list_rows(corelane_batch *batch, corelane_error *err);

/* NULL if the row lacks that key. */
const struct output *row_find(const struct row *row, const char *key);

/* Cancels its jobs and releases it. */
void batch_abandon(corelane_batch *batch);

/* How many of a job's outputs make one row: all of them, unless it cut patches. */
size_t results_key_count(const struct manifest *results);

/* Whether two rows can be stacked. */
bool rows_agree(const corelane_view *a, const corelane_view *b);

/* Makes `view` describe `count` rows like it, side by side, with no affine. */
corelane_status rows_stack(corelane_view *view, int64_t count, corelane_error *err);

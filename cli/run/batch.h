/* One `corelane run`: its samples, where their outputs go, and what has become of each. */
#pragma once

#include <jansson.h>

#include "dataset/sections.h"
#include "dataset/work.h"
#include "describe.h"

/* A run adds this operation to the user's steps, to keep a shared file out of the outputs. */
#define DROPPING_STEP "delete_items"

enum item_outcome {
    OUTCOME_PENDING,
    OUTCOME_DONE,
    OUTCOME_UP_TO_DATE,
    OUTCOME_FAILED,
    OUTCOME_PLANNED,   /* by a dry run */
    OUTCOME_ELSEWHERE, /* in another shard */
    OUTCOME_COUNT,
};

struct batch_item {
    union {
        char *error;                 /* if it failed */
        struct description *planned; /* if it was planned: one for each output file */
    };
    char *plan;       /* as JSON, if it was planned and will be shown */
    json_t *warnings; /* a list of texts, or NULL */
    float seconds;
    int32_t patch_count; /* as its own plan, job or record has it; until then the batch's */
    uint16_t attempts;
    uint8_t outcome;
};

struct batch {
    const struct arguments *arguments;
    corelane_pool_options pool_options; /* with --profile applied */
    struct work work;
    const char *folder;   /* for outputs */
    const char *suffix;   /* by --format; NULL keeps each input's */
    const char *postfix;  /* follows each output's name, or is NULL */
    bool has_own_folders; /* each output lies in a folder of its input's name */
    uint32_t timeout_ms;
    bool is_dry_run, is_forced, fails_fast;

    /* What the pipeline makes of a sample. The first keys are the dataset's. */
    struct result_key {
        char *name;
        bool is_written;
        enum key_role role;
        /* The rest is as the first plan had it. */
        corelane_dtype dtype;
        bool is_image;   /* not a label */
        bool is_spatial; /* a scan or a picture, not a plain array */
    } * keys;
    size_t key_count;
    /* No keys were chosen. A step may make more keys from one sample than from another, so each job
     * also lists the outputs that have no file. */
    bool wants_every_key;
    int patch_count; /* of the first plan; 0 unless a step cuts patches */

    struct batch_item *items;
    size_t counts[OUTCOME_COUNT];
    struct resume *resume;

    double start_seconds;
    json_t *layout;       /* the pool's plan */
    json_t *counters;     /* the pool's counters */
    uint64_t needs_bytes; /* the most that one planned sample takes */
    size_t neediest;      /* of those with a plan, the first that takes the most */
    uint64_t neediest_bytes;
};

/* Settles a pending sample. `error` goes with OUTCOME_FAILED and is copied. */
void batch_settle(struct batch *batch, size_t sample, enum item_outcome outcome, const char *error);

/* Takes the number of a sample's patches from its job, which has ended well. */
void batch_count_patches(struct batch *batch, size_t sample, corelane_job *job);

/* NULL if there is no such key. */
struct result_key *batch_find_key(const struct batch *batch, const char *name);

/* The samples that this run answers for: all but those of other shards. */
size_t batch_size(const struct batch *batch);

/* The memory budget of the layout. */
uint64_t batch_budget_bytes(const struct batch *batch);

void batch_free(struct batch *batch);

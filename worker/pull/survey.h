/* Runs a survey over tiles. Its blocks depend on the shape alone, and a tile is made of whole
 * blocks, so the total has the same bytes at any tile size and thread count. */
#pragma once

#include "worker/pull/puller.h"

struct survey_run {
    corelane_survey survey;
    const corelane_arg *const *args;
    struct node *nodes[CORELANE_MAX_PORTS];
    int node_count;

    int64_t block_lengths[CORELANE_MAX_DIMS];
    corelane_threads *threads;
    /* The total, and then room for partial results. They lie at the bottom of the demand's stack,
     * so the total can be read until the next leg of the job runs. */
    char *total;
    int64_t partial_count;

    /* Where several workers each measure a part. */
    struct {
        int part, parts;  /* 0 if one worker measures all */
        corelane_box box; /* of all the parts */
        int order[CORELANE_MAX_DIMS];
        char *partials; /* of each block, or of each part if their order does not matter */
        int64_t partial_count;
    } share;
};

static inline bool survey_has_one_block(const struct survey_run *run) {
    return run->survey.flags & CORELANE_SURVEY_ONE_BLOCK;
}

/* `order` lists the axes from the slowest in memory. */
void survey_choose_blocks(struct survey_run *run, const corelane_box *box, const int *order);

/* What a box of the first input stands for in input `index`. */
corelane_box survey_input_box(const struct survey_run *run, int index, const corelane_box *box);

void survey_begin(struct survey_run *run, struct puller *puller, const corelane_box *box);

/* Tiles come in `order`. Each view holds its box, which is the tile's survey_input_box. */
corelane_status survey_add_tile(struct survey_run *run, const corelane_box *tile, const int *order,
                                const corelane_view *views, const corelane_box *boxes,
                                corelane_threads *threads, corelane_error *err);
void survey_end(struct survey_run *run);

/* Cuts `box` down to this part's blocks. Returns the bytes that `share.partials` must have. */
size_t survey_share(struct survey_run *run, corelane_box *box, int part, int parts);

/* Once all parts have ended. The total has the same bytes as if one worker had measured all. */
void survey_merge_parts(const struct survey_run *run, char *total);

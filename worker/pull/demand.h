/* One sweep over a box, tile by tile, for one purpose. */
#pragma once

#include <stdatomic.h>

#include "kernels/io/sink.h"
#include "worker/pull/survey.h"

enum goal {
    GOAL_DELIVER, /* to an output in memory */
    GOAL_SAVE,    /* to a file */
    GOAL_SURVEY,
    /* The schedule adds these. */
    GOAL_KEEP,
    GOAL_SPILL,
    GOAL_WHOLE /* runs the step that `node` is an output of */
};

/* One phase of a whole step that several workers share. */
struct whole_phase {
    int32_t number;
    char *shared;
    atomic_llong *next_unit; /* that no part has taken yet; NULL for equal shares */
};

struct demand {
    enum goal goal;
    struct node *node; /* for a survey, the first of its nodes, if it has any */
    corelane_box box;
    const struct maker *maker;
    /* GOAL_DELIVER: memory for all of the node, which needs data only once the demand is met. */
    const corelane_view *to;
    struct sink *sink;
    struct survey_run *survey;
    int part, parts;                 /* GOAL_WHOLE does only this share of its units */
    const struct whole_phase *phase; /* and only this phase, unless it is NULL */

    /* The tiles: their lengths, and the axes from the one that changes least often. */
    int64_t lengths[CORELANE_MAX_DIMS];
    int order[CORELANE_MAX_DIMS];

    /* What the schedule found. */
    bool is_planned, is_listed;
    size_t stack_bytes;
    int64_t file_bytes;
    struct piece piece;
};

/* The nodes that it pulls. */
struct node *const *demand_inputs(const struct demand *demand, int *count);

static inline int demand_ndim(const struct demand *demand) {
    return demand->node ? demand->node->view.ndim : 0;
}

/* What it needs in memory at once however it is tiled; 0 if tiles can be of any size. */
size_t demand_whole_bytes(const struct demand *demand);

/* Sets the order of the tiles, and the lengths that theirs must be multiples of. Returns true if
 * each must also be adjacent to the last in that order. */
bool demand_rules(struct demand *demand, int64_t least[CORELANE_MAX_DIMS]);

/* Pulls one tile and does with it what the goal says. */
corelane_status demand_meet_tile(struct puller *puller, const struct demand *demand,
                                 const corelane_box *tile, corelane_error *err);

/* Does so for every tile, and all that comes before and after them. A file is left unpublished. */
corelane_status demand_meet(struct puller *puller, const struct demand *demand,
                            corelane_error *err);

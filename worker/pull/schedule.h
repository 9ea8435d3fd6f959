/* Orders the work of one leg of a job, and finds its memory, without touching data.
 *
 * It walks the tiles of every demand with a dry puller. A node that those would compute much more
 * than once is kept instead: in scratch if it fits, and else on disk. Filling each store is one
 * more demand. Then every store and every demand's stack gets its place in scratch. */
#pragma once

#include "worker/pull/demand.h"

struct schedule {
    /* Set by the caller, who also marks the nodes that are `is_wanted_later`. */
    struct graph *graph;
    struct scratch *scratch;
    corelane_threads *threads;
    uint64_t room_bytes; /* the most scratch that the job could be given */
    size_t tile_bytes;   /* the most for a tile to hold; 0 leaves it to the room */
    int part, parts;
    /* The nodes before this number will be asked for other boxes `repeats` times in all. */
    size_t first_own_node;
    int64_t repeats;

    /* The demands in the order to meet them, and what they cost on one core. */
    struct demand **list;
    size_t count;
    double cost_ns;
};

corelane_status schedule_make(struct schedule *schedule, struct demand *demands, size_t count,
                              corelane_error *err);

/* Meets the demands, once scratch has the room that its `peak_bytes` asks for. Spills go beside the
 * file `spill_path`, which may be NULL. */
corelane_status schedule_run(const struct schedule *schedule, const struct meter *meter,
                             const char *spill_path, corelane_error *err);

/* Leaves the stores as they are once the demands have been met, whether or not they were. */
void schedule_end(const struct schedule *schedule);

/* Gives back all that the nodes newer than `last_kept` hold, and forgets them. NULL forgets all. */
void graph_cut_back(struct graph *graph, struct scratch *scratch, struct node *last_kept);

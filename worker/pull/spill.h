/* A store that does not fit in memory. It is a file of small bricks, so that a box costs about the
 * same to read whichever way it lies. */
#pragma once

#include "worker/pull/puller.h"

/* Chooses bricks that tiles of `tile_lengths` are made of. Each of those is a power of two, or the
 * whole of the store's box. */
void spill_choose_bricks(struct node *node, const int64_t *tile_lengths);

/* `beside` is a file's path, or NULL for the folder of temporary files. */
corelane_status spill_open(struct node *node, const char *beside, corelane_error *err);
void spill_close(struct node *node);

corelane_status spill_write(struct puller *puller, const struct node *node,
                            const corelane_box *tile, const corelane_view *view,
                            corelane_error *err);

/* Reads into a tile on the puller's stack. */
corelane_status spill_read(struct puller *puller, const struct node *node, const corelane_box *box,
                           corelane_view *view, corelane_error *err);

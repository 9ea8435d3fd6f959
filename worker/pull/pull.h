/* Pull: gets a box of a node by asking each node on the way for just what it needs.
 *
 * Flips, turns and crops only change which box is asked for. Stages pile up, and run in the one
 * pass that writes the result, or on each row of a resampling while that is in the cache. Whatever
 * else lies between a source and the result is a tile on the puller's stack. */
#pragma once

#include "worker/pull/puller.h"

/* Writes the box to `to`, which has its shape, the node's type and any strides. */
corelane_status pull_into(struct puller *puller, struct node *node, const corelane_box *box,
                          const corelane_view *to, bool bypasses_cache, corelane_error *err);

/* Describes the box where it is in memory, or else in a tile. The view is laid out as the node
 * promises, and lasts until the puller's stack is released. */
corelane_status pull_view(struct puller *puller, struct node *node, const corelane_box *box,
                          corelane_view *view, corelane_error *err);

/* The same, but with the elements side by side in the order of `model`'s axes. */
corelane_status pull_gapless(struct puller *puller, struct node *node, const corelane_box *box,
                             const corelane_view *model, corelane_view *view, corelane_error *err);

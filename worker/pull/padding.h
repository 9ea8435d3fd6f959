/* Fills the part of a padded box that lies beyond the input. */
#pragma once

#include "worker/pull/puller.h"

/* The box of the input that a box of a NODE_PAD reads. With a constant edge it may be empty. */
void padding_reach(const struct node *node, const corelane_box *box, corelane_box *in_box);

/* A short box across the seam of a wrapped input reaches both its ends, and so all between them.
 * Returns true, with the parts on either side, for such a box. */
bool padding_cut_at_seam(const struct node *node, const corelane_box *box, corelane_box parts[2]);

/* For a constant edge: fills all of `to`, which holds `box`, but for the input's box, and narrows
 * `to` to that. */
void padding_fill(struct puller *puller, const struct node *node, const corelane_box *box,
                  const corelane_box *in_box, corelane_view *to);

/* For the other edges: writes all of `to` from `in`, which holds `in_box`. */
void padding_repeat(struct puller *puller, const struct node *node, const corelane_view *in,
                    const corelane_box *in_box, const corelane_box *box, const corelane_view *to);

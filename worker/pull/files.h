/* Boxes of a file, through a window where its source is sequential and requests overlap. */
#pragma once

#include "worker/pull/puller.h"

/* Whether the source can put just this box straight into `to`. */
bool file_fills(const struct node *node, const corelane_box *box, const corelane_view *to);
corelane_status file_read_into(struct puller *puller, struct node *node, const corelane_box *box,
                               const corelane_view *to, corelane_error *err);

/* Reads into a tile on the puller's stack. */
corelane_status file_read(struct puller *puller, struct node *node, const corelane_box *box,
                          corelane_view *view, corelane_error *err);

/* Has each sequential source that `node` or an older one reads check its checksum. */
corelane_status files_verify(const struct meter *meter, const struct node *node,
                             corelane_error *err);

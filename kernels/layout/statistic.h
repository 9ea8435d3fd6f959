/* Padding each line along one axis with its mean, median, minimum or maximum, as NumPy does. */
#pragma once

#include "kernels/box.h"

static inline bool edge_is_statistic(corelane_edge edge) {
    return edge >= CORELANE_EDGE_MEAN && edge <= CORELANE_EDGE_MAXIMUM;
}

/* Along `axis`, the indices [begin, end) hold values and the others are padding. */
struct statistic {
    corelane_edge edge;
    int axis;
    int64_t begin, end;
};

/* The stencil that fills the padding of `padded`. `statistic` must last as long as it does. */
corelane_stencil statistic_stencil(const struct statistic *statistic, const corelane_view *padded);

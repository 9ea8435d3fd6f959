/* Reduces some axes of a strided array. The outputs are cut into tiles, and each tile's inputs into
 * blocks, by the input's shape and layout alone. Blocks are merged in their order, so the result
 * has the same bytes whoever computes them. */
#pragma once

#include "kernels/pointwise/stage.h"
#include "kernels/pointwise/walk.h"

/* From REDUCE_MIN on they choose one of the values. */
enum reduce_kind {
    REDUCE_SUM,
    REDUCE_MEAN,
    REDUCE_VAR,
    REDUCE_STD,
    REDUCE_MIN,
    REDUCE_MAX,
    REDUCE_ARGMIN,
    REDUCE_ARGMAX
};

static inline bool reduce_finds_spread(enum reduce_kind kind) {
    return kind == REDUCE_VAR || kind == REDUCE_STD;
}

static inline bool reduce_finds_place(enum reduce_kind kind) {
    return kind == REDUCE_ARGMIN || kind == REDUCE_ARGMAX;
}

struct fold {
    enum reduce_kind kind;
    const char *in;
    char *out;
    corelane_dtype in_dtype, working_dtype, out_dtype;
    corelane_row_fn *combine;
    double constants[ORDER_CONSTANT_COUNT];
    /* Port 0 of each is the input. Port 1 is the output, and the place among the reduced elements.
     */
    struct walk kept, reduced;
    bool is_along; /* a row runs along the last reduced axis, and not along the last kept one */
    int64_t count, rows; /* of the input, for one output and for one tile */
    int64_t tiles, blocks;

    /* For the caller to set. */
    double ddof;
    char *partials; /* of fold_partial_bytes */
};

/* `out` has the input's axes, with length 1 where they are reduced. Neither need have data yet. */
void fold_init(struct fold *fold, enum reduce_kind kind, const corelane_view *in,
               const bool *is_reduced, const corelane_view *out);

size_t fold_partial_bytes(const struct fold *fold);

/* Does one of tiles * blocks tasks, on any thread. With one block a tile, it writes the output. */
void fold_block(const struct fold *fold, int64_t task);

/* Writes a tile's output once its several blocks are done. */
void fold_merge(const struct fold *fold, int64_t tile);

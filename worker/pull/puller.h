/* What every part of a pull shares: its memory for tiles, and its accounts.
 *
 * A dry puller goes through the same calls, but touches no data. It finds what they would cost and
 * how much memory they need. */
#pragma once

#include "worker/node.h"

struct puller {
    bool is_dry;
    bool is_tallying;            /* a dry pull that also adds to the nodes' tallies */
    const struct demand *demand; /* that is being met */
    const struct node *filling; /* the node whose store it fills, which it must therefore compute */
    corelane_threads *threads;
    const struct meter *meter;
    char *scratch; /* that the stores' pieces lie in; NULL if dry */

    /* A stack of tiles and of kernels' scratch. */
    char *stack;
    size_t stack_bytes, top, peak;
    size_t held_bytes, peak_held_bytes; /* of the tiles among that */

    /* What a dry pull adds up. */
    double cost_ns, tile_bytes;
    int64_t file_bytes;
};

/* A height of the stack to come back to. */
struct stack_mark {
    size_t top, held_bytes;
};

static inline struct stack_mark puller_mark(const struct puller *puller) {
    return (struct stack_mark){puller->top, puller->held_bytes};
}

void puller_release(struct puller *puller, struct stack_mark mark);

/* Memory aligned to 64 bytes, or NULL in a dry pull. */
void *puller_take(struct puller *puller, size_t bytes);

/* Takes memory for a box of `model`, and describes it in `tile`. Returns its lowest address. */
void *puller_take_tile(struct puller *puller, const corelane_view *model, const corelane_box *box,
                       corelane_view *tile);

/* Accounts for a request that `node` works on, or that its store answers. */
void puller_count_work(struct puller *puller, struct node *node, const corelane_box *box);
void puller_count_reading(struct puller *puller, struct node *node, const corelane_box *box);

/* Runs a pass, and charges `maker` for it. */
void puller_pass(struct puller *puller, const struct pass *pass, const corelane_view *in,
                 const corelane_view *out, const struct maker *maker);

static inline void puller_copy(struct puller *puller, const corelane_view *in,
                               const corelane_view *out, const struct maker *maker) {
    static const struct pass copy = {0};
    puller_pass(puller, &copy, in, out, maker);
}

/* Whether the node's elements come from its store. */
static inline bool puller_finds_stored(const struct puller *puller, const struct node *node) {
    return node->store.kind != STORE_NONE && node->store.kind != STORE_WINDOW &&
           node != puller->filling;
}

/* The memory of a store in scratch or in an output, which holds the store's box. */
void puller_store_view(const struct puller *puller, const struct node *node, corelane_view *view);

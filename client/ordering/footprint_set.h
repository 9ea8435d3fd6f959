/* A set of footprints in one block, which finds those near a given one without visiting the rest.
 *
 * Tiles side by side in a matrix have nearly the same range of addresses, so that range alone tells
 * few of them apart. But their addresses differ modulo the stride of a row. So a footprint has one
 * more coordinate for each of its strides. Footprints with the same strides and about the same size
 * share a *grid*: a hash table of cells of that size. */
#pragma once

#include <sys/queue.h>

#include "proto/footprint.h"

/* Embedded in its owner, who sets `number` and `footprint`. */
struct set_member {
    LIST_ENTRY(set_member) link;
    struct footprint_set *set; /* NULL while it is in none */
    struct footprint_grid *grid;
    uint64_t cell;
    uint64_t number; /* no member that was added before it has a higher one */
    struct footprint footprint;
};

LIST_HEAD(member_list, set_member);

/* Starts as zero, and holds no memory while it is empty. */
struct footprint_set {
    struct member_list loose; /* these get their cells only once the set is searched */
    LIST_HEAD(, footprint_grid) grids;
};

/* None of these can fail: without memory for a grid, the set only gets slower. */
void footprint_set_add(struct footprint_set *set, struct set_member *member);
void footprint_set_remove(struct set_member *member);

static inline bool footprint_set_is_empty(const struct footprint_set *set) {
    return LIST_EMPTY(&set->loose) && LIST_EMPTY(&set->grids);
}

/* `visit` may remove the member that it is given, and no other. */
typedef void member_fn(struct set_member *member, void *context);

/* Visits, once each, the members that overlap `footprint` and have a number from `least_number` on.
 */
void footprint_set_find(struct footprint_set *set, const struct footprint *footprint,
                        uint64_t least_number, member_fn *visit, void *context);
void footprint_set_each(struct footprint_set *set, member_fn *visit, void *context);

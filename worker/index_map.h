/* A map that only renumbers elements, so that it can be applied to a view's strides. */
#pragma once

#include "kernels/box.h"

/* Along input axis a, output index j lies at starts[a] + steps[a] * j[axes[a]]. A step of 0 keeps
 * the input at its start. An output axis that no input follows repeats the same elements. */
struct index_map {
    int ndim; /* of the input */
    int axes[CORELANE_MAX_DIMS];
    int64_t starts[CORELANE_MAX_DIMS], steps[CORELANE_MAX_DIMS];
};

struct index_map index_map_identity(int ndim);
bool index_map_is_identity(const struct index_map *map);

/* Takes an index that counts from the box's first element to the index itself. */
struct index_map index_map_of_box(const corelane_box *box, int ndim);

/* Repeats `view` to `ndim` axes of `shape`, by NumPy's rule, which it meets. */
struct index_map index_map_broadcast(const corelane_view *view, int ndim, const int64_t *shape);

/* Makes `map` go on through `next`, whose output is the map's input. */
void index_map_extend(struct index_map *map, const struct index_map *next);

/* The box of the input that an output of `shape`, which is not empty, reaches. */
void index_map_reach(const struct index_map *map, const int64_t *shape, corelane_box *box);

/* Turns a view of the input's box `held` into one of the output. */
void index_map_view(const struct index_map *map, const corelane_box *held, int ndim,
                    const int64_t *shape, corelane_view *view);

/* The other way: describes the memory of `out` as the box that it reaches. False unless each
 * element of that box appears in `out` exactly once. */
bool index_map_view_back(const struct index_map *map, const corelane_view *out, corelane_view *in);

/* Turns a map into the cheapest nodes that compute it: strides, padding, tables or a warp. */
#pragma once

#include "worker/node.h"

/* Puts them on top of `*node`, which is the map's input. */
corelane_status lower_map(struct graph *graph, const corelane_map *map, const struct maker *maker,
                          struct node **node, corelane_error *err);

/* Whether a map with no filter reaches beyond its window. */
bool map_pads(const corelane_map *map, int in_ndim);

static inline bool map_is_stretch(const corelane_map *map) {
    return map->filter != CORELANE_FILTER_NONE && map->stretched[1] > 0;
}

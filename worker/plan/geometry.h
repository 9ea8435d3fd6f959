/* What a map means for a value beside its elements: the affine, the header and the way back. */
#pragma once

#include "worker/value.h"

/* The map on the first three spatial axes of an input with `in_ndim` axes. Returns false if it
 * mixes those with any other. */
bool geometry_of_map(const corelane_map *map, int in_ndim, struct matrix *matrix);

/* Whether each element of the output lies where the same one of the input does. */
bool map_is_identity(const corelane_map *map, const corelane_view *in);

/* `out` is a copy of `in` that has its new node. */
void geometry_follow_map(struct value *out, const struct value *in, const corelane_map *map,
                         const char *operation);

/* Gives `out`, which has the spatial shape of the model's original, its affine, header and file. */
corelane_status geometry_go_back(msgpack_zone *zone, struct value *out, const struct value *model,
                                 corelane_error *err);

/* For a step that changed the grid without a map. */
void geometry_lose_way(struct value *value, const char *operation);

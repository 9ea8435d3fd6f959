/* Lets a file's decoder do the work of a map that only wants a draft. */
#pragma once

#include "worker/node.h"

/* Gives the map's result from a smaller reading of the file behind `node`, or leaves `*draft` NULL
 * if there is none to be had. */
corelane_status draft_of_file(struct graph *graph, const corelane_map *map,
                              const struct maker *maker, struct node *node, struct node **draft,
                              corelane_error *err);

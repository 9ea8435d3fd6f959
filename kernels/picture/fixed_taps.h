/* The weights of one axis of a resize in fixed point. They come from doubles, as the references'
 * do.
 */
#pragma once

#include "kernels/spatial/taps.h"

/* A bound on the inputs of one output, and the inputs of some. */
int32_t fixed_width(const struct axis_map *map);
struct interval fixed_inputs(const struct axis_map *map, struct interval outputs);

/* How many bits of each weight lie behind the point. */
int fixed_bits(const struct axis_map *map, corelane_rounding rounding);

/* Fills two tables in `memory`, which is aligned to 8: of each weight's high part, and of its low
 * one. The two share their inputs, which count from the first of fixed_inputs. */
size_t fixed_taps_bytes(const struct axis_map *map, int64_t output_count);
void fixed_taps_build(struct taps parts[2], const struct axis_map *map, int bits,
                      struct interval outputs, void *memory);

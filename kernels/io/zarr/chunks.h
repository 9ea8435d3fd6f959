/* Reading a box of an array from the chunks that it touches. Boxes are in the array's own axes. */
#pragma once

#include "kernels/io/source.h"
#include "kernels/io/zarr/array.h"

/* Gives all of the plan but its box, which is never grown. */
struct read_plan zarr_chunks_plan(const struct zarr_array *array, const corelane_box *box,
                                  int thread_count);

/* Fills `memory` with the box, with the axes in `order` from the slowest to the fastest. */
corelane_status zarr_chunks_read(const struct zarr_array *array, const char *folder,
                                 const corelane_box *box, const int *order, void *memory,
                                 void *scratch, corelane_threads *threads, corelane_error *err);

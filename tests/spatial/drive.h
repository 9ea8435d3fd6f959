/* Runs the resampler or the warper as a worker would, on inputs of any layout. */
#pragma once

#include "kernels/spatial/resample.h"
#include "kernels/spatial/warp.h"
#include "tests/support/elements.h"

/* One of the two plans is set. */
struct work {
    corelane_view in, out;
    void *memory;
    const struct resampling *resampling;
    const struct warp *warp;
    corelane_threads *threads;
    bool wants_c_order, bypasses_cache;
    struct resampler resampler;
    struct warper warper;
};

/* Whole numbers from 0 to 99, with the axes in any order, some reversed and some with gaps. */
void make_input(struct work *work, corelane_dtype dtype, int ndim, const int64_t *shape,
                uint64_t *seed);

/* The same, of any type, and with one to three spatial axes. */
void make_random_input(struct work *work, uint64_t *seed);

/* Plans the work, allocates `out` and computes all of it. */
void run_work(struct work *work);

/* Runs the work again on threads, whole and in boxes, expects the same bytes, and then frees it. */
void check_division_and_free(struct work *work, corelane_threads *threads);

/* A group's setup and teardown. Its state is a pool of two threads. */
int start_threads(void **state);
int stop_threads(void **state);

/* A run of pointwise stages, applied in one pass over memory. With no stages it is a strided copy.
 * A stage gives the same bytes whether or not it shares a pass, and at any layout or cut. */
#pragma once

#include "corelane_plugin.h"

#define PASS_MAX_STAGES 8

/* A number for each element of a pass: `first`, plus each index times that axis's step. */
struct numbering {
    int64_t first, steps[CORELANE_MAX_DIMS];
};

struct pass {
    int count;
    const corelane_stage *stages[PASS_MAX_STAGES];
    const corelane_view *operands[PASS_MAX_STAGES]; /* where a stage has one; of the pass's shape */
    struct numbering channel; /* for constants by channel; it changes along at most one axis */
    struct numbering element; /* for fields: the place in C order in the whole tensor */
    bool bypasses_cache;      /* the output will have left the caches before it is read */
};

/* Writes `out` from `in`, which have one shape and any strides. `out` has the last stage's type,
 * or `in`'s. */
void pass_run(const struct pass *pass, const corelane_view *in, const corelane_view *out,
              corelane_threads *threads);

/* Copies between views of one shape, with any strides and types. */
void pass_copy(const corelane_view *in, const corelane_view *out, corelane_threads *threads);

/* Whether the stages need nothing but each element's value. */
bool pass_suits_rows(const struct pass *pass);

/* Runs such a pass on `count` adjacent elements, on the calling thread. `out` may be `in` if the
 * two types have one size. */
void pass_run_row(const struct pass *pass, corelane_dtype in_dtype, const void *in, void *out,
                  int64_t count);

/* Roughly how long one core takes for each element: to move it, and to apply a stage to it. */
double move_cost_ns(corelane_dtype dtype);
double stage_cost_ns(const corelane_stage *stage);

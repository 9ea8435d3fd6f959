/* A run of pointwise stages, applied in one pass over memory. With no stages it is a strided copy.
 * A stage gives the same bytes whether or not it shares a pass, and at any layout or split. */
#pragma once

#include "corelane_plugin.h"

#define PASS_MAX_STAGES 8
#define STAGE_MAX_CONSTANTS 32

struct stage {
    int code;             /* what it computes: an enum stage_code */
    corelane_dtype dtype; /* of its result */
    bool has_operand;     /* also reads `operand`: the call's input 1, which the worker fills in */
    bool needs_position;  /* depends on the element's index, as noise and per-channel scales do */
    int constant_count;
    int constants_per_channel; /* above 0: each index of axis 0 has its own run of this many */
    double constants[STAGE_MAX_CONSTANTS];
    uint64_t random_key[2];
    corelane_view operand; /* broadcast to the result's shape */
};

struct pass {
    int count;
    const struct stage *stages[PASS_MAX_STAGES];
    bool
        is_delivered; /* another process reads the output next, so it need not stay in our caches */
};

/* Writes `out` from `in`, which have one shape and any strides. `out` has the last stage's type,
 * or `in`'s. Does only piece `part` of `parts`; the pieces together cover `out`. */
void pass_run(const struct pass *pass, const corelane_view *in, const corelane_view *out, int part,
              int parts, corelane_threads *threads);

/* The same for `count` adjacent elements, on the calling thread. No stage has an operand or needs
 * a position. `out` may be `in` if the two types have one size. */
void pass_run_row(const struct pass *pass, corelane_dtype in_dtype, const void *in, void *out,
                  int64_t count);

/* Roughly how long pass_run takes on one core. */
double pass_cost_ns(const struct pass *pass, const corelane_view *in);

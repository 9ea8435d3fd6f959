/* The parameters that spatial operations share: how values are sampled, and the output's type. */
#pragma once

#include "kernels/box.h"
#include "kernels/params.h"
#include "kernels/spatial/taps.h"

#define DTYPE_PARAM                                                                                \
    {                                                                                              \
        "dtype", CORELANE_ARG_DTYPE, "null",                                                       \
            "The output's type. Default: float32, but a label keeps its type, and so do integers " \
            "under "                                                                               \
            "a nearest mode. Values are blended in float32, and rounded for an integer type.",     \
            NULL, CORELANE_ARG_PER_KEY                                                             \
    }

#define BLEND_LABELS_PARAM                                                                         \
    {                                                                                              \
        "blend_labels", CORELANE_ARG_BOOL, "false",                                                \
            "Blend a label as MONAI does, if it holds floats or a blending mode is named for it. " \
            "The result is no label."                                                              \
    }

#define PROB_PARAM(help)                                                                           \
    { "prob", CORELANE_ARG_NUMBER, "0.1", help, NULL, CORELANE_ARG_RANGE, 0, 1 }

/* The filter for input 0. `mode` is a choice among the names of PyTorch's modes, or unset for
 * `fallback`. A label gets `for_label` unless the mode is aimed at it. It is blended only as
 * BLEND_LABELS_PARAM says, whose value is `blends_labels`. */
corelane_status sampling_filter(corelane_step *step, const corelane_arg *mode, bool blends_labels,
                                corelane_filter fallback, corelane_filter for_label,
                                corelane_filter *filter, corelane_error *err);

/* Whether the output is a label, given the filter that sampling_filter chose. */
static inline bool sampling_gives_label(const corelane_step *step, corelane_filter filter) {
    return step->inputs[0]->is_label && !filter_blends(filter);
}

/* The output's type, given a DTYPE_PARAM. */
corelane_dtype sampling_dtype(corelane_step *step, const corelane_arg *dtype,
                              corelane_filter filter);

/* Fails unless `length` is a usable length for spatial axis `axis` of the output. */
corelane_status sampling_length(double length, int axis, int64_t *out, corelane_error *err);

/* The lengths that `spatial_size` asks for. Where it is unset or not above 0, the input's. */
corelane_status sampling_shape(corelane_step *step, const corelane_arg *spatial_size,
                               int64_t *shape, corelane_error *err);

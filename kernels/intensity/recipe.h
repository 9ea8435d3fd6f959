/* Steps that are one stage, with constants for the whole input or for each channel. The stage
 * waits for a later pass if it has room for all of them; else the step runs channel by channel. */
#pragma once

#include "kernels/pointwise/stage.h"

struct recipe {
    enum stage_code code;
    corelane_dtype dtype;
    int width; /* how many constants `find` writes */
    bool is_channel_wise;
    bool is_skipped; /* a random step that this time only casts to `dtype` */
    bool reads_data; /* `find` measures its part, so the operation has a survey */
    /* Called in the order of the channels, with one of them, or else once with the whole input. */
    void (*find)(corelane_call *call, const corelane_view *part, int64_t channel,
                 double *constants);
};

corelane_status recipe_plan(corelane_call *call, struct recipe recipe, corelane_error *err);
corelane_status recipe_survey(corelane_call *call, struct recipe recipe);
corelane_status recipe_run(corelane_call *call, struct recipe recipe);

/* Warns if a measure of the input, such as its mean or its range, is not finite. */
void warn_unless_finite(corelane_call *call, double measure);

/* Fails unless the list, if it is set, has one number or one for each of input 0's channels. */
corelane_status require_per_channel(const corelane_call *call, const corelane_arg *arg,
                                    const char *name, corelane_error *err);

static inline double arg_for_channel(const corelane_arg *arg, int64_t channel) {
    return arg->numbers[arg->count == 1 ? 0 : channel];
}

/* Fails unless the list is one number or a pair. */
corelane_status require_interval(const corelane_arg *arg, const char *name, corelane_error *err);

/* Draws evenly between the pair's ends, or between minus and plus the one number. */
double draw_in_interval(corelane_call *call, const corelane_arg *arg);

/* Takes the call's next draw, and says whether the step is left out this time. */
static inline bool draw_skip(corelane_call *call, const corelane_arg *prob) {
    return corelane_call_uniform(call) >= prob->number;
}

// clang-format off
#define DTYPE_PARAM                                                                                \
    {"dtype", CORELANE_ARG_DTYPE, "\"float32\"", "The result's type, or `input` for the input's.", \
     NULL, ARG_MAY_BE_INPUT_TYPE}
#define PROB_PARAM                                                                                 \
    {"prob", CORELANE_ARG_NUMBER, "0.1", "The probability of applying the step.", NULL,            \
     CORELANE_ARG_RANGE, 0, 1}
#define CHANNEL_WISE_PARAM                                                                         \
    {"channel_wise", CORELANE_ARG_BOOL, "false", "Treats each channel on its own."}
// clang-format on

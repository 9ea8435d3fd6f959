/* Steps that are one stage, with constants for the whole input or for each channel. */
#pragma once

#include "kernels/intensity/measure.h"
#include "kernels/pointwise/stage.h"

struct recipe {
    enum stage_code code;
    corelane_dtype dtype;
    int width; /* how many constants `find` writes */
    bool is_channel_wise;
    /* Called for each part in turn: a channel, or else the whole input. It may declare a measure
     * instead of writing the constants, and is then called again with one more in `measures`. */
    corelane_status (*find)(corelane_step *step, const corelane_box *part,
                            const struct measures *measures, double *constants,
                            corelane_error *err);
};

/* The state of an operation that has a recipe. */
struct recipe_state {
    struct measures measures; /* of the part in hand */
    int64_t part;
    double *constants;
};

corelane_status recipe_plan(corelane_step *step, struct recipe recipe, corelane_error *err);

/* Its first half, after which the state has the constants, unless `measures.is_waiting` is set. */
corelane_status recipe_find(corelane_step *step, struct recipe recipe, corelane_error *err);

/* The draws start again after each measure. A `find` that measures and then draws once calls this
 * first, to pass over the draws of the channels before its part. */
void recipe_skip_draws(corelane_step *step, const corelane_box *part);

/* Warns if a measure of the input, such as its mean or its range, is not finite. */
void warn_unless_finite(corelane_step *step, double measure);

/* Fails unless the list, if it is set, has one number or one for each of input 0's channels. */
corelane_status require_per_channel(const corelane_step *step, const corelane_arg *arg,
                                    const char *name, corelane_error *err);

/* Fails unless the parameter's tensor, if it is set, broadcasts to input 0's shape. */
corelane_status require_operand(const corelane_step *step, const corelane_arg *arg,
                                const char *name, corelane_error *err);

static inline double arg_for_channel(const corelane_arg *arg, int64_t channel) {
    return arg->numbers[arg->count == 1 ? 0 : channel];
}

/* As draw_in_range, but a pair gives the same draw in either order. */
double draw_in_interval(corelane_step *step, const corelane_arg *arg);

// clang-format off
#define DTYPE_PARAM                                                                                \
    {"dtype", CORELANE_ARG_DTYPE, "\"float32\"", "The result's type, or `input` for the input's.", \
     NULL, CORELANE_ARG_MAY_BE_INPUT}
#define KEY_DTYPE_PARAM                                                                            \
    {"dtype", CORELANE_ARG_DTYPE, "\"float32\"", "The result's type, or `input` for the input's.", \
     NULL, CORELANE_ARG_MAY_BE_INPUT | CORELANE_ARG_PER_KEY}
#define PROB_PARAM                                                                                 \
    {"prob", CORELANE_ARG_NUMBER, "0.1", "The probability of applying the step.", NULL,            \
     CORELANE_ARG_RANGE, 0, 1}
#define CHANNEL_WISE_PARAM                                                                         \
    {"channel_wise", CORELANE_ARG_BOOL, "false", "Treats each channel on its own."}
// clang-format on

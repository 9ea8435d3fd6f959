/* What mean_ensemble and vote_ensemble share. */
#pragma once

#include "kernels/intensity/channel_rows.h"
#include "kernels/params.h"

#define ENSEMBLE_TERM_NS 0.15
#define ENSEMBLE_HELP " One input holds all the predictions, along a further first axis."

extern const corelane_port ensemble_inputs[], ensemble_outputs[];

/* The operation's state. It is also the context of its stencil. */
struct ensemble {
    int64_t models;
    int64_t channels; /* that each has on the stencil's axis 0 */
    bool is_stacked;  /* they came as one input, so the stencil sees their channels as an axis */
    corelane_dtype first_dtype;
    const float *weights;
};

/* Plans the rounds that lay the predictions end to end, and that give the result their shape.
 * `plan` does the round between. */
corelane_status ensemble_plan(corelane_step *step, corelane_plan_fn *plan, corelane_error *err);

/* A stencil that gives `channels` channels. */
corelane_status ensemble_plan_stencil(corelane_step *step, corelane_dtype dtype, int64_t channels,
                                      corelane_kind kind, corelane_work_fn *run,
                                      corelane_error *err);

/* The sum over the models of one channel, each with its weight. */
void ensemble_sum(const struct channel_rows *rows, int64_t channel, const float *weights,
                  float *out);

/* The parameters that name an axis of classes, or some of its channels. */
#pragma once

#include "kernels/params.h"

#define DIM_PARAM                                                                                  \
    {                                                                                              \
        "dim", CORELANE_ARG_INTEGER, "0", "The axis that holds the classes.", NULL,                \
            CORELANE_ARG_RANGE, -CORELANE_MAX_DIMS, CORELANE_MAX_DIMS - 1                          \
    }

/* Calls `plan` with the axis `dim` in the channels' place, and then puts that axis back. */
corelane_status channels_plan_across(corelane_step *step, const corelane_arg *dim,
                                     corelane_plan_fn *plan, corelane_error *err);

/* The channel that a number in `list` names; a negative one counts from the end. */
static inline int64_t channel_listed(const corelane_arg *list, size_t place, int64_t channels) {
    int64_t channel = (int64_t)list->numbers[place];
    return channel < 0 ? channel + channels : channel;
}

bool channels_list_has(const corelane_arg *list, int64_t channel, int64_t channels);

/* Fails unless each number in the parameter `name` is one of input 0's channels. */
corelane_status channels_check_list(const corelane_step *step, const corelane_arg *list,
                                    const char *name, corelane_error *err);

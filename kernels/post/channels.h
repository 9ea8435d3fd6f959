/* What the steps that work across the channels of one voxel share. */
#pragma once

#include "kernels/intensity/flat.h"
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

/* Gives a block of a stencil's input as a row of float32 for each channel, in one piece or several.
 * Use as: for (channel_rows_start(&rows, ...); channel_rows_next(&rows);) use(rows.in); */
struct channel_rows {
    const float **in;
    float *
        *spare; /* room for a row of each channel, which may hold `in`; the user may repoint it */
    int64_t channels;
    int64_t first, count; /* of the piece, in the block */

    const struct flat *flat;
    int64_t block, channel_stride;
    char *room;
    size_t room_bytes;
};

/* For the stencil's `scratch_bytes`. */
size_t channel_rows_scratch_bytes(const corelane_work *work);

/* `flat` is channel 0 of the work's input. */
void channel_rows_start(struct channel_rows *rows, const corelane_work *work,
                        const struct flat *flat, int64_t block, int thread);
bool channel_rows_next(struct channel_rows *rows);

/* In bytes, from each of `in` to the next. */
static inline int64_t channel_rows_stride(const struct channel_rows *rows) {
    return rows->channels > 1 ? (const char *)rows->in[1] - (const char *)rows->in[0] : 0;
}

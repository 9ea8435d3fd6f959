/* The worker's side of a call, and what built-in operations may do beyond corelane_plugin.h. */
#pragma once

#include "corelane_plugin.h"
#include "kernels/pointwise/pass.h"
#include "proto/view.h"

/* The indices [begin, end) on each axis. */
struct box {
    int64_t begin[CORELANE_MAX_DIMS], end[CORELANE_MAX_DIMS];
};

/* Names one stream of draws. */
struct draw_source {
    uint64_t seed, epoch, sample;
    uint32_t step, patch;
};

/* Further flags of a parameter. */
enum {
    ARG_MAY_BE_MISSING = 1 << 16,    /* a KEY that counts as unset if the sample lacks it */
    ARG_MAY_BE_INPUT_TYPE = 1 << 17, /* a DTYPE for which `input` stands for input 0's type */
    ARG_NAMES_NOTE = 1 << 18         /* a TEXT that is the key of a note; see call_add_note */
};

#define CALL_MAX_NOTES 2

struct note {
    const char *key;
    int64_t count, numbers[CORELANE_MAX_DIMS];
};

enum call_result { CALL_RUNS, CALL_ALIASES, CALL_ADDS_STAGE };

struct call {
    corelane_call base;
    struct draw_source source;
    uint64_t draws;

    /* What plan decided. */
    enum call_result result;
    int64_t alias_offset_bytes;
    struct stage stage;
    bool has_window;
    struct box window;
    bool takes_epilogue;
    bool takes_c_order;
    int note_count;
    struct note notes[CALL_MAX_NOTES];

    struct pass epilogue;
    char warning[CORELANE_MESSAGE_BYTES / 2];
};

static inline struct call *call_from(corelane_call *call) {
    return (struct call *)call;
}

/* Forgets the last plan and restarts the draws. The worker calls it before each plan. */
void call_reset(struct call *call);

/* Declares output 0 to be input 0 (broadcast against input 1, if `has_operand`) with one more
 * stage, so nothing runs now and a later pass applies it. The caller fills in the returned stage's
 * other fields, which start as zero. The operation has CORELANE_OP_LAZY. */
corelane_status call_add_stage(corelane_call *call, int code, corelane_dtype dtype,
                               bool has_operand, struct stage **stage, corelane_error *err);

/* Promises that run reads only this box of input 0, so the rest of a file need not be decoded. */
void call_set_window(corelane_call *call, const struct box *window);

/* Offers to apply the pointwise steps that follow. Run must then send each row that it computes,
 * in the type that it planned, through pass_run_row(call_epilogue(call), ...) unless that has no
 * stages. Output 0 then has the last stage's type, with its axes in the planned order. */
void call_take_epilogue(corelane_call *call);
const struct pass *call_epilogue(corelane_call *call);

/* Offers to write output 0 C-contiguous, though it was planned in another order. Run finds out from
 * the output's strides whether the offer was taken. */
void call_take_c_order(corelane_call *call);

/* Tells the user of something doubtful. The worker adds the file, the step and the key. A call has
 * one warning, the latest. */
__attribute__((format(printf, 2, 3))) void call_warn(corelane_call *call, const char *format, ...);

/* Has a spatial step add a few numbers to the sample, as an int64 vector, if `key` is set. The plan
 * for each of the step's keys gives the same notes. */
void call_add_note(corelane_call *call, const corelane_arg *key, const int64_t *numbers, int count);

/* Calls `function` with `view`, which is input 0 with axes of length 1 added, as the only input. */
corelane_status call_with_input(corelane_call *call, corelane_view view, corelane_op_fn *function,
                                corelane_error *err);

/* Further draws: uniform in [low, high), whole below `count`, and a key for a
 * counter-based generator that gives each element its own draw. */
double call_draw_between(corelane_call *call, double low, double high);
int64_t call_draw_below(corelane_call *call, int64_t count);
void call_draw_key(corelane_call *call, uint64_t key[2]);

/* Expands one number, or exactly `count` of them, into `out`; else fails, naming the parameter. */
corelane_status arg_per_axis(const corelane_arg *arg, const char *name, int count, double *out,
                             corelane_error *err);

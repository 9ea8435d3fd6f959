#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "kernels/intensity/labels.h"

enum { ARGMAX, TO_ONEHOT, THRESHOLD, ROUNDING, DTYPE };

#define MAX_CLASSES 65536

static const corelane_arg_info params[] = {
    [ARGMAX] = {"argmax", CORELANE_ARG_BOOL, "false",
                "Gives the number of the greatest channel; the first wins a tie.", NULL,
                CORELANE_ARG_PER_KEY},
    [TO_ONEHOT] = {"to_onehot", CORELANE_ARG_INTEGER, "null",
                   "Spreads one channel of classes, from 0, over this many channels of 0 and 1.",
                   NULL, CORELANE_ARG_PER_KEY | CORELANE_ARG_RANGE, 1, MAX_CLASSES},
    [THRESHOLD] = {"threshold", CORELANE_ARG_NUMBER, "null",
                   "Gives 1 where the value is at least this, and else 0.", NULL,
                   CORELANE_ARG_PER_KEY},
    [ROUNDING] = {"rounding", CORELANE_ARG_CHOICE, "null",
                  "Rounds to whole numbers, with ties to even.", "torchrounding",
                  CORELANE_ARG_PER_KEY},
    [DTYPE] = {"dtype", CORELANE_ARG_DTYPE, "null",
               "The result's type. Default: a label keeps its own, and others give float32."},
    {NULL},
};

static corelane_status plan_pointwise(corelane_call *call, corelane_dtype dtype,
                                      corelane_error *err) {
    const corelane_arg *threshold = call->args[THRESHOLD];
    if (threshold->is_set)
        TRY(stage_add(call, STAGE_THRESHOLD, dtype, &threshold->number, 1, err));
    else if (call->args[ROUNDING]->is_set && dtype_is_float(call->inputs[0]->dtype))
        TRY(stage_add(call, STAGE_ROUND, dtype, NULL, 0, err));
    else
        TRY(stage_add_cast(call, dtype, err));
    call->outputs[0]->is_label |= threshold->is_set || call->args[ROUNDING]->is_set;
    return CORELANE_OK;
}

static corelane_status plan_discrete(corelane_call *call, corelane_error *err) {
    const corelane_arg *const *args = call->args;
    const corelane_view *in = call->inputs[0];
    corelane_dtype dtype = args[DTYPE]->is_set ? (corelane_dtype)args[DTYPE]->integer
                           : in->is_label      ? in->dtype
                                               : CORELANE_FLOAT32;
    if (!args[ARGMAX]->flag && !args[TO_ONEHOT]->is_set)
        return plan_pointwise(call, dtype, err);
    int64_t channels = in->shape[0];
    if (args[ARGMAX]->flag && (channels < 1 || channels > MAX_CLASSES))
        return fail(err, CORELANE_INVALID, "argmax needs 1 to %d channels, but the shape is %s",
                    MAX_CLASSES, shape_text(in->ndim, in->shape).text);
    if (!args[ARGMAX]->flag && channels != 1)
        return fail(err, CORELANE_INVALID, "to_onehot needs one channel, but the shape is %s",
                    shape_text(in->ndim, in->shape).text);
    if (args[TO_ONEHOT]->is_set)
        return labels_plan_channels(call, dtype, args[TO_ONEHOT]->integer, err);
    if (!dtype_holds(dtype, (double)(channels - 1)))
        return fail(err, CORELANE_INVALID,
                    "%s cannot number %" PRId64 " channels; give a dtype that can",
                    corelane_dtype_name(dtype), channels);
    return labels_plan_channels(call, dtype, 1, err);
}

struct discretion {
    const corelane_call *call;
    struct flat flat;                /* of channel 0 */
    _Atomic int64_t first_bad_block; /* that has a value which is no class */
};

static void find_winners(const struct discretion *job, int64_t index, int32_t *winners) {
    const corelane_view *in = job->call->inputs[0];
    corelane_dtype dtype = needs_double(in->dtype) ? CORELANE_FLOAT64 : CORELANE_FLOAT32;
    struct flat channel = job->flat;
    size_t count = (size_t)flat_block_length(&channel, index);
    struct block best, room;
    memcpy(&best, flat_read(&channel, index, dtype, &room), count * corelane_dtype_size(dtype));
    memset(winners, 0, count * sizeof *winners);
    for (int32_t i = 1; i < in->shape[0]; i++) {
        channel.data += in->strides[0];
        const void *values = flat_read(&channel, index, dtype, &room);
        scan_kernels_for(isa_current())
            ->keep_best(dtype, values, i, &best, winners, (int64_t)count);
    }
}

/* The block's classes as float32, which holds them all, and their bounds. */
static const float *read_classes(const struct discretion *job, int64_t index, struct block *room,
                                 struct bounds *bounds) {
    int64_t count = flat_block_length(&job->flat, index);
    const void *classes = room;
    if (job->call->args[ARGMAX]->flag) {
        int32_t winners[BLOCK_LENGTH];
        find_winners(job, index, winners);
        cast_row(CORELANE_INT32, winners, CORELANE_FLOAT32, room, count);
    } else {
        classes = flat_read(&job->flat, index, CORELANE_FLOAT32, room);
    }
    *bounds = scan_kernels_for(isa_current())->bounds(classes, count);
    return classes;
}

static void write_argmax(void *context, int64_t index) {
    const struct discretion *job = context;
    const corelane_arg *threshold = job->call->args[THRESHOLD];
    int32_t winners[BLOCK_LENGTH];
    find_winners(job, index, winners);
    struct stage last = {.code = threshold->is_set ? STAGE_THRESHOLD : STAGE_CAST,
                         .dtype = job->call->outputs[0]->dtype,
                         .constants = {threshold->number}};
    pass_run_row(&(struct pass){1, {&last}}, CORELANE_INT32, winners,
                 labels_output(job->call, 0, index), flat_block_length(&job->flat, index));
}

static void note_bad_block(struct discretion *job, int64_t index) {
    int64_t first = atomic_load(&job->first_bad_block);
    while (index < first && !atomic_compare_exchange_weak(&job->first_bad_block, &first, index))
        continue;
}

static void write_one_hot(void *context, int64_t index) {
    struct discretion *job = context;
    const corelane_view *out = job->call->outputs[0];
    const corelane_arg *threshold = job->call->args[THRESHOLD];
    struct label_block block;
    struct block room;
    const float *classes = read_classes(job, index, &room, &block.bounds);
    if (!(block.bounds.low > -1 && block.bounds.high < (float)out->shape[0])) {
        note_bad_block(job, index);
        return;
    }
    /* A fraction is cut off, as in MONAI. */
    block.bounds = (struct bounds){truncf(block.bounds.low), truncf(block.bounds.high)};
    block.dtype = out->shape[0] <= 256 ? CORELANE_UINT8 : CORELANE_UINT16;
    block.count = flat_block_length(&job->flat, index);
    block.values = &block.room;
    cast_row(CORELANE_FLOAT32, classes, block.dtype, &block.room, block.count);
    struct stage last = {STAGE_THRESHOLD, out->dtype, .constants = {threshold->number}};
    for (int64_t i = 0; i < out->shape[0]; i++) {
        void *mask = labels_output(job->call, i, index);
        label_block_write_mask(&block, &(double){(double)i}, 1, out->dtype, mask);
        if (threshold->is_set)
            pass_run_row(&(struct pass){1, {&last}}, out->dtype, mask, mask, block.count);
    }
}

static corelane_status run_discrete(corelane_call *call, corelane_error *err) {
    struct discretion job = {.call = call, .first_bad_block = INT64_MAX};
    corelane_view first = channel_view(call->inputs[0], 0);
    flat_init(&job.flat, &first);
    labels_run(call, call->args[TO_ONEHOT]->is_set ? write_one_hot : write_argmax, &job);
    if (job.first_bad_block == INT64_MAX)
        return CORELANE_OK;
    struct block room;
    struct bounds bounds;
    read_classes(&job, job.first_bad_block, &room, &bounds);
    int64_t classes = call->args[TO_ONEHOT]->integer;
    return fail(err, CORELANE_DATA,
                "found the class %.7g, but to_onehot: %" PRId64 " takes 0 to %" PRId64,
                bounds.low > -1 ? bounds.high : bounds.low, classes, classes - 1);
}

/* For the steps that work on channels, a bare number is one channel. */
static corelane_view input_with_channels(const corelane_call *call) {
    corelane_view view = *call->inputs[0];
    if (view.ndim == 0 && (call->args[ARGMAX]->flag || call->args[TO_ONEHOT]->is_set))
        view_insert_axis(&view, 0);
    return view;
}

static corelane_status plan(corelane_call *call, corelane_error *err) {
    TRY(call_with_input(call, input_with_channels(call), plan_discrete, err));
    if (!call->args[TO_ONEHOT]->is_set)
        call->outputs[0]->ndim = call->inputs[0]->ndim;
    return CORELANE_OK;
}

static corelane_status run(corelane_call *call, corelane_error *err) {
    return call_with_input(call, input_with_channels(call), run_discrete, err);
}

const corelane_op op_as_discrete = {
    .name = "as_discrete",
    .help = "Turns scores or classes into a label: argmax, then to_onehot, threshold and rounding, "
            "each if it is asked for. Later steps never blend the result.",
    .kind = CORELANE_OP_LABELS,
    .flags = CORELANE_OP_LAZY,
    .params = params,
    .plan = plan,
    .run = run,
};

#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "kernels/intensity/channels.h"
#include "kernels/intensity/labels.h"

enum { ARGMAX, TO_ONEHOT, THRESHOLD, ROUNDING, DTYPE, DIM };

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
    [DIM] = DIM_PARAM,
    {NULL},
};

struct class_job {
    const corelane_work *work;
    struct flat flat;                /* of channel 0 */
    _Atomic int64_t first_bad_block; /* that has a value which is no class */
};

static void find_winners(const struct class_job *job, int64_t index, int32_t *winners) {
    const corelane_view *in = job->work->inputs[0];
    corelane_dtype dtype = needs_double(in->dtype) ? CORELANE_FLOAT64 : CORELANE_FLOAT32;
    struct flat channel = job->flat;
    size_t count = (size_t)flat_block_length(&channel, index);
    struct block_room best, room;
    memcpy(&best, flat_read(&channel, index, dtype, &room), count * corelane_dtype_size(dtype));
    memset(winners, 0, count * sizeof *winners);
    struct contest contest = {dtype, NULL, in->strides[0], .end = 1, &best, winners};
    while ((contest.begin = contest.end) < in->shape[0]) {
        channel.data = job->flat.data + contest.begin * in->strides[0];
        contest.rows = flat_read(&channel, index, dtype, &room);
        /* If one channel's block can be read where it lies, so can the others'. */
        contest.end = contest.rows == room.bytes ? contest.begin + 1 : (int32_t)in->shape[0];
        scan_kernels_for(isa_current())->keep_best(&contest, 0, (int64_t)count);
    }
}

/* The block's classes as float32, which holds them all, and their bounds. */
static const float *read_classes(const struct class_job *job, int64_t index,
                                 struct block_room *room, struct bounds *bounds) {
    int64_t count = flat_block_length(&job->flat, index);
    const void *classes = room;
    if (job->work->args[ARGMAX]->flag) {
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
    const struct class_job *job = context;
    const corelane_arg *threshold = job->work->args[THRESHOLD];
    int32_t winners[BLOCK_LENGTH];
    find_winners(job, index, winners);
    corelane_stage last = stage_make(threshold->is_set ? STAGE_THRESHOLD : STAGE_CAST,
                                     CORELANE_INT32, job->work->outputs[0]->dtype);
    last.constants = &threshold->number;
    pass_run_row(&(struct pass){1, {&last}}, CORELANE_INT32, winners,
                 labels_output(job->work, 0, index), flat_block_length(&job->flat, index));
}

static void note_bad_block(struct class_job *job, int64_t index) {
    int64_t first = atomic_load(&job->first_bad_block);
    while (index < first && !atomic_compare_exchange_weak(&job->first_bad_block, &first, index))
        continue;
}

static void write_one_hot(void *context, int64_t index) {
    struct class_job *job = context;
    const corelane_view *out = job->work->outputs[0];
    const corelane_arg *threshold = job->work->args[THRESHOLD];
    int64_t class_count = job->work->args[TO_ONEHOT]->integer;
    struct label_block block;
    struct block_room room;
    const float *classes = read_classes(job, index, &room, &block.bounds);
    if (!(block.bounds.low > -1 && block.bounds.high < (float)class_count)) {
        note_bad_block(job, index);
        return;
    }
    /* A fraction is cut off, as in MONAI. */
    block.bounds = (struct bounds){truncf(block.bounds.low), truncf(block.bounds.high)};
    block.dtype = class_count <= 256 ? CORELANE_UINT8 : CORELANE_UINT16;
    block.count = flat_block_length(&job->flat, index);
    block.values = &block.room;
    cast_row(CORELANE_FLOAT32, classes, block.dtype, &block.room, block.count);
    corelane_stage last = stage_make(STAGE_THRESHOLD, out->dtype, out->dtype);
    last.constants = &threshold->number;
    for (int64_t i = job->work->box->begin[0]; i < job->work->box->end[0]; i++) {
        void *mask = labels_output(job->work, i, index);
        label_block_write_mask(&block, &(double){(double)i}, 1, out->dtype, mask);
        if (threshold->is_set)
            pass_run_row(&(struct pass){1, {&last}}, out->dtype, mask, mask, block.count);
    }
}

static corelane_status run(const corelane_work *work, corelane_error *err) {
    struct class_job job = {.work = work, .first_bad_block = INT64_MAX};
    flat_of_work(&job.flat, work);
    labels_run(work, &job.flat, work->args[TO_ONEHOT]->is_set ? write_one_hot : write_argmax, &job);
    if (job.first_bad_block == INT64_MAX)
        return CORELANE_OK;
    struct block_room room;
    struct bounds bounds;
    read_classes(&job, job.first_bad_block, &room, &bounds);
    int64_t classes = work->args[TO_ONEHOT]->integer;
    return fail(err, CORELANE_DATA,
                "found the class %.7g, but to_onehot: %" PRId64 " takes 0 to %" PRId64,
                bounds.low > -1 ? bounds.high : bounds.low, classes, classes - 1);
}

static corelane_status plan_pointwise(corelane_step *step, corelane_dtype dtype,
                                      corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    const corelane_arg *threshold = step->args[THRESHOLD];
    bool rounds = step->args[ROUNDING]->is_set;
    corelane_stage stage = stage_make(threshold->is_set                     ? STAGE_THRESHOLD
                                      : rounds && dtype_is_float(in->dtype) ? STAGE_ROUND
                                                                            : STAGE_CAST,
                                      in->dtype, dtype);
    stage.constants = &threshold->number;
    stage.constant_count = 1;
    stage.kind = threshold->is_set || rounds ? CORELANE_KIND_LABEL : 0;
    return corelane_step_stage(step, &stage, err);
}

static corelane_status plan_channels(corelane_step *step, corelane_dtype dtype,
                                     corelane_error *err) {
    const corelane_arg *const *args = step->args;
    const corelane_view *in = step->inputs[0];
    int64_t channels = in->shape[0];
    if (args[ARGMAX]->flag && (channels < 1 || channels > MAX_CLASSES))
        return fail(err, CORELANE_INVALID, "argmax needs 1 to %d channels, but the shape is %s",
                    MAX_CLASSES, shape_text(in->ndim, in->shape).text);
    if (!args[ARGMAX]->flag && channels != 1)
        return fail(err, CORELANE_INVALID, "to_onehot needs one channel, but the shape is %s",
                    shape_text(in->ndim, in->shape).text);
    if (args[TO_ONEHOT]->is_set)
        return labels_plan_channels(step, dtype, args[TO_ONEHOT]->integer, run, err);
    if (!dtype_holds(dtype, (double)(channels - 1)))
        return fail(err, CORELANE_INVALID,
                    "%s cannot number %" PRId64 " channels; give a dtype that can",
                    corelane_dtype_name(dtype), channels);
    return labels_plan_channels(step, dtype, 1, run, err);
}

static corelane_dtype result_dtype(const corelane_step *step) {
    const corelane_view *in = step->inputs[0];
    return step->args[DTYPE]->is_set ? (corelane_dtype)step->args[DTYPE]->integer
           : in->is_label            ? in->dtype
                                     : CORELANE_FLOAT32;
}

static corelane_status plan_classes(corelane_step *step, corelane_error *err) {
    const corelane_arg *const *args = step->args;
    const corelane_view *in = step->inputs[0];
    /* A bare number counts as one channel, and its argmax is a bare number again. */
    if (in->ndim == 0)
        return labels_plan_channel_axis(step, err);
    if (step->round < 2) {
        step->continues = step->round == 1 && !args[TO_ONEHOT]->is_set;
        return plan_channels(step, result_dtype(step), err);
    }
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    map.ndim = 0;
    return corelane_step_map(step, &map, err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    if (!step->args[ARGMAX]->flag && !step->args[TO_ONEHOT]->is_set)
        return plan_pointwise(step, result_dtype(step), err);
    return channels_plan_across(step, step->args[DIM], plan_classes, err);
}

const corelane_operation op_as_discrete = {
    .size = sizeof(corelane_operation),
    .name = "as_discrete",
    .help = "Turns scores or classes into a label: argmax, then to_onehot, threshold and rounding, "
            "each if it is asked for. Later steps never blend the result.",
    .kind = CORELANE_OP_LABELS,
    .params = params,
    .plan = plan,
};

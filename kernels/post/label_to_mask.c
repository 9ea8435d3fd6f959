#include <string.h>

#include "kernels/intensity/channels.h"
#include "kernels/intensity/labels.h"

enum { SELECT_LABELS, MERGE_CHANNELS };

static const corelane_arg_info params[] = {
    [SELECT_LABELS] = {"select_labels", CORELANE_ARG_INTEGERS, NULL,
                       "The classes: values in a label of one channel, or else channels.", NULL,
                       CORELANE_ARG_BARE | LABEL_RANGE},
    [MERGE_CHANNELS] = {"merge_channels", CORELANE_ARG_BOOL, "false",
                        "Gives one channel, which is true where any of the chosen ones is not 0."},
    {NULL},
};

struct masking {
    const corelane_work *work;
    struct flat flat; /* of channel 0 */
};

static const void *read_chosen(const struct masking *job, size_t place, int64_t index,
                               corelane_dtype dtype, struct block_room *room) {
    const corelane_view *in = job->work->inputs[0];
    struct flat channel = job->flat;
    channel.data +=
        channel_listed(job->work->args[SELECT_LABELS], place, in->shape[0]) * in->strides[0];
    return flat_read(&channel, index, dtype, room);
}

static void mask_values(void *context, int64_t index) {
    const struct masking *job = context;
    const corelane_arg *labels = job->work->args[SELECT_LABELS];
    struct label_block block;
    label_block_read(&block, &job->flat, index, labels->count > 8);
    label_block_write_mask(&block, labels->numbers, labels->count, CORELANE_BOOL,
                           labels_output(job->work, 0, index));
}

static void merge_channels(void *context, int64_t index) {
    const struct masking *job = context;
    int64_t count = flat_block_length(&job->flat, index);
    uint8_t *mask = labels_output(job->work, 0, index);
    struct block_room room;
    memset(mask, 0, (size_t)count);
    for (size_t i = 0; i < job->work->args[SELECT_LABELS]->count; i++)
        scan_kernels_for(isa_current())
            ->mark(read_chosen(job, i, index, CORELANE_BOOL, &room), 1, &(uint8_t){1}, mask, count);
}

static void pick_channels(void *context, int64_t index) {
    const struct masking *job = context;
    const corelane_work *work = job->work;
    size_t bytes =
        (size_t)flat_block_length(&job->flat, index) * corelane_dtype_size(job->flat.dtype);
    struct block_room room;
    for (int64_t c = work->box->begin[0]; c < work->box->end[0]; c++)
        memcpy(labels_output(work, c, index),
               read_chosen(job, (size_t)c, index, job->flat.dtype, &room), bytes);
}

static corelane_status run(const corelane_work *work, corelane_error *err) {
    (void)err;
    struct masking job = {work};
    flat_of_work(&job.flat, work);
    block_fn *of_channels = work->args[MERGE_CHANNELS]->flag ? merge_channels : pick_channels;
    labels_run(work, &job.flat, work->inputs[0]->shape[0] > 1 ? of_channels : mask_values, &job);
    return CORELANE_OK;
}

static corelane_status check(corelane_step *step, corelane_error *err) {
    if (step->args[SELECT_LABELS]->count == 0)
        return fail(err, CORELANE_INVALID, "select_labels is empty");
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    const corelane_arg *labels = step->args[SELECT_LABELS];
    if (in->ndim == 0 || in->shape[0] == 0)
        return fail(err, CORELANE_INVALID, "it needs a channel, but the shape is %s",
                    shape_text(in->ndim, in->shape).text);
    if (in->shape[0] > 1)
        TRY(channels_check_list(step, labels, "select_labels", err));
    if (in->shape[0] == 1 || step->args[MERGE_CHANNELS]->flag)
        return labels_plan_channels(step, CORELANE_BOOL, 1, run, err);
    return labels_plan_channels(step, in->dtype, (int64_t)labels->count, run, err);
}

const corelane_operation op_label_to_mask = {
    .size = sizeof(corelane_operation),
    .name = "label_to_mask",
    .help = "Gives a mask of bool, which is true where a label has one of some classes. Of a "
            "one-hot label it keeps those channels.",
    .kind = CORELANE_OP_LABELS,
    .params = params,
    .check = check,
    .plan = plan,
};

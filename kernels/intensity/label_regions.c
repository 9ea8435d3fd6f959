#include "kernels/intensity/labels.h"

enum { REGIONS, DTYPE, CHANNEL_AXIS };
enum { AXIS_REQUIRED, AXIS_OPTIONAL, AXIS_IN_VOLUMES };

static const corelane_arg_info params[] = {
    [REGIONS] = {"regions", CORELANE_ARG_NESTED, NULL,
                 "For each channel, its label or list of labels. The three regions of BraTS are "
                 "[[1, 4], [1, 2, 4], [4]].",
                 NULL, CORELANE_ARG_BARE | LABEL_RANGE},
    [DTYPE] = {"dtype", CORELANE_ARG_DTYPE, "null", "The result's type. Default: the input's."},
    [CHANNEL_AXIS] =
        {"channel_axis", CORELANE_ARG_CHOICE, "\"required\"",
         "Which inputs have a channel axis; the others get one. optional means those whose first "
         "axis has length 1. volumes means those of shape (1, X, Y, Z), as in MONAI.",
         "required|optional|volumes"},
    {NULL},
};

static int64_t region_count(const corelane_arg *regions) {
    return regions->is_list ? (int64_t)regions->count : 1;
}

static corelane_status check(corelane_step *step, corelane_error *err) {
    if (region_count(step->args[REGIONS]) == 0)
        return fail(err, CORELANE_INVALID, "regions is empty");
    return CORELANE_OK;
}

struct splitting {
    const corelane_work *work;
    struct flat flat;
    size_t label_count;
};

static void split_block(void *context, int64_t index) {
    const struct splitting *job = context;
    const corelane_work *work = job->work;
    const corelane_arg *regions = work->args[REGIONS];
    struct label_block block;
    label_block_read(&block, &job->flat, index, job->label_count > 8);
    for (int64_t i = work->box->begin[0]; i < work->box->end[0]; i++) {
        const corelane_arg *region = regions->is_list ? regions->items[i] : regions;
        label_block_write_mask(&block, region->is_list ? region->numbers : &region->number,
                               region->is_list ? region->count : 1, work->outputs[0]->dtype,
                               labels_output(work, i, index));
    }
}

static corelane_status run(const corelane_work *work, corelane_error *err) {
    (void)err;
    const corelane_arg *regions = work->args[REGIONS];
    struct splitting job = {.work = work};
    for (size_t i = 0; regions->is_list && i < regions->count; i++)
        job.label_count += regions->items[i]->count;
    flat_of_work(&job.flat, work);
    labels_run(work, &job.flat, split_block, &job);
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    int64_t rule = step->args[CHANNEL_AXIS]->integer;
    bool has_one_channel = in->ndim > 0 && in->shape[0] == 1;
    bool has_axis = has_one_channel && (rule != AXIS_IN_VOLUMES || in->ndim == 4);
    if (rule != AXIS_REQUIRED && !has_axis && step->round == 0 && in->ndim < CORELANE_MAX_DIMS)
        return labels_plan_channel_axis(step, err);
    if (!has_one_channel)
        return fail(err, CORELANE_INVALID, "the label must have one channel, but has shape %s",
                    shape_text(in->ndim, in->shape).text);
    const corelane_arg *asked = step->args[DTYPE];
    return labels_plan_channels(step, asked->is_set ? (corelane_dtype)asked->integer : in->dtype,
                                region_count(step->args[REGIONS]), run, err);
}

const corelane_operation op_label_regions = {
    .size = sizeof(corelane_operation),
    .name = "label_regions",
    .help = "Makes a channel for each set of labels: 1 where the label is in the set, and else 0. "
            "The sets may overlap.",
    .kind = CORELANE_OP_LABELS,
    .params = params,
    .check = check,
    .plan = plan,
};

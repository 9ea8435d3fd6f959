#include <string.h>

#include "kernels/layout/class_index.h"

enum { IMAGE_KEY, IMAGE_THRESHOLD };

static const corelane_arg_info params[] = {
    [IMAGE_KEY] = {"image_key", CORELANE_ARG_KEY, "null", "The same as in the crop."},
    [IMAGE_THRESHOLD] = {"image_threshold", CORELANE_ARG_NUMBER, "0", "The same as in the crop."},
    {NULL},
};

static corelane_status run(const corelane_work *work, corelane_error *err) {
    const corelane_view *label = work->inputs[0], *out = work->outputs[0];
    struct class_index index;
    TRY(class_index_init(&index, label, work->args[IMAGE_KEY], work->args[IMAGE_THRESHOLD], err));
    corelane_work block = *work;
    block.inputs = (const corelane_view *const[]){label, index.image};
    block.context = &index;
    TRY(class_index_survey(&index).partial(&block,
                                           memset(work->scratch, 0, (size_t)view_bytes(out)), err));
    class_index_finish(&index, work->scratch, out->data);
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    struct class_index index;
    TRY(class_index_init(&index, step->inputs[0], step->args[IMAGE_KEY],
                         step->args[IMAGE_THRESHOLD], err));
    int64_t length = class_index_length(&index);
    corelane_view *out;
    TRY(corelane_step_output(step, 0, CORELANE_INT64, 1, &length, &out, err));
    out->has_affine = false;
    out->is_label = true;
    corelane_whole whole = {sizeof whole, run, .scratch_bytes = (size_t)view_bytes(out)};
    return corelane_step_whole(step, &whole, err);
}

const corelane_operation op_pos_neg_index = {
    .size = sizeof(corelane_operation),
    .name = "pos_neg_index",
    .help = "Counts a label's foreground and background by slice, which saves "
            "rand_crop_by_pos_neg_label from reading the whole label. A loader's cache keeps "
            "these counts without this step.",
    .kind = CORELANE_OP_OPERANDS,
    .inputs = (const corelane_port[]){{"label", "The label, channels first."}, {NULL}},
    .outputs = (const corelane_port[]){{"index", "The counts, for the crop's index_key."}, {NULL}},
    .params = params,
    .plan = plan,
};

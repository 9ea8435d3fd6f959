#include "kernels/layout/mask.h"

enum { IMAGE_KEY, IMAGE_THRESHOLD };

static const corelane_arg_info params[] = {
    [IMAGE_KEY] = {"image_key", CORELANE_ARG_KEY, "null", "The same as in the crop."},
    [IMAGE_THRESHOLD] = {"image_threshold", CORELANE_ARG_NUMBER, "0", "The same as in the crop."},
    {NULL},
};

static corelane_status read_classes(const corelane_call *call, struct classes *classes,
                                    corelane_error *err) {
    const corelane_arg *image = call->args[IMAGE_KEY];
    return classes_init(classes, call->inputs[0], image->is_set ? image->tensor : NULL,
                        call->args[IMAGE_THRESHOLD]->number, err);
}

static corelane_status plan(corelane_call *call, corelane_error *err) {
    struct classes classes;
    TRY(read_classes(call, &classes, err));
    int64_t length = classes_index_length(&classes);
    TRY(corelane_call_output(call, 0, CORELANE_INT64, 1, &length, err));
    call->outputs[0]->has_affine = false;
    call->outputs[0]->is_label = true;
    call->scratch_bytes = classes_scratch_bytes(&classes, call->threads);
    call->cost_ns = classes_index_cost_ns(&classes);
    return CORELANE_OK;
}

static corelane_status run(corelane_call *call, corelane_error *err) {
    struct classes classes;
    TRY(read_classes(call, &classes, err));
    classes_index(&classes, call->threads, call->scratch, call->outputs[0]->data);
    return CORELANE_OK;
}

const corelane_op op_pos_neg_index = {
    .name = "pos_neg_index",
    .help = "Counts a label's foreground and background by slice, which saves "
            "rand_crop_by_pos_neg_label from reading the whole label. A loader with a cache adds "
            "this step itself.",
    .kind = CORELANE_OP_OPERANDS,
    .inputs = (const corelane_port[]){{"label", "The label, channels first."}, {NULL}},
    .outputs = (const corelane_port[]){{"index", "The counts, for the crop's index_key."}, {NULL}},
    .params = params,
    .plan = plan,
    .run = run,
};

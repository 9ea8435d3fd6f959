#include "kernels/intensity/labels.h"

enum { ORIG_LABELS, TARGET_LABELS, DTYPE };

static const corelane_arg_info params[] = {
    [ORIG_LABELS] = {"orig_labels", CORELANE_ARG_NUMBERS, NULL, "The values to replace.", NULL,
                     LABEL_RANGE},
    [TARGET_LABELS] = {"target_labels", CORELANE_ARG_NUMBERS, NULL, "What each of them becomes.",
                       NULL, LABEL_RANGE},
    [DTYPE] = {"dtype", CORELANE_ARG_DTYPE, "null", "The result's type. Default: the input's."},
    {NULL},
};

static corelane_status check(corelane_call *call, corelane_error *err) {
    size_t from = call->args[ORIG_LABELS]->count, to = call->args[TARGET_LABELS]->count;
    if (from != to)
        return fail(err, CORELANE_INVALID, "orig_labels has %zu values but target_labels has %zu",
                    from, to);
    return CORELANE_OK;
}

static corelane_status plan(corelane_call *call, corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    const corelane_arg *targets = call->args[TARGET_LABELS], *asked = call->args[DTYPE];
    corelane_dtype dtype = asked->is_set ? (corelane_dtype)asked->integer : in->dtype;
    for (size_t i = 0; i < targets->count && !dtype_is_float(dtype); i++)
        if (!dtype_holds(dtype, targets->numbers[i]))
            return fail(err, CORELANE_INVALID,
                        "%s cannot hold the target label %.15g; give a dtype that can",
                        corelane_dtype_name(dtype), targets->numbers[i]);
    TRY(corelane_call_output(call, 0, dtype, in->ndim, in->shape, err));
    view_set_strides_like(call->outputs[0], in);
    labels_plan_work(call, corelane_view_count(in), 0.3);
    return CORELANE_OK;
}

struct mapping {
    const corelane_call *call;
    struct flat flat;
};

static void map_block(void *context, int64_t index) {
    const struct mapping *mapping = context;
    const corelane_call *call = mapping->call;
    const corelane_arg *from = call->args[ORIG_LABELS], *to = call->args[TARGET_LABELS];
    corelane_dtype dtype = call->outputs[0]->dtype;
    struct label_block block;
    label_block_read(&block, &mapping->flat, index, from->count > 3);
    void *out = labels_output(call, 0, index);
    cast_row(block.dtype, block.values, dtype, out, block.count);
    for (size_t i = 0; i < from->count; i++) {
        if (from->numbers[i] == to->numbers[i] || !label_block_may_hold(&block, from->numbers[i]))
            continue;
        uint8_t marks[BLOCK_LENGTH] = {0};
        label_block_mark(&block, from->numbers[i], marks);
        _Alignas(8) char target[8];
        cast_row(CORELANE_FLOAT64, &to->numbers[i], dtype, target, 1);
        int size = (int)corelane_dtype_size(dtype);
        scan_kernels_for(isa_current())->replace(out, size, target, marks, block.count);
    }
}

static corelane_status run(corelane_call *call, corelane_error *err) {
    (void)err;
    struct mapping mapping = {.call = call};
    flat_init(&mapping.flat, call->inputs[0]);
    labels_run(call, map_block, &mapping);
    return CORELANE_OK;
}

const corelane_op op_map_label_value = {
    .name = "map_label_value",
    .help = "Replaces the listed values all at once, so two can swap, and leaves the others. It "
            "keeps the input's type, where MONAI gives float32.",
    .kind = CORELANE_OP_LABELS,
    .params = params,
    .check = check,
    .plan = plan,
    .run = run,
};

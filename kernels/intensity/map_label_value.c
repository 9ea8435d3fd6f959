#include <string.h>

#include "kernels/intensity/labels.h"

enum { ORIG_LABELS, TARGET_LABELS, DTYPE, WIDEN };

#define MAX_SEARCHED_LABELS 8

static const corelane_arg_info params[] = {
    [ORIG_LABELS] = {"orig_labels", CORELANE_ARG_NUMBERS, NULL, "The values to replace.", NULL,
                     LABEL_RANGE},
    [TARGET_LABELS] = {"target_labels", CORELANE_ARG_NUMBERS, NULL, "What each of them becomes.",
                       NULL, LABEL_RANGE},
    [DTYPE] = {"dtype", CORELANE_ARG_DTYPE, "null", "The result's type. Default: the input's."},
    [WIDEN] = {"widen", CORELANE_ARG_BOOL, "false",
               "If that type cannot hold a target, give the narrowest that holds both, rather than "
               "fail."},
    {NULL},
};

static corelane_status check(corelane_call *call, corelane_error *err) {
    size_t from = call->args[ORIG_LABELS]->count, to = call->args[TARGET_LABELS]->count;
    if (from != to)
        return fail(err, CORELANE_INVALID, "orig_labels has %zu values but target_labels has %zu",
                    from, to);
    return CORELANE_OK;
}

/* With many labels of a narrow type, looking each value up beats searching for each label. Gives
 * the size of a table of every value of that type, or 0. */
static int64_t table_length(const corelane_call *call) {
    const corelane_view *in = call->inputs[0];
    if (in->dtype == CORELANE_BOOL || in->dtype > CORELANE_UINT16 ||
        call->args[ORIG_LABELS]->count <= MAX_SEARCHED_LABELS)
        return 0;
    int64_t length = (int64_t)1 << 8 * corelane_dtype_size(in->dtype);
    return corelane_view_count(in) >= length ? length : 0;
}

static corelane_status plan(corelane_call *call, corelane_error *err) {
    const corelane_view *in = call->inputs[0];
    const corelane_arg *targets = call->args[TARGET_LABELS], *asked = call->args[DTYPE];
    corelane_dtype dtype = asked->is_set ? (corelane_dtype)asked->integer : in->dtype;
    for (size_t i = 0; i < targets->count; i++) {
        corelane_dtype wide = dtype_widened(dtype, targets->numbers[i]);
        if (wide != dtype && !call->args[WIDEN]->flag)
            return fail(err, CORELANE_INVALID,
                        "%s cannot hold the target label %.15g; give a dtype that can",
                        corelane_dtype_name(dtype), targets->numbers[i]);
        dtype = wide;
    }
    TRY(corelane_call_output(call, 0, dtype, in->ndim, in->shape, err));
    view_set_strides_like(call->outputs[0], in);
    call->scratch_bytes = (size_t)table_length(call) * corelane_dtype_size(dtype);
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

/* The entry at a value's bits is what that value becomes. */
static void fill_table(const corelane_call *call) {
    const corelane_arg *from = call->args[ORIG_LABELS], *to = call->args[TARGET_LABELS];
    corelane_dtype in = call->inputs[0]->dtype, out = call->outputs[0]->dtype;
    int64_t length = table_length(call), size = (int64_t)corelane_dtype_size(out);
    char *table = call->scratch;
    for (int64_t first = 0; first < length; first += 256) {
        uint8_t bytes[256];
        uint16_t words[256];
        for (int i = 0; i < 256; i++) {
            bytes[i] = (uint8_t)i;
            words[i] = (uint16_t)(first + i);
        }
        cast_row(in, length == 256 ? (void *)bytes : words, out, table + first * size, 256);
    }
    for (size_t i = 0; i < from->count; i++)
        if (from->numbers[i] != to->numbers[i] && dtype_holds(in, from->numbers[i]))
            cast_row(CORELANE_FLOAT64, &to->numbers[i], out,
                     table + ((int64_t)from->numbers[i] & (length - 1)) * size, 1);
}

static inline void look_up(const char *table, const uint16_t *codes, char *out, int64_t count,
                           size_t size) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memcpy(out + (size_t)i * size, table + codes[i] * size, size);
}

static void look_up_block(void *context, int64_t index) {
    const struct mapping *mapping = context;
    const corelane_call *call = mapping->call;
    struct flat bits = mapping->flat;
    bits.dtype = corelane_dtype_size(bits.dtype) == 1 ? CORELANE_UINT8 : CORELANE_UINT16;
    struct block room;
    const uint16_t *codes = flat_read(&bits, index, CORELANE_UINT16, &room);
    int64_t count = flat_block_length(&bits, index);
    char *out = labels_output(call, 0, index);
    size_t size = corelane_dtype_size(call->outputs[0]->dtype);
    if (size == 1)
        look_up(call->scratch, codes, out, count, 1);
    else if (size == 2)
        look_up(call->scratch, codes, out, count, 2);
    else if (size == 4)
        look_up(call->scratch, codes, out, count, 4);
    else
        look_up(call->scratch, codes, out, count, 8);
}

static corelane_status run(corelane_call *call, corelane_error *err) {
    (void)err;
    struct mapping mapping = {.call = call};
    flat_init(&mapping.flat, call->inputs[0]);
    bool has_table = table_length(call) > 0;
    if (has_table)
        fill_table(call);
    labels_run(call, has_table ? look_up_block : map_block, &mapping);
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

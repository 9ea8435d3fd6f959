#include <math.h>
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

static corelane_status check(corelane_step *step, corelane_error *err) {
    size_t from = step->args[ORIG_LABELS]->count, to = step->args[TARGET_LABELS]->count;
    if (from != to)
        return fail(err, CORELANE_INVALID, "orig_labels has %zu values but target_labels has %zu",
                    from, to);
    return CORELANE_OK;
}

/* The stage's constants are these two, and then each pair of labels or a table. */
enum { WORKING_DTYPE, PAIR_COUNT, FIRST_PAIR };

static void search_row(const double *constants, const void *x, const void *y, void *out,
                       int64_t count) {
    (void)y;
    struct label_block block = {.dtype = (corelane_dtype)constants[WORKING_DTYPE]};
    int64_t size = (int64_t)corelane_dtype_size(block.dtype),
            pairs = (int64_t)constants[PAIR_COUNT];
    for (int64_t done = 0; done < count; done += block.count) {
        char *to = (char *)out + done * size;
        block.count = min_i64(BLOCK_LENGTH, count - done);
        block.values =
            memcpy(&block.room, (const char *)x + done * size, (size_t)(block.count * size));
        block.bounds = (struct bounds){-INFINITY, INFINITY};
        if (pairs > 3)
            label_block_find_bounds(&block);
        memcpy(to, block.values, (size_t)(block.count * size));
        for (const double *pair = constants + FIRST_PAIR; pair < constants + FIRST_PAIR + 2 * pairs;
             pair += 2) {
            if (!label_block_may_hold(&block, pair[0]))
                continue;
            uint8_t marks[BLOCK_LENGTH] = {0};
            label_block_mark(&block, pair[0], marks);
            _Alignas(8) char target[8];
            cast_row(CORELANE_FLOAT64, &pair[1], block.dtype, target, 1);
            scan_kernels_for(isa_current())->replace(to, (int)size, target, marks, block.count);
        }
    }
}

/* The table's entry at a value's bits is what that value becomes. */
static void look_up_bytes(const double *table, const void *x, const void *y, void *out,
                          int64_t count) {
    (void)y;
    for (int64_t i = 0; i < count; i++)
        ((uint8_t *)out)[i] = ((const uint8_t *)table)[((const uint8_t *)x)[i]];
}

static void look_up_pairs(const double *table, const void *x, const void *y, void *out,
                          int64_t count) {
    (void)y;
    for (int64_t i = 0; i < count; i++)
        memcpy((uint16_t *)out + i, (const char *)table + 2 * (size_t)((const uint16_t *)x)[i], 2);
}

/* With many labels of a narrow type, looking each value up beats searching for each label. */
static corelane_status use_table(corelane_step *step, corelane_stage *stage, corelane_error *err) {
    size_t size = corelane_dtype_size(stage->working_dtype), length = (size_t)1 << 8 * size;
    if (corelane_view_count(step->inputs[0]) < (int64_t)length)
        return CORELANE_OK;
    char *table = corelane_step_memory(step, length * size);
    if (!table)
        return fail_memory(err);
    for (size_t i = 0; i < length; i++)
        memcpy(table + i * size, &i, size);
    search_row(stage->constants, table, table, table, (int64_t)length);
    stage->row = size == 1 ? look_up_bytes : look_up_pairs;
    stage->constants = (const double *)table;
    stage->constant_count = (int64_t)(length * size / sizeof(double));
    return CORELANE_OK;
}

/* The output's type, and one that holds the input's values and the targets. */
static corelane_status choose_types(corelane_step *step, corelane_stage *stage,
                                    corelane_error *err) {
    const corelane_arg *targets = step->args[TARGET_LABELS], *asked = step->args[DTYPE];
    stage->working_dtype = step->inputs[0]->dtype;
    stage->dtype = asked->is_set ? (corelane_dtype)asked->integer : stage->working_dtype;
    for (size_t i = 0; i < targets->count; i++) {
        double target = targets->numbers[i];
        corelane_dtype wide = dtype_widened(stage->dtype, target);
        if (wide != stage->dtype && !step->args[WIDEN]->flag)
            return fail(err, CORELANE_INVALID,
                        "%s cannot hold the target label %.15g; give a dtype that can",
                        corelane_dtype_name(stage->dtype), target);
        stage->dtype = wide;
        stage->working_dtype = dtype_widened(stage->working_dtype, target);
        if (!dtype_holds(stage->working_dtype, target))
            stage->working_dtype = CORELANE_FLOAT64;
    }
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_arg *from = step->args[ORIG_LABELS], *to = step->args[TARGET_LABELS];
    corelane_dtype in = step->inputs[0]->dtype;
    double *constants = corelane_step_memory(step, (FIRST_PAIR + 2 * from->count) * sizeof(double));
    if (!constants)
        return fail_memory(err);
    corelane_stage stage = {sizeof stage, .row = search_row, .constants = constants,
                            .cost_ns = 0.2};
    TRY(choose_types(step, &stage, err));
    int64_t pairs = 0;
    for (size_t i = 0; i < from->count; i++) {
        double label = from->numbers[i], *pair = constants + FIRST_PAIR + 2 * pairs;
        if (label == to->numbers[i] || !(dtype_is_float(in) || dtype_holds(in, label)))
            continue;
        pair[0] = dtype_rounded(in, label);
        pair[1] = to->numbers[i];
        pairs++;
    }
    constants[WORKING_DTYPE] = stage.working_dtype;
    constants[PAIR_COUNT] = (double)pairs;
    stage.constant_count = FIRST_PAIR + 2 * pairs;
    if (pairs > MAX_SEARCHED_LABELS && stage.working_dtype > CORELANE_BOOL &&
        stage.working_dtype <= CORELANE_UINT16)
        TRY(use_table(step, &stage, err));
    return corelane_step_stage(step, &stage, err);
}

const corelane_operation op_map_label_value = {
    .size = sizeof(corelane_operation),
    .name = "map_label_value",
    .help = "Replaces the listed values all at once, so two can swap, and leaves the others. It "
            "keeps the input's type, where MONAI gives float32.",
    .kind = CORELANE_OP_LABELS,
    .params = params,
    .check = check,
    .plan = plan,
};

/* A pass over any layout must equal its stages applied one at a time to plain arrays. */
#include <stdlib.h>
#include <string.h>

#include "kernels/pointwise/pass.h"
#include "kernels/pointwise/rows.h"
#include "kernels/threads.h"
#include "tests/support/elements.h"

#define CONSTANT_COUNT 16

struct array {
    corelane_view view;
    char *memory;
    int64_t bytes;
};

static void fill(struct array *array, uint64_t *random) {
    size_t size = corelane_dtype_size(array->view.dtype);
    for (int64_t at = 0; at < array->bytes; at += (int64_t)size) {
        double value = random_between(random, -20, 100);
        cast_kernels_plain.cast(CORELANE_FLOAT64, &value, array->view.dtype, array->memory + at, 1);
    }
}

/* Axes in a random order, some with gaps; an input's may also be reversed or repeated. */
static struct array random_layout(const corelane_view *model, corelane_dtype dtype, bool is_input,
                                  uint64_t *random) {
    struct array array = {*model, NULL, (int64_t)corelane_dtype_size(dtype)};
    array.view.dtype = dtype;
    int order[CORELANE_MAX_DIMS] = {0};
    bool is_shuffled = random_below(random, 2);
    for (int i = 0; i < model->ndim; i++) {
        int place = is_shuffled ? (int)random_below(random, i + 1) : i;
        order[i] = order[place];
        order[place] = model->ndim - 1 - i;
    }
    for (int i = 0; i < model->ndim; i++) {
        int64_t quirk = random_below(random, 10), *stride = &array.view.strides[order[i]];
        *stride = array.bytes * (quirk == 0 ? 3 : 1);
        array.bytes = *stride * (model->shape[order[i]] + (quirk == 1));
        *stride *= !is_input ? 1 : quirk == 2 ? 0 : random_below(random, 3) ? 1 : -1;
    }
    int64_t low, high;
    view_span(&array.view, &low, &high);
    array.bytes = high - low;
    array.memory = calloc(1, (size_t)array.bytes);
    require(array.memory);
    array.view.data = array.memory - low;
    if (is_input)
        fill(&array, random);
    return array;
}

static corelane_dtype random_dtype(uint64_t *random) {
    return random_below(random, 3) ? (corelane_dtype)(1 + random_below(random, 12))
                                   : CORELANE_FLOAT32;
}

static corelane_view random_shape(uint64_t *random) {
    static const int64_t lengths[] = {1, 2, 3, 4, 17, 32, 33, 70, 150, 2500};
    corelane_view view = {.dtype = CORELANE_UINT8, .ndim = (int)random_below(random, 6)};
    do
        for (int axis = 0; axis < view.ndim; axis++)
            view.shape[axis] = lengths[random_below(random, COUNT_OF(lengths))];
    while (corelane_view_count(&view) > 30000);
    return view;
}

static corelane_stage random_stage(const corelane_view *shape, corelane_dtype in_dtype,
                                   corelane_dtype dtype, double constants[CONSTANT_COUNT],
                                   struct array *operand, uint64_t *random) {
    static const enum stage_code codes[] = {STAGE_CAST,  STAGE_SUBTRACT, STAGE_SIGMOID,
                                            STAGE_SCALE, STAGE_CLAMP,    STAGE_NOISE};
    enum stage_code code = codes[random_below(random, COUNT_OF(codes))];
    if (code == STAGE_SUBTRACT) {
        *operand = random_layout(shape, random_dtype(random), true, random);
        dtype = dtype == CORELANE_FLOAT16 ? CORELANE_FLOAT32 : dtype;
    }
    for (int i = 0; i < CONSTANT_COUNT; i++)
        constants[i] = 1 + 9 * i;
    for (int i = 2; code == STAGE_NOISE && i < 4; i++)
        constants[i] = (uint32_t)random_bits(random);
    corelane_stage stage = stage_make(code, in_dtype, dtype);
    stage.constants = constants;
    stage.constant_count = CONSTANT_COUNT;
    stage.constants_per_channel =
        code == STAGE_SCALE && shape->ndim > 0 && shape->shape[0] <= CONSTANT_COUNT;
    stage.operand = code == STAGE_SUBTRACT ? shape : NULL;
    return stage;
}

/* Runs a box of a pass whose views are whole, with each element numbered as in those. */
static void run_box(struct pass pass, corelane_view in, corelane_view out, const corelane_box *box,
                    corelane_threads *threads) {
    corelane_box whole = box_whole(&in);
    pass.channel = (struct numbering){box->begin[0], {in.ndim > 0}};
    for (int64_t axis = in.ndim - 1, step = 1; axis >= 0; step *= in.shape[axis--]) {
        pass.element.steps[axis] = step;
        pass.element.first += box->begin[axis] * step;
    }
    corelane_view operands[PASS_MAX_STAGES];
    for (int i = 0; i < pass.count; i++) {
        if (!pass.stages[i]->operand)
            continue;
        operands[i] = *pass.operands[i];
        view_narrow(&operands[i], &whole, box);
        pass.operands[i] = &operands[i];
    }
    view_narrow(&in, &whole, box);
    view_narrow(&out, &whole, box);
    pass_run(&pass, &in, &out, threads);
}

static void run_whole(struct pass pass, const corelane_view *in, const corelane_view *out) {
    corelane_box whole = box_whole(in);
    run_box(pass, *in, *out, &whole, NULL);
}

/* Cuts about half of the axes, each into at most three pieces. */
static void run_in_boxes(struct pass pass, const corelane_view *in, const corelane_view *out,
                         corelane_threads *threads, uint64_t *random) {
    int64_t lengths[CORELANE_MAX_DIMS];
    for (int axis = 0; axis < in->ndim; axis++)
        lengths[axis] = (in->shape[axis] + 2) / 3 + random_below(random, in->shape[axis] * 3 / 2);
    corelane_box whole = box_whole(in);
    struct box_grid grid;
    for (box_grid_start(&grid, &whole, in->ndim, (const int[]){0, 1, 2, 3, 4}, lengths);
         box_grid_next(&grid);)
        run_box(pass, *in, *out, &grid.cell, threads);
}

static corelane_view packed_like(const corelane_view *model, corelane_dtype dtype) {
    corelane_view view = *model;
    view.dtype = dtype;
    view_set_contiguous(&view);
    view.data = malloc((size_t)view_bytes(&view));
    require(view.data);
    return view;
}

static corelane_view packed_copy(const corelane_view *from) {
    corelane_view view = packed_like(from, from->dtype);
    size_t size = corelane_dtype_size(from->dtype);
    for (int64_t i = 0, count = corelane_view_count(from); i < count; i++)
        memcpy((char *)view.data + (size_t)i * size, element_at(from, i), size);
    return view;
}

/* Replaces the packed `values`. A stage for each channel runs on each channel's part. */
static void apply_alone(corelane_stage stage, const corelane_view *given, corelane_view *values) {
    corelane_view out = packed_like(values, stage.dtype), from = *values, to = out;
    corelane_view operand = stage.operand ? packed_copy(given) : (corelane_view){0};
    int64_t parts = 1;
    if (stage.constants_per_channel) {
        parts = from.shape[0];
        from.shape[0] = to.shape[0] = 1;
        stage.constants_per_channel = 0;
    }
    for (int64_t part = 0; part < parts; part++, stage.constants++) {
        from.data = (char *)values->data + part * view_bytes(&from);
        to.data = (char *)out.data + part * view_bytes(&to);
        run_whole((struct pass){1, {&stage}, {&operand}}, &from, &to);
    }
    free(operand.data);
    free(values->data);
    *values = out;
}

static void check_random_pass(uint64_t seed, corelane_threads *threads) {
    uint64_t random = seed;
    corelane_view shape = random_shape(&random);
    struct array in = random_layout(&shape, random_dtype(&random), true, &random);
    struct array operands[3] = {0};
    corelane_stage stages[3];
    double constants[3][CONSTANT_COUNT];
    struct pass pass = {.count = (int)random_below(&random, 4)};
    corelane_view expected = packed_copy(&in.view);
    for (int i = 0; i < pass.count; i++) {
        stages[i] = random_stage(&shape, expected.dtype, random_dtype(&random), constants[i],
                                 &operands[i], &random);
        pass.stages[i] = &stages[i];
        pass.operands[i] = &operands[i].view;
        apply_alone(stages[i], pass.operands[i], &expected);
    }
    struct array out = random_layout(&shape, expected.dtype, false, &random);
    run_in_boxes(pass, &in.view, &out.view, threads, &random);
    corelane_view actual = packed_copy(&out.view);
    if (memcmp(actual.data, expected.data, (size_t)view_bytes(&actual)) != 0)
        fail_test("seed %" PRIu64 " gave other bytes", seed);
    for (int i = 0; i < 3; i++)
        free(operands[i].memory);
    free(actual.data);
    free(expected.data);
    free(out.memory);
    free(in.memory);
}

static void bytes_do_not_depend_on_layout_fusion_or_split(void **state) {
    (void)state;
    corelane_error err;
    corelane_threads *threads;
    assert_ok(threads_create(3, NULL, &threads, &err));
    for (uint64_t seed = 0; seed < 1500; seed++)
        check_random_pass(seed, seed % 8 ? NULL : threads);
    threads_destroy(threads);
}

static void check_delivered_pass(uint64_t seed) {
    static const int64_t shapes[][3] = {{3, 224, 224}, {16, 96, 96}, {5, 333, 81}, {2, 65, 1031}};
    uint64_t random = seed;
    corelane_view shape;
    require(corelane_view_init(&shape, NULL, CORELANE_UINT8, 3, shapes[seed % COUNT_OF(shapes)],
                               NULL) == CORELANE_OK);
    struct array in = random_layout(&shape, CORELANE_FLOAT32, true, &random), operand = {0};
    double constants[CONSTANT_COUNT];
    corelane_stage stage =
        random_stage(&shape, CORELANE_FLOAT32, seed % 5 ? CORELANE_FLOAT32 : CORELANE_FLOAT64,
                     constants, &operand, &random);
    struct pass pass = {seed % 3 > 0, {&stage}, {&operand.view}};
    corelane_view out = packed_like(&shape, pass.count ? stage.dtype : CORELANE_FLOAT32);
    run_whole(pass, &in.view, &out);

    size_t bytes = (size_t)view_bytes(&out), shift = seed % 7 ? 0 : 8;
    char *memory = aligned_alloc(LINE_BYTES, round_up(bytes + shift, LINE_BYTES));
    require(memory);
    corelane_view delivered = out;
    delivered.data = memory + shift;
    pass.bypasses_cache = true;
    run_whole(pass, &in.view, &delivered);
    if (memcmp(delivered.data, out.data, bytes) != 0)
        fail_test("seed %" PRIu64 " gave other bytes", seed);
    free(memory);
    free(out.data);
    free(operand.memory);
    free(in.memory);
}

static void bytes_do_not_depend_on_streaming(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 84; seed++)
        check_delivered_pass(seed);
}

static void a_row_can_change_type_in_place(void **state) {
    (void)state;
    enum { COUNT = 5001 };
    static union {
        int32_t whole[COUNT];
        float real[COUNT];
    } row;
    corelane_stage to_float = stage_make(STAGE_CAST, CORELANE_INT32, CORELANE_FLOAT32);
    corelane_stage halve = stage_make(STAGE_SCALE, CORELANE_FLOAT32, CORELANE_FLOAT32);
    halve.constants = (const double[]){0.5};
    halve.constant_count = 1;
    for (int count = 1; count <= 2; count++) {
        for (int i = 0; i < COUNT; i++)
            row.whole[i] = i;
        pass_run_row(&(struct pass){count, {&to_float, &halve}}, CORELANE_INT32, &row, &row, COUNT);
        for (int i = 0; i < COUNT; i++)
            assert_near(row.real[i], (double)i / count, 0);
    }
}

static void backward_takes_a_gradient_of_stride_zero(void **state) {
    (void)state;
    float gradient = 2, outputs[] = {0, 0.25F, 0.5F, 1}, results[4];
    corelane_view grad = {&gradient, CORELANE_FLOAT32, 2, {2, 2}, {0, 0}};
    corelane_view out = {results, CORELANE_FLOAT32, 2, {2, 2}, {8, 4}};
    corelane_view operand = {outputs, CORELANE_FLOAT32, 2, {2, 2}, {8, 4}};
    corelane_stage stage = stage_make(STAGE_SIGMOID_BACKWARD, CORELANE_FLOAT32, CORELANE_FLOAT32);
    stage.operand = &operand;
    run_whole((struct pass){1, {&stage}, {&operand}}, &grad, &out);
    assert_memory_equal(results, ((float[]){0, 0.375F, 0.5F, 0}), sizeof results);
}

static void floats_saturate_and_integers_wrap(void **state) {
    (void)state;
    uint8_t bytes[5];
    cast_row(CORELANE_FLOAT32, (float[]){-3, 1.9F, 300, __builtin_inff(), __builtin_nanf("")},
             CORELANE_UINT8, bytes, 5);
    assert_memory_equal(bytes, ((uint8_t[]){0, 1, 255, 255, 0}), 5);
    cast_row(CORELANE_INT32, (int32_t[]){-3, 1, 300}, CORELANE_UINT8, bytes, 3);
    assert_memory_equal(bytes, ((uint8_t[]){253, 1, 44}), 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_do_not_depend_on_layout_fusion_or_split),
        cmocka_unit_test(bytes_do_not_depend_on_streaming),
        cmocka_unit_test(a_row_can_change_type_in_place),
        cmocka_unit_test(backward_takes_a_gradient_of_stride_zero),
        cmocka_unit_test(floats_saturate_and_integers_wrap),
    };
    CHECK(isa_select(getenv("CORELANE_ISA"), NULL) == CORELANE_OK);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

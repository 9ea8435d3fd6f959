#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/pointwise/rows.h"
#include "tests/harness/harness.h"

/* A plane whose farthest elements are the first and last bytes of a guarded array. */
struct placed {
    struct plane plane;
    char *array;
    int64_t count;
};

static struct placed place(corelane_dtype dtype, struct tile tile, int64_t row_step,
                           int64_t column_step) {
    int64_t size = (int64_t)corelane_dtype_size(dtype);
    int64_t down = (tile.rows - 1) * row_step, across = (tile.columns - 1) * column_step;
    int64_t count = llabs(down) + llabs(across) + 1;
    char *array = harness_array(dtype, count);
    char *first = array - (min_i64(down, 0) + min_i64(across, 0)) * size;
    return (struct placed){{first, row_step * size, column_step * size}, array, count};
}

static void fill_with_bits(void *array, int64_t bytes) {
    for (int64_t i = 0; i < bytes; i++)
        ((uint8_t *)array)[i] = (uint8_t)random_bits(harness_random());
}

static void compare_copies(enum isa isa, corelane_dtype dtype, struct tile tile,
                           const int64_t steps[4], bool streams) {
    int size = (int)corelane_dtype_size(dtype);
    harness_case("%d bytes, %" PRId64 " x %" PRId64 ", steps %s", size, tile.rows, tile.columns,
                 shape_text(4, steps).text);
    struct placed from = place(dtype, tile, steps[0], steps[1]);
    struct placed expected = place(dtype, tile, steps[2], steps[3]);
    struct placed actual = place(dtype, tile, steps[2], steps[3]);
    fill_with_bits(from.array, from.count * size);
    const struct copy_kernels *kernels = copy_kernels_for(isa);
    copy_kernels_plain.copy(from.plane, expected.plane, tile, size);
    (streams ? kernels->stream : kernels->copy)(from.plane, actual.plane, tile, size);
    kernels->fence();
    harness_expect_same(actual.array, expected.array, dtype, actual.count);
}

HARNESS_CHECK(pointwise_copies_match_their_twin) {
    for (corelane_dtype dtype = CORELANE_UINT8; dtype <= CORELANE_UINT64; dtype += 2)
        for (int64_t columns = 1; columns <= HARNESS_MAX_TAIL; columns++) {
            struct tile few = {1 + columns % 3, columns};
            struct tile many = {1 + random_below(harness_random(), 36), columns};
            int64_t gap = columns % 2, wide = columns + gap, tall = many.rows + gap;
            for (int64_t step = -5; step <= 5; step++)
                compare_copies(isa, dtype, few, (int64_t[]){columns * 5, step, wide, 1}, false);
            compare_copies(isa, dtype, few, (int64_t[]){wide, 1, wide, 1}, true);
            compare_copies(isa, dtype, many, (int64_t[]){1, tall, wide, 1}, false);
            compare_copies(isa, dtype, many, (int64_t[]){-1, -tall, wide, 1}, false);
            compare_copies(isa, dtype, many, (int64_t[]){-wide, 1, 1, tall}, false);
        }
}

/* Random bits, values near the types' limits, and ties between halves. */
static void *awkward_array(corelane_dtype dtype, int64_t count) {
    static const double edges[] = {0,       0.5,         1,        127.5,   128,     255.5,
                                   256,     32768,       65504,    65520,   65536,   0x1p31,
                                   0x1p32,  0x1p63,      0x1p64,   0x1p-14, 0x1p-24, 0x1p-25,
                                   0x3p-25, 1 + 0x1p-11, INFINITY, NAN};
    uint64_t *random = harness_random();
    int64_t size = (int64_t)corelane_dtype_size(dtype);
    char *array = harness_array(dtype, count);
    fill_with_bits(array, count * size);
    for (int64_t i = 0; i < count; i++) {
        double value = edges[random_below(random, COUNT_OF(edges))];
        value *= random_below(random, 2) ? 1 + (double)(random_below(random, 3) - 1) * 0x1p-40
                                         : random_between(random, 0.9, 1.1);
        value = random_below(random, 2) ? value : -value;
        if (dtype == CORELANE_BOOL || random_below(random, 4))
            cast_kernels_plain.cast(CORELANE_FLOAT64, &value, dtype, array + i * size, 1);
    }
    return array;
}

static void expect_same_halves(const void *actual, const void *expected, int64_t count) {
    float *wide = harness_array(CORELANE_FLOAT32, 2 * count);
    cast_kernels_plain.cast(CORELANE_FLOAT16, actual, CORELANE_FLOAT32, wide, count);
    cast_kernels_plain.cast(CORELANE_FLOAT16, expected, CORELANE_FLOAT32, wide + count, count);
    harness_expect_same(wide, wide + count, CORELANE_FLOAT32, count);
}

HARNESS_CHECK(pointwise_casts_match_their_twin) {
    static const int64_t counts[] = {0, 1, 7, 16, 33, 79, 531};
    for (corelane_dtype from = CORELANE_BOOL; from <= CORELANE_FLOAT64; from++)
        for (corelane_dtype to = CORELANE_BOOL; to <= CORELANE_FLOAT64; to++)
            for (size_t i = 0; i < COUNT_OF(counts); i++) {
                int64_t count = counts[i];
                harness_case("%" PRId64 " %s to %s", count, corelane_dtype_name(from),
                             corelane_dtype_name(to));
                void *in = awkward_array(from, count);
                void *expected = harness_array(to, count), *actual = harness_array(to, count);
                cast_kernels_plain.cast(from, in, to, expected, count);
                cast_kernels_for(isa)->cast(from, in, to, actual, count);
                if (to == CORELANE_FLOAT16)
                    expect_same_halves(actual, expected, count);
                else
                    harness_expect_same(actual, expected, to, count);
            }
}

static corelane_row_fn *math_for(enum isa isa, corelane_dtype dtype, int code) {
    const struct math_kernels *kernels = math_kernels_for(isa);
    return (dtype == CORELANE_FLOAT32 ? kernels->f32 : kernels->f64)[code];
}

static const double constants[] = {-20, 40, 1.7, 3, -1, 4};

HARNESS_CHECK(pointwise_stages_match_their_twins) {
    for (corelane_dtype dtype = CORELANE_FLOAT32; dtype <= CORELANE_FLOAT64; dtype++)
        for (int code = 0; code < STAGE_CODE_COUNT; code++)
            for (int64_t count = 0; count <= 49 && math_for(ISA_PLAIN, dtype, code); count++) {
                harness_case("stage %d on %" PRId64 " %s", code, count, corelane_dtype_name(dtype));
                double reach = code == STAGE_GAMMA ? 20 : 50;
                void *x = harness_random_array(dtype, count, -reach, reach);
                void *y = harness_random_array(dtype, count, -2, 2);
                if (code != STAGE_GAMMA)
                    harness_add_specials(x, dtype, count);
                harness_add_specials(y, dtype, count);
                void *expected = harness_array(dtype, count), *actual = harness_array(dtype, count);
                math_for(ISA_PLAIN, dtype, code)(constants, x, y, expected, count);
                math_for(isa, dtype, code)(constants, x, y, actual, count);
                if (code == STAGE_SIGMOID || code == STAGE_EXP || code == STAGE_LOG ||
                    code == STAGE_POWER)
                    harness_expect_near(actual, expected, dtype, count, 0,
                                        dtype == CORELANE_FLOAT32 ? 0x1p-21 : 0x1p-50);
                else if (code == STAGE_GAMMA)
                    harness_expect_near(actual, expected, dtype, count, 1e-6, 0);
                else
                    harness_expect_same(actual, expected, dtype, count);
            }
}

HARNESS_CHECK(pointwise_streamed_stages_give_the_same_bytes) {
    const struct math_kernels *kernels = math_kernels_for(isa);
    for (int code = 0; code < STAGE_CODE_COUNT; code++)
        for (int64_t count = 0; count <= 80 && kernels->f32[code]; count += LINE_BYTES / 4) {
            harness_case("stage %d on %" PRId64, code, count);
            void *x = harness_random_array(CORELANE_FLOAT32, count, -20, 20);
            void *y = harness_random_array(CORELANE_FLOAT32, count, -2, 2);
            _Alignas(LINE_BYTES) float expected[96] = {0}, actual[96] = {0};
            kernels->f32[code](constants, x, y, expected, count);
            kernels->f32_streamed[code](constants, x, y, actual, count);
            copy_kernels_for(isa)->fence();
            harness_expect_same(actual, expected, CORELANE_FLOAT32, COUNT_OF(actual));
        }
}

HARNESS_CHECK(pointwise_sigmoid_is_exact_at_its_limits_in_every_position) {
    static const double inputs[] = {-INFINITY, -1000, 0, 89, INFINITY, NAN};
    static const double results[] = {0, 0, 0.5, 1, 1, NAN};
    for (corelane_dtype dtype = CORELANE_FLOAT32; dtype <= CORELANE_FLOAT64; dtype++)
        for (int64_t count = 1; count <= 33; count++)
            for (int64_t turn = 0; turn < 6; turn++) {
                harness_case("%" PRId64 " %s", count, corelane_dtype_name(dtype));
                void *x = harness_array(dtype, count), *expected = harness_array(dtype, count);
                for (int64_t i = 0; i < count; i++) {
                    harness_set(x, dtype, i, inputs[(i + turn) % 6]);
                    harness_set(expected, dtype, i, results[(i + turn) % 6]);
                }
                math_for(isa, dtype, STAGE_SIGMOID)(NULL, x, x, x, count);
                harness_expect_same(x, expected, dtype, count);
            }
}

HARNESS_CHECK(pointwise_sigmoid_is_within_4_ulp_of_every_normal_result) {
    enum { COUNT = 20000 };
    for (corelane_dtype dtype = CORELANE_FLOAT32; dtype <= CORELANE_FLOAT64; dtype++) {
        bool is_single = dtype == CORELANE_FLOAT32;
        harness_case("%s", corelane_dtype_name(dtype));
        void *x = harness_random_array(dtype, COUNT, -20, 20), *y = harness_array(dtype, COUNT);
        for (int i = 0; i < COUNT / 4; i++)
            harness_set(x, dtype, i, (is_single ? -87.33 : -708.39) * (1 - 4.0 * i / COUNT));
        math_for(isa, dtype, STAGE_SIGMOID)(NULL, x, x, y, COUNT);
        for (int i = 0; i < COUNT; i++) {
            long double exact = 1 / (1 + expl(-(long double)harness_get(x, dtype, i)));
            long double ulp = ldexpl(1, ilogbl(exact) - (is_single ? 23 : 52));
            assert_near((double)((harness_get(y, dtype, i) - exact) / ulp), 0, 4);
        }
    }
}

HARNESS_CHECK(pointwise_draws_match_their_twin) {
    static const int64_t steps[] = {1, 96, ((int64_t)1 << 31) + 5};
    for (int64_t count = 0; count <= 300; count += count < 33 ? 1 : 89) {
        harness_case("%" PRId64 " draws", count);
        uint64_t key = random_bits(harness_random());
        int64_t first = ((int64_t)1 << 32) - 20, step = steps[count % 3];
        float *expected = harness_array(CORELANE_FLOAT32, count);
        float *actual = harness_array(CORELANE_FLOAT32, count);
        math_kernels_plain.normal(key, first, step, expected, count);
        math_kernels_for(isa)->normal(key, first, step, actual, count);
        harness_expect_near(actual, expected, CORELANE_FLOAT32, count, 1e-6, 1e-6);
        math_kernels_plain.uniform(key, first, step, expected, count);
        math_kernels_for(isa)->uniform(key, first, step, actual, count);
        harness_expect_same(actual, expected, CORELANE_FLOAT32, count);
    }
}

HARNESS_BENCH(pointwise_math) {
    enum { COUNT = 2048 };
    static const char *const names[STAGE_CODE_COUNT] = {[STAGE_ADD] = "add",
                                                        [STAGE_SIGMOID] = "sigmoid",
                                                        [STAGE_SIGMOID_BACKWARD] = "backward",
                                                        [STAGE_RANGE] = "range",
                                                        [STAGE_GAMMA] = "gamma",
                                                        [STAGE_NOISE] = "normal draws",
                                                        [STAGE_EVEN_NOISE] = "uniform draws",
                                                        [STAGE_KEEP_ABOVE] = "keep above",
                                                        [STAGE_MASK] = "mask",
                                                        [STAGE_SHARPEN] = "sharpen",
                                                        [STAGE_EXP] = "exp",
                                                        [STAGE_LOG] = "log",
                                                        [STAGE_SQRT] = "sqrt",
                                                        [STAGE_ABS] = "abs",
                                                        [STAGE_POWER] = "power",
                                                        [STAGE_MINIMUM] = "minimum",
                                                        [STAGE_MAXIMUM] = "maximum",
                                                        [STAGE_COMPARE] = "compare",
                                                        [STAGE_KEEP_IF] = "keep if"};
    for (int code = 0; code < STAGE_CODE_COUNT; code++) {
        if (!names[code])
            continue;
        harness_case("%s", names[code]);
        float *x = harness_random_array(CORELANE_FLOAT32, COUNT, -9, 9);
        float *out = harness_array(CORELANE_FLOAT32, COUNT);
        const struct math_kernels *kernels = math_kernels_for(isa);
        HARNESS_TIME(COUNT, "elements",
                     code == STAGE_NOISE        ? kernels->normal(1, 0, 1, out, COUNT)
                     : code == STAGE_EVEN_NOISE ? kernels->uniform(1, 0, 1, out, COUNT)
                                                : kernels->f32[code](constants, x, x, out, COUNT));
    }
}

HARNESS_BENCH(pointwise_copy) {
    static const struct {
        const char *name;
        int64_t row_step, column_step;
    } layouts[] = {{"transpose", 1, 32}, {"flip", 96, -1}, {"one channel of three", 288, 3}};
    struct tile tile = {32, 96};
    for (corelane_dtype dtype = CORELANE_UINT8; dtype <= CORELANE_UINT32; dtype += 4)
        for (size_t i = 0; i < COUNT_OF(layouts); i++) {
            int size = (int)corelane_dtype_size(dtype);
            harness_case("%s, %d bytes", layouts[i].name, size);
            struct plane from =
                place(dtype, tile, layouts[i].row_step, layouts[i].column_step).plane;
            struct plane to = place(dtype, tile, tile.columns, 1).plane;
            HARNESS_TIME(32 * 96, "elements", copy_kernels_for(isa)->copy(from, to, tile, size));
        }
}

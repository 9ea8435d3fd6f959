#include <string.h>

#include "kernels/spatial/points.h"
#include "kernels/spatial/rows.h"
#include "tests/harness/harness.h"

#define F32 CORELANE_FLOAT32

static void *random_row(corelane_dtype dtype, int64_t count, bool has_specials) {
    void *row = harness_random_array(dtype, count, 0, dtype == CORELANE_BOOL ? 2 : 127);
    if (has_specials && dtype >= F32)
        harness_add_specials(row, dtype, count);
    return row;
}

HARNESS_CHECK(spatial_loads_match_their_twin) {
    for (corelane_dtype dtype = CORELANE_BOOL; dtype <= CORELANE_FLOAT64; dtype++) {
        for (int64_t step = 1; step <= (dtype == CORELANE_UINT8 ? 5 : 2); step++) {
            for (int64_t count = 1; count <= HARNESS_MAX_TAIL; count += 1 + (step == 2) * 6) {
                harness_case("%" PRId64 " of %s, %" PRId64 " apart", count,
                             corelane_dtype_name(dtype), step);
                void *in = random_row(dtype, (count - 1) * step + 1, true);
                float *expected = harness_array(F32, count), *actual = harness_array(F32, count);
                int64_t stride = step * (int64_t)corelane_dtype_size(dtype);
                row_kernels_plain.load(dtype, in, stride, expected, count);
                row_kernels_for(isa)->load(dtype, in, stride, actual, count);
                harness_expect_same(actual, expected, F32, count);
            }
        }
    }
}

HARNESS_CHECK(spatial_byte_stores_round_and_saturate_as_their_twin_does) {
    for (int64_t count = 1; count <= HARNESS_MAX_TAIL; count++) {
        harness_case("%" PRId64 " elements", count);
        float *in = harness_random_array(F32, count, -50, 300);
        harness_add_specials(in, F32, count);
        in[count / 2] = (float)count + 0.5F;
        void *expected = harness_array(CORELANE_UINT8, count);
        void *actual = harness_array(CORELANE_UINT8, count);
        row_kernels_plain.store(CORELANE_UINT8, in, expected, count);
        row_kernels_for(isa)->store(CORELANE_UINT8, in, actual, count);
        harness_expect_same(actual, expected, CORELANE_UINT8, count);
    }
}

static struct row_sum random_sum(corelane_dtype dtype, const void **rows, int terms, int64_t count,
                                 bool has_specials) {
    for (int t = 0; t < terms; t++)
        rows[t] = random_row(dtype, count, has_specials);
    return (struct row_sum){rows, harness_random_array(F32, terms, 0.1, 1), terms, count % 2 * 512};
}

HARNESS_CHECK(spatial_blends_match_their_twin) {
    for (corelane_dtype dtype = CORELANE_BOOL; dtype <= CORELANE_FLOAT64; dtype++) {
        for (int64_t count = 1; rows_can_blend(dtype) && count <= 2 * HARNESS_MAX_TAIL; count++) {
            const void *rows[5];
            int terms = 1 + (int)random_below(harness_random(), COUNT_OF(rows));
            harness_case("%d rows of %" PRId64 " %s", terms, count, corelane_dtype_name(dtype));
            struct row_sum sum = random_sum(dtype, rows, terms, count, true);
            float *expected = harness_array(F32, count), *actual = harness_array(F32, count);
            row_kernels_plain.blend(dtype, &sum, expected, count);
            row_kernels_for(isa)->blend(dtype, &sum, actual, count);
            harness_expect_near(actual, expected, F32, count, 1e-4, 1e-6);
        }
    }
}

static struct row_table make_table(const struct axis_map *map, struct taps *taps, bool reversed) {
    taps_build(taps, map, harness_scratch(taps_bytes(map)));
    taps_rebase(taps, reversed);
    return (struct row_table){
        .taps = taps, .blocks = harness_scratch(row_table_bytes(taps->length, taps->stride))};
}

/* Enlarges or shrinks by up to 6, and may pad both ends. */
static struct axis_map random_map(int64_t length, enum filter filter) {
    uint64_t *random = harness_random();
    int64_t padding = random_below(random, 2) * random_below(random, (length + 1) / 2);
    int64_t scaled = length - 2 * padding;
    return (struct axis_map){
        .in_length = 1 + random_below(random, scaled * (random_below(random, 2) ? 1 : 6)),
        .out_length = length,
        .filter = filter,
        .edge = (enum edge)random_below(random, EDGE_WRAP + 1),
        .scaled_length = scaled,
        .shift = -padding,
        .antialias = random_below(random, 2),
    };
}

HARNESS_CHECK(spatial_filters_match_their_twin) {
    for (int64_t round = 0; round < 8 * HARNESS_MAX_TAIL; round++) {
        int64_t length = 1 + round / 8;
        struct axis_map map = random_map(length, (enum filter)(round % 5));
        if (round % 8 == 7) {
            map = axis_map_identity(length);
            map.sigma = random_between(harness_random(), 0.1, 2);
        }
        harness_case("%" PRId64 " to %" PRId64 ", round %" PRId64, map.in_length, length, round);
        struct taps taps;
        struct row_table table = make_table(&map, &taps, round % 3 == 0);
        float *in = random_row(F32, taps.high, round % 7 < 2);
        float *expected = harness_array(F32, length), *actual = harness_array(F32, length);
        row_kernels_plain.filter(&table, in, expected);
        row_kernels_for(isa)->prepare_filter(&table);
        row_kernels_for(isa)->filter(&table, in, actual);
        harness_expect_near(actual, expected, F32, length, 1e-4, 1e-6);
    }
}

HARNESS_CHECK(spatial_picks_match_their_twin) {
    for (int64_t round = 0; round < 8 * HARNESS_MAX_TAIL; round++) {
        int size = 1 << round % 4;
        int64_t length = 1 + round / 8, stride = size * random_below(harness_random(), 3);
        struct axis_map map = random_map(length, FILTER_NEAREST);
        harness_case("%" PRId64 " to %" PRId64 ", round %" PRId64, map.in_length, length, round);
        struct taps taps;
        struct row_table table = make_table(&map, &taps, round % 3 == 0);
        void *in = random_row(CORELANE_UINT8, (taps.high - 1) * stride + size, false);
        void *expected = harness_array(CORELANE_UINT8, length * size);
        void *actual = harness_array(CORELANE_UINT8, length * size);
        row_kernels_plain.pick(&table, size, in, stride, expected);
        row_kernels_for(isa)->prepare_pick(&table, size, stride);
        row_kernels_for(isa)->pick(&table, size, in, stride, actual);
        harness_expect_same(actual, expected, CORELANE_UINT8, length * size);
    }
}

HARNESS_CHECK(spatial_streaming_copies_whole_lines) {
    for (int64_t lines = 1; lines <= 5; lines++) {
        harness_case("%" PRId64 " lines", lines);
        void *in = random_row(CORELANE_UINT8, lines * LINE_BYTES, false);
        void *out = harness_scratch((size_t)lines * LINE_BYTES);
        row_kernels_for(isa)->stream(out, in, lines);
        row_kernels_for(isa)->fence();
        harness_expect_same(out, in, CORELANE_UINT8, lines * LINE_BYTES);
    }
}

HARNESS_CHECK(spatial_streamed_blends_give_the_bytes_of_ordinary_ones) {
    enum { LINE = LINE_BYTES / sizeof(float) };
    for (int64_t count = LINE; count <= HARNESS_MAX_TAIL; count++) {
        harness_case("%" PRId64 " elements", count);
        const void *rows[3];
        struct row_sum sum = random_sum(F32, rows, 1 + (int)count % 3, count, true);
        float *expected = harness_array(F32, count), *actual = harness_array(F32, count);
        float *ends = harness_array(F32, 2 * LINE);
        row_kernels_for(isa)->blend(F32, &sum, expected, count);
        row_kernels_for(isa)->stream_blend(&sum, actual, count, ends);
        row_kernels_for(isa)->fence();
        memcpy(actual, ends, LINE_BYTES);
        memcpy(actual + count - LINE, ends + LINE, LINE_BYTES);
        harness_expect_same(actual, expected, F32, count);
    }
}

static struct line random_line(int round) {
    uint64_t *random = harness_random();
    int32_t length = 1 + (int32_t)random_below(random, round % 4 ? 400 : 3);
    double step = round % 11 ? random_between(random, -2, 2) : 1e11;
    return (struct line){(float)random_between(random, -20, length + 20), (float)step, length,
                         (enum edge)(round % 3), round % 5 != 0};
}

HARNESS_CHECK(spatial_points_are_located_as_by_their_twin) {
    for (int round = 0; round < 4 * POINTS_MAX; round++) {
        harness_case("round %d", round);
        int count = 1 + round % POINTS_MAX;
        struct line line = random_line(round);
        struct points *expected = harness_scratch(sizeof *expected);
        struct points *actual = harness_scratch(sizeof *actual);
        point_kernels_plain.locate(&line, expected, count);
        point_kernels_for(isa)->locate(&line, actual, count);
        harness_expect_same(actual->index, expected->index, CORELANE_INT32, count);
        harness_expect_near(actual->low, expected->low, F32, count, 1e-6, 0);
        harness_expect_near(actual->high, expected->high, F32, count, 1e-6, 0);
    }
}

HARNESS_CHECK(spatial_corners_are_combined_as_by_their_twin) {
    for (int count = 1; count <= POINTS_MAX; count++) {
        harness_case("%d points", count);
        struct points *axes = harness_scratch(3 * sizeof *axes);
        for (int axis = 0; axis < 3; axis++) {
            struct line line = random_line(count + axis);
            point_kernels_plain.locate(&line, &axes[axis], POINTS_MAX);
        }
        struct corners *corners = random_row(F32, 8 * POINTS_MAX, count % 4 < 2);
        float *expected = harness_array(F32, POINTS_MAX), *actual = harness_array(F32, POINTS_MAX);
        point_kernels_plain.combine(axes, corners, 1 + count % 2, expected, count);
        point_kernels_for(isa)->combine(axes, corners, 1 + count % 2, actual, count);
        harness_expect_near(actual, expected, F32, count, 1e-4, 1e-6);
    }
}

HARNESS_BENCH(spatial_blend) {
    static const corelane_dtype dtypes[] = {CORELANE_UINT8, CORELANE_INT16, F32};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        harness_case("2 rows of 512 %s", corelane_dtype_name(dtypes[i]));
        const void *rows[2];
        struct row_sum sum = random_sum(dtypes[i], rows, 2, 512, false);
        float *out = harness_array(F32, 512);
        HARNESS_TIME(512, "elements", row_kernels_for(isa)->blend(dtypes[i], &sum, out, 512));
    }
}

HARNESS_BENCH(spatial_filter) {
    static const int64_t lengths[] = {200, 600};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        harness_case("linear, %" PRId64 " to 300", lengths[i]);
        struct axis_map map = {lengths[i], 300, FILTER_LINEAR, .scaled_length = 300};
        struct taps taps;
        struct row_table table = make_table(&map, &taps, false);
        float *in = random_row(F32, taps.high, false), *out = harness_array(F32, 300);
        row_kernels_for(isa)->prepare_filter(&table);
        HARNESS_TIME(300, "outputs", row_kernels_for(isa)->filter(&table, in, out));
    }
}

#include <stdlib.h>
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

/* Two rows without a gap, the second first if `is_reversed`. The output is floats. */
static struct rows two_rows(const void *in, int64_t in_bytes, int64_t length, bool is_reversed) {
    return (struct rows){.in = (const char *)in + (is_reversed ? in_bytes : 0),
                         .out = harness_array(F32, 2 * length),
                         .in_stride = is_reversed ? -in_bytes : in_bytes,
                         .out_stride = length * (int64_t)sizeof(float),
                         .count = 2,
                         .ahead_bytes = length % 2 * 512};
}

HARNESS_CHECK(spatial_loads_match_their_twin) {
    for (corelane_dtype dtype = CORELANE_BOOL; dtype <= CORELANE_FLOAT64; dtype++) {
        int64_t size = (int64_t)corelane_dtype_size(dtype);
        for (int64_t step = 1; step <= (dtype == CORELANE_UINT8 ? 5 : 2); step++) {
            int64_t gap = step > 1 && dtype != CORELANE_UINT8 ? 7 : 1;
            for (int64_t count = 1; count <= HARNESS_MAX_TAIL; count += gap) {
                harness_case("%" PRId64 " of %s, %" PRId64 " apart", count,
                             corelane_dtype_name(dtype), step);
                int64_t span = (count - 1) * step + 1;
                void *in = random_row(dtype, 2 * span, true);
                struct rows expected = two_rows(in, span * size, count, count % 3 == 0);
                struct rows actual = two_rows(in, span * size, count, count % 3 == 0);
                mix_kernels_plain.load(dtype, &expected, step * size, count);
                mix_kernels_for(isa)->load(dtype, &actual, step * size, count);
                harness_expect_same(actual.out, expected.out, F32, 2 * count);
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
        mix_kernels_plain.store(CORELANE_UINT8, in, expected, count);
        mix_kernels_for(isa)->store(CORELANE_UINT8, in, actual, count);
        harness_expect_same(actual, expected, CORELANE_UINT8, count);
    }
}

enum { MIX_INPUTS = 8, MIX_OUTPUTS = 3, MIX_MOST = 5 };

/* Outputs of up to MIX_MOST rows, or none, which wrap round in each plane's MIX_INPUTS. */
static struct mix random_mix(corelane_dtype dtype, int64_t length, int planes,
                             int64_t margin_bytes) {
    uint64_t *random = harness_random();
    struct taps *taps = harness_scratch(sizeof *taps);
    *taps = (struct taps){.length = MIX_OUTPUTS,
                          .stride = MIX_MOST,
                          .first = harness_random_array(CORELANE_INT32, MIX_OUTPUTS, 0, 20),
                          .count = harness_array(CORELANE_INT32, MIX_OUTPUTS),
                          .weights = harness_random_array(F32, 16, 0.1, 1)};
    for (int j = 0; j < MIX_OUTPUTS; j++)
        taps->count[j] = (int32_t)random_below(random, MIX_MOST + 1);
    int64_t size = (int64_t)corelane_dtype_size(dtype), plane = MIX_INPUTS * length;
    char *rows = random_row(dtype, planes * plane + 2 * margin_bytes / size, true);
    return (struct mix){.dtype = dtype,
                        .length = length,
                        .origin = rows + margin_bytes,
                        .plane_stride = plane * size,
                        .row_stride = length * size,
                        .row_mask = MIX_INPUTS - 1,
                        .plane_weights = harness_random_array(F32, planes, 0.1, 1),
                        .planes = planes,
                        .taps = random_below(random, 5) ? taps : NULL,
                        .end = MIX_OUTPUTS,
                        .ahead_bytes = length % 2 * 512};
}

/* The set whose loops do what is too short for this one's, and so must round as it does. */
static enum isa isa_for_short_rows(enum isa isa) {
    bool is_widest = isa == ISA_AVX512 || isa == ISA_EMULATED;
    return is_widest && isa_is_supported(ISA_AVX2) ? ISA_AVX2 : isa;
}

static void mix_each_alone(enum isa isa, struct mix mix, char *out, int64_t out_stride) {
    int64_t length = mix.length;
    mix.length = 1;
    for (int64_t i = 0; i < length; i++, mix.origin += corelane_dtype_size(mix.dtype))
        mix_kernels_for(isa_for_short_rows(isa))
            ->mix(&mix, out + i * (int64_t)sizeof(float), out_stride);
}

HARNESS_CHECK(spatial_mixes_match_their_twin) {
    for (corelane_dtype dtype = CORELANE_BOOL; dtype <= CORELANE_FLOAT64; dtype++) {
        for (int64_t length = 1; rows_can_mix(dtype) && length <= 2 * HARNESS_MAX_TAIL; length++) {
            harness_case("rows of %" PRId64 " %s", length, corelane_dtype_name(dtype));
            struct mix mix = random_mix(dtype, length, 1 + (int)length % 3, 0);
            int64_t count = MIX_OUTPUTS * length, stride = length * (int64_t)sizeof(float);
            char *expected = harness_array(F32, count), *actual = harness_array(F32, count);
            mix_kernels_plain.mix(&mix, expected, stride);
            mix_kernels_for(isa)->mix(&mix, actual, stride);
            harness_expect_near(actual, expected, F32, count, 1e-4, 1e-6);
            mix_each_alone(isa, mix, expected, stride);
            harness_expect_same(actual, expected, F32, count);
        }
    }
}

static struct row_table make_table(const struct axis_map *map, struct taps *taps, bool reversed) {
    taps_build(taps, map, (struct interval){0, map->out_length}, 0,
               harness_scratch(taps_bytes(map, map->out_length)));
    taps_rebase(taps, reversed);
    return (struct row_table){.taps = taps,
                              .zero = axis_map_only_picks(map) ? -0.0F : 0,
                              .blocks =
                                  harness_scratch(row_table_bytes(taps->length, taps->stride))};
}

/* Enlarges or shrinks by up to 6, and may pad both ends. */
static struct axis_map random_map(int64_t length, corelane_filter filter) {
    uint64_t *random = harness_random();
    int64_t padding = random_below(random, 2) * random_below(random, (length + 1) / 2);
    int64_t scaled = length - 2 * padding;
    return (struct axis_map){
        .in_length = 1 + random_below(random, scaled * (random_below(random, 2) ? 1 : 6)),
        .out_length = length,
        .filter = filter,
        .edge = (corelane_edge)random_below(random, CORELANE_EDGE_WRAP + 1),
        .scaled_length = scaled,
        .shift = -padding,
        .antialias = random_below(random, 2),
    };
}

HARNESS_CHECK(spatial_filters_match_their_twin) {
    for (int64_t round = 0; round < 8 * HARNESS_MAX_TAIL; round++) {
        int64_t length = 1 + round / 8;
        struct axis_map map =
            random_map(length, (corelane_filter)(CORELANE_FILTER_NEAREST + round % 5));
        if (round % 8 == 7) {
            map = axis_map_identity(length);
            map.sigma = random_between(harness_random(), 0.1, 2);
        }
        harness_case("%" PRId64 " to %" PRId64 ", round %" PRId64, map.in_length, length, round);
        struct taps taps;
        struct row_table table = make_table(&map, &taps, round % 3 == 0);
        float *in = random_row(F32, 2 * (int64_t)taps.high, round % 7 < 2);
        int64_t in_bytes = taps.high * (int64_t)sizeof(float);
        struct rows expected = two_rows(in, in_bytes, length, round % 2);
        struct rows actual = two_rows(in, in_bytes, length, round % 2);
        filter_kernels_plain.filter(&table, &expected);
        filter_kernels_for(isa)->prepare_filter(&table);
        filter_kernels_for(isa)->filter(&table, &actual);
        harness_expect_near(actual.out, expected.out, F32, 2 * length, 1e-4, 1e-6);
        table.form = 0;
        filter_kernels_for(isa_for_short_rows(isa))->filter(&table, &expected);
        harness_expect_same(actual.out, expected.out, F32, 2 * length);
    }
}

HARNESS_CHECK(spatial_picks_match_their_twin) {
    for (int64_t round = 0; round < 8 * HARNESS_MAX_TAIL; round++) {
        int size = 1 << round % 4;
        int64_t length = 1 + round / 8, stride = size * random_below(harness_random(), 3);
        struct axis_map map = random_map(length, CORELANE_FILTER_NEAREST);
        harness_case("%" PRId64 " to %" PRId64 ", round %" PRId64, map.in_length, length, round);
        struct taps taps;
        struct row_table table = make_table(&map, &taps, round % 3 == 0);
        void *in = random_row(CORELANE_UINT8, (taps.high - 1) * stride + size, false);
        void *expected = harness_array(CORELANE_UINT8, length * size);
        void *actual = harness_array(CORELANE_UINT8, length * size);
        filter_kernels_plain.pick(&table, size, in, stride, expected);
        filter_kernels_for(isa)->prepare_pick(&table, size, stride);
        filter_kernels_for(isa)->pick(&table, size, in, stride, actual);
        harness_expect_same(actual, expected, CORELANE_UINT8, length * size);
    }
}

/* Bytes are streamed before and after the mix, so that it starts at every place in a line. */
HARNESS_CHECK(spatial_streams_give_the_bytes_of_ordinary_stores) {
    const struct mix_kernels *kernels = mix_kernels_for(isa);
    for (int64_t round = 0; round < 4 * HARNESS_MAX_TAIL; round++) {
        int64_t length = LINE_FLOATS + round / 4, mixed = MIX_OUTPUTS * length;
        int64_t skipped = random_below(harness_random(), LINE_FLOATS);
        int64_t before = round % 2 * random_below(harness_random(), 40);
        int64_t after = round / 2 % 2 * random_below(harness_random(), 40);
        int64_t count = skipped + before + mixed + after + LINE_FLOATS;
        harness_case("round %" PRId64, round);
        struct mix mix = random_mix(F32, length, 1, STREAM_MARGIN_BYTES);
        float *expected = random_row(F32, count, false), *middle = expected + skipped + before;
        float *actual = harness_scratch((size_t)count * sizeof(float));
        memcpy(actual, expected, (size_t)count * sizeof(float));
        memset(actual + skipped, 0, (size_t)(before + mixed + after) * sizeof(float));
        kernels->mix(&mix, (char *)middle, mix.row_stride);

        char *start = (char *)(actual + skipped);
        struct stream stream = {.start = start, .at = start};
        stream_append(kernels, &stream, (char *)(middle - before), 4 * before);
        kernels->stream_mix(&mix, &stream, (struct fetch){mix.origin, round % 3});
        stream_append(kernels, &stream, (char *)(middle + mixed), 4 * after);
        stream_finish(&stream);
        kernels->fence();
        harness_expect_same(actual, expected, F32, count);
    }
}

HARNESS_CHECK(spatial_streamed_nearest_samples_match_their_twin) {
    enum { COPIES = 3 };
    for (int64_t length = 40; length <= 40 + HARNESS_MAX_TAIL; length++) {
        harness_case("rows of %" PRId64, length);
        corelane_dtype dtype = length % 2 ? F32 : CORELANE_FLOAT64;
        struct axis_map map = {20 + random_below(harness_random(), length - 19), length,
                               CORELANE_FILTER_NEAREST, .scaled_length = length};
        struct taps taps;
        struct row_table table = make_table(&map, &taps, length % 3 == 0);
        struct mix mix = random_mix(dtype, taps.high, 1, 0);
        mix.taps = &(struct taps){.first = (int32_t[MIX_OUTPUTS]){7, 7, 0}};
        int64_t gap = MIX_OUTPUTS * length + 7, count = COPIES * gap;
        float *outs[2] = {harness_array(F32, count), harness_array(F32, count)};
        bool is_done = true;
        for (int side = 0; side < 2; side++) {
            const struct filter_kernels *kernels = filter_kernels_for(side ? isa : ISA_PLAIN);
            memset(outs[side], 0, (size_t)count * sizeof(float));
            struct stream streams[COPIES];
            for (int c = 0; c < COPIES; c++)
                streams[c].start = streams[c].at = (char *)(outs[side] + c * gap);
            kernels->prepare_filter(&table);
            is_done = kernels->stream_nearest(&table, &mix, streams, COPIES);
            for (int c = 0; c < COPIES; c++)
                stream_finish(&streams[c]);
        }
        mix_kernels_for(isa)->fence();
        require(is_done == (isa == ISA_AVX512 || isa == ISA_EMULATED));
        harness_expect_same(outs[1], outs[0], F32, is_done ? count : 0);
    }
}

static struct run random_run(int round, int count, bool is_linear) {
    uint64_t *random = harness_random();
    struct run run = {.edge = (corelane_edge)(round % 4), .is_linear = is_linear, .count = count};
    for (int axis = 0; axis < 3; axis++) {
        int32_t length = 1 + (int32_t)random_below(random, random_below(random, 4) ? 400 : 3);
        /* No position of a run lies beyond 2^30. */
        double step = random_between(random, -2, 2) * (random_below(random, 11) ? 1 : 0x1p21);
        struct line_steps *steps = harness_scratch(sizeof *steps);
        line_steps_fill(steps, (int64_t)(step * 0x1p32));
        run.lines[axis] =
            (struct line){(int64_t)(random_between(random, -20, length + 20) * 0x1p32), steps,
                          length, (uint32_t)random_bits(random)};
    }
    return run;
}

HARNESS_CHECK(spatial_points_are_located_as_by_their_twin) {
    for (int round = 0; round < 4 * POINTS_MAX; round++) {
        harness_case("round %d", round);
        struct run run =
            random_run(round + round / POINTS_MAX, 1 + round % POINTS_MAX, round % 5 != 0);
        struct points *expected = harness_scratch(sizeof *expected);
        struct points *actual = harness_scratch(sizeof *actual);
        point_kernels_plain.locate(&run, expected);
        point_kernels_for(isa)->locate(&run, actual);
        harness_expect_same(actual->offsets, expected->offsets, CORELANE_INT32,
                            (int64_t)round_up((uint64_t)run.count, 4));
        harness_expect_same(actual->first, expected->first, CORELANE_INT32, 3);
        for (int axis = 0; axis < (run.is_linear ? 3 : 1); axis++)
            harness_expect_near(actual->low[axis], expected->low[axis], F32, run.count, 1e-6, 0);
        for (int i = 0; actual->are_inside && !run.is_linear && i < run.count; i++)
            require(expected->low[0][i] == 1);
        for (int axis = 0; run.is_linear && axis < 3; axis++)
            harness_expect_near(actual->high[axis], expected->high[axis], F32, run.count, 1e-6, 0);
    }
}

HARNESS_CHECK(spatial_corners_are_combined_as_by_their_twin) {
    for (int count = 1; count <= POINTS_MAX; count++) {
        harness_case("%d points", count);
        struct points *points = harness_scratch(sizeof *points);
        struct run run = random_run(count, POINTS_MAX, true);
        point_kernels_plain.locate(&run, points);
        struct corners *corners = random_row(F32, (int64_t)8 * POINTS_MAX, count % 4 < 2);
        float *expected = harness_array(F32, POINTS_MAX), *actual = harness_array(F32, POINTS_MAX);
        point_kernels_plain.combine(points, corners, 1 + count % 2, expected, count);
        point_kernels_for(isa)->combine(points, corners, 1 + count % 2, actual, count);
        harness_expect_near(actual, expected, F32, count, 1e-4, 1e-6);
    }
}

HARNESS_CHECK(spatial_floats_are_sampled_as_by_their_twin) {
    for (int count = 1; count <= POINTS_MAX; count++) {
        harness_case("%d points", count);
        struct run run = random_run(count, count, true);
        int64_t stride = sizeof(float), strides[3], first = 0;
        for (int axis = 2; axis >= 0; stride *= run.lines[axis--].length) {
            run.lines[axis].length = 2 + run.lines[axis].length % 9;
            run.lines[axis].stride = (uint32_t)(strides[axis] = stride);
        }
        struct points *points = harness_scratch(sizeof *points);
        point_kernels_plain.locate(&run, points);
        for (int axis = 0; axis < 3; axis++)
            first += points->first[axis] * strides[axis];
        const char *volume = random_row(F32, stride / (int64_t)sizeof(float), count % 4 < 2);
        struct input_rows in = {volume + first, strides[0], strides[1]};
        float *expected = harness_array(F32, count), *actual = harness_array(F32, count);
        point_kernels_plain.sample(points, &in, 1 + count % 2, expected, count);
        point_kernels_for(isa)->sample(points, &in, 1 + count % 2, actual, count);
        harness_expect_near(actual, expected, F32, count, 1e-4, 1e-6);
    }
}

static struct bends random_bends(int axes) {
    struct bends bends = {axes};
    for (int axis = 0; axis < 3; axis++) {
        bends.displacements[axis] = harness_random_array(F32, POINTS_MAX, -9, 9);
        bends.limits[axis] = 8;
        for (int place = 0; place < 3; place++)
            bends.factors[place][axis] = (float)random_between(harness_random(), -2, 2);
    }
    return bends;
}

HARNESS_CHECK(spatial_points_are_bent_as_by_their_twin) {
    for (int count = 1; count <= POINTS_MAX; count++) {
        harness_case("%d points", count);
        struct bends bends = random_bends(1 + count % 3);
        struct line_steps straight[3], expected[3], actual[3];
        for (int place = 0; place < 3; place++)
            line_steps_fill(&straight[place],
                            (int64_t)(random_between(harness_random(), -2, 2) * 0x1p32));
        point_kernels_plain.bend(&bends, straight, expected, count);
        point_kernels_for(isa)->bend(&bends, straight, actual, count);
        for (int i = 0; i < 3 * count; i++)
            require(llabs(line_steps_get(&actual[i % 3], i / 3) -
                          line_steps_get(&expected[i % 3], i / 3)) < 1 << 16);
    }
}

enum { INTERPOLANT_SIDE = 16 };

/* Points whose taps all lie in a cube of coefficients. */
static struct points *random_interpolant_points(struct input_rows *in) {
    int64_t row = INTERPOLANT_SIDE * (int64_t)sizeof(float);
    *in = (struct input_rows){
        random_row(F32, (int64_t)INTERPOLANT_SIDE * INTERPOLANT_SIDE * INTERPOLANT_SIDE, false),
        INTERPOLANT_SIDE * row, row};
    struct points *points = harness_scratch(sizeof *points);
    for (int i = 0; i < POINTS_MAX; i++) {
        points->offsets[i] = 0;
        for (int axis = 0; axis < 3; axis++) {
            points->offsets[i] =
                points->offsets[i] * INTERPOLANT_SIDE +
                4 * (int32_t)random_below(harness_random(),
                                          INTERPOLANT_SIDE - INTERPOLANT_LANES + 1);
            points->high[axis][i] = (float)random_between(harness_random(), 0, 1);
        }
    }
    return points;
}

HARNESS_CHECK(spatial_interpolants_are_sampled_as_by_their_twin) {
    for (int count = 1; count <= 30; count++) {
        harness_case("%d points", count);
        struct interpolant interpolant;
        struct input_rows in;
        interpolant_init(&interpolant, count % 5 ? CORELANE_FILTER_SPLINE2 + count % 5 - 1
                                                 : CORELANE_FILTER_CUBIC);
        const struct points *points = random_interpolant_points(&in);
        float *expected = harness_array(F32, count), *actual = harness_array(F32, count);
        point_kernels_plain.sample_interpolant(points, &in, &interpolant, 1 + count % 3, expected,
                                               count);
        point_kernels_for(isa)->sample_interpolant(points, &in, &interpolant, 1 + count % 3, actual,
                                                   count);
        harness_expect_near(actual, expected, F32, count, 1e-3, 1e-5);
    }
}

/* Four rows with a pair for each point, whose bytes are 0 or 1. Past `varied` points, all are 1. */
static struct input_rows random_classes(struct points *points, int size, int64_t varied) {
    int64_t row = (int64_t)2 * POINTS_MAX * size;
    char *bytes = harness_random_array(CORELANE_UINT8, 4 * row, 0, 1 + 1.0 / size);
    for (int64_t i = 0; i < 4 * row; i++)
        bytes[i] = (char)(bytes[i] || i % row >= varied * 2 * size);
    for (int i = 0; i < POINTS_MAX; i++)
        points->offsets[i] = 2 * size * i;
    return (struct input_rows){bytes, 2 * row, row};
}

HARNESS_CHECK(spatial_votes_match_their_twin) {
    for (int round = 0; round < 4 * POINTS_MAX; round++) {
        int size = 1 << round / POINTS_MAX, count = 1 + round % POINTS_MAX;
        harness_case("%d points of %d bytes", count, size);
        struct points *points = harness_scratch(sizeof *points);
        struct run run = random_run(round, POINTS_MAX, true);
        point_kernels_plain.locate(&run, points);
        struct input_rows in = random_classes(points, size, count / 2);
        uint8_t *expected = harness_array(CORELANE_UINT8, (int64_t)POINTS_MAX * size);
        uint8_t *actual = harness_array(CORELANE_UINT8, (int64_t)POINTS_MAX * size);
        point_kernels_plain.vote(points, &in, size, expected, count);
        point_kernels_for(isa)->vote(points, &in, size, actual, count);
        harness_expect_same(actual, expected, CORELANE_UINT8, (int64_t)count * size);
    }
}

HARNESS_BENCH(spatial_points) {
    const struct point_kernels *kernels = point_kernels_for(isa);
    harness_case("bend, 3 axes");
    struct bends bends = random_bends(3);
    struct line_steps straight[3] = {0}, bent[3];
    HARNESS_TIME(POINTS_MAX, "points", kernels->bend(&bends, straight, bent, POINTS_MAX));

    harness_case("cubic spline, 3 axes");
    struct interpolant interpolant;
    struct input_rows in;
    interpolant_init(&interpolant, CORELANE_FILTER_SPLINE3);
    struct points *points = random_interpolant_points(&in);
    float out[POINTS_MAX];
    HARNESS_TIME(POINTS_MAX, "points",
                 kernels->sample_interpolant(points, &in, &interpolant, 3, out, POINTS_MAX));

    harness_case("vote, mixed bytes");
    struct run run = random_run(1, POINTS_MAX, true);
    point_kernels_plain.locate(&run, points = harness_scratch(sizeof *points));
    in = random_classes(points, 1, POINTS_MAX);
    HARNESS_TIME(POINTS_MAX, "points", kernels->vote(points, &in, 1, out, POINTS_MAX));
}

enum { BENCH_ROWS = 4 };

HARNESS_BENCH(spatial_mix) {
    static const corelane_dtype dtypes[] = {CORELANE_UINT8, CORELANE_INT16, F32};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        harness_case("2 planes, rows of 512 %s", corelane_dtype_name(dtypes[i]));
        int64_t count = (int64_t)BENCH_ROWS * 512;
        struct rows rows = {random_row(dtypes[i], 2 * count, false), .count = BENCH_ROWS,
                            .in_stride = 512 * (int64_t)corelane_dtype_size(dtypes[i])};
        struct mix mix = mix_of_rows(dtypes[i], &rows, 512);
        mix.planes = 2;
        mix.plane_stride = BENCH_ROWS * rows.in_stride;
        mix.plane_weights = (const float[]){0.25F, 0.75F};
        char *out = harness_array(F32, count);
        HARNESS_TIME(count, "outputs", mix_kernels_for(isa)->mix(&mix, out, 2048));
    }
}

HARNESS_BENCH(spatial_filter) {
    static const int64_t lengths[] = {200, 600, 1500};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        harness_case("linear, %" PRId64 " to 300", lengths[i]);
        struct axis_map map = {lengths[i], 300, CORELANE_FILTER_LINEAR, .scaled_length = 300};
        struct taps taps;
        struct row_table table = make_table(&map, &taps, false);
        int64_t count = BENCH_ROWS * taps.length;
        struct rows rows = {random_row(F32, BENCH_ROWS * lengths[i], false),
                            harness_array(F32, count), 4 * lengths[i], 4 * taps.length, BENCH_ROWS};
        filter_kernels_for(isa)->prepare_filter(&table);
        HARNESS_TIME(count, "outputs", filter_kernels_for(isa)->filter(&table, &rows));
    }
}

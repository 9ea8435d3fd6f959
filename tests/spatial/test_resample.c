/* The resampler against sums over its tables, taken one element at a time. tests/parity checks the
 * tables themselves against PyTorch. */
#include <math.h>

#include "tests/spatial/drive.h"

static double sum_taps(const struct work *work, const struct taps *taps, const int64_t *index) {
    int axes = work->in.ndim - 1;
    int64_t terms = 1, from[4] = {index[0]};
    for (int i = 0; i < axes; i++)
        terms *= taps[i].count[index[i + 1]];
    double sum = 0;
    for (int64_t term = 0; term < terms; term++) {
        double weight = 1;
        for (int64_t i = 0, rest = term; i < axes; i++) {
            int64_t j = index[i + 1], t = rest % taps[i].count[j];
            rest /= taps[i].count[j];
            from[work->resampling->sources[i] + 1] = taps[i].first[j] + t;
            weight *= taps[i].weights[j * taps[i].stride + t];
        }
        sum += weight * value_at(&work->in, place_of(&work->in, from));
    }
    return sum;
}

/* Checks one output in every `gap`. */
static void check_resampling(const struct work *work, int64_t gap) {
    struct taps taps[SPATIAL_MAX_AXES];
    void *tables[SPATIAL_MAX_AXES];
    for (int i = 0; i < SPATIAL_MAX_AXES; i++) {
        const struct axis_map *map = &work->resampling->maps[i];
        tables[i] = allocate_nans(taps_bytes(map, map->out_length));
        taps_build(&taps[i], map, (struct interval){0, map->out_length}, 0, tables[i]);
    }
    int64_t index[CORELANE_MAX_DIMS] = {0};
    for (int64_t i = 0; i < corelane_view_count(&work->out); i += gap) {
        position_of(&work->out, i, index);
        assert_near(value_at(&work->out, i), sum_taps(work, taps, index), 2e-4);
    }
    for (int i = 0; i < SPATIAL_MAX_AXES; i++)
        free(tables[i]);
}

static struct axis_map random_map(int64_t n, corelane_filter filter, uint64_t *seed) {
    int64_t m = random_below(seed, 5) ? 1 + random_below(seed, 2 * n) : n;
    int64_t padding = random_below(seed, 3) ? 0 : random_below(seed, 4);
    return (struct axis_map){
        .in_length = n,
        .out_length = m + 2 * padding,
        .filter = filter,
        .edge = (corelane_edge)random_below(seed, CORELANE_EDGE_WRAP + 1),
        .scaled_length = m,
        .shift = -padding,
        .antialias = random_below(seed, 4) == 0,
        .sigma = filter_blends(filter) && random_below(seed, 8) == 0 ? 0.7 : 0,
    };
}

static void resampling_is_the_sum_over_its_tables_at_any_layout_and_split(void **state) {
    uint64_t seed = 1;
    for (int round = 0; round < 600; round++) {
        struct resampling resampling;
        struct work work = {.resampling = &resampling};
        make_random_input(&work, &seed);
        corelane_filter filter = (corelane_filter)(CORELANE_FILTER_NEAREST + round % 5);
        resampling_init(&resampling, &work.in,
                        round % 3 == 0          ? CORELANE_FLOAT64
                        : filter_blends(filter) ? CORELANE_FLOAT32
                                                : work.in.dtype);
        for (int i = 0, axes = work.in.ndim - 1; i < axes; i++) {
            resampling.sources[i] = (i + round / 5) % axes;
            resampling.maps[i] =
                random_map(work.in.shape[resampling.sources[i] + 1], filter, &seed);
        }
        run_work(&work);
        check_resampling(&work, 1 + corelane_view_count(&work.out) / 300);
        check_division_and_free(&work, *state);
    }
}

/* Most elements become zeros of either sign or subnormals, and a few become not finite. */
static void add_specials(const corelane_view *in, uint64_t *seed) {
    static const double specials[] = {0, -0.0, -0.0, 1e-45, -1e-45, INFINITY, -INFINITY, NAN};
    for (int64_t i = 0; i < corelane_view_count(in); i++) {
        int64_t which = random_below(seed, random_below(seed, 50) ? 5 : COUNT_OF(specials));
        if (random_below(seed, 10))
            set_value_at(in, i, specials[which]);
    }
}

static void zeros_and_infinities_do_not_depend_on_the_split(void **state) {
    uint64_t seed = 5;
    for (int round = 0; round < 600; round++) {
        struct resampling resampling;
        struct work work = {.resampling = &resampling};
        int64_t shape[] = {1, 1 + random_below(&seed, 4), 1 + random_below(&seed, 30),
                           1 + random_below(&seed, 90)};
        make_input(&work, round % 3 ? CORELANE_FLOAT32 : CORELANE_FLOAT64, 4, shape, &seed);
        add_specials(&work.in, &seed);
        resampling_init(&resampling, &work.in, CORELANE_FLOAT32);
        for (int i = 0; i < 3; i++)
            resampling.maps[i] = random_map(
                shape[i + 1], (corelane_filter)(CORELANE_FILTER_NEAREST + round % 5), &seed);
        run_work(&work);
        check_division_and_free(&work, *state);
    }
}

static void outputs_that_bypass_the_caches_are_whole(void **state) {
    uint64_t seed = 2;
    static const struct {
        corelane_filter filter;
        corelane_dtype dtype;
    } kinds[] = {{CORELANE_FILTER_LINEAR, CORELANE_FLOAT32},
                 {CORELANE_FILTER_AREA, CORELANE_FLOAT64},
                 {CORELANE_FILTER_NEAREST, CORELANE_FLOAT32},
                 {CORELANE_FILTER_NEAREST_EXACT, CORELANE_FLOAT32},
                 {CORELANE_FILTER_NEAREST, CORELANE_INT32}};
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        struct resampling resampling;
        struct work work = {.resampling = &resampling, .bypasses_cache = true};
        int64_t shape[] = {1, 33, kind == 1 ? 150 : 50, 41};
        corelane_dtype dtype = kind == 3 ? CORELANE_FLOAT64 : CORELANE_INT32;
        make_input(&work, dtype, 4, shape, &seed);
        if (kind == 3) {
            work.in.data = work.memory;
            view_set_contiguous(&work.in);
        }
        resampling_init(&resampling, &work.in, kinds[kind].dtype);
        for (int i = 0; i < 3; i++) {
            resampling.maps[i].filter = kinds[kind].filter;
            resampling.maps[i].out_length = resampling.maps[i].scaled_length = 101 + 2 * i;
        }
        run_work(&work);
        check_resampling(&work, 211);
        check_division_and_free(&work, *state);
    }
}

static void nifti_order_is_reversed_on_the_way_out(void **state) {
    static const corelane_dtype dtypes[] = {CORELANE_UINT8, CORELANE_INT16, CORELANE_FLOAT32,
                                            CORELANE_FLOAT64};
    static const int64_t lengths[][3] = {
        {177, 101, 131}, {67, 229, 70}, {83, 75, 91}, {9, 777, 41}};
    for (size_t kind = 0; kind < COUNT_OF(dtypes); kind++) {
        uint64_t seed = kind;
        struct resampling resampling;
        struct work work = {
            .resampling = &resampling, .wants_c_order = true, .bypasses_cache = true};
        make_input(&work, dtypes[kind], 4, (int64_t[]){2, 20, 20, 20}, &seed);
        int64_t size = (int64_t)corelane_dtype_size(dtypes[kind]);
        work.in.data = work.memory;
        memcpy(work.in.strides, (int64_t[]){8000 * size, size, 20 * size, 400 * size}, 32);
        resampling_init(&resampling, &work.in, dtypes[kind]);
        for (int i = 0; i < 3; i++) {
            resampling.maps[i].filter =
                kind == 2 ? CORELANE_FILTER_LINEAR : CORELANE_FILTER_NEAREST;
            resampling.maps[i].out_length = resampling.maps[i].scaled_length = lengths[kind][i];
        }
        run_work(&work);
        check_resampling(&work, 211);
        check_division_and_free(&work, *state);
    }
}

static void constant_stays_constant_for_all_lengths_and_modes(void **state) {
    (void)state;
    static float sevens[64 * 64];
    for (size_t i = 0; i < COUNT_OF(sevens); i++)
        sevens[i] = 7;
    static const struct axis_map modes[] = {
        {.filter = CORELANE_FILTER_NEAREST},
        {.filter = CORELANE_FILTER_NEAREST_EXACT},
        {.filter = CORELANE_FILTER_AREA},
        {.filter = CORELANE_FILTER_LINEAR},
        {.filter = CORELANE_FILTER_CUBIC},
        {.filter = CORELANE_FILTER_LINEAR, .align_corners = true},
        {.filter = CORELANE_FILTER_CUBIC, .align_corners = true},
        {.filter = CORELANE_FILTER_LINEAR, .antialias = true},
        {.filter = CORELANE_FILTER_CUBIC, .antialias = true},
    };
    for (size_t i = 0; i < COUNT_OF(modes) * 64 * 64; i++) {
        corelane_error err;
        int64_t n = 1 + (int64_t)i % 64, m = 1 + (int64_t)i / 64 % 64;
        struct resampling resampling;
        struct work work = {.resampling = &resampling};
        assert_ok(
            corelane_view_init(&work.in, sevens, CORELANE_FLOAT32, 3, (int64_t[]){1, n, n}, &err));
        resampling_init(&resampling, &work.in, CORELANE_FLOAT32);
        struct axis_map map = modes[i / 64 / 64];
        map.in_length = n;
        map.out_length = map.scaled_length = m;
        resampling.maps[0] = resampling.maps[1] = map;
        run_work(&work);
        const float *out = work.out.data;
        for (int64_t j = 0; j < m * m; j++)
            if (!(fabsf(out[j] - 7) < 1e-5F))
                fail_test("mode %zu, %" PRId64 " to %" PRId64 ": %g", i / 64 / 64, n, m, out[j]);
        free(work.out.data);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(resampling_is_the_sum_over_its_tables_at_any_layout_and_split),
        cmocka_unit_test(zeros_and_infinities_do_not_depend_on_the_split),
        cmocka_unit_test(outputs_that_bypass_the_caches_are_whole),
        cmocka_unit_test(nifti_order_is_reversed_on_the_way_out),
        cmocka_unit_test(constant_stays_constant_for_all_lengths_and_modes),
    };
    return cmocka_run_group_tests(tests, start_threads, stop_threads);
}

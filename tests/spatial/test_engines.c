/* The two engines, called as a worker calls them, against sums taken one element at a time. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "kernels/pointwise/stage.h"
#include "kernels/spatial/regrid.h"
#include "kernels/spatial/resample.h"
#include "kernels/spatial/warp.h"
#include "kernels/threads.h"
#include "tests/support/check.h"

/* One of the two plans is set. */
struct work {
    corelane_view in, out;
    void *memory;
    const struct resampling *resampling;
    const struct warp *warp;
    corelane_threads *threads;
    int parts;
    bool wants_c_order;
};

static void run_work(struct work *work) {
    corelane_error err;
    _Alignas(64) char state[CORELANE_STATE_BYTES];
    const corelane_view *inputs[CORELANE_MAX_PORTS] = {&work->in};
    corelane_view *outputs[CORELANE_MAX_PORTS] = {&work->out};
    struct call call = {
        .base = {.inputs = inputs, .outputs = outputs, .threads = work->threads, .state = state}};
    call_reset(&call);
    assert_ok(work->warp ? warp_plan(&call.base, work->warp, &err)
                         : resample_plan(&call.base, work->resampling, NULL, &err));
    if (work->wants_c_order) {
        require(call.takes_c_order);
        view_set_contiguous(&work->out);
    }
    work->out.data = malloc((size_t)view_bytes(&work->out));
    call.base.scratch = aligned_alloc(64, round_up(call.base.scratch_bytes, 64));
    require(work->out.data && call.base.scratch);
    memset(work->out.data, 0xff, (size_t)view_bytes(&work->out));
    call.base.cost_ns = 1e9; /* so that small work uses the threads too */
    int64_t parts = min_i64(max_i64(work->parts, 1), call.base.extent);
    for (int64_t part = parts - 1; part >= 0; part--) {
        memset(call.base.scratch, 0xff, call.base.scratch_bytes);
        call.base.begin = piece_start(call.base.extent, parts, part);
        call.base.end = piece_start(call.base.extent, parts, part + 1);
        assert_ok(regrid_run(&call.base, &err));
    }
    free(call.base.scratch);
}

static char *element_at(const corelane_view *view, const int64_t *index) {
    char *at = view->data;
    for (int axis = 0; axis < view->ndim; axis++)
        at += index[axis] * view->strides[axis];
    return at;
}

static double value_at(const corelane_view *view, const int64_t *index) {
    double value;
    cast_row(view->dtype, element_at(view, index), CORELANE_FLOAT64, &value, 1);
    return value;
}

static void index_of(const corelane_view *view, int64_t number, int64_t *index) {
    for (int axis = view->ndim - 1; axis >= 0; axis--) {
        index[axis] = number % view->shape[axis];
        number /= view->shape[axis];
    }
}

/* Whole numbers from 0 to 99, with the axes in any order, some reversed and some with gaps. */
static void make_input(struct work *work, corelane_dtype dtype, int ndim, const int64_t *shape,
                       uint64_t *seed) {
    corelane_error err;
    assert_ok(corelane_view_init(&work->in, NULL, dtype, ndim, shape, &err));
    int64_t stride = (int64_t)corelane_dtype_size(dtype), turn = random_below(seed, ndim);
    bool is_forward = random_below(seed, 3) == 0;
    for (int i = 0; i < ndim; i++) {
        int axis = (int)(((is_forward ? i : ndim - 1 - i) + turn) % ndim);
        stride *= 1 + (random_below(seed, 6) == 0);
        work->in.strides[axis] = random_below(seed, 4) ? stride : -stride;
        stride *= shape[axis];
    }
    int64_t low, high, index[CORELANE_MAX_DIMS] = {0};
    view_span(&work->in, &low, &high);
    work->memory = calloc(1, (size_t)(high - low));
    require(work->memory);
    work->in.data = (char *)work->memory - low;
    for (int64_t i = 0; i < corelane_view_count(&work->in); i++) {
        double value = (double)random_below(seed, dtype == CORELANE_BOOL ? 2 : 100);
        index_of(&work->in, i, index);
        cast_row(CORELANE_FLOAT64, &value, dtype, element_at(&work->in, index), 1);
    }
}

static void make_random_input(struct work *work, uint64_t *seed) {
    static const int64_t longest[] = {300, 70, 26};
    int axes = 1 + (int)random_below(seed, 3);
    int64_t shape[4] = {1 + random_below(seed, 3)};
    for (int axis = 1; axis <= axes; axis++)
        shape[axis] = 1 + random_below(seed, random_below(seed, 5) ? longest[axes - 1] : 2);
    make_input(work, (corelane_dtype)(1 + random_below(seed, CORELANE_FLOAT64)), axes + 1, shape,
               seed);
}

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
        sum += weight * value_at(&work->in, from);
    }
    return sum;
}

/* Checks one output in every `gap`. */
static void check_resampling(const struct work *work, int64_t gap) {
    struct taps taps[SPATIAL_MAX_AXES];
    void *tables[SPATIAL_MAX_AXES];
    for (int i = 0; i < SPATIAL_MAX_AXES; i++) {
        tables[i] = malloc(taps_bytes(&work->resampling->maps[i]));
        require(tables[i]);
        taps_build(&taps[i], &work->resampling->maps[i], tables[i]);
    }
    int64_t index[CORELANE_MAX_DIMS] = {0};
    for (int64_t i = 0; i < corelane_view_count(&work->out); i += gap) {
        index_of(&work->out, i, index);
        assert_near(value_at(&work->out, index), sum_taps(work, taps, index), 2e-4);
    }
    for (int i = 0; i < SPATIAL_MAX_AXES; i++)
        free(tables[i]);
}

/* Runs the work again in parts and on threads, and then frees it. */
static void check_division_and_free(struct work *work, corelane_threads *threads) {
    struct work divided = *work;
    divided.threads = threads;
    divided.parts = 3;
    run_work(&divided);
    assert_int_equal(memcmp(divided.out.data, work->out.data, (size_t)view_bytes(&work->out)), 0);
    free(divided.out.data);
    free(work->out.data);
    free(work->memory);
}

static struct axis_map random_map(int64_t n, enum filter filter, uint64_t *seed) {
    int64_t m = random_below(seed, 5) ? 1 + random_below(seed, 2 * n) : n;
    int64_t padding = random_below(seed, 3) ? 0 : random_below(seed, 4);
    return (struct axis_map){
        .in_length = n,
        .out_length = m + 2 * padding,
        .filter = filter,
        .edge = (enum edge)random_below(seed, EDGE_WRAP + 1),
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
        enum filter filter = (enum filter)(round % 5);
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

static void outputs_that_bypass_the_caches_are_whole(void **state) {
    uint64_t seed = 2;
    static const struct {
        enum filter filter;
        corelane_dtype dtype;
    } kinds[] = {{FILTER_LINEAR, CORELANE_FLOAT32},
                 {FILTER_AREA, CORELANE_FLOAT64},
                 {FILTER_NEAREST, CORELANE_FLOAT32},
                 {FILTER_NEAREST_EXACT, CORELANE_FLOAT32},
                 {FILTER_NEAREST, CORELANE_INT32}};
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        struct resampling resampling;
        struct work work = {.resampling = &resampling};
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
        struct work work = {.resampling = &resampling, .wants_c_order = true};
        make_input(&work, dtypes[kind], 4, (int64_t[]){2, 20, 20, 20}, &seed);
        int64_t size = (int64_t)corelane_dtype_size(dtypes[kind]);
        work.in.data = work.memory;
        memcpy(work.in.strides, (int64_t[]){8000 * size, size, 20 * size, 400 * size}, 32);
        resampling_init(&resampling, &work.in, dtypes[kind]);
        for (int i = 0; i < 3; i++) {
            resampling.maps[i].filter = kind == 2 ? FILTER_LINEAR : FILTER_NEAREST;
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
        {.filter = FILTER_NEAREST},
        {.filter = FILTER_NEAREST_EXACT},
        {.filter = FILTER_AREA},
        {.filter = FILTER_LINEAR},
        {.filter = FILTER_CUBIC},
        {.filter = FILTER_LINEAR, .align_corners = true},
        {.filter = FILTER_CUBIC, .align_corners = true},
        {.filter = FILTER_LINEAR, .antialias = true},
        {.filter = FILTER_CUBIC, .antialias = true},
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

static double sample_linear(const struct work *work, const struct warp *warp,
                            const int64_t *index) {
    int axes = work->in.ndim - 1;
    double sum = 0;
    for (int corner = 0; corner < 1 << axes; corner++) {
        int64_t from[4] = {index[0]};
        double weight = 1;
        for (int i = 0; i < axes; i++) {
            double x = warp->map.at[i][3];
            for (int j = 0; j < axes; j++)
                x += warp->map.at[i][j] * (double)index[j + 1];
            int64_t n = work->in.shape[i + 1], k = (int64_t)floor(x) + (corner >> i & 1);
            weight *= (k >= 0 && k < n) || warp->edge != EDGE_ZEROS ? 1 - fabs(x - (double)k) : 0;
            while (warp->edge == EDGE_SYMMETRIC && (k < 0 || k >= n))
                k = k < 0 ? -1 - k : 2 * n - 1 - k;
            from[i + 1] = max_i64(min_i64(k, n - 1), 0);
        }
        sum += weight * value_at(&work->in, from);
    }
    return sum;
}

static void check_warp(const struct work *work, const struct warp *warp) {
    int64_t count = corelane_view_count(&work->out), index[CORELANE_MAX_DIMS] = {0};
    for (int64_t i = 0; i < count; i += 1 + count / 300) {
        index_of(&work->out, i, index);
        assert_near(value_at(&work->out, index), sample_linear(work, warp, index), 1e-2);
    }
}

/* On a grid of whole positions, nearest is linear. */
static void warp_is_the_weighted_mean_of_the_corners_at_any_layout_and_split(void **state) {
    uint64_t seed = 3;
    for (int round = 0; round < 300; round++) {
        bool is_linear = round % 4;
        struct warp warp = {.filter = is_linear ? FILTER_LINEAR : FILTER_NEAREST,
                            .edge = (enum edge)(round % 3)};
        struct work work = {.warp = &warp};
        make_random_input(&work, &seed);
        warp.dtype = is_linear ? CORELANE_FLOAT32 : work.in.dtype;
        for (int i = 0; i < work.in.ndim - 1; i++) {
            warp.shape[i] = 1 + random_below(&seed, work.in.shape[i + 1] + 3);
            for (int j = 0; j < 4; j++) {
                double value = (i == j) + random_between(&seed, -0.7, 0.7) * (j == 3 ? 5 : 1);
                warp.map.at[i][j] = is_linear ? value : rint(value);
            }
        }
        run_work(&work);
        check_warp(&work, &warp);
        check_division_and_free(&work, *state);
    }
}

static void leaning_planes_are_resampled_as_a_warp_would(void **state) {
    uint64_t seed = 4;
    for (int round = 0; round < 120; round++) {
        bool is_linear = round % 4;
        struct warp warp = {.edge = (enum edge)(round % 3)};
        struct resampling resampling;
        struct work work = {.resampling = &resampling};
        int64_t shape[] = {2, 2 + random_below(&seed, 40), 2 + random_below(&seed, 40), 23};
        make_input(&work, round % 5 ? CORELANE_INT16 : CORELANE_INT64, 4, shape, &seed);
        resampling_init(&resampling, &work.in, is_linear ? CORELANE_FLOAT32 : work.in.dtype);
        int across = 0;
        for (int i = 1; i < 3; i++)
            across =
                llabs(work.in.strides[i + 1]) > llabs(work.in.strides[across + 1]) ? i : across;
        for (int i = 0; i < 3; i++) {
            double *row = warp.map.at[i];
            row[across] = (double)(random_below(&seed, 3) - 1) * (is_linear ? 0.37 : 1);
            resampling.leans[i] = i == across ? 0 : row[across];
            row[i] = is_linear ? random_between(&seed, 0.4, 2) : 1;
            resampling.maps[i] = (struct axis_map){shape[i + 1], 1 + random_below(&seed, 40),
                                                   is_linear ? FILTER_LINEAR : FILTER_NEAREST,
                                                   warp.edge, .step = row[i]};
        }
        run_work(&work);
        check_warp(&work, &warp);
        check_division_and_free(&work, *state);
    }
}

/* Only the pages that hold the 24 elements are ever touched. */
static void warp_reaches_planes_that_are_gigabytes_apart(void **state) {
    (void)state;
    const int64_t gap_bytes = (int64_t)3 << 30;
    char *memory = mmap(NULL, (size_t)(3 * gap_bytes), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        skip();
    struct warp warp = {{{{0.3, 0, 0.4, 0}, {0, 0.7, 0, 0}, {0.2, 0, 0.5, 0}}},
                        {3, 2, 6},
                        FILTER_LINEAR,
                        EDGE_REPEAT,
                        CORELANE_FLOAT32};
    struct work work = {.warp = &warp};
    corelane_error err;
    assert_ok(
        corelane_view_init(&work.in, memory, CORELANE_UINT8, 4, (int64_t[]){1, 3, 2, 4}, &err));
    work.in.strides[1] = gap_bytes;
    for (int i = 0; i < 24; i++)
        memory[i / 8 * gap_bytes + i % 8] = (char)(i * 5);
    run_work(&work);
    check_warp(&work, &warp);
    free(work.out.data);
    munmap(memory, (size_t)(3 * gap_bytes));
}

static int start_threads(void **state) {
    corelane_threads *threads = NULL;
    bool is_ready = isa_select(getenv("CORELANE_ISA"), NULL) == CORELANE_OK &&
                    threads_create(2, NULL, &threads, NULL) == CORELANE_OK;
    *state = threads;
    return !is_ready;
}

static int stop_threads(void **state) {
    threads_destroy(*state);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(resampling_is_the_sum_over_its_tables_at_any_layout_and_split),
        cmocka_unit_test(outputs_that_bypass_the_caches_are_whole),
        cmocka_unit_test(nifti_order_is_reversed_on_the_way_out),
        cmocka_unit_test(constant_stays_constant_for_all_lengths_and_modes),
        cmocka_unit_test(warp_is_the_weighted_mean_of_the_corners_at_any_layout_and_split),
        cmocka_unit_test(leaning_planes_are_resampled_as_a_warp_would),
        cmocka_unit_test(warp_reaches_planes_that_are_gigabytes_apart),
    };
    return cmocka_run_group_tests(tests, start_threads, stop_threads);
}

/* The two engines, called as a worker calls them, against sums taken one element at a time. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "kernels/pointwise/stage.h"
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
    bool wants_c_order, bypasses_cache;
    struct resampler resampler;
    struct warper warper;
};

/* The linker puts this in the place of threads_for_cost, so that small work uses the threads too.
 */
corelane_threads *threads_at_any_cost(corelane_threads *threads,
                                      double cost_ns) __asm__("__wrap_threads_for_cost");
corelane_threads *threads_at_any_cost(corelane_threads *threads, double cost_ns) {
    (void)cost_ns;
    return threads;
}

/* Exactly `bytes`, so that a sanitizer sees any access beyond. Every float in it starts as NaN. */
static void *allocate(size_t bytes) {
    void *memory;
    require(posix_memalign(&memory, LINE_BYTES, bytes) == 0);
    return memset(memory, 0xff, bytes);
}

static void run_task(const struct work *work, struct spatial_task task) {
    task.epilogue = &(struct pass){.bypasses_cache = work->bypasses_cache};
    task.threads = work->threads;
    require(work->warp ? warper_takes(&work->warper, &task)
                       : resampler_takes(&work->resampler, &task));
    task.scratch = allocate(work->warp ? warper_scratch_bytes(&work->warper, &task)
                                       : resampler_scratch_bytes(&work->resampler, &task));
    if (work->warp)
        warper_run(&work->warper, &task);
    else
        resampler_run(&work->resampler, &task);
    free(task.scratch);
}

static void run_work(struct work *work) {
    corelane_error err;
    assert_ok(work->warp ? warper_plan(&work->warper, work->warp, &work->in, &work->out, &err)
                         : resampler_plan(&work->resampler, work->resampling, &work->in, &work->out,
                                          &err));
    if (work->wants_c_order)
        view_set_contiguous(&work->out);
    work->out.data = allocate((size_t)view_bytes(&work->out));
    corelane_box in_box = box_whole(&work->in), box = box_whole(&work->out);
    run_task(work, (struct spatial_task){&work->in, &work->out, &in_box, &box});
}

/* Describes new memory for a box of `model`, and returns that. */
static void *allocate_box(corelane_view *view, const corelane_view *model,
                          const corelane_box *box) {
    void *memory =
        allocate((size_t)box_count(box, model->ndim) * corelane_dtype_size(model->dtype));
    view_of_box(view, model, box, memory);
    return memory;
}

/* Computes a box of the output from nothing but its reach: in a copy, or else where that lies.
 * `layout` is the output as it was planned. */
static void run_box(const struct work *work, const corelane_view *layout, const corelane_box *box,
                    bool copies_input) {
    corelane_box in_box, whole_in = box_whole(&work->in), whole_out = box_whole(layout);
    if (work->warp)
        warper_reach(&work->warper, box, &in_box);
    else
        resampler_reach(&work->resampler, box, &in_box);
    require(box_contains(&whole_in, &in_box, work->in.ndim));
    corelane_view from = work->in, to = work->out, in, out;
    view_narrow(&from, &whole_in, &in_box);
    view_narrow(&to, &whole_out, box);
    void *in_memory = allocate_box(&in, &work->in, &in_box),
         *out_memory = allocate_box(&out, layout, box);
    pass_copy(&from, &in, NULL);
    run_task(work, (struct spatial_task){copies_input ? &in : &from, &out, &in_box, box});
    pass_copy(&out, &to, NULL);
    free(out_memory);
    free(in_memory);
}

/* Writes the output of work that has run once more, in up to three pieces along each axis. */
static void run_in_boxes(struct work *work, uint64_t *seed) {
    corelane_view layout;
    require((work->warp ? warper_plan(&work->warper, work->warp, &work->in, &layout, NULL)
                        : resampler_plan(&work->resampler, work->resampling, &work->in, &layout,
                                         NULL)) == CORELANE_OK);
    int64_t lengths[CORELANE_MAX_DIMS];
    for (int axis = 0; axis < layout.ndim; axis++)
        lengths[axis] = (layout.shape[axis] + 2) / 3 + random_below(seed, layout.shape[axis]);
    memset(work->out.data, 0xff, (size_t)view_bytes(&work->out));
    corelane_box whole = box_whole(&layout);
    struct box_grid grid;
    for (box_grid_start(&grid, &whole, layout.ndim, (const int[]){0, 1, 2, 3}, lengths);
         box_grid_next(&grid);) {
        work->bypasses_cache = random_below(seed, 2);
        run_box(work, &layout, &grid.cell, random_below(seed, 2));
    }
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
        const struct axis_map *map = &work->resampling->maps[i];
        tables[i] = allocate(taps_bytes(map, map->out_length));
        taps_build(&taps[i], map, (struct interval){0, map->out_length}, 0, tables[i]);
    }
    int64_t index[CORELANE_MAX_DIMS] = {0};
    for (int64_t i = 0; i < corelane_view_count(&work->out); i += gap) {
        index_of(&work->out, i, index);
        assert_near(value_at(&work->out, index), sum_taps(work, taps, index), 2e-4);
    }
    for (int i = 0; i < SPATIAL_MAX_AXES; i++)
        free(tables[i]);
}

/* Which of two NaNs a sum keeps is up to the compiler, so all count as one. */
static void assert_same_bytes(const corelane_view *a, const corelane_view *b) {
    const corelane_view *views[] = {a, b};
    for (int side = 0; side < 2 && a->dtype == CORELANE_FLOAT32; side++) {
        float *values = views[side]->data;
        for (int64_t i = 0, count = corelane_view_count(a); i < count; i++)
            values[i] = isnan(values[i]) ? NAN : values[i];
    }
    assert_int_equal(memcmp(a->data, b->data, (size_t)view_bytes(a)), 0);
}

/* Runs the work again on threads, whole and in boxes, and then frees it. */
static void check_division_and_free(struct work *work, corelane_threads *threads) {
    uint64_t seed = (uint64_t)view_bytes(&work->out);
    struct work divided = *work;
    divided.threads = threads;
    run_work(&divided);
    assert_same_bytes(&divided.out, &work->out);
    run_in_boxes(&divided, &seed);
    assert_same_bytes(&divided.out, &work->out);
    free(divided.out.data);
    free(work->out.data);
    free(work->memory);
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
    int64_t index[CORELANE_MAX_DIMS] = {0};
    for (int64_t i = 0; i < corelane_view_count(in); i++) {
        int64_t which = random_below(seed, random_below(seed, 50) ? 5 : COUNT_OF(specials));
        index_of(in, i, index);
        if (random_below(seed, 10))
            cast_row(CORELANE_FLOAT64, &specials[which], in->dtype, element_at(in, index), 1);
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
            weight *= (k >= 0 && k < n) || warp->edge != CORELANE_EDGE_CONSTANT
                          ? 1 - fabs(x - (double)k)
                          : 0;
            while (warp->edge == CORELANE_EDGE_SYMMETRIC && (k < 0 || k >= n))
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
        struct warp warp = {.filter = is_linear ? CORELANE_FILTER_LINEAR : CORELANE_FILTER_NEAREST,
                            .edge = (corelane_edge)(round % 3)};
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

static void sheared_planes_are_resampled_as_a_warp_would(void **state) {
    uint64_t seed = 4;
    for (int round = 0; round < 120; round++) {
        bool is_linear = round % 4;
        struct warp warp = {.edge = (corelane_edge)(round % 3)};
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
            resampling.shears[i] = i == across ? 0 : row[across];
            row[i] = is_linear ? random_between(&seed, 0.4, 2) : 1;
            resampling.maps[i] =
                (struct axis_map){shape[i + 1], 1 + random_below(&seed, 40),
                                  is_linear ? CORELANE_FILTER_LINEAR : CORELANE_FILTER_NEAREST,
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
                        CORELANE_FILTER_LINEAR,
                        CORELANE_EDGE_REPLICATE,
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
        cmocka_unit_test(zeros_and_infinities_do_not_depend_on_the_split),
        cmocka_unit_test(outputs_that_bypass_the_caches_are_whole),
        cmocka_unit_test(nifti_order_is_reversed_on_the_way_out),
        cmocka_unit_test(constant_stays_constant_for_all_lengths_and_modes),
        cmocka_unit_test(warp_is_the_weighted_mean_of_the_corners_at_any_layout_and_split),
        cmocka_unit_test(sheared_planes_are_resampled_as_a_warp_would),
        cmocka_unit_test(warp_reaches_planes_that_are_gigabytes_apart),
    };
    return cmocka_run_group_tests(tests, start_threads, stop_threads);
}

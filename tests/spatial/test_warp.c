/* Warps and shears against linear interpolation, taken one element at a time. */
#include <math.h>
#include <sys/mman.h>

#include "tests/spatial/drive.h"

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
        sum += weight * value_at(&work->in, place_of(&work->in, from));
    }
    return sum;
}

static void check_warp(const struct work *work, const struct warp *warp) {
    int64_t count = corelane_view_count(&work->out), index[CORELANE_MAX_DIMS] = {0};
    for (int64_t i = 0; i < count; i += 1 + count / 300) {
        position_of(&work->out, i, index);
        assert_near(value_at(&work->out, i), sample_linear(work, warp, index), 1e-2);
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(warp_is_the_weighted_mean_of_the_corners_at_any_layout_and_split),
        cmocka_unit_test(sheared_planes_are_resampled_as_a_warp_would),
        cmocka_unit_test(warp_reaches_planes_that_are_gigabytes_apart),
    };
    return cmocka_run_group_tests(tests, start_threads, stop_threads);
}

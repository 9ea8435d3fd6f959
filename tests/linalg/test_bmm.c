/* bmm against the sums that define it. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "tests/linalg/drive.h"

#define F32 CORELANE_FLOAT32
/* Of a larger result, evenly spread elements are summed, and the others only checked for NaN. */
#define MAX_SUMMED_TERMS 400000

static corelane_error err;

static void assert_is_product(const corelane_view *c, const corelane_view *a,
                              const corelane_view *b) {
    int64_t m = c->shape[c->ndim - 2], n = c->shape[c->ndim - 1], k = a->shape[a->ndim - 1];
    int64_t step = corelane_view_count(c) * k / MAX_SUMMED_TERMS | 1, place = 0;
    double epsilon = c->dtype == F32 ? FLT_EPSILON : DBL_EPSILON;
    for (int64_t item = 0; item < item_count(c, 2); item++) {
        struct matrices x = matrix_at(a, 2, c, 2, item), y = matrix_at(b, 2, c, 2, item);
        struct matrices z = matrix_at(c, 2, c, 2, item);
        for (int64_t at = 0; at < m * n; at++) {
            double actual = matrix_get(c->dtype, z, at / n, at % n), sum = 0, size = 0;
            require(!isnan(actual));
            if (place++ % step != 0)
                continue;
            for (int64_t p = 0; p < k; p++) {
                double term =
                    matrix_get(c->dtype, x, at / n, p) * matrix_get(c->dtype, y, p, at % n);
                sum += term;
                size += fabs(term);
            }
            assert_near(actual, sum, 8 * epsilon * size);
        }
    }
}

static void check_shape(uint64_t *seed, int64_t max_batch, int64_t m, int64_t k, int64_t n) {
    corelane_dtype dtype = random_below(seed, 2) ? F32 : CORELANE_FLOAT64;
    int64_t shapes[2][4] = {{1, 1, m, k}, {1, 1, k, n}};
    for (int axis = 0; axis < 2; axis++) {
        int64_t length = 1 + random_below(seed, random_below(seed, 2) ? max_batch : 2);
        for (int i = 0; i < 2; i++)
            shapes[i][axis] = random_below(seed, 3) ? length : 1;
    }
    corelane_view in[2];
    for (int i = 0; i < 2; i++) {
        int dropped = random_below(seed, 4) ? 0 : 1 + (int)random_below(seed, 2);
        in[i] = array_of(dtype, 4 - dropped, shapes[i] + dropped, NULL);
        in[i] = array_scattered(&in[i], seed);
    }
    struct job job = {.threads = 1 + random_below(seed, 4), .pieces = 1 + random_below(seed, 3)};
    assert_ok(job_run(&job, &op_bmm, &in[0], &in[1], &err));
    assert_is_product(&job.outputs[0], &in[0], &in[1]);
    release_all(NULL);
}

static int64_t random_side(uint64_t *seed, int64_t most) {
    return random_below(seed, 6) == 0 ? 1 : 1 + random_below(seed, most);
}

static void small_products_are_right_in_any_layout(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int trial = 0; trial < 400; trial++) {
        int64_t most = trial % 4 ? 9 : 70, m = random_side(&seed, most);
        int64_t k = random_side(&seed, most), n = random_side(&seed, most);
        check_shape(&seed, trial % 4 ? 40 : 5, m, k, n);
    }
}

static void large_products_are_right_in_any_layout(void **state) {
    (void)state;
    static const int64_t sizes[][3] = {{200, 210, 190}, {97, 530, 150}, {530, 70, 260},
                                       {50, 140, 600},  {1, 300, 530},  {600, 300, 1},
                                       {3, 3, 20000},   {20000, 3, 3},  {1, 40000, 1}};
    uint64_t seed = 2;
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        for (int trial = 0; trial < 5; trial++)
            check_shape(&seed, 1, sizes[i][0], sizes[i][1], sizes[i][2]);
}

static void own_kernels_give_the_same_bytes_however_they_are_shared_out(void **state) {
    (void)state;
    static const int64_t sizes[][4] = {{3000, 5, 7, 3}, {70, 33, 33, 33}, {1, 9000, 20, 37},
                                       {9001, 7, 7, 7}, {30001, 1, 9, 1}, {9001, 2, 70, 1}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const int64_t *size = sizes[i];
        corelane_view a = array_of(F32, SHAPE(size[0], size[1], size[2]), NULL);
        corelane_view b = array_of(F32, SHAPE(size[0], size[2], size[3]), NULL);
        struct job alone = {0}, shared = {.threads = 3, .pieces = 2};
        assert_ok(job_run(&alone, &op_bmm, &a, &b, &err));
        assert_ok(job_run(&shared, &op_bmm, &a, &b, &err));
        assert_memory_equal(alone.outputs[0].data, shared.outputs[0].data,
                            view_bytes(&alone.outputs[0]));
    }
}

static void one_large_product_can_be_dealt_out(void **state) {
    (void)state;
    corelane_view a = array_of(F32, SHAPE(400, 300), NULL),
                  b = array_of(F32, SHAPE(300, 390), NULL);
    struct job job = {.threads = 6};
    assert_ok(job_run(&job, &op_bmm, &a, &b, &err));
    assert_true(job.extent >= 8);
    assert_is_product(&job.outputs[0], &a, &b);
}

static void broadcasting_makes_no_expanded_copy(void **state) {
    (void)state;
    corelane_view a = array_of(F32, SHAPE(3, 64, 64), NULL);
    corelane_view b = array_of(F32, SHAPE(4096, 3, 64, 1), NULL);
    struct job job = {0};
    assert_ok(job_run(&job, &op_bmm, &a, &b, &err));
    assert_string_equal(shape_text(4, job.outputs[0].shape).text, "(4096, 3, 64, 1)");
    assert_true(job.scratch_bytes <= (size_t)view_bytes(&a));
    assert_is_product(&job.outputs[0], &a, &b);
}

static void empty_axes_give_empty_results_or_zeros(void **state) {
    (void)state;
    corelane_view a = array_of(F32, SHAPE(0, 2, 3), NULL), b = array_of(F32, SHAPE(3, 4), NULL);
    struct job job = {0};
    assert_ok(job_run(&job, &op_bmm, &a, &b, &err));
    assert_string_equal(shape_text(3, job.outputs[0].shape).text, "(0, 2, 4)");
    a = array_of(F32, SHAPE(2, 0), NULL);
    b = array_of(F32, SHAPE(0, 2), NULL);
    assert_ok(job_run(&job, &op_bmm, &a, &b, &err));
    assert_values(&job.outputs[0], VALUES(0, 0, 0, 0));
}

static void nan_and_infinity_reach_only_their_own_sums(void **state) {
    (void)state;
    corelane_view a = array_of(F32, SHAPE(2, 2), VALUES(INFINITY, 1, 2, 3));
    corelane_view b = array_of(F32, SHAPE(2, 3), VALUES(0, 1, 1, 1, 1, NAN));
    struct job job = {0};
    assert_ok(job_run(&job, &op_bmm, &a, &b, &err));
    assert_values(&job.outputs[0], VALUES(NAN, INFINITY, NAN, 3, 5, NAN));
}

static void expect_refusal(corelane_view a, corelane_view b, const char *text) {
    assert_fails(job_run(&(struct job){0}, &op_bmm, &a, &b, &err), CORELANE_INVALID, text);
}

static void wrong_inputs_are_named(void **state) {
    (void)state;
    corelane_view a = array_of(F32, SHAPE(2, 3, 4), NULL);
    expect_refusal(a, a, "a has 4 columns but b has 3 rows");
    expect_refusal(a, array_of(F32, SHAPE(4), NULL), "at least two axes");
    expect_refusal(a, array_of(F32, SHAPE(3, 4, 1), NULL), "do not broadcast");
    expect_refusal(a, array_of(CORELANE_INT32, SHAPE(4, 1), NULL), "b is int32; use cast");
    expect_refusal(a, array_of(CORELANE_FLOAT64, SHAPE(4, 1), NULL), "but b is float64");
    corelane_view tall = {.dtype = F32, .ndim = 4, .shape = {INT64_C(1) << 40, 1, 1, 1}};
    corelane_view wide = {.dtype = F32, .ndim = 4, .shape = {1, INT64_C(1) << 40, 1, 1}};
    expect_refusal(tall, wide, "too many matrices");
}

int run_bmm_tests(void) {
    const struct CMUnitTest bmm[] = {
        cmocka_unit_test_teardown(small_products_are_right_in_any_layout, release_all),
        cmocka_unit_test_teardown(large_products_are_right_in_any_layout, release_all),
        cmocka_unit_test_teardown(own_kernels_give_the_same_bytes_however_they_are_shared_out,
                                  release_all),
        cmocka_unit_test_teardown(one_large_product_can_be_dealt_out, release_all),
        cmocka_unit_test_teardown(broadcasting_makes_no_expanded_copy, release_all),
        cmocka_unit_test_teardown(empty_axes_give_empty_results_or_zeros, release_all),
        cmocka_unit_test_teardown(nan_and_infinity_reach_only_their_own_sums, release_all),
        cmocka_unit_test_teardown(wrong_inputs_are_named, release_all),
    };
    return cmocka_run_group_tests(bmm, NULL, NULL);
}

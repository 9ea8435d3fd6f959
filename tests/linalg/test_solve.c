/* solve against the equations that define its outputs. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/linalg/drive.h"

#define F32 CORELANE_FLOAT32
#define F64 CORELANE_FLOAT64

enum { X, LU, PIVOTS, STATUS };

static corelane_error err;

static double tolerance_for(corelane_dtype dtype, int64_t n) {
    return (dtype == F32 ? FLT_EPSILON : DBL_EPSILON) * (double)(n + 4);
}

static void assert_solves(const corelane_view *a, const corelane_view *x, const corelane_view *b,
                          int rank) {
    corelane_dtype dtype = a->dtype;
    int64_t n = a->shape[a->ndim - 1], k = rank == 1 ? 1 : b->shape[b->ndim - 1];
    for (int64_t item = 0; item < item_count(x, rank); item++) {
        struct matrices left = matrix_at(a, 2, x, rank, item);
        struct matrices solution = matrix_at(x, rank, x, rank, item);
        struct matrices right = matrix_at(b, rank, x, rank, item);
        for (int64_t j = 0; j < k; j++) {
            double residual = 0, scale = 0;
            for (int64_t i = 0; i < n; i++) {
                double sum = -matrix_get(dtype, right, i, j), size = 0;
                for (int64_t p = 0; p < n; p++) {
                    double term = matrix_get(dtype, left, i, p) * matrix_get(dtype, solution, p, j);
                    sum += term;
                    size += fabs(term);
                }
                residual += fabs(sum);
                scale += size;
            }
            assert_near(residual, 0, tolerance_for(dtype, n) * scale);
        }
    }
}

/* L U is a with its rows exchanged, and partial pivoting keeps every element of L within 1. */
static void assert_factors(const corelane_view *a, const struct job *job) {
    corelane_dtype dtype = a->dtype;
    int64_t n = a->shape[a->ndim - 1], rows[1024];
    require(view_same_shape(a, &job->outputs[LU]) && n <= (int64_t)COUNT_OF(rows));
    for (int64_t item = 0; item < item_count(a, 2); item++) {
        struct matrices given = matrix_at(a, 2, a, 2, item);
        struct matrices lu = matrix_at(&job->outputs[LU], 2, a, 2, item);
        const int32_t *pivots = (const int32_t *)job->outputs[PIVOTS].data + item * n;
        for (int64_t i = 0; i < n; i++)
            rows[i] = i;
        for (int64_t i = 0; i < n; i++) {
            require(pivots[i] > i && pivots[i] <= n);
            int64_t row = rows[pivots[i] - 1];
            rows[pivots[i] - 1] = rows[i];
            for (int64_t j = i % 3; j < n; j += 1 + n / 32) {
                double sum = j >= i ? matrix_get(dtype, lu, i, j) : 0, size = fabs(sum);
                for (int64_t p = 0; p < min_i64(i, j + 1); p++) {
                    double term = matrix_get(dtype, lu, i, p) * matrix_get(dtype, lu, p, j);
                    sum += term;
                    size += fabs(term);
                }
                assert_near(sum, matrix_get(dtype, given, row, j), tolerance_for(dtype, n) * size);
                require(j >= i || fabs(matrix_get(dtype, lu, i, j)) <= 1);
            }
        }
    }
}

static void check_shape(uint64_t *seed, int64_t max_batch, int64_t n, int64_t k) {
    corelane_dtype dtype = random_below(seed, 2) ? F32 : F64;
    int64_t shapes[2][4] = {{1, 1, n, n}, {1, 1, n, k}}, long_axis = random_below(seed, 2);
    for (int axis = 0; axis < 2; axis++) {
        int64_t length = 1 + random_below(seed, axis == long_axis ? max_batch : 2);
        for (int i = 0; i < 2; i++)
            shapes[i][axis] = random_below(seed, 4) ? length : 1;
    }
    struct job job = {.is_vector = k == 1 && random_below(seed, 2)};
    job.wants_all = random_below(seed, 2);
    job.threads = 1 + (int)random_below(seed, 4);
    job.pieces = 1 + (int)random_below(seed, 3);
    corelane_view a = array_of(dtype, 4, shapes[0], NULL);
    corelane_view b = array_of(dtype, 4 - job.is_vector, shapes[1], NULL);
    a = array_scattered(&a, seed);
    b = array_scattered(&b, seed);
    assert_ok(job_run(&job, &op_solve, &a, &b, &err));
    assert_solves(&a, &job.outputs[X], &b, job.is_vector ? 1 : 2);
    if (job.wants_all) {
        assert_factors(&a, &job);
        for (int64_t i = 0; i < corelane_view_count(&job.outputs[STATUS]); i++)
            assert_int_equal(((const int32_t *)job.outputs[STATUS].data)[i], SOLVE_DONE);
    }
    release_all(NULL);
}

static void small_systems_are_solved_in_any_layout(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int trial = 0; trial < 300; trial++) {
        int64_t n = 1 + random_below(&seed, trial % 5 ? 14 : 70);
        int64_t k = trial % 3 ? 1 + random_below(&seed, trial % 7 ? 8 : 70) : 1;
        check_shape(&seed, n > 14 ? 18 : trial % 11 ? 40 : 600, n, k);
    }
}

static void large_systems_are_solved_in_any_layout(void **state) {
    (void)state;
    static const int64_t sizes[][3] = {{9, 100, 1}, {5, 129, 3},  {1, 200, 150},
                                       {3, 257, 2}, {1, 530, 17}, {1, 3, 5000}};
    uint64_t seed = 2;
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        for (int trial = 0; trial < 3; trial++)
            check_shape(&seed, sizes[i][0], sizes[i][1], sizes[i][2]);
}

static void small_systems_give_the_same_bytes_however_they_are_shared_out(void **state) {
    (void)state;
    corelane_view a = array_of(F32, SHAPE(500, 23, 23), NULL);
    corelane_view b = array_of(F32, SHAPE(500, 23, 2), NULL);
    struct job alone = {0}, shared = {.threads = 3, .pieces = 3};
    assert_ok(job_run(&alone, &op_solve, &a, &b, &err));
    assert_ok(job_run(&shared, &op_solve, &a, &b, &err));
    assert_memory_equal(alone.outputs[X].data, shared.outputs[X].data, view_bytes(&b));
}

static void shared_matrix_is_dealt_out_only_if_the_sides_outweigh_it(void **state) {
    (void)state;
    corelane_view a = array_of(F32, SHAPE(40, 40), NULL);
    for (int64_t count = 20; count <= 2000; count *= 100) {
        corelane_view b = array_of(F32, SHAPE(count, 40), NULL);
        struct job job = {.is_vector = true, .threads = 2, .pieces = 3};
        assert_ok(job_run(&job, &op_solve, &a, &b, &err));
        assert_int_equal(job.extent > 1, count == 2000);
        assert_solves(&a, &job.outputs[X], &b, 1);
    }
}

static void bad_systems_are_named_or_left_as_nan(void **state) {
    (void)state;
    for (corelane_dtype dtype = F32; dtype <= F64; dtype++) {
        corelane_view b = array_of(dtype, SHAPE(2), VALUES(2, 4));
        corelane_view a = array_of(dtype, SHAPE(4, 2, 2),
                                   VALUES(1, 0, 0, 1, 1, 2, 2, 4, 2, 0, 0, 2, 1, NAN, 0, 1));
        struct job job = {0};
        assert_fails(job_run(&job, &op_solve, &a, &b, &err), CORELANE_DATA,
                     "batch index 1 is singular");
        job = (struct job){.gives_nan = true, .wants_all = true};
        assert_ok(job_run(&job, &op_solve, &a, &b, &err));
        assert_values(&job.outputs[X], VALUES(2, 4, NAN, NAN, 1, 2, NAN, NAN));
        assert_values(&job.outputs[STATUS], VALUES(0, 1, 0, 2));

        a = array_of(dtype, SHAPE(2, 2), VALUES(0, 1, 1, 0));
        assert_ok(job_run(&job, &op_solve, &a, &b, &err));
        assert_values(&job.outputs[X], VALUES(4, 2));
        assert_values(&job.outputs[PIVOTS], VALUES(2, 2));
    }
}

/* Spoils one system of a (2, 9) batch, and expects exactly that one to fail. */
static void check_spoiled(int64_t n, bool shares_a, uint64_t *seed) {
    corelane_view a = array_of(F32, SHAPE(2, shares_a ? 1 : 9, n, n), NULL);
    corelane_view b = array_of(F32, SHAPE(2, 9, n, 2), NULL);
    int64_t kind = shares_a ? 0 : random_below(seed, 4), i = random_below(seed, n);
    int64_t j = random_below(seed, n);
    struct matrices left = matrix_at(&a, 2, &b, 2, 12), right = matrix_at(&b, 2, &b, 2, 12);
    if (kind == 3)
        matrix_fill(F32, matrices_from(left, 0, 0, j), n, 1, 0);
    else
        matrix_set(F32, kind ? left : right, i, kind ? j : 1, kind == 1 ? NAN : INFINITY);
    struct job job = {.threads = 2};
    assert_fails(job_run(&job, &op_solve, &a, &b, &err), CORELANE_DATA,
                 kind == 3 ? "(1, 3) is singular" : "(1, 3) is non-finite");
    job.gives_nan = job.wants_all = true;
    assert_ok(job_run(&job, &op_solve, &a, &b, &err));
    for (int64_t at = 0; at < 18 * n * 2; at++)
        require((isnan(((const float *)job.outputs[X].data)[at]) != 0) == (at / (n * 2) == 12));
    assert_values(&job.outputs[STATUS], (double[18]){[12] = kind == 3 ? 1 : 2});
    if (kind == 3)
        assert_factors(&a, &job);
    release_all(NULL);
}

static void one_bad_system_harms_no_other_at_any_size(void **state) {
    (void)state;
    static const int64_t sizes[] = {1, 3, 8, 21, 150};
    uint64_t seed = 3;
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        for (int trial = 0; trial < (sizes[i] < 100 ? 24 : 8); trial++)
            check_spoiled(sizes[i], trial == 0, &seed);
}

static void overflowing_solution_is_not_passed_as_solved(void **state) {
    (void)state;
    corelane_view a = array_of(F32, SHAPE(1, 1), VALUES(1e-30));
    corelane_view b = array_of(F32, SHAPE(1), VALUES(1e30));
    assert_fails(job_run(&(struct job){0}, &op_solve, &a, &b, &err), CORELANE_DATA, "overflows");
}

static void only_the_parameter_says_that_b_holds_vectors(void **state) {
    (void)state;
    corelane_view a = array_of(F64, SHAPE(2, 2, 2), VALUES(1, 0, 0, 1, 2, 0, 0, 2));
    corelane_view b = array_of(F64, SHAPE(2, 2), VALUES(2, 4, 6, 8));
    struct job vectors = {.is_vector = true}, matrix = {0};
    assert_ok(job_run(&vectors, &op_solve, &a, &b, &err));
    assert_true(view_same_shape(&vectors.outputs[X], &b));
    assert_values(&vectors.outputs[X], VALUES(2, 4, 3, 4));
    assert_ok(job_run(&matrix, &op_solve, &a, &b, &err));
    assert_true(view_same_shape(&matrix.outputs[X], &a));
    assert_values(&matrix.outputs[X], VALUES(2, 4, 6, 8, 1, 2, 3, 4));
}

static void empty_axes_still_give_the_other_outputs(void **state) {
    (void)state;
    static const int64_t sizes[][4] = {{0, 0, 3, 2},   {1, 0, 3, 2},   {2, 2, 3, 0},
                                       {1, 0, 150, 2}, {1, 2, 150, 0}, {2, 2, 0, 2}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const int64_t *size = sizes[i];
        corelane_view a = array_of(F32, SHAPE(size[0], size[2], size[2]), NULL);
        corelane_view b = array_of(F32, SHAPE(size[1], size[2], size[3]), NULL);
        struct job job = {.wants_all = true};
        assert_ok(job_run(&job, &op_solve, &a, &b, &err));
        assert_true(view_same_shape(&job.outputs[X], &b));
        assert_factors(&a, &job);
        assert_values(&job.outputs[STATUS], VALUES(0, 0));
    }
}

static void expect_refusal(corelane_view a, corelane_view b, const char *text) {
    assert_fails(job_run(&(struct job){0}, &op_solve, &a, &b, &err), CORELANE_INVALID, text);
}

static void wrong_inputs_are_named(void **state) {
    (void)state;
    corelane_view a = array_of(F32, SHAPE(5, 3, 3), NULL), b = array_of(F32, SHAPE(5, 3), NULL);
    expect_refusal(b, a, "must be square");
    expect_refusal(a, b, "a has 3 rows but b has 5; set vector");
    expect_refusal(a, array_of(F32, 0, NULL, NULL), "at least one axis");
    expect_refusal(a, array_of(F32, SHAPE(2, 3, 1), NULL), "do not broadcast");
    expect_refusal(array_of(CORELANE_INT64, SHAPE(3, 3), NULL), a, "a is int64; use cast");
}

int run_solve_tests(void) {
    const struct CMUnitTest solve[] = {
        cmocka_unit_test_teardown(small_systems_are_solved_in_any_layout, release_all),
        cmocka_unit_test_teardown(large_systems_are_solved_in_any_layout, release_all),
        cmocka_unit_test_teardown(small_systems_give_the_same_bytes_however_they_are_shared_out,
                                  release_all),
        cmocka_unit_test_teardown(shared_matrix_is_dealt_out_only_if_the_sides_outweigh_it,
                                  release_all),
        cmocka_unit_test_teardown(bad_systems_are_named_or_left_as_nan, release_all),
        cmocka_unit_test_teardown(one_bad_system_harms_no_other_at_any_size, release_all),
        cmocka_unit_test_teardown(overflowing_solution_is_not_passed_as_solved, release_all),
        cmocka_unit_test_teardown(only_the_parameter_says_that_b_holds_vectors, release_all),
        cmocka_unit_test_teardown(empty_axes_still_give_the_other_outputs, release_all),
        cmocka_unit_test_teardown(wrong_inputs_are_named, release_all),
    };
    return cmocka_run_group_tests(solve, NULL, NULL);
}

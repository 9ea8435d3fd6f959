/* The dense kernels against their plain twins, in both types. */
#include <math.h>

#include "kernels/linalg/dense.h"
#include "kernels/linalg/large.h"
#include "tests/harness/harness.h"

#define EACH_TYPE(dtype)                                                                           \
    for (corelane_dtype dtype = CORELANE_FLOAT32; (dtype) <= CORELANE_FLOAT64; (dtype)++)

static double tolerance_for(corelane_dtype dtype) {
    return dtype == CORELANE_FLOAT32 ? 2e-5 : 1e-13;
}

static struct matrices random_matrices(corelane_dtype dtype, int64_t count, int64_t rows,
                                       int64_t columns, bool is_transposed) {
    void *data = harness_random_array(dtype, count * rows * columns, -1, 1);
    return is_transposed ? matrices_transposed(matrices_dense(dtype, data, columns, rows))
                         : matrices_dense(dtype, data, rows, columns);
}

static struct matrices duplicate(corelane_dtype dtype, struct matrices x, int64_t count) {
    x.data = harness_copy(x.data, dtype, count);
    return x;
}

static struct product random_product(corelane_dtype dtype, int64_t count, int64_t m, int64_t k,
                                     int64_t n, bool transposes_a) {
    harness_case("%" PRId64 " of %" PRId64 "x%" PRId64 "x%" PRId64 " %s", count, m, k, n,
                 corelane_dtype_name(dtype));
    struct product p = {.dtype = dtype, .count = count, .m = m, .n = n, .k = k};
    p.a = random_matrices(dtype, count, m, k, transposes_a);
    p.b = random_matrices(dtype, count, k, n, false);
    p.c = random_matrices(dtype, count, m, n, false);
    return p;
}

static void multiply(enum isa isa, const struct product *p) {
    if (!dense_for(isa, p->dtype)->multiply_tiny(p))
        dense_for(isa, p->dtype)->multiply(p);
}

static void check_product(enum isa isa, const struct product *p) {
    int64_t count = p->count * p->m * p->n;
    struct product twin = *p;
    twin.c = duplicate(p->dtype, p->c, count);
    dense_for(ISA_PLAIN, p->dtype)->multiply(&twin);
    multiply(isa, p);
    harness_expect_near(p->c.data, twin.c.data, p->dtype, count, tolerance_for(p->dtype), 0);
}

HARNESS_CHECK(dense_tiles_match_their_twin) {
    EACH_TYPE (dtype)
        for (int64_t n = 1; n <= HARNESS_MAX_TAIL; n++)
            for (int64_t m = 1 + n % 3; m <= 9; m += 3) {
                int64_t k = random_below(harness_random(), 7);
                struct product p = random_product(dtype, 2, m, k, n, (n + m) % 4 == 0);
                p.mode = (enum product_mode)random_below(harness_random(), 3);
                if (n % 5 == 0)
                    harness_add_specials(p.b.data, dtype, k * n);
                check_product(isa, &p);
            }
}

HARNESS_CHECK(dense_runs_of_products_match_their_twin) {
    static const int64_t sizes[][4] = {{3, 16, 16, 16}, {2, 13, 5, 64}, {9, 23, 2, 23},
                                       {5, 3, 9, 2},    {1, 7, 12, 4},  {3, 2, 8, 8},
                                       {300, 4, 4, 4},  {301, 3, 3, 3}, {1, 700, 3, 5}};
    EACH_TYPE (dtype) {
        for (int64_t shape = 0; shape < 64; shape++) {
            struct product p = random_product(dtype, 14 + shape % 19, 1 + shape / 16,
                                              1 + shape / 4 % 4, 1 + shape % 4, shape % 7 == 3);
            harness_add_specials(p.a.data, dtype, p.m * p.k);
            p.b.item *= shape % 5 != 0;
            p.streams = shape % 2;
            check_product(isa, &p);
        }
        for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
            const int64_t *size = sizes[i / 2];
            struct product p = random_product(dtype, size[0], size[1], size[2], size[3], false);
            p.streams = i % 2;
            check_product(isa, &p);
        }
    }
}

/* Sums each element as a product of its own, which no other kernel takes. */
static void check_same_bytes(enum isa isa, const struct product *p) {
    int64_t count = p->count * p->m * p->n;
    struct product twin = *p;
    twin.c = duplicate(p->dtype, p->c, count);
    twin.streams = false;
    for (int64_t at = 0; at < p->m * p->n; at++) {
        struct product element = product_part(twin, at / p->n, 1, at % p->n, 1);
        dense_for(isa, p->dtype)->multiply(&element);
    }
    multiply(isa, p);
    harness_expect_same(p->c.data, twin.c.data, p->dtype, count);
}

HARNESS_CHECK(dense_products_have_the_same_bytes_in_every_kernel) {
    EACH_TYPE (dtype) {
        for (int64_t trial = 0; trial < 2 * 17; trial++) {
            int64_t side = 1 + trial / 2;
            struct product p = random_product(dtype, side < 5 ? 19 : 3, side, side, side, false);
            harness_add_specials(p.b.data + p.b.item, dtype, side * side);
            p.streams = trial % 2;
            check_same_bytes(isa, &p);
        }
        for (int64_t k = 1; k <= 13; k++) {
            struct product p =
                random_product(dtype, k % 4 ? 35 : 1, k % 4 ? k % 4 : 35, k, 1, false);
            harness_add_specials(p.a.data, dtype, p.count * p.m * k);
            check_same_bytes(isa, &p);
        }
        for (int64_t m = 1; m <= 80; m++) {
            struct product p =
                random_product(dtype, 1 + m % 3, m, 2, m < 8 ? 144 : m * 7 % 41 + 1, m % 5 == 0);
            p.mode = (enum product_mode)(m / 3 % 3);
            p.streams = m % 2;
            check_same_bytes(isa, &p);
        }
    }
}

HARNESS_CHECK(dense_dots_match_their_twin) {
    EACH_TYPE (dtype)
        for (int64_t k = 1; k <= 150; k += k < HARNESS_MAX_TAIL ? 1 : 7) {
            struct product p = random_product(dtype, 2, 1 + k % 3, k, 1, false), twin = p;
            if (k % 5 == 0)
                harness_add_specials(p.a.data, dtype, k);
            twin.c = duplicate(dtype, p.c, 2 * p.m);
            dense_for(ISA_PLAIN, dtype)->multiply_dots(&twin);
            dense_for(isa, dtype)->multiply_dots(&p);
            harness_expect_near(p.c.data, twin.c.data, dtype, 2 * p.m, tolerance_for(dtype), 0);
        }
}

HARNESS_CHECK(dense_large_products_match_their_twin) {
    static const int64_t sizes[][3] = {
        {13, 35, 131}, {6, 3, 64}, {7, 515, 65}, {1, 320, 390}, {55, 21, 70}};
    EACH_TYPE (dtype)
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            struct product p =
                random_product(dtype, 1, sizes[i][0], sizes[i][1], sizes[i][2], i == 4);
            p.mode = (enum product_mode)(i % 3);
            if (i == 1)
                p.b = random_matrices(dtype, 1, p.k, p.n, true);
            struct product twin = p;
            twin.c = duplicate(dtype, p.c, p.m * p.n);
            dense_for(ISA_PLAIN, dtype)->multiply(&twin);
            void *scratch = harness_scratch(DENSE_BLOCK_BYTES + DENSE_BANDS_BYTES);
            dense_for(isa, dtype)->multiply_large(&p, scratch);
            harness_expect_near(p.c.data, twin.c.data, dtype, p.m * p.n, 4 * tolerance_for(dtype),
                                0);
        }
}

HARNESS_CHECK(dense_substitution_matches_its_twin) {
    EACH_TYPE (dtype)
        for (int64_t columns = 1; columns <= HARNESS_MAX_TAIL; columns++) {
            int64_t n = 1 + columns * 5 % 19;
            harness_case("%" PRId64 " rows of %" PRId64 " %s", n, columns,
                         corelane_dtype_name(dtype));
            struct matrices t = random_matrices(dtype, 1, n, n, false);
            for (int64_t i = 0; i < n; i++)
                matrix_set(dtype, t, i, i, 3);
            struct matrices x[2] = {random_matrices(dtype, 1, n, columns, false)};
            x[1] = duplicate(dtype, x[0], n * columns);
            for (int i = 0; i < 2; i++) {
                struct triangle s = {dtype, true, n, columns, t, x[i]};
                if (columns % 3 == 0)
                    s = triangle_upper(dtype, n, columns, t, x[i]);
                dense_for(i ? ISA_PLAIN : isa, dtype)->substitute(&s);
            }
            harness_expect_near(x[0].data, x[1].data, dtype, n * columns, tolerance_for(dtype),
                                tolerance_for(dtype));
        }
}

/* One large element in each row and column, so the pivots are beyond doubt and differ by system. */
static void make_pivots_clear(corelane_dtype dtype, struct matrices a, int64_t rows,
                              int64_t columns) {
    int64_t *order = harness_array(CORELANE_INT64, rows);
    for (int64_t i = 0; i < rows; i++) {
        int64_t other = random_below(harness_random(), i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    for (int64_t j = 0; j < columns; j++)
        matrix_set(dtype, a, order[j], j, (j % 2 ? -1 : 1) * (double)(columns + 1));
}

static void add_outputs(struct systems *s) {
    int64_t count = s->count, n = s->n;
    s->x = matrices_dense(s->dtype, harness_array(s->dtype, count * n * s->k), n, s->k);
    s->lu = matrices_dense(s->dtype, harness_array(s->dtype, count * n * n), n, n);
    s->pivots = (struct matrices){harness_array(CORELANE_INT32, count * n), 4 * n, 4, 4};
    s->status = harness_array(CORELANE_INT32, count);
}

static struct systems random_systems(corelane_dtype dtype, int64_t count, int64_t n, int64_t k,
                                     bool is_transposed) {
    harness_case("%" PRId64 " of %" PRId64 "x%" PRId64 " by %" PRId64 " %s", count, n, n, k,
                 corelane_dtype_name(dtype));
    struct systems s = {.dtype = dtype, .count = count, .n = n, .k = k};
    s.a = random_matrices(dtype, count, n, n, is_transposed);
    s.b = random_matrices(dtype, count, n, k, is_transposed);
    add_outputs(&s);
    return s;
}

static void check_systems(enum isa isa, corelane_dtype dtype, int64_t count, int64_t n, int64_t k) {
    struct systems s = random_systems(dtype, count, n, k, (n + k) % 3 == 0);
    for (int64_t i = 0; i < count; i++)
        make_pivots_clear(dtype, matrices_from(s.a, i, 0, 0), n, n);
    s.factored_count = count > 3 && (n + k) % 2 == 0 ? 0 : count;
    if (s.factored_count == 0) {
        matrix_fill(dtype, matrices_from(s.a, count - 2, 0, n / 2), n, 1, 0);
        matrix_set(dtype, matrices_from(s.a, count - 1, 0, 0), k % n, n / 2,
                   k % 2 ? NAN : INFINITY);
    }
    struct systems twin = s;
    add_outputs(&twin);
    void *scratch = harness_scratch(dense_solve_scratch_bytes(n, k));
    dense_for(ISA_PLAIN, dtype)->solve(&twin, scratch);
    dense_for(isa, dtype)->solve(&s, scratch);
    double tolerance = tolerance_for(dtype);
    harness_expect_same(s.status, twin.status, CORELANE_INT32, count);
    harness_expect_same(s.pivots.data, twin.pivots.data, CORELANE_INT32, count * n);
    harness_expect_near(s.lu.data, twin.lu.data, dtype, count * n * n, tolerance, tolerance);
    harness_expect_near(s.x.data, twin.x.data, dtype, count * n * k, tolerance, tolerance);
}

HARNESS_CHECK(dense_systems_match_their_twin) {
    EACH_TYPE (dtype) {
        for (int64_t n = 1; n <= 10; n++)
            for (int64_t k = n % 3; k <= 7; k += 3)
                check_systems(isa, dtype, 1 + (n * 7 + k) % 20, n, k);
        check_systems(isa, dtype, 5, 19, 2);
        check_systems(isa, dtype, 4, 24, 24);
    }
}

HARNESS_CHECK(dense_leaves_match_their_twin) {
    EACH_TYPE (dtype)
        for (int64_t rows = 1; rows <= HARNESS_MAX_TAIL; rows++) {
            int64_t lead = DENSE_LEAF_BYTES / real_bytes(dtype);
            int64_t columns = min_i64(rows, rows % 2 ? lead : 1 + rows / 2 % lead);
            harness_case("%" PRId64 "x%" PRId64 " %s", rows, columns, corelane_dtype_name(dtype));
            struct matrices a = random_matrices(dtype, 1, rows, lead, false);
            make_pivots_clear(dtype, a, rows, columns);
            matrix_fill(dtype, matrices_from(a, 0, 0, columns), rows, lead - columns, 0);
            /* A column of equals, in which the first row that is left must win. */
            if (rows % 3 == 0)
                matrix_fill(dtype, matrices_from(a, 0, 0, columns - 1), rows, 1, 0);
            struct matrices twin = duplicate(dtype, a, rows * lead);
            int32_t *pivots = harness_array(CORELANE_INT32, columns);
            int32_t *expected = harness_array(CORELANE_INT32, columns);
            void *scratch = harness_scratch(dense_leaf_scratch_bytes(rows));
            dense_for(ISA_PLAIN, dtype)
                ->factor_leaf(&(struct leaf){dtype, rows, columns, twin, expected}, scratch);
            dense_for(isa, dtype)
                ->factor_leaf(&(struct leaf){dtype, rows, columns, a, pivots}, scratch);
            harness_expect_same(pivots, expected, CORELANE_INT32, columns);
            harness_expect_near(a.data, twin.data, dtype, rows * lead, tolerance_for(dtype), 0);
        }
}

HARNESS_CHECK(dense_moves_match_their_twins) {
    EACH_TYPE (dtype)
        for (int64_t columns = 1; columns <= HARNESS_MAX_TAIL; columns++) {
            const struct dense_kernels *kernels = dense_for(isa, dtype);
            int64_t rows = columns == 17 ? 133 : 1 + columns % 9, count = rows * columns;
            harness_case("%" PRId64 "x%" PRId64 " %s", rows, columns, corelane_dtype_name(dtype));
            struct matrices from = random_matrices(dtype, 1, rows, columns, columns % 4 != 0);
            struct matrices to = random_matrices(dtype, 1, rows, columns, false);
            struct matrices expected = duplicate(dtype, to, count);
            kernels->copy(dtype, to, from, rows, columns);
            dense_for(ISA_PLAIN, dtype)->copy(dtype, expected, from, rows, columns);
            int32_t *pivots = harness_random_array(CORELANE_INT32, rows, 0, (double)rows);
            kernels->exchange(to, columns, pivots, rows / 4, rows);
            dense_for(ISA_PLAIN, dtype)->exchange(expected, columns, pivots, rows / 4, rows);
            harness_expect_same(to.data, expected.data, dtype, count);
            assert_true(kernels->is_finite(dtype, to, rows, columns));
            harness_set(to.data, dtype, count - 1 - columns / 3, columns % 2 ? NAN : -INFINITY);
            assert_false(kernels->is_finite(dtype, to, rows, columns));
        }
}

HARNESS_BENCH(dense_multiply) {
    static const int64_t sides[] = {3, 4, 7, 16, 33, 64};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        int64_t n = sides[i], count = 16384 / (n * n);
        struct product p = random_product(CORELANE_FLOAT32, count, n, n, n, false);
        HARNESS_TIME(2 * count * n * n * n, "flop", multiply(isa, &p));
    }
}

HARNESS_BENCH(dense_dots) {
    for (int64_t k = 8; k <= 128; k *= 4) {
        struct product p = random_product(CORELANE_FLOAT32, 16384 / k, 1, k, 1, false);
        if (k < 16)
            HARNESS_TIME(2 * p.count * k, "flop", multiply(isa, &p));
        else
            HARNESS_TIME(2 * p.count * k, "flop", dense_for(isa, p.dtype)->multiply_dots(&p));
    }
}

HARNESS_BENCH(dense_solve) {
    static const int64_t sides[] = {3, 4, 7, 16, 33, 64};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        struct systems s = random_systems(CORELANE_FLOAT32, 32, sides[i], 4, false);
        void *scratch = harness_scratch(dense_solve_scratch_bytes(s.n, s.k));
        HARNESS_TIME(s.count, "systems", dense_for(isa, s.dtype)->solve(&s, scratch));
    }
}

static const char *const problem_names[] = {"cholesky", "det", "solve_triangular", "lstsq",
                                            "eigvalsh"};

/* Each a has a heavy diagonal, so that every kind has a well-conditioned result. */
static struct problems random_problems(enum problem_kind kind, corelane_dtype dtype, int64_t count,
                                       int64_t n) {
    harness_case("%s of %" PRId64 " %" PRId64 "x%" PRId64 " %s", problem_names[kind], count, n, n,
                 corelane_dtype_name(dtype));
    bool has_sides = kind == PROBLEM_TRIANGULAR || kind == PROBLEM_LSTSQ;
    struct problems p = {kind,
                         dtype,
                         count,
                         n + (kind == PROBLEM_LSTSQ ? 3 : 0),
                         n,
                         has_sides ? 2 : 0,
                         .is_upper = kind == PROBLEM_TRIANGULAR && n % 2,
                         .has_eigenvectors = true};
    p.a = random_matrices(dtype, count, p.m, n, n % 3 == 0);
    for (int64_t at = 0; at < count * n; at++)
        matrix_set(dtype, matrices_from(p.a, at / n, 0, 0), at % n, at % n, (double)(n + at % 3));
    p.b = random_matrices(dtype, count, p.m, 2, false);
    p.x = random_matrices(dtype, count, kind == PROBLEM_DET ? 1 : n,
                          kind == PROBLEM_CHOLESKY ? n : max_i64(p.k, 1), false);
    p.status = harness_array(CORELANE_INT32, count);
    return p;
}

static void *scratch_for(enum isa isa, const struct problems *p) {
    return harness_scratch(isa == ISA_PLAIN ? large_scratch_bytes(p)
                                            : dense_problems_scratch_bytes(p));
}

static void solve_problems(enum isa isa, const struct problems *p, void *scratch) {
    (isa == ISA_PLAIN ? large_solve : dense_for(isa, p->dtype)->solve_problems)(p, scratch);
}

HARNESS_CHECK(linalg_problems_in_lanes_match_lapack) {
    EACH_TYPE (dtype)
        for (enum problem_kind kind = 0; kind <= PROBLEM_EIGH; kind++)
            for (int64_t n = 1; n <= 9; n += 1 + n / 4) {
                struct problems p = random_problems(kind, dtype, 1 + (n * 7) % 20, n), twin = p;
                int64_t count = p.count * p.x.item / real_bytes(dtype);
                twin.x = duplicate(dtype, p.x, count);
                twin.status = harness_array(CORELANE_INT32, p.count);
                solve_problems(ISA_PLAIN, &twin, scratch_for(ISA_PLAIN, &p));
                solve_problems(isa, &p, scratch_for(isa, &p));
                harness_expect_near(p.x.data, twin.x.data, dtype, count, tolerance_for(dtype),
                                    tolerance_for(dtype));
                harness_expect_same(p.status, twin.status, CORELANE_INT32, p.count);
            }
}

HARNESS_BENCH(linalg_problems) {
    for (enum problem_kind kind = 0; kind <= PROBLEM_EIGH; kind++)
        for (int64_t n = 3; n <= 12; n *= 2) {
            struct problems p = random_problems(kind, CORELANE_FLOAT64, 64, n);
            void *scratch = scratch_for(isa, &p);
            HARNESS_TIME(64, "matrices", solve_problems(isa, &p, scratch));
        }
}

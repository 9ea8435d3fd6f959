/* Checks every instruction set's kernels against their plain twins, and times them.
 *
 *     harness [--seed N] [--bench] [NAME_PREFIX]
 *
 * A family adds one file to tests/harness/meson.build:
 *
 *     HARNESS_CHECK(scale_matches_its_twin) {
 *         for (int64_t count = 0; count <= HARNESS_MAX_TAIL; count++) {
 *             harness_case("%" PRId64 " elements", count);
 *             float *in = harness_random_array(CORELANE_FLOAT32, count, -9, 9);
 *             harness_add_specials(in, CORELANE_FLOAT32, count);
 *             float *expected = harness_array(CORELANE_FLOAT32, count);
 *             float *actual = harness_array(CORELANE_FLOAT32, count);
 *             rows_plain.scale(expected, in, count);
 *             rows_for(isa)->scale(actual, in, count);
 *             harness_expect_same(actual, expected, CORELANE_FLOAT32, count);
 *         }
 *     }
 *
 *     HARNESS_BENCH(scale) {
 *         harness_case("4096 elements");
 *         ...
 *         HARNESS_TIME(4096, "elements", rows_for(isa)->scale(out, in, 4096));
 *     }
 *
 * A check runs three times for each vector set that this machine can run, the emulated one too:
 * its arrays end at a guard page, then start at one, then lie one element off a cache line. A
 * benchmark runs once for the plain twin and once for each real set, on aligned arrays.
 */
#pragma once

#include "kernels/simd/isa.h"
#include "tests/support/check.h"

/* Lengths up to this leave every tail after zero to four of the widest float32 vectors. */
#define HARNESS_MAX_TAIL 80

typedef void harness_fn(enum isa isa);
void harness_register(const char *name, harness_fn *function, bool is_bench);

#define HARNESS_DEFINE(function, name, is_bench)                                                   \
    static harness_fn function;                                                                    \
    __attribute__((constructor)) static void register_##function(void) {                           \
        harness_register(name, function, is_bench);                                                \
    }                                                                                              \
    static void function(enum isa isa)
#define HARNESS_CHECK(name) HARNESS_DEFINE(check_##name, #name, false)
#define HARNESS_BENCH(name) HARNESS_DEFINE(bench_##name, #name, true)

/* Names the case for failures and timings. It first releases the last case's arrays, and fails if
 * anything was written beside them. */
__attribute__((format(printf, 1, 2))) void harness_case(const char *format, ...);

/* The state for random_bits and its kin. Every run of a check starts from the same seed. */
uint64_t *harness_random(void);

/* Arrays that last until the next case. The first two are filled with the byte 0xa5. Scratch is
 * aligned to 64 bytes, as an operation's is. Random integers are rounded down. */
void *harness_array(corelane_dtype dtype, int64_t count);
void *harness_scratch(size_t bytes);
void *harness_random_array(corelane_dtype dtype, int64_t count, double low, double high);
void *harness_copy(const void *array, corelane_dtype dtype, int64_t count);

/* One element of an array of any type. */
double harness_get(const void *array, corelane_dtype dtype, int64_t index);
void harness_set(void *array, corelane_dtype dtype, int64_t index, double value);

/* Turns about one float32 or float64 in eight into NaN, an infinity, a zero or a subnormal. */
void harness_add_specials(void *array, corelane_dtype dtype, int64_t count);

/* The same bits, but any NaN equals any other. */
void harness_expect_same(const void *actual, const void *expected, corelane_dtype dtype,
                         int64_t count);

/* Within absolute + relative * |expected|. NaN equals only NaN, and an infinity only itself. */
void harness_expect_near(const void *actual, const void *expected, corelane_dtype dtype,
                         int64_t count, double absolute, double relative);

/* Repeats the statement and prints its best time, with the rate for `amount` of `unit` a call. */
#define HARNESS_TIME(amount, unit, ...)                                                            \
    for (struct harness_timer timer = {amount, unit}; harness_timer_next(&timer);)                 \
        for (int64_t repeat = 0; repeat < timer.repeats; repeat++)                                 \
    __VA_ARGS__

struct harness_timer {
    double work;
    const char *work_unit;
    int64_t repeats;
    int rounds;
    uint64_t first_ns, round_ns;
    double best_ns;
};
bool harness_timer_next(struct harness_timer *timer);

/* cmocka, with the assertions and the seeded generator that all suites share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* cmocka's fail() would hide the one in proto/error.h; tests use fail_test instead. */
#pragma push_macro("fail")
#undef fail
#include <cmocka.h>
#undef fail
#pragma pop_macro("fail")

#include "corelane_types.h"

#define fail_test(...) fail_test_at(__FILE__, __LINE__, __VA_ARGS__)
__attribute__((noreturn, format(printf, 3, 4))) void fail_test_at(const char *file, int line,
                                                                  const char *format, ...);

/* Like assert_true, but static analysis knows that it does not return on failure. */
#define require(condition) ((condition) ? (void)0 : fail_test("%s", #condition))

/* NaN equals only NaN, and an infinity only itself; cmocka's own check passes both. */
#define assert_near(actual, expected, tolerance)                                                   \
    assert_near_at(actual, expected, tolerance, __FILE__, __LINE__)
void assert_near_at(double actual, double expected, double tolerance, const char *file, int line);

/* These two expect a corelane_error named `err` in scope, which `call` fills. */
#define assert_ok(call) ((call) == CORELANE_OK ? (void)0 : fail_test("%s: %s", #call, err.message))
#define assert_fails(call, status, text)                                                           \
    assert_fails_at(call, &err, status, text, __FILE__, __LINE__)
void assert_fails_at(corelane_status actual, const corelane_error *err, corelane_status expected,
                     const char *text, const char *file, int line);

/* SplitMix64: `state` starts as the seed. */
uint64_t random_bits(uint64_t *state);
int64_t random_below(uint64_t *state, int64_t count);
double random_between(uint64_t *state, double low, double high);

/* A path in a folder that is removed at exit, or in the shared data. Valid until exit.
 * data_path skips the test when that data is absent. */
const char *temp_path(const char *name);
const char *data_path(const char *name);

/* Whether this build has the portable back end. The second call skips the test if so, and takes
 * what the test needs and that back end lacks. */
bool is_portable_build(void);
void needs_linux_back_end(const char *feature);

/* What a worker learns of its BLAS library, and what it tells the user. */
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "kernels/linalg/blas.h"
#include "kernels/linalg/blas_report.h"
#include "tests/linalg/drive.h"

static void report_names_a_working_library(void **state) {
    (void)state;
    json_t *warnings = json_array(), *report = blas_start(1, warnings);
    assert_true(json_is_true(json_object_get(report, "lapack")));
    assert_int_equal(access(json_string_value(json_object_get(report, "path")), R_OK), 0);
    assert_true(json_is_array(json_object_get(report, "openmp_runtimes")));
    json_decref(report);
    json_decref(warnings);
}

/* `expected` is part of the one warning, or NULL if there should be none. */
static void expect_warning(const char *threading, const char *kernel, int threads, bool has_avx2,
                           const char *expected) {
    json_t *report = json_pack("{s:s, s:s}", "threading", threading, "kernel", kernel);
    json_t *warnings = json_array();
    blas_add_warnings(report, threads, has_avx2, warnings);
    assert_int_equal(json_array_size(warnings), expected != NULL);
    if (expected)
        assert_non_null(strstr(json_string_value(json_array_get(warnings, 0)), expected));
    json_decref(report);
    json_decref(warnings);
}

static void poor_builds_are_named_where_they_cost(void **state) {
    (void)state;
    expect_warning("pthread", "Haswell", 4, true, NULL);
    expect_warning("serial", "Haswell", 4, true, "serial build");
    expect_warning("serial", "Haswell", 1, true, NULL);
    expect_warning("openmp", "Prescott", 1, true, "Prescott");
    expect_warning("openmp", "Prescott", 1, false, NULL);
}

static void low_address_limit_is_an_error_not_a_hang(void **state) {
    (void)state;
    corelane_error err;
    struct rlimit old;
    require(getrlimit(RLIMIT_AS, &old) == 0);
    require(setrlimit(RLIMIT_AS, &(struct rlimit){1 << 30, old.rlim_max}) == 0);
    corelane_status status = blas_check_room(16, &err);
    require(setrlimit(RLIMIT_AS, &old) == 0);
    assert_fails(status, CORELANE_NO_MEMORY, "ulimit -v");
}

int run_blas_tests(void) {
    const struct CMUnitTest blas[] = {
        cmocka_unit_test(report_names_a_working_library),
        cmocka_unit_test(poor_builds_are_named_where_they_cost),
        cmocka_unit_test(low_address_limit_is_an_error_not_a_hang),
    };
    return cmocka_run_group_tests(blas, NULL, NULL);
}

#include "kernels/linalg/blas_report.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/linalg/blas.h"
#include "kernels/linalg/lapack.h"
#include "kernels/linalg/product.h"
#include "kernels/simd/isa.h"
#include "proto/os.h"

/* The matrix's factor is exact in floating point. */
static bool lapack_works(void) {
    double a[] = {4, 0, 6, 25};
    return blas_check_room(1, NULL) == CORELANE_OK &&
           lapack_cholesky(CORELANE_FLOAT64, 2, matrices_dense(CORELANE_FLOAT64, a, 2, 2)) &&
           a[0] == 2 && a[2] == 3 && a[3] == 4;
}

/* A path need not be UTF-8, which a JSON string must be. */
static json_t *text_or_unknown(const char *text) {
    json_t *string = text ? json_string(text) : NULL;
    return string ? string : json_string("unknown");
}

static json_t *resolved_path(const char *path) {
    char resolved[PATH_MAX];
    return text_or_unknown(path && realpath(path, resolved) ? resolved : path);
}

static const char *file_providing(const char *symbol) {
    Dl_info info;
    void *address = dlsym(RTLD_DEFAULT, symbol);
    return address && dladdr(address, &info) ? info.dli_fname : NULL;
}

static void add_openmp_runtime(const char *path, void *paths) {
    static const char *const prefixes[] = {"libgomp", "libomp", "libiomp"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(basename(path), prefixes[i], strlen(prefixes[i])) == 0)
            json_array_append_new(paths, resolved_path(path));
}

/* The openblas_ helpers are looked up, since other libraries lack them. */
static const char *ask_text(const char *helper_name) {
    const char *(*helper)(void) = (const char *(*)(void))dlsym(RTLD_DEFAULT, helper_name);
    return helper ? helper() : NULL;
}

static const char *ask_threading(void) {
    static const char *const builds[] = {"serial", "pthread", "openmp"};
    int (*helper)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "openblas_get_parallel");
    size_t build = helper ? (size_t)helper() : COUNT_OF(builds);
    return build < COUNT_OF(builds) ? builds[build] : "unknown";
}

static bool member_is(const json_t *report, const char *name, const char *text) {
    const char *value = json_string_value(json_object_get(report, name));
    return value && strcasecmp(value, text) == 0;
}

void blas_add_warnings(const json_t *report, int thread_count, bool has_avx2, json_t *warnings) {
    if (thread_count > 1 && member_is(report, "threading", "serial"))
        json_array_append_new(
            warnings,
            json_string(
                "OpenBLAS is the serial build, which is not safe to call from several "
                "threads, so the products that go through it use one thread of each worker; "
                "install its pthread build (libopenblas0-pthread on Debian)"));
    if (has_avx2 && member_is(report, "kernel", "Prescott"))
        json_array_append_new(
            warnings,
            json_string("OpenBLAS runs its SSE3 kernel (Prescott) on a processor with "
                        "AVX2, so the products that go through it are slow; upgrade it to "
                        "0.3.25 or later, or set OPENBLAS_CORETYPE=Haswell"));
}

json_t *blas_start(int thread_count, json_t *warnings) {
    const char *threading = ask_threading();
    blas_init(strcmp(threading, "serial") == 0);

    const char *path = file_providing("cblas_sgemm"), *config = ask_text("openblas_get_config");
    const char *name = config ? "OpenBLAS" : path ? basename(path) : NULL;
    char version[32];
    bool has_version = config && sscanf(config, "OpenBLAS %31s", version) == 1;
    json_t *runtimes = json_array();
    os_list_libraries(add_openmp_runtime, runtimes);

    /* clang-format off */
    json_t *report = json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:o, s:s, s:b, s:s, s:o}",
        "name", text_or_unknown(name),
        "path", resolved_path(path),
        "lapack_path", resolved_path(file_providing("spotrf_")),
        "version", text_or_unknown(has_version ? version : NULL),
        "kernel", text_or_unknown(ask_text("openblas_get_corename")),
        "config", text_or_unknown(config),
        "threading", threading,
        "lapack", lapack_works(),
        "large_products", product_has_large_kernel() ? "corelane" : "blas",
        "openmp_runtimes", runtimes);
    /* clang-format on */
    blas_add_warnings(report, thread_count, isa_is_supported(ISA_AVX2), warnings);
    return report;
}

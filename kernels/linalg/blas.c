#include "kernels/linalg/blas.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "kernels/simd/isa.h"

/* OpenBLAS maps a little over 128 MiB for each thread that is inside it. */
#define BUFFER_BYTES ((size_t)130 << 20)

/* Every library has these symbols, but each gives its header another name. */
enum { COLUMN_MAJOR = 102, AS_STORED = 111, TRANSPOSED = 112, UPPER = 121, LOWER = 122 };
enum { STORED_DIAGONAL = 131, UNIT_DIAGONAL = 132, FROM_LEFT = 141 };
#define DECLARE_ROUTINES(letter, real)                                                             \
    void cblas_##letter##gemm(int, int, int, int, int, int, real, const real *, int, const real *, \
                              int, real, real *, int);                                             \
    void cblas_##letter##trsm(int, int, int, int, int, int, int, real, const real *, int, real *,  \
                              int);                                                                \
    void letter##getrf_(const int *, const int *, real *, const int *, int *, int *)
DECLARE_ROUTINES(s, float);  /* NOLINT(bugprone-macro-parentheses) */
DECLARE_ROUTINES(d, double); /* NOLINT(bugprone-macro-parentheses) */

/* The library is one for the whole process, so what we know of it is too. */
static struct {
    pthread_mutex_t lock;
    bool needs_lock;
} library = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void enter(void) {
    if (library.needs_lock)
        pthread_mutex_lock(&library.lock);
}

static void leave(void) {
    if (library.needs_lock)
        pthread_mutex_unlock(&library.lock);
}

void blas_multiply(corelane_dtype dtype, int64_t m, int64_t n, int64_t k, double alpha,
                   struct blas_matrix a, struct blas_matrix b, double beta, struct blas_matrix c) {
    int a_form = a.is_transposed ? TRANSPOSED : AS_STORED;
    int b_form = b.is_transposed ? TRANSPOSED : AS_STORED;
    enter();
    if (dtype == CORELANE_FLOAT32)
        cblas_sgemm(COLUMN_MAJOR, a_form, b_form, m, n, k, alpha, a.data, a.lead, b.data, b.lead,
                    beta, c.data, c.lead);
    else
        cblas_dgemm(COLUMN_MAJOR, a_form, b_form, m, n, k, alpha, a.data, a.lead, b.data, b.lead,
                    beta, c.data, c.lead);
    leave();
}

void blas_solve_triangle(corelane_dtype dtype, bool is_upper, int64_t m, int64_t n,
                         struct blas_matrix lu, struct blas_matrix b) {
    int half = is_upper ? UPPER : LOWER;
    int diagonal = is_upper ? STORED_DIAGONAL : UNIT_DIAGONAL;
    enter();
    if (dtype == CORELANE_FLOAT32)
        cblas_strsm(COLUMN_MAJOR, FROM_LEFT, half, AS_STORED, diagonal, m, n, 1, lu.data, lu.lead,
                    b.data, b.lead);
    else
        cblas_dtrsm(COLUMN_MAJOR, FROM_LEFT, half, AS_STORED, diagonal, m, n, 1, lu.data, lu.lead,
                    b.data, b.lead);
    leave();
}

void blas_factor(corelane_dtype dtype, int64_t m, int64_t n, struct blas_matrix a,
                 int32_t *pivots) {
    int rows = m, columns = n, lead = a.lead, info = 0;
    enter();
    if (dtype == CORELANE_FLOAT32)
        sgetrf_(&rows, &columns, a.data, &lead, pivots, &info);
    else
        dgetrf_(&rows, &columns, a.data, &lead, pivots, &info);
    leave();
    CHECK(info >= 0);
}

corelane_status blas_check_room(int thread_count, corelane_error *err) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return CORELANE_OK;
    size_t bytes = (size_t)thread_count * BUFFER_BYTES;
    void *trial = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (trial == MAP_FAILED)
        return fail(err, CORELANE_NO_MEMORY,
                    "the BLAS library needs %s of address space, more than `ulimit -v` (%s) leaves",
                    bytes_text(bytes).text, bytes_text(limit.rlim_cur).text);
    munmap(trial, bytes);
    return CORELANE_OK;
}

/* The system needs a row exchange, and its solution (1, 2) is exact in floating point. */
static bool lapack_works(void) {
    if (blas_check_room(1, NULL) != CORELANE_OK)
        return false;
    double a[] = {1, 2, 3, 4}, b_exchanged[] = {10, 7};
    int32_t pivots[2] = {0};
    struct blas_matrix lu = {a, 2}, x = {b_exchanged, 2};
    blas_factor(CORELANE_FLOAT64, 2, 2, lu, pivots);
    blas_solve_triangle(CORELANE_FLOAT64, false, 2, 1, lu, x);
    blas_solve_triangle(CORELANE_FLOAT64, true, 2, 1, lu, x);
    return pivots[0] == 2 && pivots[1] == 2 && b_exchanged[0] == 1 && b_exchanged[1] == 2;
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

static int add_openmp_runtime(struct dl_phdr_info *object, size_t size, void *paths) {
    static const char *const prefixes[] = {"libgomp", "libomp", "libiomp"};
    (void)size;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(basename(object->dlpi_name), prefixes[i], strlen(prefixes[i])) == 0)
            json_array_append_new(paths, resolved_path(object->dlpi_name));
    return 0;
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
            json_string("OpenBLAS is the serial build, which is not safe to call from several "
                        "threads, so large products and solves use one thread of each worker; "
                        "install its pthread build (libopenblas0-pthread on Debian)"));
    if (has_avx2 && member_is(report, "kernel", "Prescott"))
        json_array_append_new(
            warnings, json_string("OpenBLAS runs its SSE3 kernel (Prescott) on a processor with "
                                  "AVX2, so large products and solves are slow; upgrade it to "
                                  "0.3.25 or later, or set OPENBLAS_CORETYPE=Haswell"));
}

json_t *blas_start(int thread_count, json_t *warnings) {
    void (*set_threads)(int) = (void (*)(int))dlsym(RTLD_DEFAULT, "openblas_set_num_threads");
    if (set_threads)
        set_threads(1);
    const char *threading = ask_threading();
    library.needs_lock = strcmp(threading, "serial") == 0;

    const char *path = file_providing("cblas_sgemm"), *config = ask_text("openblas_get_config");
    const char *name = config ? "OpenBLAS" : path ? basename(path) : NULL;
    char version[32];
    bool has_version = config && sscanf(config, "OpenBLAS %31s", version) == 1;
    json_t *runtimes = json_array();
    dl_iterate_phdr(add_openmp_runtime, runtimes);

    /* clang-format off */
    json_t *report = json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:o, s:s, s:b, s:o}",
        "name", text_or_unknown(name),
        "path", resolved_path(path),
        "lapack_path", resolved_path(file_providing("sgetrf_")),
        "version", text_or_unknown(has_version ? version : NULL),
        "kernel", text_or_unknown(ask_text("openblas_get_corename")),
        "config", text_or_unknown(config),
        "threading", threading,
        "lapack", lapack_works(),
        "openmp_runtimes", runtimes);
    /* clang-format on */
    blas_add_warnings(report, thread_count, isa_is_supported(ISA_AVX2), warnings);
    return report;
}

/* OpenBLAS as a program of its own would use it. */
#include "bench.h"

#include <err.h>

void sgemm_(const char *transpose_a, const char *transpose_b, const int *m, const int *n,
            const int *k, const float *alpha, const float *a, const int *lda, const float *b,
            const int *ldb, const float *beta, float *c, const int *ldc);
void sgesv_(const int *n, const int *columns, float *a, const int *lda, int *pivots, float *b,
            const int *ldb, int *info);
void dpotrf_(const char *triangle, const int *n, double *a, const int *lda, int *info, size_t);
__attribute__((weak)) void openblas_set_num_threads(int count);

static void threads_set(int64_t count) {
    if (!openblas_set_num_threads)
        errx(1, "this build's BLAS is not OpenBLAS");
    openblas_set_num_threads((int)count);
}

double plain_bmm(const float *a, const float *b, float *c, int64_t batch, int64_t n,
                 int64_t threads) {
    threads_set(threads);
    int side = (int)n;
    float one = 1, zero = 0;
    double start = now_seconds();
    /* By rows, A B is what B A is by columns. */
    for (int64_t at = 0; at < batch * n * n; at += n * n)
        sgemm_("N", "N", &side, &side, &side, &one, b + at, &side, a + at, &side, &zero, c + at,
               &side);
    return now_seconds() - start;
}

double plain_solve(float *a, float *b, int *pivots, int64_t n, int64_t columns, int64_t threads) {
    threads_set(threads);
    int side = (int)n, width = (int)columns, info;
    double start = now_seconds();
    sgesv_(&side, &width, a, &side, pivots, b, &side, &info);
    if (info != 0)
        errx(1, "sgesv failed with %d", info);
    return now_seconds() - start;
}

double plain_cholesky(double *a, int64_t n, int64_t threads) {
    threads_set(threads);
    int side = (int)n, info;
    double start = now_seconds();
    dpotrf_("L", &side, a, &side, &info, 1);
    if (info != 0)
        errx(1, "dpotrf failed with %d", info);
    return now_seconds() - start;
}

/* LIBXSMM's generated kernels, called as its own samples call them for a batch. */
#include "bench.h"

/* It is built only where LIBXSMM is installed, but the linter reads it everywhere. */
#if __has_include(<libxsmm.h>)
#include <err.h>
#include <libxsmm.h>

const char *xsmm_start(void) {
    libxsmm_finalize(); /* It would keep the kernels of the last target. */
    libxsmm_init();
    return libxsmm_get_target_arch();
}

double xsmm_bmm(const char *a, const char *b, char *c, int64_t batch, int64_t n,
                int64_t element_bytes, int64_t prefetches) {
    int side = (int)n, flags = LIBXSMM_GEMM_FLAG_BETA_0;
    libxsmm_descriptor_blob blob;
    libxsmm_xmmfunction kernel = libxsmm_xmmdispatch(libxsmm_gemm_descriptor_dinit(
        &blob, element_bytes == 4 ? LIBXSMM_GEMM_PRECISION_F32 : LIBXSMM_GEMM_PRECISION_F64, side,
        side, side, side, side, side, 1, 0, flags,
        prefetches ? LIBXSMM_GEMM_PREFETCH_AL2 : LIBXSMM_GEMM_PREFETCH_NONE));
    if (!kernel.xmm)
        errx(1, "LIBXSMM has no kernel for a side of %d", side);
    int64_t step = n * n * element_bytes;
    double start = now_seconds();
    /* By rows, A B is what B A is by columns. The last three are the next matrices. */
    for (int64_t at = 0, next = step; at < batch * step; at = next, next += step)
        kernel.xmm(b + at, a + at, c + at, b + next, a + next, c + next);
    return now_seconds() - start;
}
#endif

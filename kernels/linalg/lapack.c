#include "kernels/linalg/lapack.h"

#include "kernels/linalg/blas.h"

/* Fortran takes everything by address, and then the length of each text. */
typedef const int *length;
typedef const char *letter;
typedef void potrf_fn(letter, length, void *, length, int *, size_t);
typedef void syrk_fn(letter, letter, length, length, const void *, const void *, length,
                     const void *, void *, length, size_t, size_t);
typedef void trsm_fn(letter, letter, letter, letter, length, length, const void *, const void *,
                     length, void *, length, size_t, size_t, size_t, size_t);
typedef void syevd_fn(letter, letter, length, void *, length, void *, void *, length, int *, length,
                      int *, size_t, size_t);
typedef void gesdd_fn(letter, length, length, void *, length, void *, void *, length, void *,
                      length, void *, length, int *, int *, size_t);
potrf_fn spotrf_, dpotrf_;
syrk_fn ssyrk_, dsyrk_;
trsm_fn strsm_, dtrsm_;
syevd_fn ssyevd_, dsyevd_;
gesdd_fn sgesdd_, dgesdd_;

/* These three use `dtype`. */
#define CALL(name, ...)                                                                            \
    (blas_enter(), (dtype == CORELANE_FLOAT32 ? s##name##_ : d##name##_)(__VA_ARGS__), blas_leave())
#define REAL(value) ((const void *[]){&(float){value}, &(double){value}}[dtype == CORELANE_FLOAT64])
#define MATRIX(x) (x).data, INT((x).row / real_bytes(dtype))
#define INT(value) (&(int){(int)(value)})

#define BLOCK_LENGTH 64 /* at least that of the library's blocked reductions */

bool lapack_cholesky(corelane_dtype dtype, int64_t n, struct matrices a) {
    int info = 0;
    CALL(potrf, "U", INT(n), MATRIX(a), &info, 1);
    return info == 0;
}

void lapack_subtract_square(corelane_dtype dtype, int64_t n, int64_t k, struct matrices a,
                            struct matrices c) {
    CALL(syrk, "U", "T", INT(n), INT(k), REAL(-1), MATRIX(a), REAL(1), MATRIX(c), 1, 1);
}

void lapack_divide_left(corelane_dtype dtype, int64_t rows, int64_t columns, struct matrices t,
                        bool is_upper, struct matrices x) {
    CALL(trsm, "R", is_upper ? "L" : "U", "N", "N", INT(columns), INT(rows), REAL(1), MATRIX(t),
         MATRIX(x), 1, 1, 1, 1);
}

void lapack_divide_right(corelane_dtype dtype, int64_t rows, int64_t columns, struct matrices t,
                         struct matrices x) {
    CALL(trsm, "L", "U", "T", "N", INT(columns), INT(rows), REAL(1), MATRIX(t), MATRIX(x), 1, 1, 1,
         1);
}

/* `work` starts with the routine's integers. */
static int64_t eigh_integers(int64_t n) {
    return (int64_t)round_up(3 + 5 * n, 16);
}

static int64_t svd_integers(int64_t m, int64_t n) {
    return (int64_t)round_up(8 * min_i64(m, n), 16);
}

int64_t lapack_eigh_work(int64_t n, bool has_vectors) {
    return eigh_integers(n) + 1 + (6 + BLOCK_LENGTH) * n + (has_vectors ? 2 * n * n : 0);
}

int64_t lapack_svd_work(int64_t m, int64_t n) {
    int64_t r = min_i64(m, n);
    return svd_integers(m, n) + 4 * r * r + (7 + 2 * BLOCK_LENGTH) * r + max_i64(m, n);
}

bool lapack_eigh(corelane_dtype dtype, int64_t n, struct matrices a, bool has_vectors, void *values,
                 void *work) {
    int64_t integers = eigh_integers(n);
    int info = 0;
    CALL(syevd, has_vectors ? "V" : "N", "U", INT(n), MATRIX(a), values,
         (char *)work + integers * real_bytes(dtype),
         INT(lapack_eigh_work(n, has_vectors) - integers), work, INT(integers), &info, 1, 1);
    return info == 0;
}

bool lapack_svd(corelane_dtype dtype, int64_t m, int64_t n, struct matrices a, struct matrices u,
                void *values, struct matrices vt, void *work) {
    int64_t integers = svd_integers(m, n);
    int info = 0;
    CALL(gesdd, "S", INT(n), INT(m), MATRIX(a), values, MATRIX(vt), MATRIX(u),
         (char *)work + integers * real_bytes(dtype), INT(lapack_svd_work(m, n) - integers), work,
         &info, 1);
    return info == 0;
}

#include "kernels/linalg/blas.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* OpenBLAS maps a little over 128 MiB for each thread that is inside it. */
#define BUFFER_BYTES ((size_t)130 << 20)

/* Every library has these symbols, but each gives its header another name. */
enum { ROW_MAJOR = 101, AS_STORED = 111, TRANSPOSED = 112 };
void cblas_sgemm(int, int, int, int, int, int, float, const float *, int, const float *, int, float,
                 float *, int);
void cblas_dgemm(int, int, int, int, int, int, double, const double *, int, const double *, int,
                 double, double *, int);
void cblas_sgemv(int, int, int, int, float, const float *, int, const float *, int, float, float *,
                 int);
void cblas_dgemv(int, int, int, int, double, const double *, int, const double *, int, double,
                 double *, int);

/* The library is one for the whole process, so what we know of it is too. */
static struct {
    pthread_mutex_t lock;
    bool needs_lock;
    int buffer_count; /* that it is known to have mapped */
} library = {.lock = PTHREAD_MUTEX_INITIALIZER};

void blas_init(bool is_serial) {
    void (*set_threads)(int) = (void (*)(int))dlsym(RTLD_DEFAULT, "openblas_set_num_threads");
    if (set_threads)
        set_threads(1);
    library.needs_lock = is_serial;
}

void blas_enter(void) {
    if (library.needs_lock)
        pthread_mutex_lock(&library.lock);
}

void blas_leave(void) {
    if (library.needs_lock)
        pthread_mutex_unlock(&library.lock);
}

/* A matrix in the library's terms. `lead` is 0 if there are none for it. */
struct operand {
    void *data;
    int form, lead;
};

static struct operand describe(corelane_dtype dtype, struct matrices x, int64_t rows,
                               int64_t columns) {
    int64_t size = real_bytes(dtype);
    int64_t row_lead = rows == 1 ? columns : x.row / size;
    int64_t column_lead = columns == 1 ? rows : x.column / size;
    if ((x.column == size || columns == 1) && row_lead >= columns && row_lead <= BLAS_MAX_LENGTH)
        return (struct operand){x.data, AS_STORED, row_lead};
    if ((x.row == size || rows == 1) && column_lead >= rows && column_lead <= BLAS_MAX_LENGTH)
        return (struct operand){x.data, TRANSPOSED, column_lead};
    return (struct operand){0};
}

static int alpha_of(const struct product *p) {
    return p->mode == PRODUCT_SUBTRACTS ? -1 : 1;
}

static int beta_of(const struct product *p) {
    return p->mode != PRODUCT_SETS;
}

bool blas_takes(corelane_dtype dtype, struct matrices x, int64_t rows, int64_t columns) {
    return describe(dtype, x, rows, columns).lead != 0;
}

/* y = alpha * a (m, k) * x + beta * y, for which gemm would first copy the whole of a. */
static void multiply_vector(const struct product *p, struct operand a, int64_t m, const void *x,
                            int x_step, int y_step) {
    bool as_stored = a.form == AS_STORED;
    int rows = as_stored ? m : p->k, columns = as_stored ? p->k : m;
    if (p->dtype == CORELANE_FLOAT32)
        cblas_sgemv(ROW_MAJOR, a.form, rows, columns, alpha_of(p), a.data, a.lead, x, x_step,
                    beta_of(p), (void *)p->c.data, y_step);
    else
        cblas_dgemv(ROW_MAJOR, a.form, rows, columns, alpha_of(p), a.data, a.lead, x, x_step,
                    beta_of(p), (void *)p->c.data, y_step);
}

void blas_multiply(const struct product *p) {
    struct operand a = describe(p->dtype, p->a, p->m, p->k);
    struct operand b = describe(p->dtype, p->b, p->k, p->n);
    struct operand c = describe(p->dtype, p->c, p->m, p->n);
    CHECK(p->count == 1 && a.lead && b.lead && c.lead && c.form == AS_STORED);
    /* Some releases scale by a beta of 0 in gemv, which would keep a NaN that c held before. */
    if (p->mode == PRODUCT_SETS && (p->m == 1 || p->n == 1))
        matrix_fill(p->dtype, p->c, p->m, p->n, 0);
    blas_enter();
    if (p->n == 1) {
        multiply_vector(p, a, p->m, b.data, b.form == AS_STORED ? b.lead : 1, c.lead);
    } else if (p->m == 1) {
        b.form = b.form == AS_STORED ? TRANSPOSED : AS_STORED;
        multiply_vector(p, b, p->n, a.data, a.form == AS_STORED ? 1 : a.lead, 1);
    } else if (p->dtype == CORELANE_FLOAT32) {
        cblas_sgemm(ROW_MAJOR, a.form, b.form, p->m, p->n, p->k, alpha_of(p), a.data, a.lead,
                    b.data, b.lead, beta_of(p), c.data, c.lead);
    } else {
        cblas_dgemm(ROW_MAJOR, a.form, b.form, p->m, p->n, p->k, alpha_of(p), a.data, a.lead,
                    b.data, b.lead, beta_of(p), c.data, c.lead);
    }
    blas_leave();
}

/* Has OpenBLAS map this many buffers, which it keeps for later calls. False for another library. */
static bool map_buffers(int count) {
    void *(*take)(int) = (void *(*)(int))dlsym(RTLD_DEFAULT, "blas_memory_alloc");
    void (*give)(void *) = (void (*)(void *))dlsym(RTLD_DEFAULT, "blas_memory_free");
    void **buffers = take && give ? calloc((size_t)count, sizeof *buffers) : NULL;
    if (!buffers)
        return false;
    for (int i = 0; i < count; i++)
        buffers[i] = take(0);
    for (int i = 0; i < count; i++)
        if (buffers[i])
            give(buffers[i]);
    free(buffers);
    return true;
}

/* Each limit counts other mappings: `ulimit -d` only those that can be written. */
static corelane_status try_mapping(size_t bytes, int resource, bool *is_limited,
                                   corelane_error *err) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return CORELANE_OK;
    *is_limited = true;
    void *trial = mmap(NULL, bytes, resource == RLIMIT_AS ? PROT_NONE : PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (trial == MAP_FAILED)
        return fail(err, CORELANE_NO_MEMORY,
                    "the BLAS library needs another %s, more than `ulimit -%c` (%s) leaves",
                    bytes_text(bytes).text, resource == RLIMIT_AS ? 'v' : 'd',
                    bytes_text(limit.rlim_cur).text);
    munmap(trial, bytes);
    return CORELANE_OK;
}

corelane_status blas_check_room(int thread_count, corelane_error *err) {
    if (thread_count <= library.buffer_count)
        return CORELANE_OK;
    size_t bytes = (size_t)(thread_count - library.buffer_count) * BUFFER_BYTES;
    bool is_limited = false;
    TRY(try_mapping(bytes, RLIMIT_AS, &is_limited, err));
    TRY(try_mapping(bytes, RLIMIT_DATA, &is_limited, err));
    /* Later the room may be gone, and a trial could not tell that the buffers are there. */
    if (is_limited && map_buffers(thread_count))
        library.buffer_count = thread_count;
    return CORELANE_OK;
}

/* Solves A (2, 3, 1, 4, 4) against B (2, 3, 1, 4, 6) from the program's own memory, many times
 * over, and prints the residual. */
#include <math.h>

#include "example.h"

static const char usage[] = "[WORKERS [THREADS [TIMES]]]";

enum { SYSTEMS = 2 * 3 * 1, N = 4, COLUMNS = 6 };

static corelane_tensor *wrap(double *values, int64_t columns) {
    corelane_view view;
    corelane_tensor *tensor;
    corelane_error err;
    int64_t shape[] = {2, 3, 1, N, columns};
    check(corelane_view_init(&view, values, CORELANE_FLOAT64, 5, shape, &err), &err);
    check(corelane_tensor_wrap(&view, &tensor, &err), &err);
    return tensor;
}

/* The Frobenius norm of A X - B. */
static double residual_of(const double *a, const double *x, const double *b) {
    double squares = 0;
    for (int row = 0; row < SYSTEMS * N; row++) {
        for (int column = 0; column < COLUMNS; column++) {
            double sum = -b[row * COLUMNS + column];
            for (int k = 0; k < N; k++)
                sum += a[row * N + k] * x[(row / N * N + k) * COLUMNS + column];
            squares += sum * sum;
        }
    }
    return sqrt(squares);
}

int main(int argc, char **argv) {
    int times = count_argument(argc, argv, 3, 10000, usage);
    corelane_pool *pool = open_pool(argc, argv, usage);

    double a[SYSTEMS * N * N], b[SYSTEMS * N * COLUMNS];
    for (int i = 0; i < SYSTEMS * N * N; i++)
        a[i] = sin(i * i + 1);
    for (int i = 0; i < SYSTEMS * N * COLUMNS; i++)
        b[i] = cos(i);
    corelane_tensor *inputs[] = {wrap(a, N), wrap(b, COLUMNS)};

    double start = now_seconds(), residual = NAN;
    for (int i = 0; i < times; i++) {
        corelane_job *job;
        corelane_error err;
        check(corelane_submit(pool, "solve", inputs, 2, NULL, 0, NULL, &job, &err), &err);
        corelane_tensor *x = take_result(job);
        residual = residual_of(a, corelane_tensor_data(x), b);
        corelane_tensor_release(x);
    }
    printf("%d solves, one at a time, %.0f a second, residual %.2g\n", times,
           times / (now_seconds() - start), residual);

    corelane_tensor_release(inputs[0]);
    corelane_tensor_release(inputs[1]);
    close_pool(pool, start);
    return residual < 1e-10 ? 0 : 1;
}

/* Multiplies two (100, 1000, 1000) float32 batches as one job, which the workers share. */
#include "example.h"

static const char usage[] = "[WORKERS [THREADS [BATCH [SIDE]]]]";

/* Small whole numbers, so that every sum is exact. */
static corelane_tensor *make_batch(corelane_pool *pool, int64_t batch, int64_t side, int period) {
    corelane_tensor *tensor;
    corelane_error err;
    int64_t shape[] = {batch, side, side};
    check(corelane_tensor_create(pool, CORELANE_FLOAT32, 3, shape, &tensor, &err), &err);
    float *values = corelane_tensor_data(tensor);
    for (int64_t i = 0; i < batch * side * side; i++)
        values[i] = (float)(i % period);
    return tensor;
}

int main(int argc, char **argv) {
    int64_t batch = count_argument(argc, argv, 3, 100, usage);
    int64_t side = count_argument(argc, argv, 4, 1000, usage);
    corelane_pool *pool = open_pool(argc, argv, usage);
    corelane_tensor *inputs[] = {make_batch(pool, batch, side, 7),
                                 make_batch(pool, batch, side, 11)};

    corelane_job *job;
    corelane_error err;
    double start = now_seconds();
    check(corelane_submit(pool, "bmm", inputs, 2, NULL, 0, NULL, &job, &err), &err);
    corelane_tensor *product = take_result(job);
    double seconds = now_seconds() - start;

    /* The first entry of each product, by hand. */
    const float *a = corelane_tensor_data(inputs[0]), *b = corelane_tensor_data(inputs[1]);
    const float *c = corelane_tensor_data(product);
    int wrong = 0;
    for (int64_t at = 0; at < batch * side * side; at += side * side) {
        float sum = 0;
        for (int64_t k = 0; k < side; k++)
            sum += a[at + k] * b[at + k * side];
        wrong += c[at] != sum;
    }
    printf("%d products in %.3f s, %.1f GFLOP/s, %d wrong\n", (int)batch, seconds,
           2e-9 * (double)(batch * side * side * side) / seconds, wrong);

    close_pool(pool, start);
    corelane_tensor_release(product);
    corelane_tensor_release(inputs[0]);
    corelane_tensor_release(inputs[1]);
    return wrong != 0;
}

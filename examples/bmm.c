/* Multiplies two (100, 1000, 1000) float32 batches as one job, which the workers share. */
#include "example.h"

static const char usage[] = "[WORKERS [THREADS [BATCH [SIDE]]]]";

/* Small whole numbers, so that every sum is exact. */
static corelane_tensor *make_batch(corelane_graph *graph, int64_t batch, int64_t side, int period) {
    int64_t shape[] = {batch, side, side};
    corelane_tensor *tensor = corelane_graph_tensor(graph, CORELANE_FLOAT32, 3, shape, NULL);
    float *values = corelane_tensor_data(tensor);
    for (int64_t i = 0; values && i < batch * side * side; i++)
        values[i] = (float)(i % period);
    return tensor;
}

int main(int argc, char **argv) {
    int64_t batch = count_argument(argc, argv, 3, 100, usage);
    int64_t side = count_argument(argc, argv, 4, 1000, usage);
    corelane_pool *pool = open_pool(argc, argv, usage);
    corelane_graph *graph = corelane_graph_create(pool);
    corelane_tensor *left = make_batch(graph, batch, side, 7);
    corelane_tensor *right = make_batch(graph, batch, side, 11);

    corelane_error err;
    double start = now_seconds();
    corelane_tensor *product = CORELANE_STEP(graph, "bmm", {left, right});
    check(corelane_graph_wait(graph, -1, &err), &err);
    double seconds = now_seconds() - start;

    /* The first entry of each product, by hand. */
    const float *a = corelane_tensor_data(left), *b = corelane_tensor_data(right);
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

    corelane_graph_release(graph);
    close_pool(pool, start);
    return wrong != 0;
}

/* Zooms a (1, 200, 200, 200) float64 volume by 1.5, 3,000 times, with every worker kept busy. */
#include "example.h"

static const char usage[] = "[WORKERS [THREADS [TIMES [SIDE]]]]";

int main(int argc, char **argv) {
    int times = count_argument(argc, argv, 3, 3000, usage);
    int64_t side = count_argument(argc, argv, 4, 200, usage);
    corelane_pool *pool = open_pool(argc, argv, usage);
    corelane_error err;

    corelane_tensor *volume;
    int64_t shape[] = {1, side, side, side};
    check(corelane_tensor_create(pool, CORELANE_FLOAT64, 4, shape, &volume, &err), &err);
    double *voxels = corelane_tensor_data(volume);
    int64_t count = side * side * side;
    for (int64_t i = 0; i < count; i++)
        voxels[i] = (double)i;

    corelane_param params[] = {corelane_number("zoom", 1.5), corelane_text("mode", "nearest"),
                               corelane_bool("keep_size", false)};
    /* Releasing each result as it arrives lets the next job write into the same warm memory. */
    int ahead = corelane_pool_workers(pool) + 1, submitted = 0, wrong = 0;
    double start = now_seconds();
    for (int done = 0; done < times; done++) {
        corelane_job *job;
        for (; submitted < times && submitted < done + ahead; submitted++)
            check(corelane_submit(pool, "zoom", &volume, 1, params, 3, NULL, &job, &err), &err);
        check(corelane_pool_next(pool, -1, &job, &err), &err);
        corelane_tensor *zoomed = take_result(job);
        const float *values = corelane_tensor_data(zoomed); /* zoom gives float32, as in MONAI */
        wrong += values[corelane_view_count(corelane_tensor_view(zoomed)) - 1] !=
                 (float)voxels[count - 1];
        corelane_tensor_release(zoomed);
    }
    printf("%d zooms, %.1f a second, %d wrong\n", times, times / (now_seconds() - start), wrong);

    corelane_tensor_release(volume);
    close_pool(pool, start);
    return wrong != 0;
}

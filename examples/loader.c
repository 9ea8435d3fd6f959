/* Feeds a make-believe trainer with random patches of labelled scans, for three epochs. */
#include "example.h"

enum { EPOCHS = 3 };

static const char steps[] = "steps:\n"
                            "  - orientation: RAS\n"
                            "  - normalize_intensity: {}\n"
                            "  - spatial_pad: 32\n"
                            "  - rand_crop_by_pos_neg_label: {spatial_size: 32, num_samples: 4}\n"
                            "  - rand_flip: {prob: 0.5, spatial_axis: 0}\n";

static void append_scan(corelane_loader *loader, const char *image, const char *label) {
    corelane_named item[] = {{"image", NULL}, {"label", NULL}};
    corelane_error err;
    check(corelane_tensor_file(&image, 1, NULL, 0, &item[0].tensor, &err), &err);
    check(corelane_tensor_file(&label, 1, NULL, 0, &item[1].tensor, &err), &err);
    check(corelane_loader_append(loader, item, 2, &err), &err);
    corelane_tensor_release(item[0].tensor);
    corelane_tensor_release(item[1].tensor);
}

/* The workers wrote these rows in place, and go on with the next batches meanwhile. */
static double mean_intensity(corelane_batch *batch) {
    corelane_tensor *images;
    corelane_error err;
    check(corelane_batch_tensor(batch, "image", &images, &err), &err);
    const float *voxels = corelane_tensor_data(images);
    int64_t count = corelane_view_count(corelane_tensor_view(images));
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += voxels[i];
    corelane_tensor_release(images);
    return sum / (double)count;
}

static void run_epoch(corelane_loader *loader, int epoch) {
    size_t patches = 0;
    double sum = 0, start = now_seconds();
    corelane_batch *batch;
    corelane_error err;
    corelane_status status;
    while ((status = corelane_loader_next(loader, -1, &batch, &err)) != CORELANE_EMPTY) {
        check(status, &err);
        patches += corelane_batch_row_count(batch);
        sum += mean_intensity(batch) * (double)corelane_batch_row_count(batch);
        corelane_batch_release(batch);
    }
    printf("epoch %d: %zu patches of mean %.3f in %.1f ms\n", epoch, patches, sum / (double)patches,
           (now_seconds() - start) * 1e3);
}

int main(int argc, char **argv) {
    if (argc < 3 || argc % 2 == 0) {
        fprintf(stderr, "usage: %s IMAGE LABEL [IMAGE LABEL]...\n", argv[0]);
        return 2;
    }
    corelane_pool_options pool_options = {.size = sizeof pool_options, .spare_cores = 1};
    corelane_loader_options options = {
        .size = sizeof options, .batch_size = 2, .shuffle = true, .cache_in_memory = true};
    corelane_pool *pool;
    corelane_pipeline *pipeline;
    corelane_loader *loader;
    corelane_error err;
    check(corelane_pool_open(&pool_options, &pool, &err), &err);
    check(corelane_pipeline_parse(steps, "steps", &pipeline, &err), &err);
    check(corelane_loader_open(pool, pipeline, &options, &loader, &err), &err);
    corelane_pipeline_release(pipeline);
    for (int i = 1; i < argc; i += 2)
        append_scan(loader, argv[i], argv[i + 1]);

    for (int epoch = 0; epoch < EPOCHS; epoch++)
        run_epoch(loader, epoch);

    char *stats;
    check(corelane_loader_stats(loader, &stats, &err), &err);
    puts(stats);
    corelane_free(stats);
    corelane_loader_close(loader);
    corelane_pool_close(pool);
    return 0;
}

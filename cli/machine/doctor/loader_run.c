#include "loader_run.h"

#include <stdlib.h>

#include "command.h"
#include "machine/samples.h"
#include "output.h"
#include "pool.h"
#include "text.h"

enum { SCANS = 4, SCAN_SIDE = 64, BATCH_SIZE = 2, STEPS = 30, WARM_STEPS = 10 };

static const char *const keys[] = {"image", "label"};
static const char pipeline_text[] =
    "steps:\n"
    "  - scale_intensity_range: {a_min: -175, a_max: 250, b_min: 0, b_max: 1, clip: true}\n"
    "  - rand_zoom: {prob: 1, min_zoom: 0.9, max_zoom: 1.1, mode: linear}\n"
    "  - rand_spatial_crop: {roi_size: [48, 48, 48]}\n"
    "  - rand_flip: {prob: 0.5, spatial_axis: 0}\n";

static char *scan_path(const char *folder, int scan, const char *key) {
    return text_format("%s/%s_%d.nii.gz", folder, key, scan);
}

/* A ball, with enough noise in the image that inflating it costs what a real scan's does. */
static void draw_scan(int16_t *voxels, int scan, bool is_label) {
    for (int i = 0; i < SCAN_SIDE * SCAN_SIDE * SCAN_SIDE; i++) {
        int x = i / SCAN_SIDE / SCAN_SIDE - SCAN_SIDE / 2;
        int y = i / SCAN_SIDE % SCAN_SIDE - SCAN_SIDE / 2, z = i % SCAN_SIDE - SCAN_SIDE / 2;
        bool is_inside = x * x + y * y + z * z < 300 + 50 * scan;
        int noise = (int)((uint64_t)i * (uint64_t)(i + scan) * UINT64_C(0x9e3779b97f4a7c15) >> 58);
        voxels[i] = (int16_t)(is_label ? is_inside : 200 * is_inside - 100 + noise);
    }
}

int loader_write_scans(corelane_pool *pool, const char *folder) {
    const int64_t shape[] = {1, SCAN_SIDE, SCAN_SIDE, SCAN_SIDE};
    corelane_error err;
    corelane_tensor *tensor;
    corelane_status status = corelane_tensor_create(pool, CORELANE_INT16, 4, shape, &tensor, &err);
    for (int i = 0; status == CORELANE_OK && i < 2 * SCANS; i++) {
        char *path = scan_path(folder, i / 2, keys[i % 2]);
        draw_scan(corelane_tensor_data(tensor), i / 2, i % 2);
        status = corelane_tensor_save(pool, tensor, path, &err);
        free(path);
    }
    corelane_tensor_release(tensor);
    return status == CORELANE_OK ? EXIT_DONE : print_failure(&err);
}

static corelane_status append_scan(corelane_loader *loader, const char *folder, int scan,
                                   corelane_error *err) {
    corelane_named item[] = {{keys[0]}, {keys[1]}};
    corelane_status status = CORELANE_OK;
    for (size_t i = 0; status == CORELANE_OK && i < COUNT_OF(item); i++) {
        char *path = scan_path(folder, scan, keys[i]);
        status = corelane_tensor_file((const char *const *)&path, 1, NULL, 0, &item[i].tensor, err);
        free(path);
    }
    if (status == CORELANE_OK)
        status = corelane_loader_append(loader, item, COUNT_OF(item), err);
    corelane_tensor_release(item[0].tensor);
    corelane_tensor_release(item[1].tensor);
    return status;
}

static corelane_status open_loader(corelane_pool *pool, const char *folder,
                                   corelane_loader **loader, corelane_error *err) {
    /* Twice the items that are needed, so that the last step still has work going on behind it. */
    const int item_count = 2 * STEPS * BATCH_SIZE;
    corelane_loader_options options = {
        .size = sizeof options, .batch_size = BATCH_SIZE, .world_size = 1};
    corelane_pipeline *pipeline;
    corelane_status status = corelane_pipeline_parse(pipeline_text, "doctor", &pipeline, err);
    if (status == CORELANE_OK)
        status = corelane_loader_open(pool, pipeline, &options, loader, err);
    corelane_pipeline_release(pipeline);
    for (int i = 0; status == CORELANE_OK && i < item_count; i++)
        status = append_scan(*loader, folder, i % SCANS, err);
    return status;
}

static int take_batch(corelane_loader *loader) {
    while (!is_interrupted()) {
        corelane_batch *batch;
        corelane_error err;
        corelane_status status = corelane_loader_next(loader, WAIT_SLICE_MS, &batch, &err);
        corelane_batch_release(batch);
        if (status != CORELANE_AGAIN)
            return status == CORELANE_OK ? EXIT_DONE : print_failure(&err);
    }
    return EXIT_INTERRUPTED;
}

int loader_time_run(const corelane_pool_options *options, const char *folder, json_t *timings) {
    corelane_pool_options own = *options;
    own.socket_path = "";
    corelane_pool *pool = NULL;
    corelane_loader *loader = NULL;
    corelane_error err;
    double start = now_seconds(), ends[STEPS] = {0};
    int status = pool_open(&own, &pool);
    if (status == EXIT_DONE && open_loader(pool, folder, &loader, &err) != CORELANE_OK)
        status = print_failure(&err);
    for (int step = 0; status == EXIT_DONE && step < STEPS; step++) {
        status = take_batch(loader);
        ends[step] = now_seconds() - start;
    }
    corelane_loader_close(loader);
    pool_close(pool);
    samples_add(timings, "loader_first_step", ends[0]);
    samples_add(timings, "loader_steady_step",
                (ends[STEPS - 1] - ends[WARM_STEPS - 1]) / (STEPS - WARM_STEPS));
    samples_add(timings, "loader_mean_step", ends[STEPS - 1] / STEPS);
    return status;
}

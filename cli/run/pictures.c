#include "pictures.h"

#include <stdlib.h>
#include <string.h>

#include "member.h"
#include "output.h"
#include "outputs.h"
#include "path.h"
#include "pool.h"
#include "text.h"

enum { MAX_HEADERS_READ = 256 };

static bool has_only_spatial_steps(const struct batch *batch, corelane_pool *pool) {
    json_t *catalogue = pool_report(pool, CORELANE_REPORT_OPERATIONS);
    bool is_spatial = catalogue != NULL;
    for (size_t i = 0; is_spatial && i < json_array_size(catalogue); i++) {
        const json_t *operation = json_array_get(catalogue, i);
        is_spatial = strcmp(member_text(operation, "kind"), "spatial") == 0 ||
                     !work_has_step(&batch->work, member_text(operation, "name"));
    }
    json_decref(catalogue);
    return is_spatial;
}

/* 0 if the sample lacks the key, or cannot be read. */
static corelane_dtype stored_dtype(const struct batch *batch, corelane_pool *pool, size_t sample,
                                   const char *key) {
    corelane_job *job = NULL;
    corelane_tensor *tensor = NULL;
    corelane_error err;
    corelane_dtype dtype = 0;
    if (work_plan(&batch->work, NULL, sample, pool, &job, &err) &&
        corelane_job_output(job, key, &tensor, &err) == CORELANE_OK)
        dtype = corelane_tensor_view(tensor)->dtype;
    corelane_tensor_release(tensor);
    corelane_job_release(job);
    return dtype;
}

/* The type that the key's files have throughout the dataset, or 0 if they differ. */
static corelane_dtype common_dtype(const struct batch *batch, corelane_pool *pool, size_t first,
                                   const char *key) {
    size_t count = batch->work.dataset.sample_count, stride = 1 + count / MAX_HEADERS_READ;
    corelane_dtype common = stored_dtype(batch, pool, first, key);
    for (size_t sample = first + 1; common && sample < count; sample += stride) {
        corelane_dtype dtype = stored_dtype(batch, pool, sample, key);
        common = dtype && dtype != common ? 0 : common;
    }
    return common;
}

/* A cast keeps the numbers. That shows the same picture only if they are still the input's, and in
 * the input's own type. Otherwise it would give a white or a black one. */
static char *advise_step(const struct batch *batch, corelane_pool *pool, size_t sample,
                         const struct result_key *key, const char *path) {
    if (!key->is_image)
        return text_format("`cast: {dtype: uint16, keys: [%s]}`", key->name);
    corelane_dtype dtype =
        has_only_spatial_steps(batch, pool) ? common_dtype(batch, pool, sample, key->name) : 0;
    bool is_png = strcasecmp(path_suffix(path), ".png") == 0;
    char *keys = batch->key_count > 1 ? text_format(", keys: [%s]", key->name) : text_copy(""),
         *step;
    if (dtype != CORELANE_UINT8 && !(dtype == CORELANE_UINT16 && is_png))
        step = text_format("`scale_intensity_range_percentiles: {lower: 0, upper: 100, b_min: 0, "
                           "b_max: 255, dtype: uint8%s}`, which stretches each picture from black "
                           "to white",
                           keys);
    else if (*keys)
        step = text_format("`cast: {dtype: %s%s}`", corelane_dtype_name(dtype), keys);
    else
        step = text_format("`cast: %s`", corelane_dtype_name(dtype));
    free(keys);
    return step;
}

int pictures_check(const struct batch *batch, corelane_pool *pool, size_t sample) {
    struct sample_outputs outputs = outputs_for_patches(batch, sample, 0);
    int status = EXIT_DONE;
    for (size_t i = 0; status == EXIT_DONE && i < outputs.count; i++) {
        const struct sample_output *file = &outputs.files[i];
        const struct result_key *key = batch_find_key(batch, file->key);
        if (!path_is_picture(file->path) ||
            (key->dtype != CORELANE_FLOAT16 && key->dtype != CORELANE_FLOAT32 &&
             key->dtype != CORELANE_FLOAT64))
            continue;
        char *step = advise_step(batch, pool, sample, key, file->path);
        print_error("the pipeline gives '%s' as %s, which %s cannot hold; add --format npy, or end "
                    "the pipeline with the step %s",
                    key->name, corelane_dtype_name(key->dtype), file->path, step);
        free(step);
        status = EXIT_USAGE;
    }
    outputs_free(&outputs);
    return status;
}

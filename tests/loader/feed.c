#include "tests/loader/feed.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

corelane_error err;

const char TRAINING_STEPS[] = "steps:\n"
                              "  - orientation: LAS\n"
                              "  - spatial_pad: {spatial_size: [26, -1, -1], mode: edge}\n"
                              "  - rand_crop_by_pos_neg_label: {spatial_size: 12, num_samples: 2}\n"
                              "  - rand_flip: {prob: 0.5, spatial_axis: 2}\n"
                              "  - rand_rotate90: {prob: 0.5}\n"
                              "  - rand_shift_intensity: {offsets: 0.25, prob: 1}\n";

corelane_pool *pool_of(int workers, uint64_t memory_bytes) {
    corelane_pool_options options = {.size = sizeof options,
                                     .workers = workers,
                                     .threads_per_worker = 1,
                                     .memory_bytes = memory_bytes,
                                     .oversubscribe = true};
    corelane_pool *pool;
    assert_ok(corelane_pool_open(&options, &pool, &err));
    return pool;
}

static const char *item_file(const char *key, int index) {
    char name[32];
    snprintf(name, sizeof name, "%s_%d.nii", key, index);
    return temp_path(name);
}

const char *image_path(int index) {
    return item_file("image", index);
}

static void save(corelane_pool *pool, void *data, corelane_dtype dtype, const char *path) {
    static const double affine[16] = {2, 0, 0, 0.1, 0, 3, 0, 0.2, 0, 0, 4, 0.3, 0, 0, 0, 1};
    corelane_view view;
    corelane_tensor *tensor;
    assert_ok(corelane_view_init(&view, data, dtype, 4, (int64_t[]){1, SIDE, SIDE, SIDE}, &err));
    assert_ok(corelane_tensor_wrap(&view, &tensor, &err));
    assert_ok(corelane_tensor_set_affine(tensor, affine, &err));
    assert_ok(corelane_tensor_save(pool, tensor, path, &err));
    corelane_tensor_release(tensor);
}

void write_item(corelane_pool *pool, int index, float offset) {
    static float image[SIDE * SIDE * SIDE];
    static uint8_t label[SIDE * SIDE * SIDE];
    for (int place = 0; place < SIDE * SIDE * SIDE; place++) {
        image[place] = offset + (float)place;
        label[place] = place % 97 == index;
    }
    save(pool, image, CORELANE_FLOAT32, image_path(index));
    save(pool, label, CORELANE_UINT8, item_file("label", index));
}

static void append_item(corelane_loader *loader, int64_t index) {
    const char *image = image_path((int)index), *label = item_file("label", (int)index);
    corelane_named item[] = {{"image"}, {"label"}, {"number"}};
    corelane_view number;
    assert_ok(corelane_view_init(&number, &index, CORELANE_INT64, 0, NULL, &err));
    assert_ok(corelane_tensor_file(&image, 1, NULL, 0, &item[0].tensor, &err));
    assert_ok(corelane_tensor_file(&label, 1, NULL, 0, &item[1].tensor, &err));
    assert_ok(corelane_tensor_wrap(&number, &item[2].tensor, &err));
    assert_ok(corelane_loader_append(loader, item, 3, &err));
    for (int i = 0; i < 3; i++)
        corelane_tensor_release(item[i].tensor);
}

corelane_loader *loader_of(corelane_pool *pool, const char *steps, int item_count,
                           corelane_loader_options options) {
    corelane_pipeline *pipeline = NULL;
    corelane_loader *loader;
    if (steps)
        assert_ok(corelane_pipeline_parse(steps, "steps", &pipeline, &err));
    assert_ok(corelane_loader_open(pool, pipeline, &options, &loader, &err));
    corelane_pipeline_release(pipeline);
    for (int index = 0; index < item_count; index++)
        append_item(loader, index);
    return loader;
}

/* FNV-1a. */
static uint64_t mix(uint64_t digest, const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        digest = (digest ^ ((const uint8_t *)data)[i]) * 0x100000001b3;
    return digest;
}

uint64_t batch_digest(corelane_batch *batch) {
    uint64_t digest = 1;
    for (size_t i = 0; corelane_batch_key(batch, i); i++) {
        const char *key = corelane_batch_key(batch, i);
        corelane_tensor *tensor;
        assert_ok(corelane_batch_tensor(batch, key, &tensor, &err));
        const corelane_view *view = corelane_tensor_view(tensor);
        digest = mix(digest, view->data,
                     (size_t)corelane_view_count(view) * corelane_dtype_size(view->dtype));
        corelane_tensor_release(tensor);
        for (size_t index = 0; index < corelane_batch_row_count(batch); index++) {
            corelane_row row = {.size = sizeof row};
            assert_ok(corelane_batch_row(batch, key, index, &row, NULL, &err));
            digest = mix(digest, row.view.affine, sizeof row.view.affine);
            digest = mix(digest, row.original.affine, sizeof row.original.affine);
            digest = mix(digest, row.original.shape, sizeof row.original.shape);
        }
    }
    return digest;
}

static void record_rows(struct epoch *epoch, corelane_batch *batch) {
    for (size_t index = 0; index < corelane_batch_row_count(batch); index++) {
        corelane_row image = {.size = sizeof image}, number = image;
        assert_ok(corelane_batch_row(batch, "image", index, &image, NULL, &err));
        assert_ok(corelane_batch_row(batch, "number", index, &number, NULL, &err));
        assert_int_equal(*(const int64_t *)number.view.data, image.item);
        require(epoch->row_count < MAX_ROWS);
        epoch->items[epoch->row_count] = image.item;
        epoch->first_values[epoch->row_count++] = *(const float *)image.view.data;
    }
}

struct epoch take_some(corelane_loader *loader, int limit) {
    struct epoch epoch = {0};
    while (epoch.batch_count < limit) {
        corelane_batch *batch;
        corelane_status status = corelane_loader_next(loader, 30000, &batch, &err);
        if (status == CORELANE_EMPTY)
            break;
        assert_ok(status);
        epoch.digests[epoch.batch_count++] = batch_digest(batch);
        record_rows(&epoch, batch);
        corelane_batch_release(batch);
    }
    return epoch;
}

struct epoch take_epoch(corelane_loader *loader) {
    return take_some(loader, MAX_BATCHES);
}

void assert_same_batches(struct epoch actual, struct epoch expected) {
    require(expected.batch_count > 0);
    assert_int_equal(actual.batch_count, expected.batch_count);
    assert_memory_equal(actual.digests, expected.digests, sizeof actual.digests);
}

int64_t number_in(char *json, const char *path) {
    json_t *root = json_loads(json, 0, NULL), *at = root;
    for (const char *name = path; *name; name += *name == '.') {
        char member[32];
        size_t length = strcspn(name, ".");
        snprintf(member, sizeof member, "%.*s", (int)length, name);
        at = json_is_array(at) ? json_array_get(at, strtoul(member, NULL, 10))
                               : json_object_get(at, member);
        name += length;
    }
    if (!json_is_integer(at))
        fail_test("%s has no number %s", json, path);
    int64_t number = json_integer_value(at);
    json_decref(root);
    corelane_free(json);
    return number;
}

int64_t loader_number(corelane_loader *loader, const char *path) {
    char *json;
    assert_ok(corelane_loader_stats(loader, &json, &err));
    return number_in(json, path);
}

int64_t pool_number(corelane_pool *pool, const char *path) {
    char *json;
    assert_ok(corelane_pool_report(pool, CORELANE_REPORT_STATUS, &json, &err));
    return number_in(json, path);
}

int open_pool(void **state) {
    *state = pool_of(1, 0);
    for (int index = 0; index < FIXTURE_ITEMS; index++)
        write_item(*state, index, 0);
    return 0;
}

int close_pool(void **state) {
    corelane_pool_close(*state);
    return 0;
}

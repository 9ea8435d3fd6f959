/* Items that are out of the ordinary: pending outputs, very many keys, and folders that change. */
#include <stdio.h>
#include <string.h>

#include "tests/loader/feed.h"

#define LENGTH 3000 /* of an array that is too large to travel in a frame */

static corelane_tensor *filled(corelane_pool *pool, float value) {
    corelane_tensor *array;
    assert_ok(corelane_tensor_create(pool, CORELANE_FLOAT32, 4, (int64_t[]){1, 1, 1, LENGTH},
                                     &array, &err));
    for (int i = 0; i < LENGTH; i++)
        ((float *)corelane_tensor_data(array))[i] = value;
    return array;
}

static float last_value_of_next_batch(corelane_loader *loader) {
    corelane_batch *batch;
    corelane_tensor *images;
    assert_ok(corelane_loader_next(loader, -1, &batch, &err));
    assert_int_equal(corelane_batch_row_count(batch), 1);
    assert_ok(corelane_batch_tensor(batch, "image", &images, &err));
    float value = ((const float *)corelane_tensor_data(images))[LENGTH - 1];
    corelane_tensor_release(images);
    corelane_batch_release(batch);
    return value;
}

static void an_output_that_does_not_exist_yet_is_waited_for(void **state) {
    corelane_loader *loader = loader_of(*state, NULL, 0, OPTIONS());
    corelane_tensor *three = filled(*state, 3);
    corelane_graph *graph = corelane_graph_create(*state);
    corelane_named sum = {"image", CORELANE_STEP(graph, "add", {three, three})};
    assert_ok(corelane_loader_append(loader, &sum, 1, &err));
    corelane_named failed = {"image", CORELANE_STEP(graph, "no_such_step", {three})};
    assert_fails(corelane_loader_append(loader, &failed, 1, &err), CORELANE_INVALID,
                 "no_such_step");
    corelane_graph_release(graph);
    corelane_tensor_release(three);
    assert_int_equal(corelane_loader_length(loader), 1);
    assert_true(last_value_of_next_batch(loader) == 6);
    corelane_loader_close(loader);
}

/* The item has "image", and the keys with these numbers. */
static void append_keys(corelane_loader *loader, corelane_tensor *value, int first, int end) {
    char names[256][8];
    corelane_named item[256] = {{"image", value}};
    for (int i = first; i < end; i++) {
        snprintf(names[i], sizeof names[i], "k%d", i);
        item[1 + i - first] = (corelane_named){names[i], value};
    }
    assert_ok(corelane_loader_append(loader, item, (size_t)(1 + end - first), &err));
}

static void the_loader_goes_on_after_a_batch_with_too_many_keys(void **state) {
    corelane_loader *loader = loader_of(*state, "- copy_items: {keys: [image], names: copy}", 0,
                                        OPTIONS(.batch_size = 2));
    corelane_tensor *five = filled(*state, 5);
    append_keys(loader, five, 0, 128);
    append_keys(loader, five, 128, 255);
    append_keys(loader, five, 0, 0);
    corelane_tensor_release(five);
    corelane_batch *batch;
    assert_fails(corelane_loader_next(loader, -1, &batch, &err), CORELANE_INVALID,
                 "with item 1, a batch has more than 256 keys");
    assert_true(last_value_of_next_batch(loader) == 5);
    corelane_loader_close(loader);
}

static corelane_status save_filled(corelane_pool *pool, float value, const char *path) {
    corelane_tensor *array = filled(pool, value);
    corelane_status status = corelane_tensor_save(pool, array, path, &err);
    corelane_tensor_release(array);
    return status;
}

static void a_pushed_loader_sees_a_folder_that_changed_between_epochs(void **state) {
    const char *path = temp_path("changing.zarr");
    corelane_status status = save_filled(*state, 1, path);
    if (status != CORELANE_OK && strstr(err.message, "built without"))
        skip();
    assert_ok(status);
    corelane_loader *loader =
        loader_of(*state, NULL, 0, OPTIONS(.pushed = true, .cache_in_memory = true));
    corelane_named item = {"image"};
    assert_ok(corelane_tensor_file(&path, 1, NULL, 0, &item.tensor, &err));
    assert_ok(corelane_loader_append(loader, &item, 1, &err));
    corelane_tensor_release(item.tensor);
    assert_ok(corelane_loader_push(loader, &(corelane_pick){0}, 1, &err));
    assert_true(last_value_of_next_batch(loader) == 1);
    assert_ok(corelane_loader_push(loader, &(corelane_pick){0}, 1, &err)); /* never delivered */

    assert_ok(save_filled(*state, 2, path));
    corelane_loader_set_epoch(loader, 1);
    assert_ok(corelane_loader_push(loader, &(corelane_pick){0}, 1, &err));
    assert_true(last_value_of_next_batch(loader) == 2);
    corelane_loader_close(loader);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_loader_goes_on_after_a_batch_with_too_many_keys),
        cmocka_unit_test(a_pushed_loader_sees_a_folder_that_changed_between_epochs),
        cmocka_unit_test(an_output_that_does_not_exist_yet_is_waited_for),
    };
    return cmocka_run_group_tests(tests, open_pool, close_pool);
}

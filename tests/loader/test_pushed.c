/* Batches that the caller pushes, by their items' numbers or by value. */
#include "tests/loader/feed.h"

#define PUSHED OPTIONS(.pushed = true, .prefetch_batches = 2, .keep_types = true)
#define LENGTH 3000 /* of an array that is too large to travel in a frame */

static void pushed_batches_come_in_turn_until_their_end_is_pushed(void **state) {
    corelane_loader *loader = loader_of(*state, NULL, 4, PUSHED);
    corelane_batch *batch;
    assert_fails(corelane_loader_next(loader, -1, &batch, &err), CORELANE_INVALID, "push a batch");
    assert_int_equal(corelane_loader_wanted(loader), 2);
    assert_ok(corelane_loader_push(loader, (corelane_pick[]){{3}, {0}}, 2, &err));
    assert_fails(corelane_loader_push(loader, (corelane_pick[]){{1}, {4}}, 2, &err),
                 CORELANE_INVALID, "no item 4");
    assert_ok(corelane_loader_push(loader, &(corelane_pick){3}, 1, &err));
    assert_int_equal(corelane_loader_wanted(loader), 0);
    assert_int_equal(corelane_loader_waiting(loader), 2);
    assert_ok(corelane_loader_push(loader, NULL, 0, &err));
    assert_fails(corelane_loader_push(loader, &(corelane_pick){3}, 1, &err), CORELANE_INVALID,
                 "end has been pushed");
    struct epoch epoch = take_epoch(loader);
    assert_int_equal(epoch.batch_count, 2);
    assert_memory_equal(epoch.items, ((int64_t[]){3, 0, 3}), 3 * sizeof(int64_t));
    assert_int_equal(corelane_loader_epoch(loader), 1);
    assert_int_equal(corelane_loader_wanted(loader), 2);
    corelane_loader_close(loader);
}

static void push_filled(corelane_pool *pool, corelane_loader *loader, int16_t value) {
    corelane_tensor *array;
    assert_ok(corelane_tensor_create(pool, CORELANE_INT16, 4, (int64_t[]){1, 1, 1, LENGTH}, &array,
                                     &err));
    for (int i = 0; i < LENGTH; i++)
        ((int16_t *)corelane_tensor_data(array))[i] = value;
    corelane_named values[] = {{"image", array}, {"extra", array}};
    corelane_pick picks[] = {{70, values, 1}, {71, values, 2}};
    assert_ok(corelane_loader_push(loader, picks, 2, &err));
    corelane_tensor_release(array);
}

static void values_are_pushed_with_their_batch_and_not_cached(void **state) {
    corelane_loader_options options = PUSHED;
    options.cache_in_memory = true;
    corelane_loader *loader = loader_of(*state, NULL, 0, options);
    for (int16_t value = 1; value <= 3; value++) {
        push_filled(*state, loader, value);
        corelane_batch *batch;
        corelane_tensor *images;
        corelane_row row = {.size = sizeof row};
        assert_ok(corelane_loader_next(loader, -1, &batch, &err));
        assert_ok(corelane_batch_tensor(batch, "image", &images, &err));
        assert_int_equal(corelane_tensor_view(images)->dtype, CORELANE_INT16);
        assert_int_equal(((int16_t *)corelane_tensor_data(images))[2 * LENGTH - 1], value);
        assert_fails(corelane_batch_row(batch, "extra", 0, &row, NULL, &err), CORELANE_EMPTY,
                     "item 70 has no key 'extra'");
        assert_ok(corelane_batch_row(batch, "extra", 1, &row, NULL, &err));
        assert_int_equal(row.item, 71);
        corelane_tensor_release(images);
        corelane_batch_release(batch);
    }
    assert_int_equal(loader_number(loader, "cache.bytes"), 0);
    push_filled(*state, loader, 4); /* which closing releases */
    corelane_loader_close(loader);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pushed_batches_come_in_turn_until_their_end_is_pushed),
        cmocka_unit_test(values_are_pushed_with_their_batch_and_not_cached),
    };
    return cmocka_run_group_tests(tests, open_pool, close_pool);
}

/* A program that learns its rank after it has made its loader. */
#include <stdlib.h>

#include "tests/loader/feed.h"

#define SHUFFLED OPTIONS(.shuffle = true, .seed = 7)

static void a_rank_that_is_set_late_gives_that_ranks_batches(void **state) {
    corelane_pool *pool = *state;
    corelane_loader *late = loader_of(pool, TRAINING_STEPS, FIXTURE_ITEMS, SHUFFLED);
    corelane_loader *early =
        loader_of(pool, TRAINING_STEPS, FIXTURE_ITEMS,
                  OPTIONS(.shuffle = true, .seed = 7, .rank = 1, .world_size = 2));
    take_some(late, 1);
    assert_fails(corelane_loader_set_rank(late, 2, 2, &err), CORELANE_INVALID, "no rank 2");
    assert_int_equal(corelane_loader_length(late), FIXTURE_ITEMS);
    assert_ok(corelane_loader_set_rank(late, 1, 2, &err));
    assert_same_batches(take_some(late, 1), take_some(early, 1));
    assert_ok(corelane_loader_set_rank(late, 1, 2, &err)); /* which changes nothing */
    assert_same_batches(take_epoch(late), take_epoch(early));
    corelane_loader_close(late);
    corelane_loader_close(early);
}

static void a_strided_item_is_copied_out_of_a_closed_pool(void **state) {
    corelane_pool *first = pool_of(1, 0);
    corelane_tensor *whole, *odd;
    assert_ok(corelane_tensor_create(first, CORELANE_INT32, 1, (int64_t[]){4000}, &whole, &err));
    int32_t *values = corelane_tensor_data(whole);
    for (int i = 0; i < 4000; i++)
        values[i] = i;
    corelane_view view = *corelane_tensor_view(whole);
    view.data = values + 1;
    view.shape[0] /= 2;
    view.strides[0] *= 2;
    assert_ok(corelane_tensor_alias(whole, &view, &odd, &err));
    corelane_loader *from = loader_of(first, NULL, 0, OPTIONS());
    corelane_loader *to = loader_of(*state, NULL, 0, OPTIONS());
    assert_ok(corelane_loader_append(from, &(corelane_named){"odd", odd}, 1, &err));
    corelane_tensor_release(odd);
    corelane_tensor_release(whole);
    corelane_pool_close(first);

    assert_ok(corelane_loader_copy_items(to, from, &err));
    assert_fails(corelane_loader_copy_items(to, from, &err), CORELANE_INVALID, "only a new loader");
    corelane_loader_close(from);
    corelane_batch *batch;
    assert_ok(corelane_loader_next(to, -1, &batch, &err));
    assert_ok(corelane_batch_tensor(batch, "odd", &odd, &err));
    values = corelane_tensor_data(odd);
    for (int i = 0; i < 2000; i++)
        assert_int_equal(values[i], 2 * i + 1);
    corelane_tensor_release(odd);
    corelane_batch_release(batch);
    corelane_loader_close(to);
}

static void a_pool_takes_the_share_of_the_rank_that_the_program_knows(void **state) {
    (void)state;
    corelane_rank rank = {sizeof rank, .rank = 5, .world_size = 8};
    setenv("LOCAL_RANK", "1", 1);
    setenv("NODE_RANK", "2", 1);
    assert_ok(corelane_rank_find(&rank, &err));
    unsetenv("LOCAL_RANK");
    unsetenv("NODE_RANK");
    assert_int_equal(rank.local_rank, 1);
    assert_int_equal(rank.local_world_size, 2);
    corelane_pool_options options = {.size = sizeof options, .rank = &rank};
    char *plan;
    assert_ok(corelane_plan(&options, NULL, &plan, &err));
    assert_int_equal(number_in(plan, "share.index"), 1);
    rank.local_rank = 2;
    assert_fails(corelane_plan(&options, NULL, &plan, &err), CORELANE_INVALID, "no local rank 2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rank_that_is_set_late_gives_that_ranks_batches),
        cmocka_unit_test(a_strided_item_is_copied_out_of_a_closed_pool),
        cmocka_unit_test(a_pool_takes_the_share_of_the_rank_that_the_program_knows),
    };
    return cmocka_run_group_tests(tests, open_pool, close_pool);
}

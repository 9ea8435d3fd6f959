/* Order, draws, ranks, failures and resuming. */
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/loader/feed.h"

#define ITEMS 10
#define SHUFFLED OPTIONS(.batch_size = 2, .shuffle = true, .seed = 7)

static corelane_pool *pool;

static struct epoch epoch_of(corelane_pool *on, const char *steps, corelane_loader_options options,
                             uint64_t number) {
    corelane_loader *loader = loader_of(on, steps, ITEMS, options);
    corelane_loader_set_epoch(loader, number);
    struct epoch epoch = take_epoch(loader);
    assert_int_equal(epoch.batch_count, corelane_loader_length(loader));
    corelane_loader_close(loader);
    return epoch;
}

static unsigned item_bits(struct epoch epoch) {
    unsigned bits = 0;
    for (int row = 0; row < epoch.row_count; row++)
        bits |= 1u << epoch.items[row];
    return bits;
}

static void batches_are_the_same_for_1_2_and_8_workers(void **state) {
    (void)state;
    struct epoch expected = epoch_of(pool, TRAINING_STEPS, SHUFFLED, 3);
    assert_int_equal(expected.row_count, 2 * ITEMS);
    for (int workers = 1; workers <= 8; workers *= 8) {
        corelane_pool *other = pool_of(workers, 0);
        assert_same_batches(epoch_of(other, TRAINING_STEPS, SHUFFLED, 3), expected);
        corelane_pool_close(other);
    }
}

static void draws_differ_across_samples_epochs_and_steps(void **state) {
    (void)state;
    /* If both steps drew alike, the second would undo the first. */
    const char steps[] = "steps: [rand_flip: 0.5, rand_flip: 0.5, "
                         "rand_shift_intensity: {offsets: [0.1, 0.9], prob: 1}]";
    float shifts[2 * ITEMS];
    int flipped = 0;
    for (int i = 0; i < 2 * ITEMS; i += ITEMS) {
        struct epoch epoch = epoch_of(pool, steps, OPTIONS(.batch_size = ITEMS), (uint64_t)i);
        for (int row = 0; row < ITEMS; row++) {
            flipped += epoch.first_values[row] > 1;
            shifts[i + row] = fmodf(epoch.first_values[row], 1);
        }
    }
    assert_in_range(flipped, 3, 17);
    for (int i = 0; i < 2 * ITEMS; i++)
        for (int j = 0; j < i; j++)
            require(shifts[i] != shifts[j]);
}

static void an_image_and_its_label_share_each_spatial_draw(void **state) {
    (void)state;
    corelane_loader *loader = loader_of(pool, TRAINING_STEPS, ITEMS, OPTIONS(.batch_size = ITEMS));
    corelane_batch *batch;
    assert_ok(corelane_loader_next(loader, -1, &batch, &err));
    corelane_loader_close(loader);
    for (size_t index = 0; index < 2 * (size_t)ITEMS; index++) {
        corelane_row image = {.size = sizeof image}, label = image;
        assert_ok(corelane_batch_row(batch, "image", index, &image, NULL, &err));
        assert_ok(corelane_batch_row(batch, "label", index, &label, NULL, &err));
        assert_string_equal(image.path, image_path((int)index / 2));
        assert_int_equal(image.patch, index % 2);
        for (int i = 0; i < 12 * 12 * 12; i++)
            assert_int_equal(((uint8_t *)label.view.data)[i],
                             lrintf(((float *)image.view.data)[i]) % 97 == image.item);
    }
    corelane_batch_release(batch);
}

static void workers_write_into_the_batch_which_stays_as_it_is_while_held(void **state) {
    (void)state;
    corelane_loader *loader = loader_of(pool, TRAINING_STEPS, ITEMS, SHUFFLED);
    corelane_batch *batch;
    corelane_tensor *images;
    corelane_row row = {.size = sizeof row};
    static float copy[4][12 * 12 * 12];
    assert_ok(corelane_loader_next(loader, -1, &batch, &err));
    assert_ok(corelane_batch_tensor(batch, "image", &images, &err));
    assert_ok(corelane_batch_row(batch, "image", 3, &row, NULL, &err));
    assert_ptr_equal(row.view.data, (char *)corelane_tensor_data(images) + 3 * sizeof *copy);
    memcpy(copy, corelane_tensor_data(images), sizeof copy);
    corelane_batch_release(batch);
    for (int epoch = 0; epoch < 3; epoch++)
        take_epoch(loader);
    corelane_loader_close(loader);
    assert_memory_equal(corelane_tensor_data(images), copy, sizeof copy);
    corelane_tensor_release(images);
}

static void every_order_of_three_items_is_equally_likely(void **state) {
    (void)state;
    const char steps[] = "steps: [center_spatial_crop: 1]";
    corelane_loader *loader = loader_of(pool, steps, 3, OPTIONS(.batch_size = 3, .shuffle = true));
    int counts[3][3] = {{0}};
    for (int i = 0; i < 600; i++) {
        struct epoch epoch = take_epoch(loader);
        assert_int_equal(item_bits(epoch), 7);
        counts[epoch.items[0]][epoch.items[1]]++;
    }
    corelane_loader_close(loader);
    double chi_squared = 0;
    for (int first = 0; first < 3; first++)
        for (int second = 0; second < 3; second++)
            chi_squared += first != second ? pow(counts[first][second] - 100, 2) / 100 : 0;
    require(chi_squared < 20.5); /* the 99.9th percentile for 5 degrees of freedom */
}

static void killing_a_worker_in_mid_epoch_changes_no_batch(void **state) {
    (void)state;
    struct epoch expected = epoch_of(pool, TRAINING_STEPS, SHUFFLED, 0), actual = {0};
    corelane_pool *victim = pool_of(1, 0);
    corelane_loader_options options = SHUFFLED;
    options.cache_in_memory = true;
    corelane_loader *loader = loader_of(victim, TRAINING_STEPS, ITEMS, options);
    pid_t worker = (pid_t)pool_number(victim, "workers.0.pid");
    for (corelane_batch *batch; actual.batch_count < expected.batch_count;) {
        /* A stopped worker is sure to hold a job when it dies. */
        if (actual.batch_count == 1 && worker)
            kill(worker, SIGSTOP);
        corelane_status status = corelane_loader_next(loader, 100, &batch, &err);
        if (status == CORELANE_OK) {
            actual.digests[actual.batch_count++] = batch_digest(batch);
            corelane_batch_release(batch);
        } else if (status != CORELANE_AGAIN) {
            assert_ok(status);
        } else if (actual.batch_count > 0 && worker) {
            kill(worker, SIGKILL);
            worker = 0;
        }
    }
    assert_int_equal(worker, 0);
    assert_same_batches(actual, expected);
    corelane_loader_close(loader);
    corelane_pool_close(victim);
}

static void a_restored_loader_yields_exactly_the_rest(void **state) {
    (void)state;
    struct epoch second = epoch_of(pool, TRAINING_STEPS, SHUFFLED, 2);
    struct epoch third = epoch_of(pool, TRAINING_STEPS, SHUFFLED, 3);
    corelane_pool *other = pool_of(3, 0);
    for (int taken = 0; taken <= 5; taken++) {
        corelane_loader *loader = loader_of(pool, TRAINING_STEPS, ITEMS, SHUFFLED);
        take_epoch(loader);
        take_epoch(loader);
        take_some(loader, taken);
        char *saved;
        assert_ok(corelane_loader_state(loader, &saved, &err));
        corelane_loader_close(loader);

        loader = loader_of(other, TRAINING_STEPS, ITEMS, OPTIONS(.batch_size = 2, .shuffle = true));
        take_some(loader, taken % 2);
        assert_ok(corelane_loader_restore(loader, saved, &err));
        corelane_loader_set_epoch(loader, 2);
        struct epoch rest = take_epoch(loader);
        assert_int_equal(rest.batch_count, 5 - taken);
        assert_memory_equal(rest.digests, second.digests + taken, 5 * sizeof *rest.digests);
        assert_same_batches(take_epoch(loader), third);
        corelane_loader_close(loader);
        corelane_free(saved);
    }
    corelane_pool_close(other);
}

static void a_state_is_refused_by_other_items_or_batching(void **state) {
    (void)state;
    corelane_loader *loaders[] = {
        loader_of(pool, NULL, ITEMS, SHUFFLED), loader_of(pool, NULL, ITEMS - 1, SHUFFLED),
        loader_of(pool, NULL, ITEMS, OPTIONS(.batch_size = 3, .shuffle = true))};
    char *saved;
    assert_ok(corelane_loader_state(loaders[0], &saved, &err));
    assert_fails(corelane_loader_restore(loaders[1], saved, &err), CORELANE_INVALID, "10, not 9");
    assert_fails(corelane_loader_restore(loaders[2], saved, &err), CORELANE_INVALID,
                 "batch_size 2");
    assert_fails(corelane_loader_restore(loaders[0], "{\"version\": 2}", &err), CORELANE_INVALID,
                 "later");
    saved[strlen(saved) / 2] = '\0';
    assert_fails(corelane_loader_restore(loaders[0], saved, &err), CORELANE_INVALID,
                 "not the state");
    corelane_free(saved);
    for (int i = 0; i < 3; i++)
        corelane_loader_close(loaders[i]);
}

/* The items that an unordered loader delivers while a worker is stopped, and its state then. */
static unsigned take_around_stopped_worker(const char *pid_path, char **saved) {
    corelane_pool *own = pool_of(2, 0);
    corelane_loader *loader = loader_of(own, NULL, ITEMS, OPTIONS(.unordered = true));
    pid_t worker = (pid_t)pool_number(own, pid_path);
    unsigned seen = item_bits(take_some(loader, 1));
    kill(worker, SIGSTOP);
    for (corelane_batch *batch; corelane_loader_next(loader, 200, &batch, &err) == CORELANE_OK;) {
        corelane_row row = {.size = sizeof row};
        assert_ok(corelane_batch_row(batch, "image", 0, &row, NULL, &err));
        seen |= 1u << row.item;
        corelane_batch_release(batch);
    }
    kill(worker, SIGCONT);
    assert_ok(corelane_loader_state(loader, saved, &err));
    corelane_loader_close(loader);
    corelane_pool_close(own);
    return seen;
}

static void an_unordered_loader_passes_a_slow_batch_and_resumes(void **state) {
    (void)state;
    /* The stopped worker may get no job, or only the last ones, and then leaves no gap. */
    unsigned seen = 0;
    char *saved = NULL;
    for (int attempt = 0; !(seen & (seen + 1)); attempt++) {
        require(attempt < 20);
        corelane_free(saved);
        seen = take_around_stopped_worker(attempt % 2 ? "workers.0.pid" : "workers.1.pid", &saved);
    }
    corelane_loader *loader = loader_of(pool, NULL, ITEMS, OPTIONS(.unordered = true));
    assert_ok(corelane_loader_restore(loader, saved, &err));
    assert_int_equal(item_bits(take_epoch(loader)), ((1u << ITEMS) - 1) & ~seen);
    corelane_loader_close(loader);
    corelane_free(saved);
}

static void ten_items_on_four_ranks_are_padded_dropped_or_exact(void **state) {
    (void)state;
    static const int counts[][4] = {{3, 3, 3, 3}, {2, 2, 2, 2}, {3, 3, 2, 2}};
    for (int sharding = 0; sharding < 3; sharding++) {
        unsigned seen = 0;
        for (int rank = 0; rank < 4; rank++) {
            struct epoch epoch = epoch_of(
                pool, NULL,
                OPTIONS(.shuffle = true, .rank = rank, .world_size = 4, .sharding = sharding), 1);
            assert_int_equal(epoch.batch_count, counts[sharding][rank]);
            seen |= item_bits(epoch);
        }
        assert_int_equal(__builtin_popcount(seen), sharding == CORELANE_SHARD_DROP ? 8 : 10);
    }
    assert_int_equal(epoch_of(pool, NULL, OPTIONS(.batch_size = 4, .drop_last = true), 0).row_count,
                     8);
}

static void the_launcher_gives_each_rank_its_items(void **state) {
    (void)state;
    static const char *const ranks[] = {"RANK", "LOCAL_RANK"};
    static const char *const sizes[] = {"WORLD_SIZE", "LOCAL_WORLD_SIZE"};
    for (int rank = 0; rank < 2; rank++) {
        for (int i = 0; i < 2; i++) {
            setenv(ranks[i], rank ? "1" : "0", 1);
            setenv(sizes[i], "2", 1);
        }
        assert_int_equal(item_bits(epoch_of(pool, NULL, OPTIONS(), 0)), 0x155u << rank);
        assert_int_equal(epoch_of(pool, NULL, OPTIONS(.world_size = 1), 0).row_count, ITEMS);
    }
    for (int i = 0; i < 2; i++) {
        unsetenv(ranks[i]);
        unsetenv(sizes[i]);
    }
}

static void with_four_cores_a_rank_leaves_one_to_its_trainer(void **state) {
    (void)state;
    for (int rank = 0; rank < 2; rank++) {
        corelane_pool_options options = {
            .size = sizeof options, .spare_cores = 1, .share_index = rank, .share_count = 2};
        char *plan, path[32];
        assert_ok(corelane_plan(&options, "core:8 pu:1", &plan, &err));
        for (int worker = 0; worker < 3; worker++) {
            snprintf(path, sizeof path, "workers.%d.cpus.0", worker);
            assert_int_equal(number_in(strdup(plan), path) / 4, rank);
        }
        assert_int_equal(number_in(plan, "cores"), 3);
    }
}

static void a_bad_file_fails_its_batch_only_or_is_skipped_with_the_steps_kept(void **state) {
    (void)state;
    require(truncate(image_path(0), 100) == 0);
    corelane_loader *loader = loader_of(pool, NULL, ITEMS, OPTIONS(.batch_size = 2));
    corelane_batch *batch;
    assert_fails(corelane_loader_next(loader, -1, &batch, &err), CORELANE_FORMAT, image_path(0));
    assert_int_equal(item_bits(take_epoch(loader)), 0x3fc);
    corelane_loader_close(loader);

    loader = loader_of(pool, TRAINING_STEPS, ITEMS, OPTIONS(.batch_size = 2, .skip_errors = true));
    struct epoch shorter = take_epoch(loader);
    assert_int_equal(item_bits(shorter), 0x3fe);
    assert_int_equal(shorter.row_count, 18);
    assert_int_equal(loader_number(loader, "skipped"), 1);
    corelane_loader_close(loader);
    assert_int_equal(
        epoch_of(pool, NULL, OPTIONS(.skip_errors = true, .world_size = 4), 0).row_count, 3);
    struct epoch full =
        epoch_of(pool, NULL, OPTIONS(.batch_size = 5, .skip_errors = true, .drop_last = true), 0);
    assert_int_equal(full.row_count, ITEMS);
    assert_int_equal(item_bits(full), 0x3fe);

    loader = loader_of(pool, NULL, 1, OPTIONS(.skip_errors = true));
    assert_fails(corelane_loader_next(loader, -1, &batch, &err), CORELANE_FORMAT, "item 0");
    corelane_loader_close(loader);
    write_item(pool, 0, 0);
}

static void loaders_share_a_pool_unseen_by_its_other_users(void **state) {
    (void)state;
    corelane_pool *shared = pool_of(2, 0);
    corelane_loader *training = loader_of(shared, TRAINING_STEPS, ITEMS, SHUFFLED);
    take_some(training, 1);
    assert_same_batches(epoch_of(shared, NULL, OPTIONS(), 0), epoch_of(pool, NULL, OPTIONS(), 0));
    corelane_job *job;
    assert_int_equal(corelane_pool_next(shared, 0, &job, &err), CORELANE_EMPTY);
    assert_int_equal(take_epoch(training).batch_count, 4);
    corelane_pool_close(shared);
    corelane_batch *batch;
    assert_fails(corelane_loader_next(training, -1, &batch, &err), CORELANE_CLOSED, "closed");
    corelane_loader_close(training);
}

static int write_items(void **state) {
    (void)state;
    pool = pool_of(2, 0);
    for (int index = 0; index < ITEMS; index++)
        write_item(pool, index, 0);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_are_the_same_for_1_2_and_8_workers),
        cmocka_unit_test(draws_differ_across_samples_epochs_and_steps),
        cmocka_unit_test(an_image_and_its_label_share_each_spatial_draw),
        cmocka_unit_test(workers_write_into_the_batch_which_stays_as_it_is_while_held),
        cmocka_unit_test(every_order_of_three_items_is_equally_likely),
        cmocka_unit_test(killing_a_worker_in_mid_epoch_changes_no_batch),
        cmocka_unit_test(a_restored_loader_yields_exactly_the_rest),
        cmocka_unit_test(a_state_is_refused_by_other_items_or_batching),
        cmocka_unit_test(an_unordered_loader_passes_a_slow_batch_and_resumes),
        cmocka_unit_test(ten_items_on_four_ranks_are_padded_dropped_or_exact),
        cmocka_unit_test(the_launcher_gives_each_rank_its_items),
        cmocka_unit_test(with_four_cores_a_rank_leaves_one_to_its_trainer),
        cmocka_unit_test(a_bad_file_fails_its_batch_only_or_is_skipped_with_the_steps_kept),
        cmocka_unit_test(loaders_share_a_pool_unseen_by_its_other_users),
    };
    int failures = cmocka_run_group_tests(tests, write_items, NULL);
    corelane_pool_close(pool);
    return failures;
}

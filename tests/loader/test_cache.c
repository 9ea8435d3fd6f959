/* The caches, and the loader's use of memory. */
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "tests/loader/feed.h"

#define ITEMS 6
#define ITEM_BYTES (5 * SIDE * SIDE * SIDE)
#define MIB (UINT64_C(1) << 20)

static corelane_pool *pool;

static corelane_loader_options cached_in(const char *folder) {
    return OPTIONS(.batch_size = 2, .cache_in_memory = !folder,
                   .cache_folder = folder ? temp_path(folder) : NULL);
}

/* Runs epochs beside a loader with no cache, and returns the hits. */
static int64_t hits_in(const char *steps, corelane_loader_options options, int epochs) {
    corelane_loader *cached = loader_of(pool, steps, ITEMS, options);
    corelane_loader *plain = loader_of(pool, steps, ITEMS, OPTIONS(.batch_size = 2));
    for (int epoch = 0; epoch < epochs; epoch++)
        assert_same_batches(take_epoch(cached), take_epoch(plain));
    int64_t hits = loader_number(cached, "cache.hits");
    assert_int_equal(hits + loader_number(cached, "cache.misses"), epochs * ITEMS);
    corelane_loader_close(plain);
    corelane_loader_close(cached);
    return hits;
}

static glob_t files_matching(const char *pattern) {
    glob_t found;
    require(glob(temp_path(pattern), 0, NULL, &found) == 0);
    return found;
}

static void a_cache_computes_each_item_once_and_changes_no_batch(void **state) {
    (void)state;
    const char *const pipelines[] = {
        TRAINING_STEPS,
        "steps: [zoom: {zoom: 1.3, mode: linear}, normalize_intensity: {}]",
        "steps: [rand_flip: 0.5, rand_crop_by_pos_neg_label: 8]",
        "steps: [rand_crop_by_pos_neg_label: {spatial_size: 8, image_key: image, image_threshold: "
        "9000}, as_discrete: {to_onehot: 2}]",
    };
    for (size_t i = 0; i < sizeof pipelines / sizeof *pipelines; i++) {
        assert_int_equal(hits_in(pipelines[i], cached_in(NULL), 3), 2 * ITEMS);
        assert_int_equal(hits_in(pipelines[i], cached_in("once"), 3), 2 * ITEMS);
        assert_int_equal(hits_in(pipelines[i], cached_in("once"), 1), ITEMS);
    }
}

static void an_entry_is_not_used_after_its_file_changes(void **state) {
    (void)state;
    const corelane_loader_options options[] = {cached_in(NULL), cached_in("file"), OPTIONS()};
    for (int i = 0; i < 3; i++) {
        corelane_loader *loader = loader_of(pool, NULL, ITEMS, options[i]);
        take_epoch(loader);
        /* The next epoch's first batch is made by now, and its last is not. */
        write_item(pool, 0, 50);
        write_item(pool, ITEMS - 1, 60);
        struct epoch epoch = take_epoch(loader);
        assert_near(epoch.first_values[0], 50, 0);
        assert_near(epoch.first_values[ITEMS - 1], 60, 0);
        corelane_loader_close(loader);
        write_item(pool, 0, 0);
        write_item(pool, ITEMS - 1, 0);
    }
}

static void an_entry_depends_on_the_fixed_steps_parameters_alone(void **state) {
    (void)state;
    assert_int_equal(hits_in("steps: [flip: 0, rand_flip: 0.5]", cached_in("steps"), 2), ITEMS);
    assert_int_equal(hits_in("steps: [flip: 1, rand_flip: 0.5]", cached_in("steps"), 1), 0);
    assert_int_equal(hits_in("\nsteps: [ flip: 0, rand_flip: 0.9]", cached_in("steps"), 1), ITEMS);
}

static void half_written_and_damaged_entries_are_rebuilt(void **state) {
    (void)state;
    hits_in(TRAINING_STEPS, cached_in("broken"), 2);
    glob_t records = files_matching("broken/*/*/entry.json");
    glob_t arrays = files_matching("broken/*/*/0.npy");
    assert_int_equal(records.gl_pathc, ITEMS);
    require(unlink(records.gl_pathv[0]) == 0 && truncate(records.gl_pathv[1], 40) == 0);
    require(unlink(arrays.gl_pathv[2]) == 0 && truncate(arrays.gl_pathv[3], 4096) == 0);
    FILE *file = fopen(arrays.gl_pathv[4], "r+");
    require(file && fputs("damage", file) >= 0 && fclose(file) == 0);
    globfree(&records);
    globfree(&arrays);
    assert_int_equal(hits_in(TRAINING_STEPS, cached_in("broken"), 2), 1 + ITEMS);
    assert_int_equal(hits_in(TRAINING_STEPS, cached_in("broken"), 1), ITEMS);
}

static void a_full_cache_keeps_what_is_in_use_and_evicts_the_rest(void **state) {
    (void)state;
    corelane_loader_options in_memory = cached_in(NULL), in_folder = cached_in("small");
    in_memory.cache_bytes = in_folder.cache_bytes = 3 * ITEM_BYTES + ITEM_BYTES / 2;
    assert_int_equal(hits_in(NULL, in_memory, 3), 2 * 3);
    const char *const pipelines[] = {"steps: [flip: 0]", "steps: [flip: 1]"};
    for (int i = 0; i < 2; i++) {
        nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL); /* a tick of the files' clock */
        hits_in(pipelines[i], in_folder, 2);
        assert_int_equal(hits_in(pipelines[i], in_folder, 1), 3);
        glob_t files = files_matching("small/*/*/*");
        uint64_t bytes = 0;
        struct stat info;
        for (size_t at = 0; at < files.gl_pathc; at++)
            bytes += stat(files.gl_pathv[at], &info) == 0 ? (uint64_t)info.st_size : 0;
        assert_in_range(bytes, 3 * ITEM_BYTES, in_folder.cache_bytes);
        globfree(&files);
    }
}

/* Each item grows to 10 MiB. */
static const char LARGE_STEPS[] = "steps: [spatial_pad: 128, rand_flip: 0.5]";

static void skip_epochs(corelane_loader *loader, int count) {
    for (corelane_batch *batch; count > 0; corelane_batch_release(batch)) {
        corelane_status status = corelane_loader_next(loader, 30000, &batch, &err);
        count -= status == CORELANE_EMPTY;
        if (status != CORELANE_EMPTY)
            assert_ok(status);
    }
}

static void memory_is_flat_from_epoch_2_to_epoch_10(void **state) {
    (void)state;
    corelane_pool *own = pool_of(2, 0);
    corelane_loader *loader = loader_of(own, LARGE_STEPS, ITEMS, cached_in(NULL));
    skip_epochs(loader, 2);
    int64_t peak = pool_number(own, "memory.peak_bytes");
    skip_epochs(loader, 8);
    assert_in_range(pool_number(own, "memory.peak_bytes"), ITEMS * (10 * MIB), peak + 10 * MIB);
    corelane_loader_close(loader);
    corelane_pool_close(own);
}

static void prefetch_is_bounded_in_bytes(void **state) {
    (void)state;
    corelane_pool *own = pool_of(1, 0);
    corelane_loader *loader =
        loader_of(own, "steps: [spatial_pad: 128]", ITEMS,
                  OPTIONS(.prefetch_batches = 50, .prefetch_bytes = 25 * MIB));
    skip_epochs(loader, 2);
    assert_in_range(pool_number(own, "memory.peak_bytes"), 20 * MIB, 59 * MIB);
    corelane_loader_close(loader);
    corelane_pool_close(own);
}

static void a_loader_gives_way_when_the_pool_is_short_of_memory(void **state) {
    (void)state;
    corelane_pool *own = pool_of(2, 96 * MIB);
    corelane_loader_options options = cached_in(NULL);
    options.prefetch_bytes = options.cache_bytes = 1024 * MIB;
    corelane_loader *loader = loader_of(own, LARGE_STEPS, ITEMS, options);
    skip_epochs(loader, 2);

    /* Only batches that the caller holds can exhaust it, and then none is lost. */
    corelane_batch *held[6] = {0};
    corelane_status status = CORELANE_OK;
    int count = 0;
    while (count < 6 && status != CORELANE_NO_MEMORY)
        count += (status = corelane_loader_next(loader, 30000, &held[count], &err)) == CORELANE_OK;
    assert_in_range(count, 3, 4);
    for (int i = 0; i < count; i++)
        corelane_batch_release(held[i]);
    assert_int_equal(take_some(loader, 1).items[0], 2 * count % ITEMS);
    corelane_loader_close(loader);
    corelane_pool_close(own);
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
        cmocka_unit_test(a_cache_computes_each_item_once_and_changes_no_batch),
        cmocka_unit_test(an_entry_is_not_used_after_its_file_changes),
        cmocka_unit_test(an_entry_depends_on_the_fixed_steps_parameters_alone),
        cmocka_unit_test(half_written_and_damaged_entries_are_rebuilt),
        cmocka_unit_test(a_full_cache_keeps_what_is_in_use_and_evicts_the_rest),
        cmocka_unit_test(memory_is_flat_from_epoch_2_to_epoch_10),
        cmocka_unit_test(prefetch_is_bounded_in_bytes),
        cmocka_unit_test(a_loader_gives_way_when_the_pool_is_short_of_memory),
    };
    int failures = cmocka_run_group_tests(tests, write_items, NULL);
    corelane_pool_close(pool);
    return failures;
}

#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "kernels/threads.h"
#include "tests/io/files.h"

static corelane_threads *threads;

static void assert_stacks(const corelane_view *views, const char *const *names, size_t count,
                          corelane_dtype dtype) {
    const char *paths[4];
    for (size_t i = 0; i < count; i++)
        paths[i] = save(names[i], &views[i]);
    corelane_error err;
    corelane_view stack, part;
    assert_ok(load_paths(paths, count, (struct load_options){.threads = threads}, &stack, &err));
    assert_int_equal(stack.dtype, dtype);
    corelane_box window = box_whole(&stack);
    window.end[0] = 0;
    for (size_t i = 0; i < count; i++) {
        window.begin[0] = window.end[0];
        window.end[0] += views[i].shape[0];
        assert_same_values(cropped(stack, &window), views[i]);
    }
    assert_int_equal(stack.shape[0], window.end[0]);
    for (uint64_t seed = 0; seed < 10; seed++) {
        window = random_window(&(uint64_t){seed}, &stack);
        assert_ok(load_paths(paths, count, (struct load_options){.window = &window}, &part, &err));
        assert_same_values(part, cropped(stack, &window));
    }
}

static void files_stack_on_the_channel_axis(void **state) {
    (void)state;
    uint64_t seed = 1;
    corelane_view views[4];
    for (int i = 0; i < 4; i++)
        views[i] = random_view(&seed, CORELANE_UINT8, SHAPE(1 + i % 3, 5, 4, 3));
    const char *alike[] = {"a.nii.gz", "b.nii.gz", "c.nii", "d.nii.gz"};
    assert_stacks(views, alike, 4, CORELANE_UINT8);
    assert_stacks(views, alike, 2, CORELANE_UINT8);
    assert_stacks(views, (const char *[]){"a.npy", "b.nii", "c.npy"}, 3, CORELANE_UINT8);
    for (int i = 0; i < 4; i++)
        views[i].ndim = 3;
    assert_stacks(views, (const char *[]){"a.nii", "b.npy", "c.png", "d.png"}, 4, CORELANE_UINT8);
    assert_stacks(views + 1, (const char *[]){"b.png", "c.png"}, 2, CORELANE_UINT8);
}

static void stack_takes_the_type_that_holds_every_file(void **state) {
    (void)state;
    const corelane_dtype mixes[][3] = {{CORELANE_UINT8, CORELANE_INT8, CORELANE_INT16},
                                       {CORELANE_UINT16, CORELANE_UINT8, CORELANE_UINT16},
                                       {CORELANE_INT16, CORELANE_FLOAT32, CORELANE_FLOAT32},
                                       {CORELANE_INT32, CORELANE_FLOAT32, CORELANE_FLOAT64},
                                       {CORELANE_UINT32, CORELANE_INT16, CORELANE_INT64}};
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(mixes); i++) {
        corelane_view views[] = {random_view(&seed, mixes[i][0], SHAPE(1, 5, 4, 3)),
                                 random_view(&seed, mixes[i][1], SHAPE(2, 5, 4, 3))};
        assert_stacks(views, (const char *[]){"a.nii", "b.nii.gz"}, 2, mixes[i][2]);
    }
}

static void differing_grids_are_an_error_that_names_both_files(void **state) {
    (void)state;
    corelane_view view = random_view(&(uint64_t){1}, CORELANE_UINT8, SHAPE(1, 5, 4, 3));
    view = load(save("first.nii", &view));
    corelane_view others[] = {view, view};
    others[0].shape[3] = 2;
    others[1].affine[1][3] += 0.5;
    for (int i = 0; i < 2; i++) {
        const char *paths[] = {temp_path("first.nii"), save("second.nii", &others[i])};
        corelane_error err = {0};
        assert_fails(load_paths(paths, 2, (struct load_options){0}, &view, &err), CORELANE_INVALID,
                     i == 0 ? "(1, 5, 4, 2)" : "affines differ");
        require(strstr(err.message, paths[0]) && strstr(err.message, paths[1]));
    }
}

static void tall_stack_needs_few_descriptors(void **state) {
    (void)state;
    corelane_view view = random_view(&(uint64_t){1}, CORELANE_UINT8, SHAPE(1, 90, 90)), stack;
    const char *paths[200] = {save("slice.npy", &view)};
    for (size_t i = 1; i < COUNT_OF(paths); i++)
        paths[i] = paths[0];
    struct rlimit before;
    require(getrlimit(RLIMIT_NOFILE, &before) == 0);
    require(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, before.rlim_max}) == 0);
    corelane_error err;
    assert_ok(load_paths(paths, COUNT_OF(paths), (struct load_options){0}, &stack, &err));
    require(setrlimit(RLIMIT_NOFILE, &before) == 0);
    assert_same_values(cropped(stack, &(corelane_box){{199}, {200, 90, 90}}), view);
}

static void unsupported_formats_are_named(void **state) {
    (void)state;
    const char *starts[][2] = {{"GIF89a", "GIF"},
                               {"BM", "BMP"},
                               {"version https://git-lfs", "git lfs pull"},
                               {"hello", "the file is not NIfTI, npy, "}};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        struct bytes file = bytes_join((struct bytes){0}, starts[i][0], strlen(starts[i][0]) + 1);
        assert_refused(file_with("x.jpg", file), CORELANE_FORMAT, starts[i][1]);
    }
    assert_refused(file_with("x.nii", (struct bytes){test_memory(1), 0}), CORELANE_FORMAT, "empty");
}

static void only_regular_files_are_read(void **state) {
    (void)state;
    assert_refused(temp_path("absent.nii"), CORELANE_IO, "No such file");
    assert_refused(temp_path("."), CORELANE_IO, "folder");
    require(mkfifo(temp_path("pipe"), 0600) == 0);
    assert_refused(temp_path("pipe"), CORELANE_IO, "not a regular file");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILES_TEST(files_stack_on_the_channel_axis),
        FILES_TEST(stack_takes_the_type_that_holds_every_file),
        FILES_TEST(differing_grids_are_an_error_that_names_both_files),
        FILES_TEST(tall_stack_needs_few_descriptors),
        FILES_TEST(unsupported_formats_are_named),
        FILES_TEST(only_regular_files_are_read),
    };
    if (threads_create(3, NULL, &threads, NULL) != CORELANE_OK)
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    threads_destroy(threads);
    return failures;
}

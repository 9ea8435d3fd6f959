#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernels/threads.h"
#include "tests/io/files.h"

static corelane_view small_volume(void) {
    return random_view(&(uint64_t){1}, CORELANE_INT16, SHAPE(1, 6, 5, 4));
}

static void several_members_equal_the_plain_file(void **state) {
    (void)state;
    corelane_view view = small_volume();
    struct bytes plain = file_bytes(save("plain.nii", &view));
    for (size_t step = 1; step < plain.size; step += 37) {
        struct bytes file = {0};
        for (size_t at = 0; at < plain.size; at += step) {
            size_t size = (size_t)min_i64((int64_t)step, (int64_t)(plain.size - at));
            struct bytes member = bytes_gzip((struct bytes){plain.data + at, size});
            file = bytes_join(file, member.data, member.size);
        }
        file = bytes_join(file, "\0\0\0", 3);
        assert_same_values(load(file_with("members.nii.gz", file)), view);
    }
}

static void long_optional_header_fields_are_passed_over(void **state) {
    (void)state;
    corelane_view view = small_volume();
    struct bytes packed = bytes_gzip(file_bytes(save("plain.nii", &view)));
    packed.data[3] = 4 | 8 | 16; /* an extra field, a name and a comment */
    struct bytes file = bytes_join((struct bytes){packed.data, 10}, "\x00\x20", 2);
    file = bytes_join(file, test_memory(0x2000), 0x2000);
    file = bytes_join(file, "scan.nii\0comment", sizeof "scan.nii\0comment");
    file = bytes_join(file, packed.data + 10, packed.size - 10);
    assert_same_values(load(file_with("named.nii.gz", file)), view);
}

static void every_cut_tail_is_an_error(void **state) {
    (void)state;
    corelane_view view = small_volume();
    struct bytes file = bytes_gzip(file_bytes(save("plain.nii", &view)));
    while (--file.size >= 2)
        assert_refused(file_with("cut.nii.gz", file), CORELANE_FORMAT, "truncated");
}

static void bad_checksum_is_an_error_whatever_the_window(void **state) {
    (void)state;
    corelane_view view = random_view(&(uint64_t){1}, CORELANE_INT16, SHAPE(1, 60, 50, 40));
    struct bytes file = bytes_gzip(file_bytes(save("plain.nii", &view)));
    file.data[file.size - 6] ^= 1;
    const char *path = file_with("bad.nii.gz", file);
    assert_refused(path, CORELANE_FORMAT, "checksum");
    corelane_error err;
    struct load_options options = {.window = &(corelane_box){.end = {1, 1, 1, 1}}};
    assert_fails(load_paths(&path, 1, options, &view, &err), CORELANE_FORMAT, "checksum");
}

static void content_decides_the_format(void **state) {
    (void)state;
    corelane_view view = small_volume();
    struct bytes plain = file_bytes(save("plain.nii", &view));
    assert_same_values(load(file_with("plain.NII.GZ", plain)), view);
    assert_same_values(load(file_with("packed.nii", bytes_gzip(plain))), view);
    assert_same_values(load(file_with("scan.png", plain)), view);
    assert_same_values(load(file_with("array.nii", file_bytes(save("a.npy", &view)))), view);
}

static void bytes_depend_on_neither_threads_nor_strides(void **state) {
    (void)state;
    uint64_t seed = 2;
    corelane_view view = random_view(&seed, CORELANE_FLOAT64, SHAPE(2, 67, 59, 71));
    /* Noise in the second half, which cannot be compressed at all. */
    for (int64_t count = corelane_view_count(&view), i = count / 2; i < count; i++)
        ((uint64_t *)view.data)[i] = random_bits(&seed);
    const char *plain = save("plain.nii", &view), *path = temp_path("packed.nii.gz");
    corelane_view layouts[] = {load(plain), scrambled(&seed, &view)};
    assert_same_values(layouts[0], view);

    struct bytes first = file_bytes(save("first.nii.gz", &view));
    assert_same_bytes(bytes_gunzip(first), file_bytes(plain));
    for (int i = 0; i < 6; i++) {
        corelane_error err;
        corelane_threads *threads;
        assert_ok(threads_create(1 + i / 2, NULL, &threads, &err));
        assert_ok(try_save(path, &layouts[i % 2], threads, &err));
        threads_destroy(threads);
        assert_same_bytes(file_bytes(path), first);
    }
}

static void bytes_do_not_depend_on_what_scratch_held(void **state) {
    (void)state;
    uint64_t seed = 3;
    corelane_view view = random_view(&seed, CORELANE_INT32, SHAPE(1, 40, 50, 60));
    struct bytes first = file_bytes(save("first.nii.gz", &view));
    size_t bytes = save_scratch_bytes("again.nii.gz", &view, 1);
    uint16_t *scratch = test_memory(bytes);
    for (uint16_t label = 0; label < 16; label += 3) {
        for (size_t i = 0; i < bytes / sizeof *scratch; i++)
            scratch[i] = label;
        assert_same_bytes(
            file_bytes(save_with("again.nii.gz", &view, (struct save_options){.scratch = scratch})),
            first);
    }
}

static void bytes_do_not_depend_on_where_scratch_lies(void **state) {
    (void)state;
    enum { PLACES = 1500, STEP_BYTES = 1 << 16 };
    uint8_t values[200];
    for (size_t i = 0; i < sizeof values; i++)
        values[i] = (uint8_t)(1 + i % 13);
    corelane_view view = {values, CORELANE_UINT8, 1, {sizeof values}, {1}};
    struct bytes first = file_bytes(save("first.npy.gz", &view));
    const char *path = temp_path("again.npy.gz");
    corelane_error err;
    size_t bytes = save_scratch_bytes(path, &view, 1);
    char *memory = aligned_alloc(64, round_up((size_t)PLACES * STEP_BYTES + bytes, 64));
    require(memory);
    for (size_t place = 0; place < PLACES; place++) {
        struct save_options options = {.scratch = memory + place * STEP_BYTES};
        assert_ok(try_save_with(path, &view, options, &err));
        assert_same_bytes(file_bytes(path), first);
        assert_int_equal(unlink(path), 0);
    }
    free(memory);
}

static void scratch_does_not_grow_with_the_volume(void **state) {
    (void)state;
    corelane_view view = {NULL, CORELANE_FLOAT32, 4, {1, 512, 512, 6000}, {0, 4, 2048, 1 << 20}};
    assert_in_range(save_scratch_bytes("x.nii.gz", &view, 2), 1, 5 << 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILES_TEST(several_members_equal_the_plain_file),
        FILES_TEST(long_optional_header_fields_are_passed_over),
        FILES_TEST(every_cut_tail_is_an_error),
        FILES_TEST(bad_checksum_is_an_error_whatever_the_window),
        FILES_TEST(content_decides_the_format),
        FILES_TEST(bytes_depend_on_neither_threads_nor_strides),
        FILES_TEST(bytes_do_not_depend_on_what_scratch_held),
        FILES_TEST(bytes_do_not_depend_on_where_scratch_lies),
        FILES_TEST(scratch_does_not_grow_with_the_volume),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

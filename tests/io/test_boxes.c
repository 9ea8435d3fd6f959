/* Any box is that part of the whole, and any cutting into slabs gives the same file. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/io/convert.h"
#include "kernels/pointwise/pass.h"
#include "kernels/threads.h"
#include "tests/io/files.h"

/* Places in a NIfTI-1 file, from the standard. */
enum {
    DIM = 40,
    DATATYPE = 70,
    PIXDIM = 76,
    SLOPE = 112,
    QFORM = 252,
    QUATERN = 256,
    VOXELS = 352
};

static corelane_threads *threads;

static void assert_boxes_match(const char *const *paths, size_t count, struct load_options options,
                               corelane_view whole, uint64_t *seed) {
    options.threads = random_below(seed, 2) ? threads : NULL;
    struct source *source = open_paths(paths, count, options);
    for (int i = 0; i < 6; i++) {
        corelane_box box = i == 3 ? box_whole(&whole) : random_window(seed, &whole);
        assert_same_values(read_box(source, &box, options.threads), cropped(whole, &box));
    }
    corelane_error err;
    assert_ok(source_verify(source, &err));
}

static void assert_plain_and_gzip_match(struct bytes file, corelane_view whole, uint64_t *seed) {
    const char *paths[] = {file_with("plain", file), file_with("packed", bytes_gzip(file))};
    for (int i = 0; i < 2; i++)
        assert_boxes_match(&paths[i], 1, (struct load_options){0}, whole, seed);
}

/* One axis is long, so that some gaps are read through and some are not. */
static corelane_view random_volume(uint64_t *seed, corelane_dtype dtype, int ndim) {
    int64_t shape[CORELANE_MAX_DIMS];
    for (int axis = 0; axis < ndim; axis++)
        shape[axis] = 1 + random_below(seed, ndim > 4 ? 3 : 7);
    shape[random_below(seed, ndim)] = 1 + random_below(seed, 1500);
    return random_view(seed, dtype, ndim, shape);
}

static void swap_nifti(struct bytes file, size_t element_bytes) {
    convert_swap(file.data, 4, 1);
    convert_swap(file.data + DIM, 2, 8);
    convert_swap(file.data + DATATYPE, 2, 2);
    convert_swap(file.data + PIXDIM, 4, 11);
    convert_swap(file.data + QFORM, 2, 2);
    convert_swap(file.data + QUATERN, 4, 18);
    convert_swap(file.data + VOXELS, element_bytes,
                 (int64_t)((file.size - VOXELS) / element_bytes));
}

static void nifti_box_is_part_of_the_whole_at_any_scaling_and_byte_order(void **state) {
    const corelane_dtype dtypes[] = {CORELANE_UINT8, CORELANE_INT16, CORELANE_FLOAT32,
                                     CORELANE_FLOAT64};
    uint64_t seed = 1;
    for (int kind = 0; kind < 48; kind++) {
        corelane_view view = random_volume(&seed, dtypes[kind / 4 % 4], 4);
        struct bytes file = file_bytes(save("x.nii", &view));
        corelane_view expected = view;
        if (kind & 1) {
            memcpy(file.data + SLOPE, (float[]){2, -3}, 8);
            expected = random_view(&seed, CORELANE_FLOAT64, view.ndim, view.shape);
            for (int64_t i = 0, count = corelane_view_count(&view); i < count; i++)
                ((double *)expected.data)[i] = value_at(&view, i) * 2 - 3;
        }
        if (kind & 2)
            swap_nifti(file, corelane_dtype_size(view.dtype));
        assert_plain_and_gzip_match(file, expected, &seed);
        files_teardown(state);
    }
}

static void box_of_rows_longer_than_one_read_is_part_of_the_whole(void **state) {
    (void)state;
    uint64_t seed = 2;
    const int64_t shapes[][3] = {{2, 2, 70000}, {3, 300, 200}, {40000, 3, 2}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        corelane_view view = random_view(&seed, CORELANE_FLOAT64, 3, shapes[i]);
        assert_plain_and_gzip_match(file_bytes(save("x.npy", &view)), view, &seed);
    }
}

static void npy_box_is_part_of_the_whole_at_any_rank(void **state) {
    uint64_t seed = 3;
    for (int i = 0; i < 48; i++) {
        corelane_view view = random_volume(&seed, CORELANE_BOOL + i % 12, 1 + i / 6);
        assert_plain_and_gzip_match(file_bytes(save("x.npy", &view)), view, &seed);
        files_teardown(state);
    }
}

/* A build may lack the module that writes it. */
static bool can_write(const char *name, const corelane_view *view) {
    corelane_error err;
    return try_save(temp_path(name), view, NULL, &err) == CORELANE_OK ||
           !strstr(err.message, "built without");
}

static void nrrd_metaimage_or_tiff_box_is_part_of_the_whole(void **state) {
    const char *names[] = {"x.nrrd", "y.nhdr", "x.mha", "x.mhd", "x.tif"};
    uint64_t seed = 9;
    for (int i = 0; i < 30; i++) {
        corelane_view view = random_volume(&seed, CORELANE_INT8 + i % 8, 3 + i % 2);
        if (can_write(names[i % 5], &view)) {
            const char *path =
                save_with(names[i % 5], &view, (struct save_options){.is_plain = i % 3 == 0});
            assert_boxes_match(&path, 1, (struct load_options){0}, view, &seed);
        }
        files_teardown(state);
    }
}

static void box_of_colour_voxels_is_part_of_the_whole(void **state) {
    uint64_t seed = 4;
    for (int i = 0; i < 12; i++) {
        int64_t samples = 3 + i % 2, volumes = 1 + i / 4, width = i % 4 < 2 ? 5 : 3000;
        corelane_view view =
            random_view(&seed, CORELANE_UINT8, SHAPE(volumes * samples, width, 6, 7));
        struct bytes file = file_bytes(save("x.nii", &view));
        memcpy(file.data + DIM + 8, &(int16_t){(int16_t)volumes}, 2);
        memcpy(file.data + DATATYPE, &(int16_t){samples == 3 ? 128 : 2304}, 2);
        int64_t voxels = width * 6 * 7;
        uint8_t *planes =
            bytes_join((struct bytes){0}, file.data + VOXELS, file.size - VOXELS).data;
        for (int64_t at = 0; at < corelane_view_count(&view); at++) {
            int64_t channel = at / voxels;
            file.data[VOXELS + (channel / samples * voxels + at % voxels) * samples +
                      channel % samples] = planes[at];
        }
        assert_plain_and_gzip_match(file, view, &seed);
        files_teardown(state);
    }
}

static void box_of_any_stack_is_part_of_the_whole(void **state) {
    const char *suffixes[] = {"nii", "nii.gz", "npy", "npy.gz", "png"};
    uint64_t seed = 5;
    for (int round = 0; round < 60; round++) {
        /* The first rounds stack one format, and the later ones mix formats and types. */
        bool is_mixed = round >= 20;
        const char *paths[14];
        size_t count = 2 + (size_t)random_below(&seed, COUNT_OF(paths) - 1);
        corelane_view whole = random_view(&seed, CORELANE_UINT8, SHAPE(3 * (int64_t)count, 23, 19));
        corelane_box part = box_whole(&whole);
        part.end[0] = 0;
        for (size_t i = 0; i < count; i++) {
            int64_t kind = is_mixed ? random_below(&seed, 2 + round % 4) : round % 5;
            part.begin[0] = part.end[0];
            part.end[0] += kind < 2 ? 1 : 1 + random_below(&seed, 3);
            corelane_view from = cropped(whole, &part), own = from;
            if (is_mixed && round % 3 == 0 && random_below(&seed, 2)) {
                own = random_view(&seed, CORELANE_UINT16, from.ndim, from.shape);
                pass_copy(&from, &own, NULL);
            }
            char name[32];
            snprintf(name, sizeof name, "%zu.%s", i, suffixes[kind]);
            paths[i] = save(name, &own);
        }
        whole.shape[0] = part.end[0];
        assert_boxes_match(paths, count, (struct load_options){0}, whole, &seed);
        files_teardown(state);
    }
}

static void box_follows_the_axes_that_monai_would_choose(void **state) {
    (void)state;
    uint64_t seed = 6;
    corelane_view view = random_view(&seed, CORELANE_INT16, SHAPE(1, 5, 6, 7));
    const char *path = save("x.nii.gz", &view);
    corelane_view last_first = {view.data, view.dtype, 3, {7, 5, 6}, {2, 84, 14}};
    assert_boxes_match(&path, 1, (struct load_options){.monai_channel_dim = "-1"}, last_first,
                       &seed);
    corelane_view twice = {view.data, view.dtype, 5, {1, 2, 5, 6, 7}, {0, 0, 84, 14, 2}};
    assert_boxes_match((const char *[]){path, path}, 2,
                       (struct load_options){.monai_channel_dim = "none"}, twice, &seed);
}

static void bytes_in_memory_read_as_their_file_does(void **state) {
    (void)state;
    uint64_t seed = 7;
    corelane_view view = random_view(&seed, CORELANE_UINT8, SHAPE(3, 150, 170));
    const char *names[] = {"x.nii", "x.nii.gz", "x.npy", "x.png", "x.jpg"};
    const corelane_arg *const *args = load_args((struct load_options){0});
    corelane_error err;
    struct source *source;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct bytes file = file_bytes(save(names[i], &view));
        corelane_view whole = load(temp_path(names[i]));
        assert_ok(
            source_open_bytes("held", file.data, file.size, args, false, 1, NULL, &source, &err));
        corelane_box box = random_window(&seed, &whole);
        assert_same_values(read_box(source, &box, NULL), cropped(whole, &box));
        assert_ok(source_verify(source, &err));
        source_close(source);
    }
    struct bytes header = file_bytes(temp_path("x.nii"));
    memcpy(header.data + 344, "ni1", 4);
    file_with("pair.img", header);
    assert_fails(source_open_bytes(temp_path("pair.hdr"), header.data, 348, args, false, 1, NULL,
                                   &source, &err),
                 CORELANE_FORMAT, "only the header");
}

struct io_counts {
    int64_t bytes, calls;
};

static struct io_counts reads_so_far(void) {
    FILE *file = fopen("/proc/self/io", "r");
    if (!file)
        skip();
    struct io_counts counts = {0};
    for (char line[64]; fgets(line, sizeof line, file);) {
        if (strncmp(line, "rchar:", 6) == 0)
            counts.bytes = strtoll(line + 6, NULL, 10);
        if (strncmp(line, "syscr:", 6) == 0)
            counts.calls = strtoll(line + 6, NULL, 10);
    }
    fclose(file);
    return counts;
}

static void assert_crop_reads_its_rows(const char *name) {
    corelane_view view = random_view(&(uint64_t){1}, CORELANE_INT16, SHAPE(1, 256, 256, 40));
    struct source *source = open_path(
        save_with(name, &view, (struct save_options){.is_plain = true}), (struct load_options){0});
    corelane_box box = {{0, 10, 20, 4}, {1, 74, 84, 24}};
    struct read_plan plan = source_plan_read(source, &box);
    assert_int_equal(plan.file_bytes, 20 * (63 * 256 + 64) * 2);
    assert_in_range(plan.scratch_bytes, 1, 64 * 256 * 2);
    struct io_counts before = reads_so_far();
    corelane_view part = read_box(source, &box, NULL);
    struct io_counts after = reads_so_far();
    assert_in_range(after.bytes - before.bytes, plan.file_bytes, plan.file_bytes + 1024);
    assert_in_range(after.calls - before.calls, 20, 24);
    assert_same_values(part, cropped(view, &box));
}

static void crop_of_a_plain_file_reads_its_rows_with_one_call_for_each_slice(void **state) {
    (void)state;
    const char *names[] = {"x.nii", "x.nrrd", "x.mhd"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_crop_reads_its_rows(names[i]);
}

/* Reads a slice at a time, in the order of the memory. */
static void stream_through(struct source *source, const corelane_view *file) {
    const corelane_view *view = &source_info(source)->view;
    require(source_info(source)->is_sequential);
    uint8_t *memory = test_memory((size_t)view_bytes(file));
    for (int64_t at = 0; at < view->shape[0] * view->shape[3]; at++) {
        int64_t channel = at / view->shape[3], z = at % view->shape[3];
        corelane_box box = {{channel, 0, 0, z},
                            {channel + 1, view->shape[1], view->shape[2], z + 1}};
        struct read_plan plan = source_plan_read(source, &box);
        assert_memory_equal(&plan.box, &box, sizeof box);
        corelane_error err;
        assert_ok(
            source_read_box(source, &box, memory, test_memory(plan.scratch_bytes), NULL, &err));
        corelane_view part;
        view_of_box(&part, view, &box, memory);
        box.begin[0] = 0;
        box.end[0] = 1;
        assert_same_values(part, cropped(*file, &box));
    }
}

static void gzip_read_onwards_is_unpacked_once(void **state) {
    (void)state;
    corelane_view view = random_view(&(uint64_t){1}, CORELANE_UINT8, SHAPE(1, 100, 100, 30));
    const char *paths[12] = {save("x.nii.gz", &view)};
    for (size_t i = 1; i < COUNT_OF(paths); i++)
        paths[i] = paths[0];
    int64_t file_size = (int64_t)file_bytes(paths[0]).size;
    for (int64_t count = 1; count <= 12; count += 11) {
        struct source *source = open_paths(paths, (size_t)count, (struct load_options){0});
        struct io_counts before = reads_so_far();
        stream_through(source, &view);
        corelane_error err;
        assert_ok(source_verify(source, &err));
        assert_in_range(reads_so_far().bytes - before.bytes, count * file_size,
                        count * file_size + 1024);
    }
}

static void tall_gzip_stack_keeps_few_decoders(void **state) {
    (void)state;
    corelane_view view = random_view(&(uint64_t){1}, CORELANE_UINT8, SHAPE(1, 4, 4, 4));
    const char *paths[500] = {save("x.nii.gz", &view)};
    for (size_t i = 1; i < COUNT_OF(paths); i++)
        paths[i] = paths[0];
    struct source *source = open_paths(paths, COUNT_OF(paths), (struct load_options){0});
    struct mallinfo2 before = mallinfo2();
    /* Each read leaves its file unfinished, and one decoder takes over 80 KiB. */
    for (int64_t i = 0; i < 500; i++)
        read_box(source, &(corelane_box){{i}, {i + 1, 4, 4, 1}}, NULL);
    read_box(source, &(corelane_box){{0}, {500, 4, 4, 1}}, NULL);
    struct mallinfo2 after = mallinfo2();
    require(after.uordblks + after.hblkhd < before.uordblks + before.hblkhd + (4 << 20));
}

static void damage_in_any_file_that_was_read_is_found(void **state) {
    (void)state;
    corelane_view view = random_view(&(uint64_t){1}, CORELANE_UINT8, SHAPE(1, 100, 100, 30)), part;
    const char *sound = save("sound.nii.gz", &view);
    struct bytes file = file_bytes(sound);
    file.data[file.size - 6] ^= 1;
    const char *damaged = file_with("damaged.nii.gz", file);
    for (int64_t place = 1; place < 12; place++) {
        const char *paths[12];
        for (int64_t i = 0; i < 12; i++)
            paths[i] = i == place ? damaged : sound;
        corelane_error err;
        struct load_options options = {.window = &(corelane_box){.end = {place, 1, 1, 1}}};
        assert_ok(load_paths(paths, 12, options, &part, &err));
        options.window = &(corelane_box){.end = {12, 1, 1, 1}};
        assert_fails(load_paths(paths, 12, options, &part, &err), CORELANE_FORMAT,
                     "damaged.nii.gz: the gzip data is damaged");
    }
}

static void any_cutting_into_slabs_gives_the_same_file(void **state) {
    const struct {
        const char *name;
        corelane_dtype dtype;
        int64_t side;
    } kinds[] = {{"x.nii", CORELANE_INT16, 99},       {"x.npy", CORELANE_FLOAT64, 99},
                 {"x.nii.gz", CORELANE_FLOAT32, 600}, {"x.npy.gz", CORELANE_INT16, 512},
                 {"x.nii.gz", CORELANE_BOOL, 99},     {"x.png", CORELANE_UINT16, 99},
                 {"x.jpg", CORELANE_UINT8, 99},       {"x.mha", CORELANE_INT16, 300},
                 {"x.tif", CORELANE_FLOAT32, 200}};
    uint64_t seed = 8;
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        int64_t side = kinds[kind].side;
        corelane_view view = random_view(&seed, kinds[kind].dtype, SHAPE(3, side, side));
        if (!can_write(kinds[kind].name, &view))
            continue;
        struct bytes first = file_bytes(save(kinds[kind].name, &view));
        const int64_t longest[] = {5, 2 * side, side * side / 4, side * side, 3 * side * side};
        for (size_t i = 0; i < 2 * COUNT_OF(longest); i++) {
            struct save_options options = {.threads = i % 2 ? threads : NULL,
                                           .most_per_slab = longest[i / 2],
                                           .seed = random_bits(&seed)};
            assert_same_bytes(file_bytes(save_with(kinds[kind].name, &view, options)), first);
        }
        files_teardown(state);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILES_TEST(nifti_box_is_part_of_the_whole_at_any_scaling_and_byte_order),
        FILES_TEST(box_of_rows_longer_than_one_read_is_part_of_the_whole),
        FILES_TEST(npy_box_is_part_of_the_whole_at_any_rank),
        FILES_TEST(nrrd_metaimage_or_tiff_box_is_part_of_the_whole),
        FILES_TEST(box_of_colour_voxels_is_part_of_the_whole),
        FILES_TEST(box_of_any_stack_is_part_of_the_whole),
        FILES_TEST(box_follows_the_axes_that_monai_would_choose),
        FILES_TEST(bytes_in_memory_read_as_their_file_does),
        FILES_TEST(crop_of_a_plain_file_reads_its_rows_with_one_call_for_each_slice),
        FILES_TEST(gzip_read_onwards_is_unpacked_once),
        FILES_TEST(tall_gzip_stack_keeps_few_decoders),
        FILES_TEST(damage_in_any_file_that_was_read_is_found),
        FILES_TEST(any_cutting_into_slabs_gives_the_same_file),
    };
    if (threads_create(3, NULL, &threads, NULL) != CORELANE_OK)
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    threads_destroy(threads);
    return failures;
}

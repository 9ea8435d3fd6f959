/* What a header says reaches an output until a change ends it. Offsets are the standards'. */
#include <string.h>

#include "kernels/io/facts.h"
#include "tests/io/files.h"

enum {
    DIM_INFO = 39,
    DIM = 40,
    INTENT_P1 = 56,
    INTENT_CODE = 68,
    SLICE_START = 74,
    PIXDIM = 76,
    VOX_OFFSET = 108,
    SLICE_END = 120,
    SLICE_CODE = 122,
    UNITS = 123,
    CAL_MAX = 124,
    SLICE_DURATION = 132,
    TOFFSET = 136,
    DESCRIP = 148,
    SROW = 280,
    INTENT_NAME = 328,
    EXTENSION_FLAG = 348,
    VOXELS = 352
};
enum { METRES = 1, MILLIMETRES = 2, MICROMETRES = 3, MILLISECONDS = 16 };

#define PUT(file, offset, type, ...)                                                               \
    memcpy((file).data + (offset), (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

/* A comment and then one of AFNI's, each with its size and code. */
static const char extensions[48] =
    "\x10\0\0\0\6\0\0\0a note\0\0\x20\0\0\0\4\0\0\0<AFNI_attributes/>";

static struct bytes with_extensions(struct bytes file, const void *data, size_t bytes) {
    struct bytes longer = bytes_join((struct bytes){file.data, VOXELS}, data, bytes);
    longer.data[EXTENSION_FLAG] = 1;
    PUT(longer, VOX_OFFSET, float, (float)longer.size);
    return bytes_join(longer, file.data + VOXELS, file.size - VOXELS);
}

static struct bytes plain_nifti(int64_t channels) {
    corelane_view view = random_view(&(uint64_t){1}, CORELANE_INT16, SHAPE(channels, 3, 4, 5));
    return file_bytes(save("plain.nii", &view));
}

static struct bytes full_nifti(void) {
    struct bytes file = plain_nifti(6);
    PUT(file, DIM, int16_t, 5, 3, 4, 5, 2, 3);
    PUT(file, PIXDIM + 16, float, 2500, 7);
    PUT(file, TOFFSET, float, 12);
    PUT(file, INTENT_P1, float, 17);
    PUT(file, INTENT_CODE, int16_t, 3);
    PUT(file, SLICE_START, int16_t, 1);
    PUT(file, SLICE_END, int16_t, 4);
    PUT(file, SLICE_DURATION, float, 40);
    PUT(file, CAL_MAX, float, 99, -1);
    file.data[DIM_INFO] = 57;
    file.data[SLICE_CODE] = 3;
    file.data[UNITS] = MICROMETRES | MILLISECONDS;
    memcpy(file.data + DESCRIP, "a mouse", 8);
    memcpy(file.data + INTENT_NAME, "t", 2);
    return with_extensions(file, extensions, sizeof extensions);
}

/* The header as an executor would hand it over after those changes. */
static struct header header_after(const struct source *source, uint32_t changes) {
    struct header header = source_info(source)->header;
    struct header_fact *kept = test_memory(header.count * sizeof *kept);
    size_t count = 0;
    for (size_t i = 0; i < header.count; i++) {
        if (header.facts[i].ends_with & changes)
            continue;
        kept[count] = header.facts[i];
        uint8_t *unaligned = (uint8_t *)test_memory(kept[count].bytes + 1) + 1;
        kept[count].data = memcpy(unaligned, kept[count].data, kept[count].bytes);
        count++;
    }
    return (struct header){kept, count, header.millimetres};
}

static const char *copy_source(struct source *source, uint32_t changes, const char *name) {
    corelane_box box = box_whole(&source_info(source)->view);
    corelane_view view = read_box(source, &box, NULL);
    struct header header = header_after(source, changes);
    return save_with(name, &view, (struct save_options){.header = &header});
}

static struct bytes copy_nifti(struct bytes file, uint32_t changes) {
    struct source *source = open_path(file_with("in.nii", file), (struct load_options){0});
    return file_bytes(copy_source(source, changes, "out.nii"));
}

static void unchanged_nifti_keeps_every_byte(void **state) {
    (void)state;
    struct bytes file = full_nifti();
    assert_same_bytes(copy_nifti(file, 0), file);
    assert_same_bytes(copy_nifti(bytes_gzip(file), 0), file);
}

static void each_nifti_field_ends_with_its_changes(void **state) {
    (void)state;
    const struct {
        size_t offset, bytes;
        uint32_t ends_with;
    } fields[] = {
        {DIM, 16, CHANGE_CHANNELS | CHANGE_CONTENT},
        {PIXDIM + 16, 4, CHANGE_CHANNELS | CHANGE_CONTENT},
        {TOFFSET, 4, CHANGE_CHANNELS | CHANGE_CONTENT},
        {INTENT_P1, 14, CHANGE_VALUES | CHANGE_CONTENT},
        {CAL_MAX, 8, CHANGE_VALUES | CHANGE_CONTENT},
        {SLICE_END, 3, CHANGE_GRID | CHANGE_AXES | CHANGE_CONTENT},
        {SLICE_DURATION, 4, CHANGE_GRID | CHANGE_AXES | CHANGE_CONTENT},
        {DIM_INFO, 1, CHANGE_AXES | CHANGE_CONTENT},
        {DESCRIP, 80, CHANGE_CONTENT},
        {VOXELS, 16, CHANGE_CONTENT},
        {VOXELS + 16, 32, CHANGE_ANY},
    };
    struct bytes file = full_nifti();
    for (uint32_t change = CHANGE_VALUES; change <= CHANGE_CONTENT; change *= 2) {
        struct bytes copy = copy_nifti(file, change);
        assert_int_equal(copy.data[UNITS] & 7, MICROMETRES);
        assert_same_values(load(temp_path("out.nii")), load(temp_path("in.nii")));
        for (size_t i = 0; i < COUNT_OF(fields); i++) {
            bool is_kept = memcmp(copy.data + fields[i].offset, file.data + fields[i].offset,
                                  fields[i].bytes) == 0;
            if (is_kept == ((fields[i].ends_with & change) != 0))
                fail_test("the field at %zu is %s by change %u", fields[i].offset,
                          is_kept ? "kept" : "lost", change);
        }
    }
}

static void large_extensions_pass_through_gzip_up_to_their_limit(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (uint32_t size = FACT_MAX_BYTES; size <= FACT_MAX_BYTES + 16; size += 16) {
        struct bytes noise = {test_memory(size), size};
        for (size_t i = 0; i < size / 8; i++)
            ((uint64_t *)noise.data)[i] = random_bits(&seed);
        PUT(noise, 0, uint32_t, size, 40);
        struct bytes plain = plain_nifti(1), file = with_extensions(plain, noise.data, size);
        struct source *source = open_path(file_with("in.nii", file), (struct load_options){0});
        assert_same_bytes(bytes_gunzip(file_bytes(copy_source(source, 0, "out.nii.gz"))),
                          size == FACT_MAX_BYTES ? file : plain);
    }
}

static struct bytes in_unit(uint8_t unit, float millimetres) {
    struct bytes file = plain_nifti(1);
    float size = 0.025f / millimetres, origin = 31.7f / millimetres;
    PUT(file, SROW, float, size, 0, 0, origin, 0, size, 0, origin, 0, 0, size, origin);
    file.data[UNITS] = unit;
    return file;
}

static void stacked_files_are_compared_in_one_unit(void **state) {
    (void)state;
    const char *paths[] = {file_with("um.nii", in_unit(MICROMETRES, 0.001f)),
                           file_with("mm.nii", in_unit(MILLIMETRES, 1)),
                           file_with("m.nii", in_unit(METRES, 1000)),
                           file_with("unstated.nii", in_unit(0, 0.001f))};
    const struct source_info *info = source_info(open_paths(paths, 4, (struct load_options){0}));
    assert_near(info->header.millimetres * info->view.affine[0][0], 0.025, 1e-8);
    paths[1] = file_with("mm.nii", in_unit(MILLIMETRES, 0.001f));
    corelane_error err;
    corelane_view view;
    assert_fails(load_paths(paths, 2, (struct load_options){0}, &view, &err), CORELANE_INVALID,
                 "units of 0.001 mm and 1 mm");
}

static void unit_that_nifti_lacks_is_converted(void **state) {
    (void)state;
    corelane_view view = load(file_with("in.nii", plain_nifti(1)));
    const char *path = save_with(
        "out.nii", &view, (struct save_options){.header = &(struct header){.millimetres = 10}});
    assert_int_equal(file_bytes(path).data[UNITS], MILLIMETRES);
    assert_near(load(path).affine[1][1], 10, 0);
}

static void stack_keeps_what_all_of_its_files_say(void **state) {
    (void)state;
    struct bytes other = full_nifti();
    PUT(other, CAL_MAX, float, 50);
    const char *paths[] = {file_with("a.nii", full_nifti()), file_with("b.nii", other)};
    struct bytes copy =
        file_bytes(copy_source(open_paths(paths, 2, (struct load_options){0}), 0, "out.nii"));
    assert_string_equal((char *)copy.data + DESCRIP, "a mouse");
    assert_memory_equal(copy.data + CAL_MAX, ((float[]){0, 0}), 8);
    assert_memory_equal(copy.data + DIM, ((int16_t[]){4, 3, 4, 5, 12}), 10);
}

static void damaged_facts_never_spoil_an_output(void **state) {
    (void)state;
    struct source *nifti = open_path(file_with("in.nii", full_nifti()), (struct load_options){0});
    struct header header = header_after(nifti, 0);
    struct header_fact *facts = test_memory(HEADER_MAX_FACTS * sizeof *facts);
    memcpy(facts, header.facts, header.count * sizeof *facts);
    uint8_t profile[132] = {[3] = 132, [16] = 'R', 'G', 'B', ' '};
    facts[header.count++] = (struct header_fact){"picture.profile", profile, sizeof profile};
    facts[header.count++] = (struct header_fact){"picture.orientation", test_memory(1), 1};
    facts[header.count++] = (struct header_fact){"picture.resolution", test_memory(24), 24};
    header.facts = facts;
    uint64_t seed = 1;
    corelane_view volume = load(temp_path("in.nii"));
    corelane_view picture = random_view(&seed, CORELANE_UINT8, SHAPE(3, 8, 8));
    corelane_view lossy = load(save("plain.jpg", &picture));
    for (int round = 0; round < 300; round++) {
        struct header_fact *fact = &facts[random_below(&seed, (int64_t)header.count)];
        for (int i = 0; i < 4 && fact->bytes > 0; i++)
            ((uint8_t *)fact->data)[random_below(&seed, (int64_t)fact->bytes)] =
                (uint8_t)random_bits(&seed);
        fact->bytes -= round > 250 && fact->bytes > 0;
        struct save_options options = {.header = &header};
        assert_same_values(load(save_with("out.nii", &volume, options)), volume);
        assert_same_values(load(save_with("out.png", &picture, options)), picture);
        assert_same_values(load(save_with("out.jpg", &picture, options)), lossy);
    }
}

static void picture_shows_upright_however_it_was_loaded(void **state) {
    (void)state;
    corelane_view view = random_view(&(uint64_t){1}, CORELANE_UINT8, SHAPE(3, 5, 7));
    for (uint8_t orientation = 2; orientation <= 8; orientation++) {
        struct header header = {&(struct header_fact){"picture.orientation", &orientation, 1}, 1};
        const char *path = save_with(orientation % 2 ? "in.png" : "in.jpg", &view,
                                     (struct save_options){.header = &header});
        struct load_options as_shown = {.applies_exif = true};
        corelane_view upright = load_with(path, as_shown);
        assert_int_equal(upright.shape[1], orientation >= 5 ? 7 : 5);
        const struct load_options ways[] = {
            {0}, {.applies_exif = true}, {.transposes_pictures = true}};
        for (size_t i = 0; i < COUNT_OF(ways); i++)
            assert_same_values(
                load_with(copy_source(open_path(path, ways[i]), CHANGE_GRID, "out.png"), as_shown),
                upright);
        const char *turned = copy_source(open_path(path, ways[0]), CHANGE_AXES, "out.png");
        assert_same_values(load_with(turned, as_shown), load(path));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILES_TEST(unchanged_nifti_keeps_every_byte),
        FILES_TEST(each_nifti_field_ends_with_its_changes),
        FILES_TEST(large_extensions_pass_through_gzip_up_to_their_limit),
        FILES_TEST(stacked_files_are_compared_in_one_unit),
        FILES_TEST(unit_that_nifti_lacks_is_converted),
        FILES_TEST(stack_keeps_what_all_of_its_files_say),
        FILES_TEST(damaged_facts_never_spoil_an_output),
        FILES_TEST(picture_shows_upright_however_it_was_loaded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

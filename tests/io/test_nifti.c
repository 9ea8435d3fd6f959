/* Headers are built from the byte offsets in the standard, not from the reader's structs. */
#include <math.h>
#include <string.h>

#include "tests/io/files.h"

enum field { SIZE, DIM, DATATYPE, PIXDIM, OFFSET, SLOPE, INTERCEPT, QFORM, SFORM, QUATERN, SROW };

static const struct {
    int offset, bytes;
    bool is_float;
} fields[2][SROW + 1] = {
    {{0, 4},
     {40, 2},
     {70, 2},
     {76, 4, true},
     {108, 4, true},
     {112, 4, true},
     {116, 4, true},
     {252, 2},
     {254, 2},
     {256, 4, true},
     {280, 4, true}},
    {{0, 4},
     {16, 8},
     {12, 2},
     {104, 8, true},
     {168, 8},
     {176, 8, true},
     {184, 8, true},
     {344, 4},
     {348, 4},
     {352, 8, true},
     {400, 8, true}},
};

struct nifti {
    bool is_two, is_big_endian;
    struct bytes bytes;
};

static void put_number(const struct nifti *file, uint8_t *to, double value, int bytes,
                       bool is_float) {
    union {
        float single;
        double wide;
        int64_t whole;
        uint8_t bytes[8];
    } number = {.wide = value};
    if (!is_float)
        number.whole = (int64_t)value;
    else if (bytes == 4)
        number.single = (float)value;
    for (int i = 0; i < bytes; i++)
        to[i] = number.bytes[file->is_big_endian ? bytes - 1 - i : i];
}

#define SET(file, field, ...)                                                                      \
    set_field(file, field, (double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__})))

static void set_field(const struct nifti *file, enum field field, const double *values, int count) {
    int offset = fields[file->is_two][field].offset, bytes = fields[file->is_two][field].bytes;
    for (int i = 0; i < count; i++)
        put_number(file, file->bytes.data + offset + i * bytes, values[i], bytes,
                   fields[file->is_two][field].is_float);
}

static char *magic(const struct nifti *file) {
    return (char *)file->bytes.data + (file->is_two ? 4 : 344);
}

/* int16 voxels that count up from 0, `gap` bytes after the header. */
static struct nifti counting(struct nifti file, int gap, int ndim, const int64_t *shape) {
    int64_t count = 1, offset = (file.is_two ? 544 : 352) + gap;
    double dim[8] = {ndim};
    for (int i = 0; i < ndim; i++) {
        dim[i + 1] = (double)shape[i];
        count *= shape[i];
    }
    file.bytes = (struct bytes){test_memory(offset + 2 * count), offset + 2 * count};
    SET(&file, SIZE, file.is_two ? 540 : 348);
    set_field(&file, DIM, dim, 8);
    SET(&file, DATATYPE, 4);
    SET(&file, PIXDIM, 1, 2, 3, 4);
    SET(&file, OFFSET, offset);
    memcpy(magic(&file), file.is_two ? "n+2" : "n+1", 4);
    for (int64_t i = 0; i < count; i++)
        put_number(&file, file.bytes.data + offset + 2 * i, (double)i, 2, false);
    return file;
}

static struct nifti plain(int ndim, const int64_t *shape) {
    return counting((struct nifti){0}, 0, ndim, shape);
}

static const char *path_of(struct nifti file) {
    return file_with("made.nii", file.bytes);
}

static int saved_short(const char *path, int offset) {
    int16_t value;
    memcpy(&value, file_bytes(path).data + offset, sizeof value);
    return value;
}

static void assert_affine(corelane_view view, const double rows[12], double tolerance) {
    require(view.has_affine);
    for (int i = 0; i < 16; i++)
        assert_near(view.affine[i / 4][i % 4], i < 12 ? rows[i] : i == 15, tolerance);
}

static void slope_and_intercept_are_applied_once(void **state) {
    (void)state;
    struct nifti file = plain(SHAPE(3, 1, 1));
    SET(&file, SLOPE, 2, -1024);
    corelane_view view = load(path_of(file));
    assert_int_equal(view.dtype, CORELANE_FLOAT32);
    assert_values(view, -1024, -1022, -1020);
    assert_values(load(save("again.nii", &view)), -1024, -1022, -1020);
}

static void slope_of_zero_or_nan_means_unscaled(void **state) {
    (void)state;
    struct nifti file = plain(SHAPE(3, 1, 1));
    const double scalings[][2] = {{0, -1024}, {NAN, NAN}, {NAN, 5}, {1, 0}};
    for (size_t i = 0; i < COUNT_OF(scalings); i++) {
        set_field(&file, SLOPE, scalings[i], 2);
        corelane_view view = load(path_of(file));
        assert_int_equal(view.dtype, CORELANE_INT16);
        assert_values(view, 0, 1, 2);
    }
}

static void labels_keep_exact_values(void **state) {
    (void)state;
    struct nifti file = plain(SHAPE(3, 1, 1));
    SET(&file, SLOPE, 1, 1 << 25);
    assert_values(load_with(path_of(file), (struct load_options){.is_label = true}), 33554432,
                  33554433, 33554434);
    corelane_view view = {(int32_t[]){0, 16777217, 576073732}, CORELANE_INT32, 2, {1, 3}, {12, 4}};
    view = load(save("label.nii.gz", &view));
    assert_int_equal(view.dtype, CORELANE_INT32);
    assert_values(view, 0, 16777217, 576073732);
}

static void sform_wins_then_qform_then_voxel_sizes(void **state) {
    (void)state;
    struct nifti file = plain(SHAPE(5, 3, 2));
    const double sform[12] = {0, 1, 0, 7, 2, 0, 0.5, 8, 0, 0, 3, 9};
    set_field(&file, SROW, sform, 12);
    SET(&file, QUATERN, 0, 0, M_SQRT1_2, 10, 20, 30); /* a quarter turn about z */
    SET(&file, QFORM, 1, 4);
    assert_affine(load(path_of(file)), sform, 0);
    assert_int_equal(load(path_of(file)).space, 4);
    SET(&file, SFORM, 0);
    assert_affine(load(path_of(file)), (double[]){0, -3, 0, 10, 2, 0, 0, 20, 0, 0, 4, 30}, 1e-6);
    SET(&file, PIXDIM, -1);
    assert_affine(load(path_of(file)), (double[]){0, -3, 0, 10, 2, 0, 0, 20, 0, 0, -4, 30}, 1e-6);
    SET(&file, QFORM, 0);
    assert_affine(load(path_of(file)), (double[]){-2, 0, 0, 4, 0, 3, 0, -3, 0, 0, 4, -2}, 0);
}

static void written_qform_equals_sform_for_every_orientation(void **state) {
    (void)state;
    corelane_view view = load(path_of(plain(SHAPE(2, 2, 2))));
    for (int turn = 0; turn < 48; turn++) {
        double rows[12] = {[3] = 5, [7] = -6, [11] = 7};
        for (int axis = 0; axis < 3; axis++) {
            int row = (turn / 8 + axis * (turn < 24 ? 1 : 2)) % 3;
            rows[row * 4 + axis] = (turn >> axis & 1 ? -1 : 1) * (1.5 + axis);
        }
        memcpy(view.affine, rows, sizeof rows);
        struct nifti file = {.bytes = file_bytes(save("turned.nii", &view))};
        assert_affine(load(path_of(file)), rows, 0);
        SET(&file, SFORM, 0);
        assert_affine(load(path_of(file)), rows, 1e-6);
    }
}

static void sheared_affine_is_kept_without_a_qform(void **state) {
    (void)state;
    corelane_view view = load(path_of(plain(SHAPE(2, 2, 2))));
    const double rows[12] = {1, 0.5, 0, 7, 0, 2, 0, 8, 0, 0, 3, 9};
    memcpy(view.affine, rows, sizeof rows);
    view.space = 4;
    const char *path = save("sheared.nii", &view);
    assert_affine(load(path), rows, 0);
    assert_int_equal(saved_short(path, 252), 0);
    assert_int_equal(saved_short(path, 254), 4);
}

static void both_versions_load_in_either_byte_order_past_extensions(void **state) {
    (void)state;
    for (int kind = 0; kind < 8; kind++) {
        struct nifti file = counting((struct nifti){kind & 1, kind & 2}, 5008, SHAPE(2, 3, 1));
        const double sform[12] = {0, 1, 0, 7, 2, 0, 0, 8, 0, 0, 3, 9};
        set_field(&file, SROW, sform, 12);
        SET(&file, SFORM, 2);
        SET(&file, SLOPE, 1, kind & 4 ? 0.5 : 0);
        double shift = kind & 4 ? 0.5 : 0;
        for (int packs = 0; packs < 2; packs++) {
            corelane_view view = load(file_with("x", packs ? bytes_gzip(file.bytes) : file.bytes));
            assert_values(view, shift, 2 + shift, 4 + shift, 1 + shift, 3 + shift, 5 + shift);
            assert_affine(view, sform, 0);
        }
    }
}

static void pair_loads_by_either_name(void **state) {
    (void)state;
    struct nifti file = plain(SHAPE(3, 1, 1));
    magic(&file)[1] = 'i';
    SET(&file, OFFSET, 0);
    struct bytes header = {file.bytes.data, 348};
    /* The first voxel looks like the start of a gzip file. */
    struct bytes voxels = {(uint8_t[]){0x1f, 0x8b, 8, 0, 2, 0}, 6};
    assert_refused(file_with("lone.hdr", header), CORELANE_IO, ".img");
    const char *paths[] = {file_with("a.hdr", header), file_with("a.img", voxels),
                           file_with("B.HDR", header), file_with("B.IMG", voxels),
                           file_with("c.hdr", header), file_with("c.img.gz", bytes_gzip(voxels))};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_values(load(paths[i]), -29921, 8, 2);
    memset(magic(&file), 0, 4);
    assert_refused(file_with("a.hdr", header), CORELANE_FORMAT, "Analyze");
}

static void long_axis_is_written_as_nifti2(void **state) {
    (void)state;
    corelane_view view = random_view(&(uint64_t){1}, CORELANE_UINT8, SHAPE(1, 40000, 1, 1));
    const char *path = save("long.nii", &view);
    assert_int_equal(saved_short(path, 0), 540);
    assert_same_values(load(path), view);
    view.shape[1] = 32767;
    assert_int_equal(saved_short(save("long.nii", &view), 0), 348);
}

static void axes_beyond_the_third_become_channels(void **state) {
    (void)state;
    corelane_view four = load(path_of(plain(SHAPE(4, 5, 6, 2))));
    assert_shape(&four, SHAPE(2, 4, 5, 6));
    assert_near(value_at(&four, 120 + 1 * 30 + 2 * 6 + 3), 120 + 1 + 2 * 4 + 3 * 20, 0);
    assert_same_values(load(path_of(plain(SHAPE(4, 5, 6, 1, 2)))), four);
    assert_int_equal(saved_short(save("four.nii", &four), 40), 4);

    corelane_view flat = load(path_of(plain(SHAPE(4, 5, 1))));
    assert_shape(&flat, SHAPE(1, 4, 5, 1));
    assert_int_equal(saved_short(save("flat.nii", &flat), 40), 3);
}

static void colour_samples_become_channels(void **state) {
    (void)state;
    struct nifti file = plain(SHAPE(2, 1, 1, 2));
    SET(&file, DATATYPE, 128);
    file.bytes.size = 352;
    file.bytes = bytes_join(file.bytes, (uint8_t[]){1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, 12);
    corelane_view view = load(path_of(file));
    assert_shape(&view, SHAPE(6, 2, 1, 1));
    assert_values(view, 1, 4, 2, 5, 3, 6, 7, 10, 8, 11, 9, 12);
    corelane_box window = {{2, 1}, {4, 2, 1, 1}};
    view = load_with(path_of(file), (struct load_options){.window = &window});
    assert_values(view, 6, 10);
}

static void volume_goes_from_file_to_file_without_a_copy(void **state) {
    (void)state;
    struct nifti file = plain(SHAPE(30, 20, 10, 2));
    corelane_view view = load(path_of(file));
    assert_memory_equal(view.data, file.bytes.data + 352, file.bytes.size - 352);
    assert_int_equal(save_scratch_bytes("out.nii", &view, 4), 0);
}

static void impossible_headers_are_refused_before_any_allocation(void **state) {
    (void)state;
    struct nifti file = plain(SHAPE(3, 1, 1));
    SET(&file, DIM, 3, 30000, 30000, 30000);
    assert_refused(path_of(file), CORELANE_FORMAT, "claims");
    assert_refused(file_with("big.nii.gz", bytes_gzip(file.bytes)), CORELANE_FORMAT, "can hold");
    SET(&file, DIM, 7, 30000, 30000, 30000, 30000, 30000, 30000, 30000);
    assert_refused(path_of(file), CORELANE_FORMAT, "limit");
    SET(&file, DIM, 3, 3, -2, 1);
    assert_refused(path_of(file), CORELANE_FORMAT, "(3, -2, 1)");
    SET(&file, DIM, 3, 1, 1, 1);
    SET(&file, OFFSET, NAN);
    assert_refused(path_of(file), CORELANE_FORMAT, "vox_offset");
    SET(&file, OFFSET, 352);
    SET(&file, DATATYPE, 32);
    assert_refused(path_of(file), CORELANE_FORMAT, "complex64");
    file.bytes.size = 300;
    assert_refused(path_of(file), CORELANE_FORMAT, "truncated");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILES_TEST(slope_and_intercept_are_applied_once),
        FILES_TEST(slope_of_zero_or_nan_means_unscaled),
        FILES_TEST(labels_keep_exact_values),
        FILES_TEST(sform_wins_then_qform_then_voxel_sizes),
        FILES_TEST(written_qform_equals_sform_for_every_orientation),
        FILES_TEST(sheared_affine_is_kept_without_a_qform),
        FILES_TEST(both_versions_load_in_either_byte_order_past_extensions),
        FILES_TEST(pair_loads_by_either_name),
        FILES_TEST(long_axis_is_written_as_nifti2),
        FILES_TEST(axes_beyond_the_third_become_channels),
        FILES_TEST(colour_samples_become_channels),
        FILES_TEST(volume_goes_from_file_to_file_without_a_copy),
        FILES_TEST(impossible_headers_are_refused_before_any_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

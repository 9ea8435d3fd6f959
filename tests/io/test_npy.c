#include <string.h>

#include "tests/io/files.h"

static const int16_t counting[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

static const char *npy_with(int version, const char *dictionary, size_t padding,
                            size_t payload_bytes) {
    uint32_t length = (uint32_t)(strlen(dictionary) + padding);
    struct bytes file = {(uint8_t[]){0x93, 'N', 'U', 'M', 'P', 'Y', (uint8_t)version, 0}, 8};
    file = bytes_join(file, &length, version == 1 ? 2 : 4);
    file = bytes_join(file, dictionary, strlen(dictionary));
    file = bytes_join(file, memset(test_memory(padding), ' ', padding), padding);
    return file_with("made.npy", bytes_join(file, counting, payload_bytes));
}

#define NPY(descr, order, shape)                                                                   \
    npy_with(1, "{'descr': " descr ", 'fortran_order': " order ", 'shape': " shape ", }\n", 0,     \
             sizeof counting)

static void versions_one_to_three_load(void **state) {
    (void)state;
    const char *dictionary = "{\"shape\":(3,),\"fortran_order\":False,\"descr\":\"<i2\"}";
    for (int version = 1; version <= 3; version++)
        assert_values(load(npy_with(version, dictionary, version == 2 ? 70001 : 3, 6)), 0, 1, 2);
    assert_refused(npy_with(4, dictionary, 0, 6), CORELANE_FORMAT, "version 4");
}

static void fortran_order_and_either_byte_order_load(void **state) {
    (void)state;
    assert_values(load(NPY("'<i2'", "True", "(2, 3)")), 0, 2, 4, 1, 3, 5);
    assert_values(load(NPY("'>i2'", "False", "(3,)")), 0, 256, 512);
    assert_values(load(NPY("'>u4'", "False", "(2,)")), 0x100, 0x2000300);
    assert_values(load(NPY("'>u8'", "False", "(1,)")), 0x10002000300);
}

static void scalar_empty_and_python2_shapes_load(void **state) {
    (void)state;
    corelane_view view = load(NPY("'<i4'", "False", "()"));
    assert_int_equal(view.ndim, 0);
    assert_values(view, 65536);
    view = load(NPY("'<i2'", "False", "(0, 3)"));
    assert_shape(&view, SHAPE(0, 3));
    assert_same_values(load(save("empty.npy", &view)), view);
    assert_same_values(load(save("empty.npy.gz", &view)), view);
    view = load(NPY("'<i2'", "False", "(2L, 3L)"));
    assert_shape(&view, SHAPE(2, 3));
}

static void any_nonzero_bool_loads_as_one(void **state) {
    (void)state;
    assert_memory_equal(load(NPY("'|b1'", "False", "(5,)")).data, "\0\0\1\0\1", 5);
}

static void channel_dim_moves_or_adds_the_channel_axis(void **state) {
    (void)state;
    const char *path = NPY("'<i2'", "False", "(2, 2, 3)");
    corelane_view view = load_with(path, (struct load_options){.channel_dim = "-1"});
    assert_shape(&view, SHAPE(3, 2, 2));
    assert_values(view, 0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11);
    corelane_error err;
    assert_fails(load_paths(&path, 1, (struct load_options){.channel_dim = "3"}, &view, &err),
                 CORELANE_INVALID, "(2, 2, 3)");
    assert_fails(load_paths(&path, 1, (struct load_options){.channel_dim = "last"}, &view, &err),
                 CORELANE_INVALID, "'last'");

    path = NPY("'<i2'", "True", "(2, 3)");
    assert_values(load_with(path, (struct load_options){.channel_dim = "1"}), 0, 1, 2, 3, 4, 5);
    view = load_with(path, (struct load_options){.channel_dim = "none"});
    assert_shape(&view, SHAPE(1, 2, 3));
    assert_values(view, 0, 2, 4, 1, 3, 5);
}

static void other_arrays_and_short_payloads_are_refused(void **state) {
    (void)state;
    assert_refused(NPY("'|O'", "False", "(1,)"), CORELANE_FORMAT, "object arrays");
    assert_refused(NPY("'<c8'", "False", "(1,)"), CORELANE_FORMAT, "complex arrays");
    assert_refused(NPY("[('a', '<i2')]", "False", "(1,)"), CORELANE_FORMAT, "structured arrays");
    assert_refused(NPY("'<i2'", "False", "(13,)"), CORELANE_FORMAT, "truncated");
    assert_refused(NPY("'<i2'", "False", "(99999999999999999999,)"), CORELANE_FORMAT, "limit");
    assert_refused(NPY("'<i2'", "False", "(1,1,1,1,1,1,1,1,1)"), CORELANE_FORMAT, "8 axes");
    assert_refused(NPY("'<i2'", "False", "(-1,)"), CORELANE_FORMAT, "damaged");
    assert_refused(npy_with(1, "{'descr': '<i2'}", 0, 6), CORELANE_FORMAT, "damaged");
}

static void every_type_and_layout_survives_saving(void **state) {
    (void)state;
    uint64_t seed = 1;
    const char *names[] = {"x.npy", "x.NPY.GZ", "x.nii", "x.nii.gz"};
    for (corelane_dtype dtype = CORELANE_BOOL; dtype <= CORELANE_FLOAT64; dtype++)
        for (int i = 0; i < 12; i++) {
            int64_t shape[4];
            for (int axis = 0; axis < 4; axis++)
                shape[axis] = 1 + random_below(&seed, 6);
            if (i % 4 >= 2 && i < 8)
                shape[0] = 1; /* NIfTI keeps several channels on its fourth axis */
            corelane_view view = random_view(&seed, dtype, 2 + i / 4, shape);
            corelane_view strided = scrambled(&seed, &view);
            corelane_view back = load(save(names[i % 4], &strided));
            assert_same_values(back, view);
            if (i % 4 < 2 || (dtype != CORELANE_BOOL && dtype != CORELANE_FLOAT16))
                assert_int_equal(back.dtype, dtype);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILES_TEST(versions_one_to_three_load),
        FILES_TEST(fortran_order_and_either_byte_order_load),
        FILES_TEST(scalar_empty_and_python2_shapes_load),
        FILES_TEST(any_nonzero_bool_loads_as_one),
        FILES_TEST(channel_dim_moves_or_adds_the_channel_axis),
        FILES_TEST(other_arrays_and_short_payloads_are_refused),
        FILES_TEST(every_type_and_layout_survives_saving),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

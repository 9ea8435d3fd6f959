/* Views, checked against a walk over every element. */
#include <stdlib.h>
#include <string.h>

#include "proto/view.h"
#include "tests/support/check.h"

static corelane_error err;

static corelane_status make(corelane_view *view, corelane_dtype dtype, int ndim,
                            const int64_t *shape) {
    return corelane_view_init(view, NULL, dtype, ndim, shape, &err);
}

static int64_t offset_of(const corelane_view *view, int64_t index) {
    int64_t offset = 0;
    for (int axis = view->ndim - 1; axis >= 0; index /= view->shape[axis--])
        offset += index % view->shape[axis] * view->strides[axis];
    return offset;
}

static void type_names_and_sizes_agree(void **state) {
    (void)state;
    for (corelane_dtype dtype = CORELANE_BOOL; dtype <= CORELANE_FLOAT64; dtype++) {
        const char *name = corelane_dtype_name(dtype), *bits = strpbrk(name, "1368");
        assert_int_equal(dtype_from_name(name), dtype);
        assert_int_equal(corelane_dtype_size(dtype), bits ? strtol(bits, NULL, 10) / 8 : 1);
        assert_int_equal(dtype_is_float(dtype), name[0] == 'f');
    }
    assert_int_equal(dtype_from_name("unknown"), 0);
    assert_int_equal(corelane_dtype_size((corelane_dtype)-1), 0);
}

static void bad_shapes_are_refused_by_name(void **state) {
    (void)state;
    corelane_view view;
    const int64_t huge = INT64_C(1) << 32;
    assert_fails(make(&view, 13, 0, NULL), CORELANE_INVALID, "13 is not an element type");
    assert_fails(make(&view, CORELANE_INT8, 9, NULL), CORELANE_INVALID, "0 to 8 axes, not 9");
    assert_fails(make(&view, CORELANE_INT8, 1, NULL), CORELANE_INVALID, "NULL");
    assert_fails(make(&view, CORELANE_INT8, 1, (int64_t[]){-1}), CORELANE_INVALID, "(-1,)");
    assert_fails(make(&view, CORELANE_INT8, 3, (int64_t[]){0, huge, huge}), CORELANE_INVALID,
                 "(0, 4294967296, 4294967296) is over the limit of 64 TiB");
    assert_ok(make(&view, CORELANE_INT16, 1, (int64_t[]){VIEW_MAX_BYTES / 2}));
    assert_fails(make(&view, CORELANE_INT16, 1, (int64_t[]){VIEW_MAX_BYTES / 2 + 1}),
                 CORELANE_INVALID, "over the limit");
}

static void strides_that_overflow_or_split_an_element_are_refused(void **state) {
    (void)state;
    corelane_view view;
    assert_ok(make(&view, CORELANE_FLOAT32, 2, (int64_t[]){4, 4}));
    const int64_t strides[] = {6, -2, INT64_MIN, INT64_C(1) << 62, VIEW_MAX_BYTES / 2};
    for (size_t i = 0; i < COUNT_OF(strides); i++) {
        view.strides[1] = strides[i];
        assert_fails(view_check(&view, &err), CORELANE_INVALID, "axis 1 of a float32 tensor");
    }
}

static void span_and_contiguity_match_the_elements(void **state) {
    (void)state;
    uint64_t random = 1;
    for (int round = 0; round < 5000; round++) {
        int64_t shape[4], count = 1;
        int ndim = (int)random_below(&random, 5);
        for (int axis = 0; axis < ndim; axis++)
            count *= shape[axis] = random_below(&random, 5);
        corelane_view view;
        assert_ok(make(&view, CORELANE_FLOAT32, ndim, shape));
        for (int axis = 0; axis < ndim; axis++)
            if (random_below(&random, 3) == 0)
                view.strides[axis] = 4 * (random_below(&random, 21) - 10);
        int64_t low = 0, high = 0, found_low, found_high;
        bool is_contiguous = true;
        for (int64_t i = 0; i < count; i++) {
            low = min_i64(low, offset_of(&view, i));
            high = max_i64(high, offset_of(&view, i) + 4);
            is_contiguous &= offset_of(&view, i) == 4 * i;
        }
        view_span(&view, &found_low, &found_high);
        require(found_low == low && found_high == high && view_bytes(&view) == 4 * count);
        assert_int_equal(view_is_contiguous(&view), is_contiguous);
    }
}

static void strides_can_follow_another_views_order(void **state) {
    (void)state;
    corelane_view model, view;
    assert_ok(make(&model, CORELANE_INT16, 4, (int64_t[]){1, 4, 5, 6}));
    memcpy(model.strides, (int64_t[]){0, 2, -8, 40}, 4 * sizeof(int64_t)); /* NIfTI, flipped */
    assert_ok(make(&view, CORELANE_FLOAT32, 4, (int64_t[]){2, 3, 7, 9}));
    view_set_strides_like(&view, &model);
    assert_memory_equal(view.strides, ((int64_t[]){756, 4, 12, 84}), 4 * sizeof(int64_t));
}

static void broadcasting_follows_numpy(void **state) {
    (void)state;
    corelane_view view;
    assert_ok(make(&view, CORELANE_FLOAT32, 2, (int64_t[]){3, 1}));
    assert_false(view_broadcast(&view, 1, (int64_t[]){3}));
    assert_false(view_broadcast(&view, 2, (int64_t[]){1, 5}));
    assert_string_equal(shape_text(view.ndim, view.shape).text, "(3, 1)");
    assert_true(view_broadcast(&view, 3, (int64_t[]){2, 3, 5}));
    assert_string_equal(shape_text(view.ndim, view.shape).text, "(2, 3, 5)");
    assert_memory_equal(view.strides, ((int64_t[]){0, 4, 0}), 3 * sizeof(int64_t));
}

static void pieces_cover_the_whole_and_differ_by_at_most_one(void **state) {
    (void)state;
    for (int64_t total = 0; total < 40; total++) {
        for (int64_t pieces = 1; pieces < 12; pieces++) {
            require(piece_start(total, pieces, 0) == 0);
            require(piece_start(total, pieces, pieces) == total);
            for (int64_t i = 0; i < pieces; i++)
                assert_in_range(piece_start(total, pieces, i + 1) - piece_start(total, pieces, i),
                                total / pieces, total / pieces + 1);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(type_names_and_sizes_agree),
        cmocka_unit_test(bad_shapes_are_refused_by_name),
        cmocka_unit_test(strides_that_overflow_or_split_an_element_are_refused),
        cmocka_unit_test(span_and_contiguity_match_the_elements),
        cmocka_unit_test(strides_can_follow_another_views_order),
        cmocka_unit_test(broadcasting_follows_numpy),
        cmocka_unit_test(pieces_cover_the_whole_and_differ_by_at_most_one),
    };
    return cmocka_run_group_tests_name("view", tests, NULL, NULL);
}

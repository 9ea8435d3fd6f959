/* Segments of shared memory, and a process's map of them. */
#include <string.h>
#include <unistd.h>

#include "proto/shared.h"
#include "tests/support/check.h"

#define UNIT UINT64_C(65536) /* whole pages on every system */

static corelane_error err;

static void a_segment_cannot_be_resized(void **state) {
    (void)state;
    int descriptor;
    assert_ok(segment_create(UNIT, &descriptor, &err));
    assert_int_equal(ftruncate(descriptor, 0), -1);
    assert_int_equal(ftruncate(descriptor, 2 * UNIT), -1);
    close(descriptor);
}

static void discarding_clears_just_that_block_in_every_mapping(void **state) {
    (void)state;
    int descriptor;
    struct mappings writer = {0}, reader = {0};
    assert_ok(segment_create(3 * UNIT, &descriptor, &err));
    assert_ok(mappings_add(&writer, 0, 3 * UNIT, dup(descriptor), &err));
    assert_ok(mappings_add(&reader, 0, 3 * UNIT, dup(descriptor), &err));
    struct block whole = {0, 0, 3 * UNIT};
    char *written = mappings_find(&writer, whole), *seen = mappings_find(&reader, whole);
    require(written && seen);
    memset(written, 1, whole.bytes);
    segment_discard(descriptor, (struct block){0, UNIT, UNIT});
    for (uint64_t at = 0; at < whole.bytes; at++)
        require(seen[at] == (at / UNIT != 1));
    close(descriptor);
    mappings_free(&writer);
    mappings_free(&reader);
}

static void only_blocks_inside_a_mapped_segment_are_found(void **state) {
    (void)state;
    int descriptor;
    struct mappings mappings = {0};
    assert_ok(segment_create(UNIT, &descriptor, &err));
    assert_ok(mappings_add(&mappings, 2, UNIT, dup(descriptor), &err));
    assert_fails(mappings_add(&mappings, 2, UNIT, descriptor, &err), CORELANE_INVALID, "segment 2");
    assert_non_null(mappings_find(&mappings, (struct block){2, UNIT - 1, 1}));
    const struct block outside[] = {
        {1, 0, 1}, {3, 0, 1}, {2, UNIT - 1, 2}, {2, UINT64_MAX, 2}, {2, 2, UINT64_MAX}};
    for (size_t i = 0; i < COUNT_OF(outside); i++)
        assert_null(mappings_find(&mappings, outside[i]));
    mappings_drop(&mappings, 2);
    assert_null(mappings_find(&mappings, (struct block){2, 0, 1}));
    mappings_free(&mappings);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_segment_cannot_be_resized),
        cmocka_unit_test(discarding_clears_just_that_block_in_every_mapping),
        cmocka_unit_test(only_blocks_inside_a_mapped_segment_are_found),
    };
    return cmocka_run_group_tests_name("shared", tests, NULL, NULL);
}

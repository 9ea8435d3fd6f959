/* Segments of shared memory, and a process's map of them. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/shared.h"
#include "tests/support/check.h"

#define UNIT UINT64_C(65536) /* whole pages on every system */

static corelane_error err;

static corelane_status add_whole(struct mappings *mappings, uint32_t segment, uint64_t bytes,
                                 int descriptor) {
    struct ranges whole = {&(struct range){0, bytes}, 1};
    return mappings_add(mappings, segment, bytes, whole, descriptor, &err);
}

static void a_segment_cannot_be_resized(void **state) {
    (void)state;
    needs_linux_back_end("seals");
    int descriptor;
    assert_ok(segment_create(UNIT, &descriptor, &err));
    assert_int_equal(ftruncate(descriptor, 0), -1);
    assert_int_equal(ftruncate(descriptor, 2 * UNIT), -1);
    close(descriptor);
}

static void discarding_clears_just_that_block_in_every_mapping(void **state) {
    (void)state;
    needs_linux_back_end("a way to give pages back");
    int descriptor;
    struct mappings writer = {0}, reader = {0};
    assert_ok(segment_create(3 * UNIT, &descriptor, &err));
    assert_ok(add_whole(&writer, 0, 3 * UNIT, dup(descriptor)));
    assert_ok(add_whole(&reader, 0, 3 * UNIT, dup(descriptor)));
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
    assert_ok(add_whole(&mappings, 2, UNIT, dup(descriptor)));
    assert_fails(add_whole(&mappings, 2, UNIT, descriptor), CORELANE_INVALID, "segment 2");
    assert_non_null(mappings_find(&mappings, (struct block){2, UNIT - 1, 1}));
    const struct block outside[] = {
        {1, 0, 1}, {3, 0, 1}, {2, UNIT - 1, 2}, {2, UINT64_MAX, 2}, {2, 2, UINT64_MAX}};
    for (size_t i = 0; i < COUNT_OF(outside); i++)
        assert_null(mappings_find(&mappings, outside[i]));
    mappings_drop(&mappings, 2);
    assert_null(mappings_find(&mappings, (struct block){2, 0, 1}));
    mappings_free(&mappings);
}

static void a_gap_is_unmapped_and_what_lands_there_is_left_alone(void **state) {
    (void)state;
    int descriptor;
    struct mappings first = {0}, late = {0};
    assert_ok(segment_create(6 * UNIT, &descriptor, &err));
    assert_ok(add_whole(&first, 0, 6 * UNIT, dup(descriptor)));
    char *base = mappings_find(&first, (struct block){0, 0, 6 * UNIT});
    require(base);
    for (uint64_t unit = 0; unit < 6; unit++)
        base[unit * UNIT] = (char)(unit + 1);
    const uint64_t gaps[] = {2, 5, 0, 3};
    for (size_t i = 0; i < COUNT_OF(gaps); i++)
        mappings_cut(&first, (struct block){0, gaps[i] * UNIT, UNIT});
    assert_ok(mappings_add(&late, 0, 6 * UNIT, first.segments[0].ranges, descriptor, &err));
    for (uint64_t unit = 0; unit < 6; unit++) {
        const char *seen = mappings_find(&late, (struct block){0, unit * UNIT, UNIT});
        assert_int_equal(seen ? *seen : 0, unit == 1 || unit == 4 ? unit + 1 : 0);
    }
    mappings_free(&late);
    char *other = mmap(base + 2 * UNIT, 2 * UNIT, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    assert_ptr_equal(other, base + 2 * UNIT);
    *other = 9;
    mappings_discard(&first, (struct block){0, 2 * UNIT, UNIT});
    mappings_free(&first);
    assert_int_equal(*other, 9);
    munmap(other, 2 * UNIT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_segment_cannot_be_resized),
        cmocka_unit_test(discarding_clears_just_that_block_in_every_mapping),
        cmocka_unit_test(only_blocks_inside_a_mapped_segment_are_found),
        cmocka_unit_test(a_gap_is_unmapped_and_what_lands_there_is_left_alone),
    };
    return cmocka_run_group_tests_name("shared", tests, NULL, NULL);
}

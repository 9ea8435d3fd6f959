#include "kernels/io/bit_field.h"
#include "tests/harness/harness.h"

HARNESS_CHECK(bit_fields_match_their_twin) {
    for (size_t size = 1; size <= 4; size *= 2)
        for (int64_t count = 0; count <= 2 * (int64_t)HARNESS_MAX_TAIL; count++) {
            harness_case("%" PRId64 " words of %zu bytes", count, size);
            int64_t bytes = count * (int64_t)size;
            uint64_t bits = random_bits(harness_random());
            struct bit_field field = {(int)(bits % (8 * size)), UINT32_MAX >> (bits >> 8) % 32,
                                      (uint32_t)(bits >> 16), (uint32_t)(bits >> 32)};
            void *words = harness_random_array(CORELANE_UINT8, bytes, 0, 256);
            void *expected = harness_array(CORELANE_UINT8, bytes);
            void *actual = harness_array(CORELANE_UINT8, bytes);
            bit_field_kernels_plain.take(words, expected, size, count, field);
            bit_field_kernels_for(isa)->take(words, actual, size, count, field);
            harness_expect_same(actual, expected, CORELANE_UINT8, bytes);
            bit_field_kernels_for(isa)->take(words, words, size, count, field);
            harness_expect_same(words, expected, CORELANE_UINT8, bytes);
        }
}

HARNESS_BENCH(bit_field) {
    harness_case("4096 words of 12 bits in 16");
    void *words = harness_random_array(CORELANE_UINT16, 4096, 0, 65536);
    void *values = harness_array(CORELANE_INT16, 4096);
    struct bit_field field = {0, 0xFFF, 0x800, 0 - 0x800U};
    HARNESS_TIME(4096, "words", bit_field_kernels_for(isa)->take(words, values, 2, 4096, field));
}

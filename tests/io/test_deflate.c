/* Whatever the float encoder writes, zlib unpacks to the same bytes. */
#include <string.h>
#include <zlib.h>

#include "kernels/io/deflate_floats.h"
#include "kernels/simd/isa.h"
#include "tests/io/files.h"

#define ROOM_BYTES (8 * DEFLATE_MAX_FLOATS)

static struct float_tokens tokens;
static uint32_t values[DEFLATE_MAX_FLOATS], unpacked[DEFLATE_MAX_FLOATS + 1];
static uint8_t packed[ROOM_BYTES], again[ROOM_BYTES];

/* Stretches of noise, of few values, of skewed bytes, and of copies from near and far. */
static void fill_values(uint64_t *seed, size_t count) {
    static const size_t distances[] = {1, 2, 3, 100, 8191, 8192, 8193};
    int64_t longest = (int64_t)1 << random_below(seed, 17), kinds = 1 + random_below(seed, 4);
    for (size_t at = 0; at < count;) {
        int64_t kind = random_below(seed, kinds), length = 1 + random_below(seed, longest);
        size_t distance = distances[random_below(seed, COUNT_OF(distances))];
        for (; length > 0 && at < count; length--, at++) {
            uint64_t bits = random_bits(seed);
            values[at] = kind == 1 && at >= distance ? values[at - distance]
                         : kind == 2                 ? (uint32_t)bits % 1000 * 77777
                         : kind == 3                 ? (uint32_t)bits
                                                     : (uint32_t)(bits & bits >> 16 & bits >> 32);
        }
    }
}

static size_t pack(size_t count, bool is_last, uint8_t *out, size_t room) {
    return deflate_floats(&tokens, (const uint8_t *)values, count, is_last, out, room);
}

/* Unless the blocks are the last, an empty final one must be able to follow them. */
static void assert_unpacks(size_t bytes, size_t count, bool is_last) {
    static const uint8_t ending[] = {3, 0};
    require(bytes > 0);
    memcpy(packed + bytes, ending, sizeof ending);
    z_stream stream = {.next_in = packed,
                       .avail_in = (uInt)(bytes + (is_last ? 0 : sizeof ending)),
                       .next_out = (Bytef *)unpacked,
                       .avail_out = sizeof unpacked};
    require(inflateInit2(&stream, -MAX_WBITS) == Z_OK);
    int result = inflate(&stream, Z_FINISH);
    inflateEnd(&stream);
    require(result == Z_STREAM_END && stream.avail_in == 0 && stream.total_out == 4 * count);
    require(memcmp(unpacked, values, 4 * count) == 0);
}

static void any_mix_unpacks_and_has_the_same_bytes_on_every_processor(void **state) {
    (void)state;
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round;
        size_t count = round < 20       ? 1 + round
                       : round % 4 == 0 ? DEFLATE_MAX_FLOATS
                                        : 1 + (size_t)random_below(&seed, 20000);
        bool is_last = random_below(&seed, 2);
        fill_values(&seed, count);
        require(isa_select("baseline", NULL) == CORELANE_OK);
        size_t bytes = pack(count, is_last, packed, sizeof packed);
        assert_unpacks(bytes, count, is_last);
        require(isa_select(NULL, NULL) == CORELANE_OK);
        memset(&tokens, (int)round, sizeof tokens);
        require(pack(count, is_last, again, sizeof again) == bytes);
        require(memcmp(packed, again, bytes) == 0);
    }
}

static void a_constant_shrinks_two_hundredfold(void **state) {
    (void)state;
    memset(values, 7, sizeof values);
    size_t bytes = pack(DEFLATE_MAX_FLOATS, true, packed, sizeof packed);
    assert_unpacks(bytes, DEFLATE_MAX_FLOATS, true);
    assert_in_range(bytes, 1, sizeof values / 200);
}

static void too_little_room_is_reported_and_never_overrun(void **state) {
    (void)state;
    enum { COUNT = 1100 };
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT; i++)
        values[i] = (uint32_t)random_bits(&seed);
    size_t needed = pack(COUNT, false, packed, sizeof packed);
    assert_unpacks(needed, COUNT, false);
    for (size_t room = 0; room < 2 * needed; room += 37) {
        memset(again, UNTOUCHED, 3 * needed);
        size_t bytes = pack(COUNT, false, again, room);
        require(bytes == 0 || (bytes == needed && needed <= room));
        for (size_t i = room; i < 3 * needed; i++)
            require(again[i] == UNTOUCHED);
    }
}

static void floats_that_cannot_shrink_survive_saving(void **state) {
    (void)state;
    uint64_t seed = 2;
    corelane_view view = random_view(&seed, CORELANE_FLOAT32, SHAPE(4 * DEFLATE_MAX_FLOATS + 5));
    for (size_t i = 0; i < DEFLATE_MAX_FLOATS; i++) {
        ((uint32_t *)view.data)[i] = (uint32_t)random_bits(&seed);
        ((uint32_t *)view.data)[i + (size_t)2 * DEFLATE_MAX_FLOATS] = (uint32_t)random_bits(&seed);
    }
    struct bytes plain = file_bytes(save("x.npy", &view));
    assert_same_bytes(bytes_gunzip(file_bytes(save("x.npy.gz", &view))), plain);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILES_TEST(any_mix_unpacks_and_has_the_same_bytes_on_every_processor),
        FILES_TEST(a_constant_shrinks_two_hundredfold),
        FILES_TEST(too_little_room_is_reported_and_never_overrun),
        FILES_TEST(floats_that_cannot_shrink_survive_saving),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

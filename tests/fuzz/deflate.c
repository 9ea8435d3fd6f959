/* Any bytes, compressed as floats, unpack to themselves. */
#include <zlib.h>

#include "kernels/io/deflate_floats.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct float_tokens tokens;
    size_t count = size / 4, room = 8 * count + 400;
    if (count == 0 || count > DEFLATE_MAX_FLOATS)
        return 0;
    uint8_t *packed = fuzz_allocate(room), *unpacked = fuzz_allocate(size);
    z_stream stream = {.next_in = packed, .next_out = unpacked, .avail_out = (uInt)size};
    stream.avail_in = (uInt)deflate_floats(&tokens, data, count, true, packed, room);
    CHECK(inflateInit2(&stream, -MAX_WBITS) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END);
    CHECK(stream.total_out == 4 * count && memcmp(unpacked, data, 4 * count) == 0);
    inflateEnd(&stream);
    free(unpacked);
    free(packed);
    return 0;
}

#include <string.h>

#include "kernels/io/bit_field.h"

static void take(const void *in, void *out, size_t word_bytes, int64_t count,
                 struct bit_field field) {
    for (size_t at = 0; at < (size_t)count * word_bytes; at += word_bytes) {
        uint32_t word = 0;
        memcpy(&word, (const char *)in + at, word_bytes);
        word = ((word >> field.shift & field.mask) ^ field.flipped) + field.added;
        memcpy((char *)out + at, &word, word_bytes);
    }
}

const struct bit_field_kernels bit_field_kernels_plain = {take};

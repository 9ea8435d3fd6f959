#include <string.h>

#include "kernels/io/bit_field.h"
#include "kernels/simd/vec.h"

#define DEFINE_TAKE(name, word)                                                                    \
    static void name(const char *in, char *out, size_t bytes, struct bit_field field) {            \
        __typeof__(word) __attribute__((vector_size(VEC_BYTES))) v;                                \
        size_t at = 0;                                                                             \
        for (; at + VEC_BYTES <= bytes; at += VEC_BYTES) {                                         \
            memcpy(&v, in + at, VEC_BYTES);                                                        \
            v = ((v >> field.shift & (word)field.mask) ^ (word)field.flipped) + (word)field.added; \
            memcpy(out + at, &v, VEC_BYTES);                                                       \
        }                                                                                          \
        for (word w; at < bytes; at += sizeof w) {                                                 \
            memcpy(&w, in + at, sizeof w);                                                         \
            w = (word)(((w >> field.shift & field.mask) ^ field.flipped) + field.added);           \
            memcpy(out + at, &w, sizeof w);                                                        \
        }                                                                                          \
    }

DEFINE_TAKE(take_8, uint8_t)
DEFINE_TAKE(take_16, uint16_t)
DEFINE_TAKE(take_32, uint32_t)

static void take(const void *in, void *out, size_t word_bytes, int64_t count,
                 struct bit_field field) {
    size_t bytes = (size_t)count * word_bytes;
    if (word_bytes == 1)
        take_8(in, out, bytes, field);
    else if (word_bytes == 2)
        take_16(in, out, bytes, field);
    else
        take_32(in, out, bytes, field);
}

const struct bit_field_kernels SIMD_NAME(bit_field_kernels) = {take};

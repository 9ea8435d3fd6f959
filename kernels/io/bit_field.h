/* Takes a value out of the bits of each word, as a scanner stores 12 signed bits in 16. */
#pragma once

#include "kernels/simd/isa.h"

/* out = ((in >> shift & mask) ^ flipped) + added, which wraps round at the word's size. Flipping
 * the highest bit of the mask and then taking it away extends the sign. */
struct bit_field {
    int shift; /* less than the word's bits */
    uint32_t mask, flipped, added;
};

struct bit_field_kernels {
    /* A word has 1, 2 or 4 bytes. `out` is `in`, or does not overlap it. */
    void (*take)(const void *in, void *out, size_t word_bytes, int64_t count,
                 struct bit_field field);
};
ISA_DECLARE(bit_field_kernels)

static inline void bit_field_take(const void *in, void *out, size_t word_bytes, int64_t count,
                                  struct bit_field field) {
    bit_field_kernels_for(isa_current())->take(in, out, word_bytes, count, field);
}

/* Deflate for float32 images, whose values repeat whole or not at all. Looking for matches only
 * at every fourth byte, and with no branch on whether one was found, is faster on scans than
 * ISA-L's general encoder, and as compact. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DEFLATE_MAX_FLOATS 65536
#define DEFLATE_HASH_BITS 13

/* The encoder's working memory. It need not be initialised. */
struct float_tokens {
    uint16_t last_seen[1 << DEFLATE_HASH_BITS];
    uint32_t literals[DEFLATE_MAX_FLOATS];
    uint32_t matches[DEFLATE_MAX_FLOATS]; /* length << 16 | distance, both in floats */
    uint8_t is_match[DEFLATE_MAX_FLOATS]; /* which of those two lists gives each token */
    size_t literal_count, match_count;
};

/* Writes blocks for 1 to DEFLATE_MAX_FLOATS values, which end on a whole byte and refer to nothing
 * before them. Returns their size, or 0 if they need more than `room`. */
size_t deflate_floats(struct float_tokens *tokens, const uint8_t *floats, size_t count,
                      bool is_last, uint8_t *out, size_t room);

/* Steps through msgpack values without building a tree, and distrusts every byte.
 *
 * msgpack-c's own reader builds one, which took a fifth of a tiny job's time, and it reserves
 * memory for whatever count an array declares. Maps and extensions, which we never send, are bad.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum token_kind {
    TOKEN_BAD,
    TOKEN_NIL,
    TOKEN_BOOL,
    TOKEN_UNSIGNED,
    TOKEN_NEGATIVE,
    TOKEN_FLOAT32,
    TOKEN_FLOAT64,
    TOKEN_TEXT,
    TOKEN_BYTES,
    TOKEN_ARRAY
};

struct token {
    enum token_kind kind;
    uint64_t bits; /* a number's own; the length of text or bytes; the count of an array */
};

struct cursor {
    const uint8_t *at, *end;
};

/* Passes one value, or only the head of an array. Text and bytes end where the cursor then is. An
 * array's count is at most the bytes that are left. */
struct token cursor_next_long(struct cursor *cursor);

static inline struct token cursor_next(struct cursor *cursor) {
    if (cursor->at < cursor->end && *cursor->at < 0x80)
        return (struct token){TOKEN_UNSIGNED, *cursor->at++};
    return cursor_next_long(cursor);
}

/* Passes `count` whole values. */
bool cursor_skip(struct cursor *cursor, uint64_t count);

#include "proto/cursor.h"

/* For the heads from 0xc0 to 0xdf: the kind, and how many big-endian bytes follow. */
static const struct {
    uint8_t kind, size;
} heads[32] = {
    [0x00] = {TOKEN_NIL, 0},      [0x02] = {TOKEN_BOOL, 0},     [0x03] = {TOKEN_BOOL, 0},
    [0x04] = {TOKEN_BYTES, 1},    [0x05] = {TOKEN_BYTES, 2},    [0x06] = {TOKEN_BYTES, 4},
    [0x0a] = {TOKEN_FLOAT32, 4},  [0x0b] = {TOKEN_FLOAT64, 8},  [0x0c] = {TOKEN_UNSIGNED, 1},
    [0x0d] = {TOKEN_UNSIGNED, 2}, [0x0e] = {TOKEN_UNSIGNED, 4}, [0x0f] = {TOKEN_UNSIGNED, 8},
    [0x10] = {TOKEN_NEGATIVE, 1}, [0x11] = {TOKEN_NEGATIVE, 2}, [0x12] = {TOKEN_NEGATIVE, 4},
    [0x13] = {TOKEN_NEGATIVE, 8}, [0x19] = {TOKEN_TEXT, 1},     [0x1a] = {TOKEN_TEXT, 2},
    [0x1b] = {TOKEN_TEXT, 4},     [0x1c] = {TOKEN_ARRAY, 2},    [0x1d] = {TOKEN_ARRAY, 4},
};

static struct token read_sized(struct cursor *cursor, uint8_t head) {
    struct token token = {heads[head & 0x1f].kind, head == 0xc3};
    int size = heads[head & 0x1f].size;
    if (size > cursor->end - cursor->at)
        return (struct token){TOKEN_BAD};
    if (token.kind == TOKEN_NEGATIVE && *cursor->at < 0x80)
        token.kind = TOKEN_UNSIGNED;
    if (token.kind == TOKEN_NEGATIVE)
        token.bits = UINT64_MAX;
    for (int i = 0; i < size; i++)
        token.bits = token.bits << 8 | *cursor->at++;
    return token;
}

struct token cursor_next_long(struct cursor *cursor) {
    if (cursor->at >= cursor->end)
        return (struct token){TOKEN_BAD};
    uint8_t head = *cursor->at++;
    struct token token = {TOKEN_BAD};
    if (head >= 0xe0)
        return (struct token){TOKEN_NEGATIVE, UINT64_MAX << 8 | head};
    if (head >= 0xc0)
        token = read_sized(cursor, head);
    else if (head >= 0xa0)
        token = (struct token){TOKEN_TEXT, head & 0x1f};
    else if (head >= 0x90)
        token = (struct token){TOKEN_ARRAY, head & 0x0f};
    if (token.kind < TOKEN_TEXT)
        return token;
    if (token.bits > (uint64_t)(cursor->end - cursor->at))
        return (struct token){TOKEN_BAD};
    cursor->at += token.kind == TOKEN_ARRAY ? 0 : token.bits;
    return token;
}

bool cursor_skip(struct cursor *cursor, uint64_t count) {
    for (; count > 0; count--) {
        struct token token = cursor_next(cursor);
        if (token.kind == TOKEN_BAD)
            return false;
        count += token.kind == TOKEN_ARRAY ? token.bits : 0;
    }
    return true;
}

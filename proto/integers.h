/* Arithmetic on sizes and indices. */
#pragma once

#include <stdint.h>

static inline uint64_t max_u64(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static inline uint64_t min_u64(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

/* Stops at 0. */
static inline uint64_t minus_u64(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}

static inline int64_t min_i64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t max_i64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline uint64_t round_up(uint64_t value, uint64_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

/* The largest power of two that is less than `value`, which is at least 2. */
static inline int64_t power_of_two_below(int64_t value) {
    return (int64_t)1 << (63 - __builtin_clzll((uint64_t)value - 1));
}

/* Where piece `index` of `pieces` near-equal pieces of `total` starts. */
static inline int64_t piece_start(int64_t total, int64_t pieces, int64_t index) {
    return total / pieces * index + min_i64(index, total % pieces);
}

#include "kernels/post/rows.h"
#include "kernels/simd/exp.h"
#include "kernels/simd/partial.h"

/* Vectors that go through the channels together, so that none waits for its own sum. */
#define GROUP 4
/* Scores come straight from memory, in more streams than the hardware follows. */
#define AHEAD_FLOATS 128

SIMD_INLINE void softmax_group(const float *const *in, float *const *out, int64_t channels,
                               int64_t at, int64_t vectors, int64_t lanes) {
    vf32 greatest[GROUP], sums[GROUP] = {0};
    for (int64_t v = 0; v < vectors; v++)
        greatest[v] = vf32_splat(-INFINITY);
    for (int64_t c = 0; c < channels; c++)
        for (int64_t v = 0; v < vectors; v++)
            greatest[v] = vf32_max(vf32_load_lanes(in[c] + at + v * F32_LANES, lanes), greatest[v]);
    for (int64_t c = 0; c < channels; c++) {
        const float *from = in[c] + at;
        float *to = out[c] + at;
        for (int64_t v = 0; v < vectors; v++) {
            __builtin_prefetch(from + v * F32_LANES + AHEAD_FLOATS, 0, 2);
            vf32 below = vf32_load_lanes(from + v * F32_LANES, lanes) - greatest[v];
            vf32 power, fraction = vf32_exp_parts(below, &power);
            vf32 share = vf32_select(below < SOFTMAX_CUTOFF, (vf32){0}, fraction * power);
            sums[v] += share;
            vf32_store_lanes(to + v * F32_LANES, share, lanes);
        }
    }
    for (int64_t v = 0; v < vectors; v++)
        sums[v] = 1 / sums[v];
    for (int64_t c = 0; c < channels; c++) {
        float *to = out[c] + at;
        for (int64_t v = 0; v < vectors; v++)
            vf32_store_lanes(to + v * F32_LANES,
                             vf32_load_lanes(to + v * F32_LANES, lanes) * sums[v], lanes);
    }
}

static void softmax(const float *const *in, float *const *out, int64_t channels, int64_t count) {
    const int64_t group_length = (int64_t)GROUP * F32_LANES;
    int64_t at = 0;
    for (; at + group_length <= count; at += group_length)
        softmax_group(in, out, channels, at, GROUP, F32_LANES);
    for (; at < count; at += F32_LANES)
        softmax_group(in, out, channels, at, 1, count - at < F32_LANES ? count - at : F32_LANES);
}

/* Labels are mostly long runs, so most vectors are passed over after one comparison. */
SIMD_INLINE int64_t find_changes_of(const char *values, int64_t size, int64_t count,
                                    int32_t *places) {
    const int64_t lanes = VEC_BYTES / size, bits = 8 * size;
    int64_t found = 0, at = 1;
    for (; at + lanes <= count; at += lanes) {
        vi32 differences = vi32_load(values + at * size) ^ vi32_load(values + (at - 1) * size);
        if (!vec_any(differences != 0))
            continue;
        uint64_t words[VEC_BYTES / 8];
        vi32_store(words, differences);
        for (int64_t w = 0; w < VEC_BYTES / 8; w++) {
            for (uint64_t word = words[w]; word;) {
                int64_t lane = __builtin_ctzll(word) / bits;
                places[found++] = (int32_t)(at + w * (8 / size) + lane);
                word &= ~(UINT64_MAX >> (64 - bits) << lane * bits);
            }
        }
    }
    for (; at < count; at++)
        if (memcmp(values + at * size, values + (at - 1) * size, (size_t)size) != 0)
            places[found++] = (int32_t)at;
    return found;
}

static int64_t find_changes(const void *values, int size, int64_t count, int32_t *places) {
    return size == 1   ? find_changes_of(values, 1, count, places)
           : size == 2 ? find_changes_of(values, 2, count, places)
           : size == 4 ? find_changes_of(values, 4, count, places)
                       : find_changes_of(values, 8, count, places);
}

/* Only a class's first row counts all its votes, which is enough to find the most. */
static void vote(const float *const *rows, int64_t row_count, float *out, int64_t count) {
    for (int64_t at = 0; at < count; at += F32_LANES) {
        int64_t lanes = count - at < F32_LANES ? count - at : F32_LANES;
        vi32 winner = {0}, most = {0};
        for (int64_t row = 0; row < row_count; row++) {
            vi32 own = __builtin_convertvector(vf32_load_lanes(rows[row] + at, lanes), vi32),
                 votes = {0};
            for (int64_t other = row; other < row_count; other++)
                votes -=
                    __builtin_convertvector(vf32_load_lanes(rows[other] + at, lanes), vi32) == own;
            vi32 wins = (votes > most) | ((votes == most) & (own < winner));
            winner = vi32_select(wins, own, winner);
            most = vi32_select(wins, votes, most);
        }
        vf32_store_lanes(out + at, __builtin_convertvector(winner, vf32), lanes);
    }
}

const struct post_kernels SIMD_NAME(post_kernels) = {softmax, find_changes, vote};

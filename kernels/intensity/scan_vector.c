#include <math.h>

#include "kernels/intensity/scan.h"
#include "kernels/simd/vec.h"

/* The vector at `at`, with `filler` in the lanes past `count`. */
SIMD_INLINE vf32 load_padded(const float *values, int64_t at, int64_t count, float filler) {
    if (count - at >= F32_LANES)
        return vf32_load(values + at);
    float padded[F32_LANES];
    for (int i = 0; i < F32_LANES; i++)
        padded[i] = at + i < count ? values[at + i] : filler;
    return vf32_load(padded);
}

/* Sums distances from one of the values, in doubles, so a large mean does not drown the spread. */
static struct moments moments(const float *values, int64_t count, bool skips_zeros) {
    typedef double vwide __attribute__((vector_size(2 * VEC_BYTES)));
    int64_t first = 0;
    while (skips_zeros && first < count && values[first] == 0)
        first++;
    if (first == count)
        return (struct moments){0};
    float pivot = values[first];
    vi32 skipped = {0}, skips = vi32_splat(-skips_zeros);
    vf64 sums[2] = {0}, squares[2] = {0};
    for (int64_t at = 0; at < count; at += F32_LANES) {
        vf32 x = load_padded(values, at, count, pivot);
        vi32 is_skipped = (x == 0) & skips;
        skipped += is_skipped;
        union {
            vwide whole;
            vf64 halves[2];
        } wide = {__builtin_convertvector(vf32_select(is_skipped, vf32_splat(pivot), x), vwide)};
        for (int half = 0; half < 2; half++) {
            vf64 distance = wide.halves[half] - (double)pivot;
            sums[half] += distance;
            squares[half] = vf64_fma(distance, distance, squares[half]);
        }
    }
    double sum = 0, square = 0;
    for (int i = 0; i < F32_LANES; i++) {
        count += skipped[i];
        sum += sums[i / F64_LANES][i % F64_LANES];
        square += squares[i / F64_LANES][i % F64_LANES];
    }
    double shift = sum / (double)count;
    return (struct moments){(double)count, pivot + shift, square - sum * shift};
}

static struct bounds bounds(const float *values, int64_t count) {
    vf32 low = vf32_splat(INFINITY), high = -low;
    vi32 is_ordered = vi32_splat(-1);
    for (int64_t at = 0; at < count; at += F32_LANES) {
        vf32 x = load_padded(values, at, count, values[0]);
        low = vf32_min(low, x);
        high = vf32_max(high, x);
        is_ordered &= x <= INFINITY;
    }
    if (vec_any(~is_ordered))
        return (struct bounds){NAN, NAN};
    struct bounds result = {low[0], high[0]};
    for (int i = 1; i < F32_LANES; i++) {
        result.low = low[i] < result.low ? low[i] : result.low;
        result.high = high[i] > result.high ? high[i] : result.high;
    }
    return result;
}

/* Backgrounds are runs of one value, and counting those one by one waits on memory each time. */
SIMD_INLINE void count_vector(const uint32_t *words, int shift, int64_t *bins) {
    if (!vec_any(vi32_load(words) != (int32_t)words[0])) {
        bins[(words[0] >> shift) % DIGIT_COUNT] += F32_LANES;
        return;
    }
    for (int i = 0; i < F32_LANES; i++)
        bins[(words[i] >> shift) % DIGIT_COUNT]++;
}

static void count_digits(const uint32_t *words, int64_t count, int shift, int64_t *bins) {
    int64_t at = 0;
    for (; at + F32_LANES <= count; at += F32_LANES)
        count_vector(words + at, shift, bins);
    scan_kernels_plain.count_digits(words + at, count - at, shift, bins);
}

/* A mask is mostly long runs, so few vectors have both kinds of lane. */
static int64_t keep_where(const uint32_t *words, const float *mask, int64_t count, uint32_t *kept) {
    int64_t at = 0, kept_count = 0;
    for (; at + F32_LANES <= count; at += F32_LANES) {
        vi32 is_kept = vf32_load(mask + at) != 0;
        if (!vec_any(~is_kept)) {
            memcpy(kept + kept_count, words + at, VEC_BYTES);
            kept_count += F32_LANES;
        } else if (vec_any(is_kept)) {
            kept_count +=
                scan_kernels_plain.keep_where(words + at, mask + at, F32_LANES, kept + kept_count);
        }
    }
    return kept_count +
           scan_kernels_plain.keep_where(words + at, mask + at, count - at, kept + kept_count);
}

static void count_low_digits(const uint32_t *words, int64_t count,
                             const uint32_t prefixes[SCAN_PREFIXES], int64_t *bins) {
    int64_t whole = count - count % F32_LANES;
    for (int64_t place = 0; place < SCAN_PREFIXES; place++) {
        uint32_t prefix = prefixes[place];
        for (int64_t at = 0; at < whole && prefix < DIGIT_COUNT; at += F32_LANES) {
            vi32 matches = (vu32)vi32_load(words + at) >> DIGIT_BITS == prefix;
            if (!vec_any(matches))
                continue;
            if (!vec_any(~matches)) {
                count_vector(words + at, 0, bins + place * DIGIT_COUNT);
                continue;
            }
            for (int i = 0; i < F32_LANES; i++)
                bins[place * DIGIT_COUNT + words[at + i] % DIGIT_COUNT] -= matches[i];
        }
    }
    scan_kernels_plain.count_low_digits(words + whole, count - whole, prefixes, bins);
}

/* The compiler vectorises these loops, which have no branch. */
#define DEFINE_FOR_BITS(bits)                                                                      \
    typedef uint##bits##_t word##bits __attribute__((may_alias));                                  \
    static void mark_##bits(const word##bits *restrict values, const word##bits *wanted,           \
                            uint8_t *restrict marks, int64_t count) {                              \
        word##bits word = *wanted;                                                                 \
        for (int64_t i = 0; i < count; i++)                                                        \
            marks[i] |= values[i] == word;                                                         \
    }                                                                                              \
    static void replace_##bits(word##bits *restrict values, const word##bits *value,               \
                               const uint8_t *restrict marks, int64_t count) {                     \
        word##bits word = *value;                                                                  \
        for (int64_t i = 0; i < count; i++)                                                        \
            values[i] ^= (values[i] ^ word) & (word##bits)(0 - (word##bits)marks[i]);              \
    }
DEFINE_FOR_BITS(8)
DEFINE_FOR_BITS(16)
DEFINE_FOR_BITS(32)
DEFINE_FOR_BITS(64)

#define BY_SIZE(name, ...)                                                                         \
    (size == 1   ? name##_8(__VA_ARGS__)                                                           \
     : size == 2 ? name##_16(__VA_ARGS__)                                                          \
     : size == 4 ? name##_32(__VA_ARGS__)                                                          \
                 : name##_64(__VA_ARGS__))

static void mark(const void *values, int size, const void *wanted, uint8_t *marks, int64_t count) {
    BY_SIZE(mark, values, wanted, marks, count);
}

static void replace(void *values, int size, const void *value, const uint8_t *marks,
                    int64_t count) {
    BY_SIZE(replace, values, value, marks, count);
}

/* Takes `vectors` vectors through all the channels, so that their bests stay in registers. */
#define DEFINE_KEEP_BEST(vec, type, lanes)                                                         \
    SIMD_INLINE void vec##_keep_best(struct contest contest, int64_t at, int64_t vectors) {        \
        typedef int32_t whole __attribute__((vector_size(4 * (lanes))));                           \
        vec held[BEST_VECTORS];                                                                    \
        whole winners[BEST_VECTORS];                                                               \
        for (int64_t v = 0; v < vectors; v++) {                                                    \
            held[v] = vec##_load((type *)contest.best + at + v * (lanes));                         \
            memcpy(&winners[v], contest.winners + at + v * (lanes), sizeof(whole));                \
        }                                                                                          \
        const char *row = contest.rows;                                                            \
        for (int32_t c = contest.begin; c < contest.end; c++, row += contest.row_stride) {         \
            for (int64_t v = 0; v < vectors; v++) {                                                \
                vec x = vec##_load((const type *)row + at + v * (lanes));                          \
                __auto_type wins = ~(x <= held[v]) & (held[v] <= (type)INFINITY);                  \
                held[v] = vec##_select(wins, x, held[v]);                                          \
                winners[v] ^= (winners[v] ^ c) & __builtin_convertvector(wins, whole);             \
            }                                                                                      \
        }                                                                                          \
        for (int64_t v = 0; v < vectors; v++) {                                                    \
            vec##_store((type *)contest.best + at + v * (lanes), held[v]);                         \
            memcpy(contest.winners + at + v * (lanes), &winners[v], sizeof(whole));                \
        }                                                                                          \
    }
#define BEST_VECTORS 4
DEFINE_KEEP_BEST(vf32, float, F32_LANES)
DEFINE_KEEP_BEST(vf64, double, F64_LANES)

static void keep_best(const struct contest *contest, int64_t first, int64_t count) {
    bool is_single = contest->dtype == CORELANE_FLOAT32;
    int64_t lanes = is_single ? F32_LANES : F64_LANES, at = first, end = first + count;
    for (; at + BEST_VECTORS * lanes <= end; at += BEST_VECTORS * lanes)
        is_single ? vf32_keep_best(*contest, at, BEST_VECTORS)
                  : vf64_keep_best(*contest, at, BEST_VECTORS);
    for (; at + lanes <= end; at += lanes)
        is_single ? vf32_keep_best(*contest, at, 1) : vf64_keep_best(*contest, at, 1);
    scan_kernels_plain.keep_best(contest, at, end - at);
}

const struct scan_kernels SIMD_NAME(scan_kernels) = {
    moments, bounds, count_digits, count_low_digits, keep_where, mark, replace, keep_best,
};

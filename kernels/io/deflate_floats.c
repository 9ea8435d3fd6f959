/* One dynamic block of RFC 1951. ISA-L builds its Huffman codes and their header. */
#include "kernels/io/deflate_floats.h"

#include <isa-l/igzip_lib.h>
#include <string.h>

#include "kernels/simd/isa.h"
#include "proto/view.h"

#define WINDOW_FLOATS 8192
#define MAX_MATCH_FLOATS 64
#define END_OF_BLOCK 256
/* So that a float's four codes, after up to 7 waiting bits, fit in one 64-bit store. */
#define MAX_LITERAL_BITS 14
#define CODE_LENGTH_SHIFT 58
/* About this many tokens of each kind are counted to choose the codes. */
#define SAMPLE_COUNT 1024
#define BATCH 512
/* After a stretch in which searching did not pay, a longer one is only skimmed. */
#define SEARCH_FLOATS 256
#define SKIM_FLOATS 4096

static uint64_t load_pair(const uint8_t *floats, size_t at) {
    uint64_t pair;
    memcpy(&pair, floats + 4 * at, sizeof pair);
    return pair;
}

static uint32_t load_one(const uint8_t *floats, size_t at) {
    uint32_t value;
    memcpy(&value, floats + 4 * at, sizeof value);
    return value;
}

static uint32_t hash_of(uint32_t value) {
    return value * 0x9e3779b1U >> (32 - DEFLATE_HASH_BITS);
}

/* How many floats from `at` on repeat those `distance` before them. */
static size_t match_length(const uint8_t *floats, size_t at, size_t distance, size_t count) {
    enum { GROUP = 8 };
    static const uint32_t bits[GROUP] = {1, 2, 4, 8, 16, 32, 64, 128};
    size_t end = at;
    for (; end + GROUP <= count; end += GROUP) {
        uint32_t differing = 0;
        for (size_t i = 0; i < GROUP; i++)
            differing |= bits[i] & -(uint32_t)(load_one(floats, end + i) !=
                                               load_one(floats, end + i - distance));
        if (differing)
            return end - at + (size_t)__builtin_ctz(differing);
    }
    while (end < count && load_one(floats, end) == load_one(floats, end - distance))
        end++;
    return end - at;
}

struct scan_position {
    size_t at, tokens, matches;
};

/* Takes a match of two or more floats, however long. */
static void take_repeat(struct float_tokens *tokens, const uint8_t *floats, size_t count,
                        size_t distance, struct scan_position *position) {
    size_t length = match_length(floats, position->at, distance, count);
    position->at += length;
    for (size_t piece; length > 0; length -= piece) {
        piece = min_u64(length, MAX_MATCH_FLOATS);
        tokens->matches[position->matches++] = (uint32_t)(piece << 16 | distance);
        tokens->is_match[position->tokens++] = true;
    }
    tokens->last_seen[hash_of(load_one(floats, position->at - 1))] = (uint16_t)(position->at - 1);
}

/* Looks each float before `end` up. Returns whether enough of them were found to pay for that. */
static bool search(struct float_tokens *tokens, const uint8_t *floats, size_t count, size_t end,
                   struct scan_position *position) {
    struct scan_position now = *position;
    while (now.at < end) {
        uint64_t pair = load_pair(floats, now.at);
        uint16_t *seen = &tokens->last_seen[hash_of((uint32_t)pair)];
        size_t distance = now.at - *seen;
        uint32_t out_of_reach = (uint32_t)(distance - 1) / WINDOW_FLOATS;
        uint64_t changes = (pair ^ load_pair(floats, *seen)) | out_of_reach;
        /* Of a value that comes twice, the first is the better start for a later match. */
        *seen = (uint16_t)(now.at - (distance == 1));
        if (__builtin_expect(changes == 0, 0)) {
            take_repeat(tokens, floats, count, distance, &now);
            continue;
        }
        /* Which list gets the token is a toss-up, so both do, and only one of them advances. */
        bool is_match = (uint32_t)changes == 0;
        tokens->literals[now.tokens - now.matches] = (uint32_t)pair;
        tokens->matches[now.matches] = 1U << 16 | (uint32_t)distance;
        tokens->is_match[now.tokens++] = is_match;
        now.matches += is_match;
        now.at++;
    }
    size_t literals = now.tokens - now.matches - (position->tokens - position->matches);
    bool pays = literals * 32 < (now.at - position->at) * 31;
    *position = now;
    return pays;
}

/* Takes the floats before `end` as literals, but stops where one repeats the last. */
static void skim(struct float_tokens *tokens, const uint8_t *floats, size_t end,
                 struct scan_position *position) {
    size_t first = position->at, at = first;
    for (; at < end && load_one(floats, at) != load_one(floats, at - 1); at++)
        tokens->last_seen[hash_of(load_one(floats, at))] = (uint16_t)at;
    memcpy(&tokens->literals[position->tokens - position->matches], floats + 4 * first,
           4 * (at - first));
    memset(&tokens->is_match[position->tokens], false, at - first);
    position->tokens += at - first;
    position->at = at;
}

static void find_tokens(struct float_tokens *tokens, const uint8_t *floats, size_t count) {
    memset(tokens->last_seen, 0, sizeof tokens->last_seen);
    struct scan_position position = {0};
    size_t last = count - 1;
    while (position.at < last)
        if (!search(tokens, floats, count, min_u64(position.at + SEARCH_FLOATS, last), &position))
            skim(tokens, floats, min_u64(position.at + SKIM_FLOATS, last), &position);
    if (position.at == last) {
        tokens->literals[position.tokens - position.matches] = load_one(floats, last);
        tokens->is_match[position.tokens++] = false;
    }
    tokens->match_count = position.matches;
    tokens->literal_count = position.tokens - position.matches;
}

/* Deflate splits a length or a distance, less its minimum, into a symbol and extra bits. The
 * symbol holds the place of the highest bit and the `kept` bits below that. */
static unsigned extra_bits(uint32_t excess, unsigned kept) {
    return 31 - kept - (unsigned)__builtin_clz(excess | 1U << kept);
}

static uint32_t symbol_of(uint32_t excess, unsigned kept) {
    unsigned extra = extra_bits(excess, kept);
    return (extra << kept) + (excess >> extra);
}

static uint32_t length_excess(uint32_t match) {
    return 4 * (match >> 16) - 3;
}

static uint32_t distance_excess(uint32_t match) {
    return 4 * (match & 0xffff) - 1;
}

static void count_symbols(const struct float_tokens *tokens, struct isal_huff_histogram *counts) {
    memset(counts->lit_len_histogram, 0, sizeof counts->lit_len_histogram);
    memset(counts->dist_histogram, 0, sizeof counts->dist_histogram);
    size_t step = tokens->literal_count / SAMPLE_COUNT | 1;
    for (size_t i = 0; i < tokens->literal_count; i += step)
        for (int shift = 0; shift < 32; shift += 8)
            counts->lit_len_histogram[tokens->literals[i] >> shift & 255] += step;
    step = tokens->match_count / SAMPLE_COUNT | 1;
    for (size_t i = 0; i < tokens->match_count; i += step) {
        uint32_t match = tokens->matches[i];
        counts->lit_len_histogram[END_OF_BLOCK + 1 + symbol_of(length_excess(match), 2)] += step;
        counts->dist_histogram[symbol_of(distance_excess(match), 1)] += step;
    }
}

static void choose_codes(const struct float_tokens *tokens, struct isal_hufftables *codes) {
    struct isal_huff_histogram counts;
    count_symbols(tokens, &counts);
    /* Rare symbols count for more, so that their codes are short enough. */
    for (size_t i = 0; i < COUNT_OF(counts.dist_histogram); i++)
        counts.dist_histogram[i] += 1 + tokens->match_count / 256;
    uint64_t bonus = 1 + (4 * tokens->literal_count + tokens->match_count) / 8192;
    for (bool fits = false; !fits; bonus *= 2) {
        for (size_t i = 0; i < COUNT_OF(counts.lit_len_histogram); i++)
            counts.lit_len_histogram[i] += bonus;
        CHECK(isal_create_hufftables(codes, &counts) == 0);
        fits = true;
        for (int i = 0; i < END_OF_BLOCK; i++)
            fits &= codes->lit_table_sizes[i] <= MAX_LITERAL_BITS;
    }
}

/* A token's bits, and above CODE_LENGTH_SHIFT their number. */
static uint64_t literal_code(const struct isal_hufftables *codes, const uint32_t *literal) {
    const uint8_t *bytes = (const uint8_t *)literal;
    uint64_t bits = 0, length = 0;
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        bits |= (uint64_t)codes->lit_table[bytes[i]] << length;
        length += codes->lit_table_sizes[bytes[i]];
    }
    return bits | length << CODE_LENGTH_SHIFT;
}

/* Entries are as in ISA-L's `len_table`: the bits, and in the lowest five their number. */
static void code_distances(const struct isal_hufftables *codes, uint32_t *table) {
    for (uint32_t distance = 1; distance <= WINDOW_FLOATS;) {
        uint32_t excess = distance_excess(distance), extra = extra_bits(excess, 1);
        uint32_t symbol = symbol_of(excess, 1), length = codes->dcodes_sizes[symbol];
        CHECK(length + extra + 5 <= 32);
        uint32_t rest = excess & ((1U << extra) - 1), count = ((1U << extra) - rest + 3) / 4;
        uint32_t entry = (codes->dcodes[symbol] | rest << length) * 32 + length + extra;
        uint32_t *run = table + distance;
        for (size_t i = 0; i < count; i++, entry += 4 * 32 << length)
            run[i] = entry;
        distance += count;
    }
}

static uint64_t match_code(const struct isal_hufftables *codes, const uint32_t *distances,
                           uint32_t match) {
    uint64_t first = codes->len_table[length_excess(match)], second = distances[match & 0xffff];
    return first / 32 | second / 32 << first % 32 | (first % 32 + second % 32) << CODE_LENGTH_SHIFT;
}

struct bit_writer {
    uint8_t *at;
    uint64_t waiting, count;
};

/* Stores 8 bytes, however few bits there are. */
static void put_bits(struct bit_writer *writer, uint64_t bits, uint64_t count) {
    writer->waiting |= bits << writer->count;
    writer->count += count;
    memcpy(writer->at, &writer->waiting, 8);
    writer->at += writer->count / 8;
    writer->waiting >>= writer->count & 56;
    writer->count %= 8;
}

static void put_code(struct bit_writer *writer, uint64_t code) {
    put_bits(writer, code & (UINT64_MAX >> (64 - CODE_LENGTH_SHIFT)), code >> CODE_LENGTH_SHIFT);
}

/* Returns false if the tokens, and what ends the block, might not fit before `end`. */
static bool put_tokens(const struct float_tokens *tokens, const struct isal_hufftables *codes,
                       struct bit_writer *writer, const uint8_t *end) {
    const uint32_t *literals = tokens->literals, *matches = tokens->matches;
    size_t total = tokens->literal_count + tokens->match_count;
    uint32_t distances[WINDOW_FLOATS + 1];
    code_distances(codes, distances);
    struct bit_writer bits = *writer;
    for (size_t first = 0; first < total; first += BATCH) {
        const uint8_t *is_match = tokens->is_match + first;
        size_t count = min_u64(total - first, BATCH);
        if ((size_t)(end - bits.at) < 8 * (count + 3))
            return false;
        uint16_t match_count = 0;
        for (size_t i = 0; i < count; i++)
            match_count += is_match[i];
        if (match_count == 0) {
            for (size_t i = 0; i < count; i++)
                put_code(&bits, literal_code(codes, literals++));
            continue;
        }
        /* Literals from the middle up, and matches from there down. */
        uint64_t coded[2 * BATCH], *middle = coded + BATCH;
        for (size_t i = 0; i < count - match_count; i++)
            middle[i] = literal_code(codes, literals++);
        for (size_t i = 0; i < match_count; i++)
            *(middle - 1 - i) = match_code(codes, distances, *matches++);
#pragma GCC unroll 4
        for (ptrdiff_t i = 0, next_match = -1; i < (ptrdiff_t)count; next_match -= is_match[i++])
            put_code(&bits, middle[next_match + ((i + 1) & (is_match[i] - 1))]);
    }
    *writer = bits;
    return true;
}

static size_t encode(struct float_tokens *tokens, const uint8_t *floats, size_t count, bool is_last,
                     uint8_t *out, size_t room) {
    CHECK(count > 0 && count <= DEFLATE_MAX_FLOATS);
    struct isal_hufftables codes;
    if (room < sizeof codes.deflate_hdr)
        return 0;
    find_tokens(tokens, floats, count);
    choose_codes(tokens, &codes);

    size_t header_bytes = codes.deflate_hdr_count, header_bits = codes.deflate_hdr_extra_bits;
    memcpy(out, codes.deflate_hdr, header_bytes);
    out[0] = (uint8_t)((out[0] & ~1) | is_last);
    struct bit_writer bits = {out + header_bytes,
                              codes.deflate_hdr[header_bytes] & ((1U << header_bits) - 1),
                              header_bits};
    if (!put_tokens(tokens, &codes, &bits, out + room))
        return 0;
    put_bits(&bits, codes.lit_table[END_OF_BLOCK], codes.lit_table_sizes[END_OF_BLOCK]);
    /* Before other blocks, an empty stored one reaches a whole byte. */
    put_bits(&bits, 0, is_last ? 0 : 3);
    put_bits(&bits, 0, -bits.count % 8);
    put_bits(&bits, 0xffff0000, is_last ? 0 : 32);
    return (size_t)(bits.at - out);
}

#if defined(__x86_64__)
/* The same code, with the faster shifts that come with AVX2. */
__attribute__((target("avx2,bmi2"), flatten)) static size_t encode_avx2(struct float_tokens *tokens,
                                                                        const uint8_t *floats,
                                                                        size_t count, bool is_last,
                                                                        uint8_t *out, size_t room) {
    return encode(tokens, floats, count, is_last, out, room);
}
#endif

size_t deflate_floats(struct float_tokens *tokens, const uint8_t *floats, size_t count,
                      bool is_last, uint8_t *out, size_t room) {
#if defined(__x86_64__)
    if (isa_current() >= ISA_AVX2)
        return encode_avx2(tokens, floats, count, is_last, out, room);
#endif
    return encode(tokens, floats, count, is_last, out, room);
}

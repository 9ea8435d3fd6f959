#include "kernels/io/jpeg_huffman.h"

#include <endian.h>
#include <string.h>

#include "proto/view.h"

#if JPEG_LIB_VERSION >= 70
#define SCALED_SIZE DCT_h_scaled_size
#define MIN_SCALED_SIZE min_DCT_h_scaled_size
#else
#define SCALED_SIZE DCT_scaled_size
#define MIN_SCALED_SIZE min_DCT_scaled_size
#endif

/* libjpeg does not publish this struct, but it has begun so since version 6b. */
struct jpeg_entropy_decoder {
    void (*start_pass)(j_decompress_ptr codec);
    boolean (*decode_mcu)(j_decompress_ptr codec, JBLOCKROW *blocks);
};
#if defined(LIBJPEG_TURBO_VERSION_NUMBER) && LIBJPEG_TURBO_VERSION_NUMBER < 4000000
#define KNOWS_LIBRARY true
#else
#define KNOWS_LIBRARY false
#endif

#define LOOKUP_BITS 11
#define MAX_CODE_BITS 16
/* A coefficient takes at most 31 bits, and a refill reads 8 bytes. */
#define MAX_MCU_BYTES (D_MAX_BLOCKS_IN_MCU * DCTSIZE2 * 4 + 16)
#define CLEAN_BYTES (16 << 10)

/* A code, and the value's bits that follow it. */
struct symbol {
    uint8_t bits; /* of both; 0 in a table where the code is longer */
    uint8_t code_bits, value_bits;
    uint8_t advance; /* the zeros before the value, and 1; DCTSIZE2 ends the block */
};

/* As many symbols as start within LOOKUP_BITS. */
struct leap {
    uint8_t bits;
    uint8_t advance : 7; /* without the block's end; DCTSIZE2 if there is no leap */
    uint8_t ends : 1;
};

struct code_table {
    const JHUFF_TBL *codes; /* NULL until it is built */
    bool is_ac;
    struct symbol symbols[1 << LOOKUP_BITS];
    struct leap leaps[1 << LOOKUP_BITS];
};

/* The next bits, from the highest on. At least LOOKUP_BITS of them are valid between symbols. */
struct bit_reader {
    uint64_t bits;
    unsigned count;
    const uint8_t *next;
};

struct huffman {
    struct bit_reader reader;
    uint8_t *end;       /* of the data in `clean`; zeros follow once a marker has been met */
    bool follows_ff;    /* the last byte that was taken from the source */
    int restart_number; /* of the next such marker */
    unsigned until_restart;
    JDIMENSION column, first_column, end_column; /* in MCUs: the next one, and those wanted */
    uint16_t last_dc[MAX_COMPS_IN_SCAN];
    const struct code_table *dc[MAX_COMPS_IN_SCAN], *ac[MAX_COMPS_IN_SCAN];
    struct code_table tables[2][NUM_HUFF_TBLS];
    uint8_t clean[CLEAN_BYTES + MAX_MCU_BYTES]; /* the data, without its stuffed zeros */
};

size_t jpeg_huffman_bytes(void) {
    return sizeof(struct huffman);
}

/* ---- Tables. libjpeg has checked that the codes fit. ---- */

static struct symbol symbol_of(const struct code_table *table, int place, int code_bits) {
    int value_bits = table->codes->huffval[place] & 15, zeros = table->codes->huffval[place] >> 4;
    bool ends = table->is_ac && value_bits == 0 && zeros != 15;
    return (struct symbol){(uint8_t)(code_bits + value_bits), (uint8_t)code_bits,
                           (uint8_t)value_bits, (uint8_t)(ends ? DCTSIZE2 : zeros + 1)};
}

static struct leap leap_of(const struct code_table *table, unsigned index) {
    int bits = 0, advance = 0;
    bool ends = false;
    while (bits < LOOKUP_BITS && !ends) {
        struct symbol symbol = table->symbols[(index << bits) % (1U << LOOKUP_BITS)];
        if (symbol.bits == 0 || bits + symbol.code_bits > LOOKUP_BITS)
            break;
        ends = symbol.advance == DCTSIZE2;
        advance += ends ? 0 : symbol.advance;
        bits += symbol.bits;
    }
    return (struct leap){(uint8_t)bits, (uint8_t)(bits && advance < DCTSIZE2 ? advance : DCTSIZE2),
                         ends};
}

static const struct code_table *build(struct code_table *table, const JHUFF_TBL *codes,
                                      bool is_ac) {
    if (table->codes)
        return table;
    table->codes = codes;
    table->is_ac = is_ac;
    unsigned index = 0;
    for (int length = 1, place = 0; length <= LOOKUP_BITS; length++) {
        for (int i = 0; i < codes->bits[length]; i++) {
            struct symbol symbol = symbol_of(table, place++, length);
            for (unsigned end = index + (1U << (LOOKUP_BITS - length)); index < end; index++)
                table->symbols[index] = symbol;
        }
    }
    memset(table->symbols + index, 0, sizeof table->symbols - index * sizeof *table->symbols);
    for (index = 0; is_ac && index < 1U << LOOKUP_BITS; index++)
        table->leaps[index] = leap_of(table, index);
    return table;
}

/* ---- Bytes ---- */

/* Takes data from the source until `clean` is full, or a marker comes. */
static void clean_more(j_decompress_ptr codec, struct huffman *it) {
    struct jpeg_source_mgr *source = codec->src;
    while (!codec->unread_marker && it->end < it->clean + CLEAN_BYTES) {
        if (source->bytes_in_buffer == 0)
            source->fill_input_buffer(codec);
        const uint8_t *from = source->next_input_byte;
        size_t taken = 1;
        if (!it->follows_ff) {
            size_t most =
                min_u64(source->bytes_in_buffer, (size_t)(it->clean + CLEAN_BYTES - it->end));
            const uint8_t *ff = memchr(from, 0xff, most);
            size_t plain = ff ? (size_t)(ff - from) : most;
            it->end = mempcpy(it->end, from, plain);
            it->follows_ff = ff != NULL;
            taken = plain + it->follows_ff;
        } else if (*from != 0xff) {
            it->follows_ff = false;
            codec->unread_marker = *from;
            if (*from == 0)
                *it->end++ = 0xff;
        }
        source->next_input_byte += taken;
        source->bytes_in_buffer -= taken;
    }
    if (codec->unread_marker)
        memset(it->end, 0, MAX_MCU_BYTES);
}

static inline void refill(struct bit_reader *reader) {
    uint64_t word;
    memcpy(&word, reader->next, sizeof word);
    reader->bits |= be64toh(word) >> reader->count;
    reader->next += (63 - reader->count) / 8;
    reader->count |= 56;
}

static inline void drop(struct bit_reader *reader, unsigned bits) {
    reader->bits <<= bits;
    reader->count -= bits;
}

static void start_interval(j_decompress_ptr codec, struct huffman *it) {
    it->end = it->clean;
    clean_more(codec, it);
    it->reader = (struct bit_reader){.next = it->clean};
    refill(&it->reader);
    it->until_restart = codec->restart_interval;
    memset(it->last_dc, 0, sizeof it->last_dc);
}

static void restart(j_decompress_ptr codec, struct huffman *it) {
    while (!codec->unread_marker) {
        it->end = it->clean;
        clean_more(codec, it);
    }
    if (codec->unread_marker != JPEG_RST0 + it->restart_number)
        ERREXIT2(codec, JWRN_MUST_RESYNC, codec->unread_marker, it->restart_number);
    codec->unread_marker = 0;
    it->restart_number = (it->restart_number + 1) % 8;
    start_interval(codec, it);
}

/* ---- Symbols ---- */

static struct symbol find_long(j_decompress_ptr codec, const struct code_table *table,
                               uint64_t bits) {
    uint64_t first = 0; /* the lowest code of this length */
    for (int length = 1, place = 0; length <= MAX_CODE_BITS; length++) {
        uint64_t code = bits >> (64 - length), count = table->codes->bits[length];
        if (code - first < count)
            return symbol_of(table, place + (int)(code - first), length);
        first = (first + count) * 2;
        place += (int)count;
    }
    ERREXIT(codec, JWRN_HUFF_BAD_CODE);
    __builtin_unreachable();
}

/* The lookup does not wait for the refill, so the two overlap. */
static inline struct symbol peek(j_decompress_ptr codec, const struct code_table *table,
                                 struct bit_reader *reader) {
    struct symbol symbol = table->symbols[reader->bits >> (64 - LOOKUP_BITS)];
    refill(reader);
    return __builtin_expect(symbol.bits, 1) ? symbol : find_long(codec, table, reader->bits);
}

/* A value that starts with 0 is negative, and counts up from 1 - 2^bits. */
static inline int take_value(struct bit_reader *reader, struct symbol symbol) {
    uint64_t bits = reader->bits << symbol.code_bits;
    uint64_t negative = (uint64_t)((int64_t)~bits >> 63);
    uint64_t size = (bits ^ negative) >> 1 >> (63 - symbol.value_bits);
    drop(reader, symbol.bits);
    return (int)((size ^ negative) - negative);
}

static inline void read_block(j_decompress_ptr codec, const struct code_table *table,
                              struct bit_reader *reader, JCOEF *block) {
    /* Damaged data can run 15 places past the end. */
    static const uint8_t zigzag[DCTSIZE2 + 15] = {
        0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,  12, 19, 26, 33,
        40, 48, 41, 34, 27, 20, 13, 6,  7,  14, 21, 28, 35, 42, 49, 56, 57, 50, 43, 36,
        29, 22, 15, 23, 30, 37, 44, 51, 58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54,
        47, 55, 62, 63, 63, 63, 63, 63, 63, 63, 63, 63, 63, 63, 63, 63, 63, 63, 63};
    for (unsigned last = 0; last < DCTSIZE2 - 1;) {
        struct symbol symbol = peek(codec, table, reader);
        int value = take_value(reader, symbol);
        if (symbol.advance == DCTSIZE2)
            return;
        block[zigzag[last += symbol.advance]] = (JCOEF)value;
    }
}

/* A block that is full has no code for its end, so a leap must stop short of that. */
static inline void pass_block(j_decompress_ptr codec, const struct code_table *table,
                              struct bit_reader *reader) {
    for (unsigned last = 0; last < DCTSIZE2 - 1;) {
        struct leap leap = table->leaps[reader->bits >> (64 - LOOKUP_BITS)];
        if (last + leap.advance >= DCTSIZE2 - 1) {
            struct symbol symbol = peek(codec, table, reader);
            drop(reader, symbol.bits);
            last += symbol.advance;
            continue;
        }
        refill(reader);
        drop(reader, leap.bits);
        last += leap.advance;
        if (leap.ends)
            return;
    }
}

/* `blocks` are zeroed, or NULL in a row that is skipped. */
static boolean decode_mcu(j_decompress_ptr codec, JBLOCKROW *blocks) {
    struct huffman *it = codec->client_data;
    if (codec->restart_interval && it->until_restart == 0)
        restart(codec, it);
    it->until_restart--;
    if (!codec->unread_marker && it->end - it->reader.next < MAX_MCU_BYTES) {
        size_t left = (size_t)(it->end - it->reader.next);
        it->reader.next = memmove(it->clean, it->reader.next, left);
        it->end = it->clean + left;
        clean_more(codec, it);
    }
    bool is_wanted = blocks && it->column >= it->first_column && it->column < it->end_column;
    it->column = it->column + 1 < codec->MCUs_per_row ? it->column + 1 : 0;
    struct bit_reader reader = it->reader;
    for (int i = 0; i < codec->blocks_in_MCU; i++) {
        int c = codec->MCU_membership[i];
        it->last_dc[c] += (uint16_t)take_value(&reader, peek(codec, it->dc[c], &reader));
        if (is_wanted)
            blocks[i][0][0] = (JCOEF)it->last_dc[c];
        if (is_wanted && codec->cur_comp_info[c]->SCALED_SIZE > 1)
            read_block(codec, it->ac[c], &reader, blocks[i][0]);
        else
            pass_block(codec, it->ac[c], &reader);
    }
    it->reader = reader;
    if ((reader.next - it->end) * 8 > (ptrdiff_t)reader.count)
        WARNMS(codec, JWRN_HIT_MARKER);
    return TRUE;
}

void jpeg_huffman_take_over(j_decompress_ptr codec, JDIMENSION left, void *memory) {
    if (!KNOWS_LIBRARY || codec->arith_code || jpeg_has_multiple_scans(codec) ||
        codec->data_precision != 8 || codec->Ss != 0 || codec->Se != DCTSIZE2 - 1)
        return;
    struct huffman *it = codec->client_data = memset(memory, 0, offsetof(struct huffman, tables));
    for (int i = 0; i < NUM_HUFF_TBLS; i++)
        it->tables[0][i].codes = it->tables[1][i].codes = NULL;
    for (int c = 0; c < codec->comps_in_scan; c++) {
        int dc = codec->cur_comp_info[c]->dc_tbl_no, ac = codec->cur_comp_info[c]->ac_tbl_no;
        it->dc[c] = build(&it->tables[0][dc], codec->dc_huff_tbl_ptrs[dc], false);
        it->ac[c] = build(&it->tables[1][ac], codec->ac_huff_tbl_ptrs[ac], true);
    }
    JDIMENSION width = (JDIMENSION)(codec->MIN_SCALED_SIZE *
                                    (codec->comps_in_scan > 1 ? codec->max_h_samp_factor : 1));
    it->first_column = left / width;
    it->end_column = (left + codec->output_width + width - 1) / width;
    start_interval(codec, it);
    codec->entropy->decode_mcu = decode_mcu;
}

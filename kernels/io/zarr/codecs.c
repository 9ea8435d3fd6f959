#include "kernels/io/zarr/codecs.h"

#include <blosc.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <lz4.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

/* Room for a compressor's headers, such as gzip's file name and comment. */
#define HEADER_ALLOWANCE_BYTES 4096

/* In a Zstandard frame's header; see RFC 8878. */
#define ZSTD_FLAGS_AT 4
#define ZSTD_CHECKSUM_FLAG 4
/* A stream takes up to a chunk's size of memory that the budget does not count. */
#define ZSTD_STREAM_BYTES (16 << 20)

size_t zarr_encoded_limit(const struct zarr_encoding *encoding, size_t bytes) {
    return bytes + (encoding->compressor ? bytes / 4 + HEADER_ALLOWANCE_BYTES : 0) +
           (size_t)(encoding->inner_checksums + encoding->outer_checksums) * CHECKSUM_BYTES;
}

bool zarr_is_bare(const struct zarr_encoding *encoding) {
    return !encoding->compressor && encoding->inner_checksums == 0;
}

double zarr_decode_ns_per_byte(const struct zarr_encoding *encoding) {
    static const double costs[] = {[ZARR_PLAIN] = 0.1, [ZARR_BLOSC] = 0.4, [ZARR_GZIP] = 1.5,
                                   [ZARR_LZ4] = 0.4,   [ZARR_ZLIB] = 1.5,  [ZARR_ZSTD] = 1};
    return costs[encoding->compressor];
}

/* ---- Checksums ---- */

static uint32_t crc32c(const uint8_t *data, size_t bytes) {
    return ~crc32_iscsi((uint8_t *)data, (int)bytes, ~0U);
}

size_t zarr_add_checksum(uint8_t *data, size_t bytes) {
    uint32_t sum = crc32c(data, bytes);
    memcpy(data + bytes, &sum, sizeof sum);
    return bytes + sizeof sum;
}

static corelane_status remove_checksums(int count, const uint8_t *data, size_t *bytes,
                                        corelane_error *err) {
    for (int i = 0; i < count; i++) {
        uint32_t sum;
        if (*bytes < sizeof sum)
            return fail(err, CORELANE_FORMAT, "is too short to have a checksum");
        *bytes -= sizeof sum;
        memcpy(&sum, data + *bytes, sizeof sum);
        if (sum != crc32c(data, *bytes))
            return fail(err, CORELANE_FORMAT, "is damaged: its CRC32C does not match");
    }
    return CORELANE_OK;
}

/* ---- Compressors ---- */

/* Blosc packs a chunk in blocks, and can unpack just some of them at the cost of one more copy. */
static bool unpack_blosc(const uint8_t *from, size_t from_bytes, uint8_t *to, size_t bytes,
                         struct zarr_span wanted) {
    size_t declared, packed, block_bytes, item_bytes;
    int flags;
    if (blosc_cbuffer_validate(from, from_bytes, &declared) != 0 || declared != bytes)
        return false;
    blosc_cbuffer_sizes(from, &declared, &packed, &block_bytes);
    blosc_cbuffer_metainfo(from, &item_bytes, &flags);
    if (item_bytes == 0 || block_bytes == 0 || block_bytes > bytes || bytes % item_bytes != 0 ||
        (flags & BLOSC_MEMCPYED) ||
        (wanted.begin < block_bytes && (wanted.end - 1) / block_bytes == (bytes - 1) / block_bytes))
        return blosc_decompress_ctx(from, to, bytes, 1) == (int)bytes;
    size_t first = wanted.begin / item_bytes, count = (wanted.end - 1) / item_bytes + 1 - first;
    return blosc_getitem(from, (int)first, (int)count, to + first * item_bytes) ==
           (int)(count * item_bytes);
}

/* A gzip stream may have several members. */
static bool unpack_deflate(const uint8_t *from, size_t from_bytes, uint8_t *to, size_t bytes,
                           bool is_gzip) {
    struct inflate_state state;
    size_t done = 0;
    do {
        isal_inflate_init(&state);
        state.crc_flag = is_gzip ? ISAL_GZIP : ISAL_ZLIB;
        state.next_in = (uint8_t *)from;
        state.avail_in = (uint32_t)from_bytes;
        state.next_out = to + done;
        state.avail_out = (uint32_t)(bytes - done);
        if (isal_inflate(&state) != ISAL_DECOMP_OK || state.block_state != ISAL_BLOCK_FINISH)
            return false;
        done = bytes - state.avail_out;
        from = state.next_in;
        from_bytes = state.avail_in;
    } while (is_gzip && from_bytes > 0);
    return done == bytes;
}

/* numcodecs puts the unpacked length in front of an LZ4 block. */
static bool unpack_lz4(const uint8_t *from, size_t from_bytes, uint8_t *to, size_t bytes) {
    uint32_t declared;
    if (from_bytes < sizeof declared)
        return false;
    memcpy(&declared, from, sizeof declared);
    return declared == bytes &&
           LZ4_decompress_safe((const char *)from + sizeof declared, (char *)to,
                               (int)(from_bytes - sizeof declared), (int)bytes) == (int)bytes;
}

/* A frame that is whole, states its size and has no checksum is unpacked only as far as it is
 * wanted. That costs one more copy. */
static bool unpack_zstd(const uint8_t *from, size_t from_bytes, uint8_t *to, size_t bytes,
                        size_t wanted_bytes) {
    bool stops_early = bytes - wanted_bytes >= ZSTD_BLOCKSIZE_MAX &&
                       ZSTD_getFrameContentSize(from, from_bytes) == bytes &&
                       ZSTD_findFrameCompressedSize(from, from_bytes) == from_bytes &&
                       !(from[ZSTD_FLAGS_AT] & ZSTD_CHECKSUM_FLAG) && bytes <= ZSTD_STREAM_BYTES;
    ZSTD_DStream *stream = stops_early ? ZSTD_createDStream() : NULL;
    if (!stream)
        return ZSTD_decompress(to, bytes, from, from_bytes) == bytes;
    ZSTD_outBuffer out = {to, wanted_bytes};
    size_t outcome = ZSTD_decompressStream(stream, &out, &(ZSTD_inBuffer){from, from_bytes});
    ZSTD_freeDStream(stream);
    return !ZSTD_isError(outcome) && out.pos == wanted_bytes;
}

static bool unpack(enum zarr_compressor compressor, const uint8_t *from, size_t from_bytes,
                   uint8_t *to, size_t bytes, struct zarr_span wanted) {
    switch (compressor) {
    case ZARR_BLOSC:
        return unpack_blosc(from, from_bytes, to, bytes, wanted);
    case ZARR_GZIP:
    case ZARR_ZLIB:
        return unpack_deflate(from, from_bytes, to, bytes, compressor == ZARR_GZIP);
    case ZARR_LZ4:
        return unpack_lz4(from, from_bytes, to, bytes);
    case ZARR_ZSTD:
        return unpack_zstd(from, from_bytes, to, bytes, wanted.end);
    case ZARR_PLAIN:
        break;
    }
    return from_bytes == bytes;
}

corelane_status zarr_decode(const struct zarr_encoding *encoding, const uint8_t *from,
                            size_t from_bytes, uint8_t *to, size_t bytes, struct zarr_span wanted,
                            corelane_error *err) {
    size_t checked_bytes = bytes + (size_t)encoding->inner_checksums * CHECKSUM_BYTES;
    if (encoding->inner_checksums > 0)
        wanted = (struct zarr_span){0, checked_bytes};
    TRY(remove_checksums(encoding->outer_checksums, from, &from_bytes, err));
    if (!unpack(encoding->compressor, from, from_bytes, to, checked_bytes, wanted))
        return fail(err, CORELANE_FORMAT, "is damaged or cut short: it does not give %zu bytes",
                    checked_bytes);
    return remove_checksums(encoding->inner_checksums, to, &checked_bytes, err);
}

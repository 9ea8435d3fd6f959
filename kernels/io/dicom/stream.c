#include "kernels/io/dicom/stream.h"

#include <string.h>

#include "proto/view.h"

#define MARKER_BYTES 2
#define TILE_HEADER_BYTES 12 /* the marker SOT and its segment */

enum {
    MARKER_SIZ = 0x51,
    MARKER_COD = 0x52,
    MARKER_SOT = 0x90,
    MARKER_SOF0 = 0xC0,
    MARKER_LOSSLESS_SOF = 0xC3,
    MARKER_END = 0xD9,
    MARKER_SOS = 0xDA,
    MARKER_JFIF = 0xE0,
    MARKER_ADOBE = 0xEE,
    MARKER_LS_SOF = 0xF7,
};

struct marker_segment {
    int marker;
    const uint8_t *data; /* after its length */
    size_t bytes;
};

static uint32_t get_big(const uint8_t *data, int bytes) {
    uint32_t number = 0;
    for (int i = 0; i < bytes; i++)
        number = number << 8 | data[i];
    return number;
}

static bool next_segment(const struct codestream *stream, size_t *at,
                         struct marker_segment *segment) {
    const uint8_t *data = stream->data;
    while (*at + 4 <= stream->bytes && data[*at] == 0xFF && data[*at + 1] == 0xFF)
        ++*at;
    if (*at + 4 > stream->bytes || data[*at] != 0xFF)
        return false;
    size_t length = get_big(data + *at + 2, 2);
    *segment = (struct marker_segment){data[*at + 1], data + *at + 4, length - 2};
    *at += 2 + length;
    return length >= 2 && *at <= stream->bytes;
}

static bool is_frame_header(const struct codestream *stream, int marker) {
    return stream->codec == CODEC_JPEG_LS ? marker == MARKER_LS_SOF
                                          : marker >= MARKER_SOF0 && marker <= MARKER_LOSSLESS_SOF;
}

/* JPEG-LS has the same outline. */
static bool describe_jpeg(struct codestream *stream) {
    bool has_jfif = false, is_lossy = false;
    struct marker_segment part = {0};
    for (size_t at = 2; part.marker != MARKER_SOS;) {
        if (!next_segment(stream, &at, &part))
            return false;
        if (is_frame_header(stream, part.marker)) {
            if (part.bytes < 6 || stream->samples)
                return false;
            stream->precision = part.data[0];
            stream->height = get_big(part.data + 1, 2);
            stream->width = get_big(part.data + 3, 2);
            stream->samples = part.data[5];
            stream->is_rgb |= part.bytes == 15 && part.data[6] == 'R' && part.data[9] == 'G';
            is_lossy = part.marker < MARKER_LOSSLESS_SOF;
        }
        has_jfif |= part.marker == MARKER_JFIF && part.bytes >= 4 && !memcmp(part.data, "JFIF", 4);
        if (part.marker == MARKER_ADOBE && part.bytes >= 12 && !memcmp(part.data, "Adobe", 5))
            *(part.data[11] == 0 ? &stream->is_rgb : &stream->is_ybr) = true;
    }
    /* Lossless encoders write these markers whatever they were given. */
    stream->is_rgb &= is_lossy;
    stream->is_ybr = is_lossy && !stream->is_rgb && (stream->is_ybr || has_jfif);
    return stream->precision >= 2 && stream->precision <= 16;
}

/* The standard forbids the boxes of a .jp2 file, but some writers keep them. */
static void skip_boxes(struct codestream *stream) {
    while (stream->bytes >= 8 && memcmp(stream->data, "\xff\x4f", 2) != 0) {
        size_t length = memcmp(stream->data + 4, "jp2c", 4) == 0 ? 8 : get_big(stream->data, 4);
        if (length < 8 || length > stream->bytes)
            return;
        stream->data += length;
        stream->bytes -= length;
    }
}

/* Along one axis. `size` is the data of the marker SIZ. */
static uint64_t count_tiles(const uint8_t *size, int axis) {
    const uint8_t *fields = size + 2 + 4 * axis;
    uint64_t span = minus_u64(get_big(fields, 4), get_big(fields + 24, 4));
    uint64_t tile = max_u64(get_big(fields + 16, 4), 1);
    return (span + tile - 1) / tile;
}

/* OpenJPEG makes up a tile, or a tile's later parts, that the stream lacks. Each part states its
 * length, so they can be counted from the first, which is `at`, without decoding any. */
static bool has_all_tiles(const struct codestream *stream, size_t at, uint64_t tile_count) {
    size_t end = stream->bytes - MARKER_BYTES;
    uint64_t tiles = 0, parts = 0, stated_parts = 0;
    while (at + TILE_HEADER_BYTES <= end && get_big(stream->data + at, 2) == 0xFF00 + MARKER_SOT) {
        const uint8_t *header = stream->data + at;
        size_t length = get_big(header + 6, 4) ?: end - at; /* the last part need not state it */
        if (length < TILE_HEADER_BYTES || length > end - at)
            return false;
        bool is_first_part = header[10] == 0;
        tiles += is_first_part;
        stated_parts += is_first_part ? header[11] : 0;
        parts++;
        at += length;
    }
    return tiles == tile_count && parts >= stated_parts;
}

static bool describe_jpeg_2000(struct codestream *stream) {
    size_t at = 2;
    struct marker_segment size, part = {0};
    if (!next_segment(stream, &at, &size) || size.marker != MARKER_SIZ || size.bytes < 39)
        return false;
    stream->width = (int64_t)get_big(size.data + 2, 4) - get_big(size.data + 10, 4);
    stream->height = (int64_t)get_big(size.data + 6, 4) - get_big(size.data + 14, 4);
    stream->samples = (int)get_big(size.data + 34, 2);
    uint8_t depth = size.data[36];
    stream->precision = (depth & 0x7F) + 1;
    stream->is_signed = depth >> 7;
    /* Each sample must have that depth, and none may be subsampled. */
    for (size_t i = 36; i < size.bytes; i++)
        if (size.data[i] != (i % 3 == 0 ? depth : 1))
            return false;
    while (part.marker != MARKER_SOT) {
        if (!next_segment(stream, &at, &part))
            return false;
        stream->is_rgb |= part.marker == MARKER_COD && part.bytes > 4 && part.data[4] != 0;
    }
    return stream->precision <= 32 && part.bytes + 4 == TILE_HEADER_BYTES &&
           has_all_tiles(stream, at - TILE_HEADER_BYTES,
                         count_tiles(size.data, 0) * count_tiles(size.data, 1));
}

bool stream_describe(struct codestream *stream) {
    bool is_2000 = stream->codec == CODEC_JPEG_2000;
    if (is_2000)
        skip_boxes(stream);
    while (stream->bytes >= 2 &&
           get_big(stream->data + stream->bytes - 2, 2) != 0xFF00 + MARKER_END)
        stream->bytes--;
    if (stream->bytes < 4 || memcmp(stream->data, is_2000 ? "\xff\x4f" : "\xff\xd8", 2) != 0 ||
        !(is_2000 ? describe_jpeg_2000(stream) : describe_jpeg(stream)))
        return false;
    stream->word_bytes = stream->precision <= 8 ? 1 : stream->precision <= 16 ? 2 : 4;
    return true;
}

#include "kernels/io/dicom/pixels.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/io/convert.h"
#include "kernels/io/dicom/contents.h"
#include "kernels/io/dicom/stream.h"
#include "kernels/pointwise/stage.h"

#define MAX_UNPACKED_BYTES ((int64_t)2 << 30)
#define RLE_HEADER_BYTES 64
#define FRAGMENT_HEADER_BYTES 8

static const double ns_per_byte[] = {
    [CODEC_NONE] = 0.15, [CODEC_RLE] = 1.5,      [CODEC_JPEG] = 5,
    [CODEC_JPEG_LS] = 8, [CODEC_JPEG_2000] = 40,
};

struct frame_decoder {
    const struct reader *reader;
    uint8_t *packed, *words;
    const struct dicom_file *file; /* that `contents` reads; NULL at first */
    int32_t whole_index;           /* of the frame of that file that `words` holds, or -1 */
    struct contents contents;
    struct input input;
    char path[PATH_MAX];
};

/* ---- Sizes ---- */

static int64_t word_bytes(const struct dicom_file *file) {
    return (int64_t)corelane_dtype_size(file->dtype);
}

static int64_t row_bytes(const struct dicom_file *file) {
    return (int64_t)file->columns * file->samples * word_bytes(file);
}

static int64_t pixel_count(const struct dicom_file *file) {
    return (int64_t)file->rows * file->columns;
}

/* Of a frame that is stored otherwise than as its words; else 0. */
static int64_t packed_bytes(const struct dicom_frame *frame) {
    const struct dicom_file *file = frame->file;
    return file->codec                      ? frame->end - frame->at
           : file->bits == 1                ? pixel_count(file) / 8 + 2
           : file->colour == COLOUR_YBR_422 ? pixel_count(file) * 2
           : file->is_planar                ? row_bytes(file) * file->rows
                                            : 0;
}

void pixel_needs_add(struct pixel_needs *needs, const struct dicom_frame *frame) {
    const struct dicom_file *file = frame->file;
    needs->rows = max_i64(needs->rows, file->rows);
    needs->row_bytes = max_i64(needs->row_bytes, row_bytes(file));
    /* A codec's words may be narrower than the file's, and then wait behind the stream. */
    int64_t waiting = file->codec > CODEC_RLE ? row_bytes(file) * file->rows / 2 + 64 : 0;
    needs->packed_bytes = max_i64(needs->packed_bytes, packed_bytes(frame) + waiting);
    needs->is_whole |= packed_bytes(frame) > 0 || file->deflated_at;
    double share = (double)file->stored_frame_count / file->frame_count; /* of a mosaic's tile */
    double bytes = (double)(row_bytes(file) * file->rows);
    double ns = bytes * ns_per_byte[file->deflated_at ? CODEC_JPEG : file->codec];
    double count = (double)++needs->count;
    needs->frame_ns += (ns * share - needs->frame_ns) / count;
    needs->frame_file_bytes +=
        ((packed_bytes(frame) ? (double)packed_bytes(frame) : bytes) * share -
         needs->frame_file_bytes) /
        count;
}

size_t decoder_bytes(const struct pixel_needs *needs, int64_t rows) {
    return round_up(sizeof(struct frame_decoder), 64) +
           round_up((uint64_t)needs->packed_bytes, 64) +
           round_up((uint64_t)((needs->is_whole ? needs->rows : rows) * needs->row_bytes), 64);
}

/* ---- Files ---- */

struct frame_decoder *decoder_start(void *scratch, const struct reader *reader,
                                    const struct pixel_needs *needs) {
    struct frame_decoder *decoder = scratch;
    decoder->reader = reader;
    decoder->file = NULL;
    decoder->packed = (uint8_t *)scratch + round_up(sizeof *decoder, 64);
    decoder->words = decoder->packed + round_up((uint64_t)needs->packed_bytes, 64);
    return decoder;
}

void decoder_close(struct frame_decoder *decoder) {
    if (decoder->file) {
        contents_close(&decoder->contents);
        input_close(&decoder->input);
    }
    decoder->file = NULL;
}

static corelane_status open_file(struct frame_decoder *decoder, const struct dicom_file *file,
                                 corelane_error *err) {
    if (decoder->file == file)
        return CORELANE_OK;
    decoder_close(decoder);
    const struct input *input = &decoder->reader->input;
    decoder->input.fd = -1;
    if (file->name) {
        snprintf(decoder->path, sizeof decoder->path, "%s/%s", input->path, file->name);
        TRY(input_open_again(&decoder->input, decoder->path, &file->identity, err));
        input = &decoder->input;
    }
    decoder->file = file;
    decoder->whole_index = -1;
    decoder->contents.input = input;
    decoder->contents.deflated_at = file->deflated_at;
    decoder->contents.position = 0;
    return CORELANE_OK;
}

/* `offset` counts from the first pixel. */
static corelane_status read_plain(struct frame_decoder *decoder, int64_t offset, void *to,
                                  int64_t bytes, corelane_error *err) {
    const struct dicom_file *file = decoder->file;
    if (file->unpacked)
        memcpy(to, file->unpacked + offset, (size_t)bytes);
    else
        TRY(contents_read(&decoder->contents, file->pixels_at + offset, to, (size_t)bytes, err));
    if (file->is_big_endian)
        convert_swap(to, (size_t)word_bytes(file), bytes / word_bytes(file));
    return CORELANE_OK;
}

corelane_status pixels_unpack(struct frame_decoder *decoder, struct dicom_file *file,
                              corelane_error *err) {
    if (!file->deflated_at || file->stored_frame_count == 1 || file->unpacked)
        return CORELANE_OK;
    if (file->pixels_bytes > MAX_UNPACKED_BYTES)
        return fail(err, CORELANE_FORMAT, "a deflated file's frames may have at most %s in all",
                    bytes_text(MAX_UNPACKED_BYTES).text);
    TRY(open_file(decoder, file, err));
    uint8_t *pixels = malloc((size_t)file->pixels_bytes);
    corelane_status status =
        pixels ? read_plain(decoder, 0, pixels, file->pixels_bytes, err) : fail_memory(err);
    if (status == CORELANE_OK)
        file->unpacked = pixels;
    else
        free(pixels);
    return status;
}

/* ---- Layouts ---- */

static uint8_t clamp_colour(int32_t scaled) {
    return (uint8_t)(scaled < 0 ? 0 : scaled >= 255 << 16 ? 255 : (scaled + (1 << 15)) >> 16);
}

/* JPEG's formula, in units of 2^-16. */
static void convert_ybr(uint8_t *pixels, int64_t count) {
    for (uint8_t *pixel = pixels; pixel < pixels + 3 * count; pixel += 3) {
        int32_t luma = pixel[0] << 16, blue = pixel[1] - 128, red = pixel[2] - 128;
        pixel[0] = clamp_colour(luma + 91881 * red);
        pixel[1] = clamp_colour(luma - 22553 * blue - 46802 * red);
        pixel[2] = clamp_colour(luma + 116130 * blue);
    }
}

/* Frames follow each other with no padding, and each byte's lowest bit comes first. */
static corelane_status read_bits(struct frame_decoder *decoder, int64_t index,
                                 corelane_error *err) {
    int64_t count = pixel_count(decoder->file), first = index * count, skipped = first % 8;
    const uint8_t *packed = decoder->packed;
    uint8_t *words = decoder->words;
    TRY(read_plain(decoder, first / 8, decoder->packed, (skipped + count + 7) / 8, err));
    for (int64_t i = 0; i < count; i++)
        words[i] = packed[(skipped + i) / 8] >> (skipped + i) % 8 & 1;
    return CORELANE_OK;
}

static corelane_status read_colours(struct frame_decoder *decoder, const struct dicom_frame *frame,
                                    corelane_error *err) {
    const struct dicom_file *file = frame->file;
    int64_t count = pixel_count(file), size = word_bytes(file);
    const uint8_t *packed = decoder->packed;
    uint8_t *words = decoder->words;
    TRY(read_plain(decoder, frame->index * packed_bytes(frame), decoder->packed,
                   packed_bytes(frame), err));
    for (int64_t i = 0; i < count; i++) {
        if (file->colour == COLOUR_YBR_422) {
            const uint8_t *pair = packed + i / 2 * 4; /* Y Y Cb Cr */
            memcpy(words + 3 * i, (uint8_t[]){pair[i % 2], pair[2], pair[3]}, 3);
            continue;
        }
        for (int64_t byte = 0; byte < 3 * size; byte++)
            words[3 * size * i + byte] = packed[(byte / size * count + i) * size + byte % size];
    }
    return CORELANE_OK;
}

/* ---- Compressed frames ---- */

static corelane_status fail_damaged(const char *codec, corelane_error *err) {
    return fail(err, CORELANE_FORMAT, "the %s data is damaged or cut short", codec);
}

/* Reads the frame's fragments, and closes the gaps that their headers leave. */
static corelane_status join_fragments(struct frame_decoder *decoder,
                                      const struct dicom_frame *frame, size_t *joined,
                                      corelane_error *err) {
    uint8_t *data = decoder->packed;
    size_t total = (size_t)packed_bytes(frame);
    TRY(contents_read(&decoder->contents, frame->at, data, total, err));
    *joined = 0;
    for (size_t at = 0; at + FRAGMENT_HEADER_BYTES <= total;) {
        uint32_t bytes;
        memcpy(&bytes, data + at + 4, sizeof bytes);
        at += FRAGMENT_HEADER_BYTES;
        if (bytes > total - at)
            return fail_damaged("compressed", err);
        memmove(data + *joined, data + at, bytes);
        *joined += bytes;
        at += bytes;
    }
    return CORELANE_OK;
}

/* A run may reach past the last pixel, as padding. */
static bool unpack_runs(const uint8_t *from, const uint8_t *end, uint8_t *to, int64_t stride,
                        int64_t count) {
    while (count > 0 && end - from >= 2) {
        int code = *from++, step = code < 128;
        int64_t length = code == 128 ? 0 : min_i64(step ? 1 + code : 257 - code, count);
        if (step && length > end - from)
            return false;
        for (int64_t i = 0; i < length; i++)
            to[i * stride] = from[i * step];
        from += step ? length : length > 0;
        to += length * stride;
        count -= length;
    }
    return count == 0;
}

/* A segment holds one byte of one sample of every pixel, the most significant first. GDCM cannot
 * decode 16-bit colour in this way. */
static corelane_status decode_rle(struct frame_decoder *decoder, size_t bytes,
                                  corelane_error *err) {
    const struct dicom_file *file = decoder->file;
    int64_t size = word_bytes(file), segments = size * file->samples;
    uint32_t header[RLE_HEADER_BYTES / 4] = {0};
    memcpy(header, decoder->packed, min_u64(bytes, sizeof header));
    if (header[0] != segments)
        return fail_damaged("RLE", err);
    for (int64_t i = 0; i < segments; i++) {
        size_t begin = header[1 + i], end = i + 1 < segments ? header[2 + i] : bytes;
        if (begin < sizeof header || begin > end || end > bytes ||
            !unpack_runs(decoder->packed + begin, decoder->packed + end,
                         decoder->words + i / size * size + size - 1 - i % size, segments,
                         pixel_count(file)))
            return fail_damaged("RLE", err);
    }
    return CORELANE_OK;
}

static corelane_status decode_stream(struct frame_decoder *decoder, size_t bytes, bool *is_ybr,
                                     corelane_error *err) {
    static const char *const names[] = {
        [CODEC_JPEG] = "JPEG", [CODEC_JPEG_LS] = "JPEG-LS", [CODEC_JPEG_2000] = "JPEG 2000"};
    const struct dicom_file *file = decoder->file;
    struct codestream stream = {file->codec, decoder->packed, bytes};
    if (!stream_describe(&stream))
        return fail_damaged(names[file->codec], err);
    if (stream.width != file->columns || stream.height != file->rows ||
        stream.samples != file->samples || stream.word_bytes > word_bytes(file))
        return fail(err, CORELANE_FORMAT,
                    "the %s data has %" PRId64 " x %" PRId64 " x %d samples of %d bits, but the "
                    "header claims %d x %d x %d of %d",
                    names[file->codec], stream.width, stream.height, stream.samples,
                    stream.precision, file->columns, file->rows, file->samples, file->bits);
    int64_t count = pixel_count(file) * file->samples;
    bool is_narrow = stream.word_bytes < word_bytes(file);
    uint8_t *to = is_narrow ? decoder->packed + round_up(bytes, 64) : decoder->words;
    if (!codec_decode(&stream, to, (size_t)(count * stream.word_bytes)))
        return fail_damaged(names[file->codec], err);
    if (is_narrow) {
        corelane_dtype narrow = stream.word_bytes == 1
                                    ? (stream.is_signed ? CORELANE_INT8 : CORELANE_UINT8)
                                    : (stream.is_signed ? CORELANE_INT16 : CORELANE_UINT16);
        cast_row(narrow, to, word_bytes(file) == 2 ? CORELANE_INT16 : CORELANE_INT32,
                 decoder->words, count);
    }
    *is_ybr = file->samples == 3 && file->bits == 8 && !stream.is_rgb && (*is_ybr || stream.is_ybr);
    return CORELANE_OK;
}

/* ---- Reading ---- */

static corelane_status read_whole(struct frame_decoder *decoder, const struct dicom_frame *frame,
                                  corelane_error *err) {
    const struct dicom_file *file = frame->file;
    bool is_ybr = file->colour >= COLOUR_YBR;
    size_t bytes;
    if (file->codec) {
        TRY(join_fragments(decoder, frame, &bytes, err));
        TRY(file->codec == CODEC_RLE ? decode_rle(decoder, bytes, err)
                                     : decode_stream(decoder, bytes, &is_ybr, err));
    } else {
        TRY(file->bits == 1 ? read_bits(decoder, frame->index, err)
                            : read_colours(decoder, frame, err));
    }
    if (is_ybr)
        convert_ybr(decoder->words, pixel_count(file));
    return CORELANE_OK;
}

static corelane_status read_rows(struct frame_decoder *decoder, const struct dicom_frame *frame,
                                 int64_t begin, int64_t end, const uint8_t **words,
                                 corelane_error *err) {
    const struct dicom_file *file = frame->file;
    TRY(open_file(decoder, file, err));
    *words = decoder->words;
    if (packed_bytes(frame) == 0) {
        TRY(read_plain(decoder, ((int64_t)frame->index * file->rows + begin) * row_bytes(file),
                       decoder->words, (end - begin) * row_bytes(file), err));
        if (file->colour == COLOUR_YBR)
            convert_ybr(decoder->words, (end - begin) * file->columns);
        return CORELANE_OK;
    }
    if (decoder->whole_index != frame->index) {
        decoder->whole_index = -1;
        TRY(read_whole(decoder, frame, err));
        decoder->whole_index = frame->index;
    }
    *words += begin * row_bytes(file);
    return CORELANE_OK;
}

corelane_status decoder_read(struct frame_decoder *decoder, const struct dicom_frame *frame,
                             int64_t begin, int64_t end, const uint8_t **words,
                             corelane_error *err) {
    corelane_status status = read_rows(decoder, frame, begin, end, words, err);
    if (status != CORELANE_OK && (frame->file->name || frame->file->stored_frame_count > 1))
        error_prefix(err, "%s", frame_name(frame).text);
    return status;
}

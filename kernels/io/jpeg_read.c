#include <string.h>

#include "kernels/io/jpeg_trap.h"
#include "kernels/io/reader.h"

/* libjpeg takes its slow path through the last few KiB of each buffer, so this is not small. */
#define FETCH_BYTES (128 << 10)
/* Real files have about ten. Each one costs a pass over the picture, however short it is. */
#define JPEG_MAX_SCANS 256
#define ROWS_PER_CALL 16
/* Columns either side of a window. Chroma is interpolated, so a cut edge spoils its neighbours. */
#define CROP_MARGIN 4

struct decoder {
    struct jpeg_decompress_struct codec;
    struct jpeg_trap trap;
    struct jpeg_source_mgr source;
    struct jpeg_progress_mgr progress;
    const struct input *input;
    int64_t offset; /* of the next bytes to fetch */
    uint8_t *buffer;
    size_t buffer_bytes;
};

static void ignore(j_decompress_ptr codec) {
    (void)codec;
}

static boolean fetch(j_decompress_ptr codec) {
    struct decoder *decoder = (struct decoder *)codec;
    corelane_error *err = decoder->trap.err;
    int64_t bytes =
        min_i64((int64_t)decoder->buffer_bytes, decoder->input->size_bytes - decoder->offset);
    corelane_status status = bytes <= 0 ? fail(err, CORELANE_FORMAT, "the JPEG is truncated")
                                        : input_read(decoder->input, decoder->offset,
                                                     decoder->buffer, (size_t)bytes, err);
    if (status != CORELANE_OK)
        jpeg_trap_escape(codec->err, status);
    decoder->offset += bytes;
    decoder->source.next_input_byte = decoder->buffer;
    decoder->source.bytes_in_buffer = (size_t)bytes;
    return TRUE;
}

static void skip(j_decompress_ptr codec, long bytes) {
    struct decoder *decoder = (struct decoder *)codec;
    if (bytes <= 0)
        return;
    int64_t buffered = min_i64(bytes, (int64_t)decoder->source.bytes_in_buffer);
    decoder->source.next_input_byte += buffered;
    decoder->source.bytes_in_buffer -= (size_t)buffered;
    decoder->offset += bytes - buffered;
}

static void limit_scans(j_common_ptr codec) {
    struct decoder *decoder = (struct decoder *)codec;
    if (decoder->codec.input_scan_number > JPEG_MAX_SCANS)
        jpeg_trap_escape(codec->err, fail(decoder->trap.err, CORELANE_FORMAT,
                                          "the JPEG has more than %d scans", JPEG_MAX_SCANS));
}

typedef corelane_status decoder_fn(struct decoder *decoder, void *context);

/* Creates the codec, calls `use`, and catches what libjpeg throws. */
static corelane_status decoder_try(struct decoder *decoder, decoder_fn *use, void *context) {
    if (setjmp(decoder->trap.escape))
        return decoder->trap.status;
    jpeg_create_decompress(&decoder->codec);
    decoder->source = (struct jpeg_source_mgr){.init_source = ignore,
                                               .fill_input_buffer = fetch,
                                               .skip_input_data = skip,
                                               .resync_to_restart = jpeg_resync_to_restart,
                                               .term_source = ignore};
    decoder->progress.progress_monitor = limit_scans;
    decoder->codec.src = &decoder->source;
    decoder->codec.progress = &decoder->progress;
    return use(decoder, context);
}

static corelane_status with_decoder(const struct input *input, void *buffer, size_t buffer_bytes,
                                    decoder_fn *use, void *context, corelane_error *err) {
    struct decoder decoder = {.input = input, .buffer = buffer, .buffer_bytes = buffer_bytes};
    decoder.codec.err = jpeg_trap_init(&decoder.trap, err);
    corelane_status status = decoder_try(&decoder, use, context);
    jpeg_destroy_decompress(&decoder.codec);
    return status;
}

static size_t fetch_bytes(const struct reader *reader) {
    return round_up((uint64_t)min_i64(reader->input.size_bytes, FETCH_BYTES), 64);
}

struct decoding {
    const struct reader *reader;
    const struct box *window;
    uint8_t *memory, *ink_row;
};

/* Inks are stored inverted, as Adobe's programs have always written them. */
static void inks_to_rgb(const uint8_t *inks, uint8_t *rgb, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (int c = 0; c < 3; c++)
            rgb[i * 3 + c] = (uint8_t)((inks[i * 4 + c] * inks[i * 4 + 3] + 127) / 255);
}

static void read_rows(j_decompress_ptr codec, const struct decoding *decoding, JDIMENSION left,
                      JDIMENSION end) {
    const int64_t *strides = decoding->reader->stored.strides;
    while (codec->output_scanline < end) {
        JSAMPROW rows[ROWS_PER_CALL] = {0};
        int64_t count = min_i64(end - codec->output_scanline, ROWS_PER_CALL);
        CHECK(count > 0);
        for (int64_t i = 0; i < count; i++)
            rows[i] =
                decoding->memory + (codec->output_scanline + i) * strides[0] + left * strides[1];
        if (codec->out_color_space == JCS_CMYK) {
            jpeg_read_scanlines(codec, (JSAMPROW[]){decoding->ink_row}, 1);
            inks_to_rgb(decoding->ink_row, rows[0], codec->output_width);
        } else {
            jpeg_read_scanlines(codec, rows, (JDIMENSION)count);
        }
    }
}

static bool ends_with_end_marker(const struct input *input) {
    uint8_t tail[2];
    return input_read(input, input->size_bytes - 2, tail, sizeof tail, NULL) == CORELANE_OK &&
           tail[0] == 0xff && tail[1] == JPEG_EOI;
}

static corelane_status decode_window(struct decoder *decoder, void *context) {
    const struct decoding *decoding = context;
    const struct box *window = decoding->window;
    const int64_t *shape = decoding->reader->stored.shape;
    j_decompress_ptr codec = &decoder->codec;
    jpeg_read_header(codec, TRUE);
    if (codec->image_height != shape[0] || codec->image_width != shape[1] ||
        min_i64(codec->num_components, 3) != shape[2])
        return fail(decoder->trap.err, CORELANE_IO, "the file changed while it was being read");
    jpeg_start_decompress(codec);

    JDIMENSION left = (JDIMENSION)max_i64(window->begin[1] - CROP_MARGIN, 0);
    JDIMENSION width = (JDIMENSION)min_i64(window->end[1] + CROP_MARGIN, shape[1]) - left;
    if (width < codec->output_width)
        jpeg_crop_scanline(codec, &left, &width);
    if (window->begin[0] > 0)
        jpeg_skip_scanlines(codec, (JDIMENSION)window->begin[0]);
    /* A truncated file must fail whatever the window, or failures would depend on the draw. */
    bool stops_early = window->end[0] < shape[0] && ends_with_end_marker(decoder->input);
    read_rows(codec, decoding, left, (JDIMENSION)(stops_early ? window->end[0] : shape[0]));
    return CORELANE_OK;
}

static corelane_status decode(const struct reader *reader, const struct box *window, void *memory,
                              void *scratch, corelane_threads *threads, corelane_error *err) {
    (void)threads;
    struct decoding decoding = {reader, window, memory, (uint8_t *)scratch + fetch_bytes(reader)};
    return with_decoder(&reader->input, scratch, fetch_bytes(reader), decode_window, &decoding,
                        err);
}

static int find_orientation(j_decompress_ptr codec) {
    for (jpeg_saved_marker_ptr marker = codec->marker_list; marker; marker = marker->next)
        if (marker->data_length > 6 && memcmp(marker->data, "Exif\0", 6) == 0)
            return exif_orientation(marker->data + 6, marker->data_length - 6);
    return 1;
}

static corelane_status describe(struct decoder *decoder, void *context) {
    struct reader *reader = context;
    j_decompress_ptr codec = &decoder->codec;
    corelane_error *err = decoder->trap.err;
    if (reader->options.applies_exif)
        jpeg_save_markers(codec, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(codec, TRUE);
    if (codec->out_color_space == JCS_UNKNOWN)
        return fail(err, CORELANE_FORMAT, "a JPEG of %d components is not supported",
                    codec->num_components);

    int64_t blocks = 0;
    for (int i = 0; i < codec->num_components; i++)
        blocks += (int64_t)codec->comp_info[i].width_in_blocks *
                  (int64_t)codec->comp_info[i].height_in_blocks;
    /* Huffman coding spends at least a bit on each block. */
    if (!codec->arith_code && blocks / 8 > reader->input.size_bytes)
        return fail(err, CORELANE_FORMAT,
                    "the header claims %u x %u pixels, more than %s of JPEG can hold",
                    codec->image_width, codec->image_height,
                    bytes_text((uint64_t)reader->input.size_bytes).text);

    reader->decode = decode;
    reader->scratch_bytes = fetch_bytes(reader) + (size_t)codec->image_width * 4;
    /* libjpeg allocates these coefficients itself. Untouched scratch stands for them in the
     * budget. */
    if (jpeg_has_multiple_scans(codec))
        reader->scratch_bytes += (size_t)blocks * sizeof(JBLOCK);
    return reader_set_picture(reader, CORELANE_UINT8, codec->image_height, codec->image_width,
                              codec->num_components == 1 ? 1 : 3, find_orientation(codec), err);
}

corelane_status jpeg_open(struct reader *reader, corelane_error *err) {
    uint8_t buffer[INPUT_HEAD_BYTES];
    return with_decoder(&reader->input, buffer, sizeof buffer, describe, reader, err);
}

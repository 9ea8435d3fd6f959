#include <stdlib.h>
#include <string.h>

#include "kernels/io/exif.h"
#include "kernels/io/jpeg_huffman.h"
#include "kernels/io/picture.h"

/* libjpeg takes its slow path through the last few KiB of each buffer, so this is not small. */
#define FETCH_BYTES (128 << 10)
/* Real files have about ten. Each one costs a pass over the picture, however short it is. */
#define JPEG_MAX_SCANS 256
#define ROWS_PER_CALL 16
/* libjpeg writes aligned rows past the cache, which is slow for rows that we read back at once. */
#define BAND_SHIFT_BYTES 8
/* Columns either side of a box. Chroma is interpolated, so a cut edge spoils its neighbours. */
#define CROP_MARGIN 4
/* An arithmetic coder may drop the zero bytes that end its data, so libjpeg takes any number of
 * them for granted after a marker, and a cut file decodes without complaint. We supply this many
 * ourselves, which is far more than an encoder drops. A scan that wants still more was cut. */
#define MAX_DROPPED_ZEROS 64

#define START_NS 10e3
#define ONE_SCAN_NS_PER_FILE_BYTE 4
#define ALL_SCANS_NS_PER_FILE_BYTE 40
#define RECONSTRUCT_NS_PER_SAMPLE 0.5

/* What planning a read needs from the header. */
struct jpeg_state {
    size_t coefficient_bytes; /* that libjpeg keeps if the file has several scans; else 0 */
    bool is_arithmetic;
};

struct jpeg_decoder {
    struct jpeg_decompress_struct codec;
    struct jpeg_trap trap;
    struct jpeg_source_mgr source;
    struct jpeg_progress_mgr progress;
    const struct input *input;
    int64_t offset; /* of the next bytes to fetch */
    int64_t end;    /* of the bytes that are fetched from the file */
    enum { TAIL_NONE, TAIL_ZEROS, TAIL_MARKER } tail; /* what is supplied after those */
    uint8_t *buffer;
    size_t buffer_bytes;
};

static void ignore(j_decompress_ptr codec) {
    (void)codec;
}

static corelane_status fetch_tail(struct jpeg_decoder *decoder) {
    static const uint8_t zeros[MAX_DROPPED_ZEROS], marker[] = {0xff, JPEG_EOI};
    j_decompress_ptr codec = &decoder->codec;
    bool is_in_scan = codec->input_iMCU_row < codec->total_iMCU_rows;
    if (decoder->tail == TAIL_NONE ||
        (decoder->tail == TAIL_MARKER && codec->arith_code && is_in_scan))
        return fail(decoder->trap.err, CORELANE_FORMAT, "the JPEG is truncated");
    bool is_zeros = decoder->tail == TAIL_ZEROS;
    decoder->source.next_input_byte = is_zeros ? zeros : marker;
    decoder->source.bytes_in_buffer = is_zeros ? sizeof zeros : sizeof marker;
    decoder->tail = is_zeros ? TAIL_MARKER : TAIL_NONE;
    return CORELANE_OK;
}

static corelane_status fetch_from_file(struct jpeg_decoder *decoder) {
    size_t bytes = (size_t)min_i64((int64_t)decoder->buffer_bytes, decoder->end - decoder->offset);
    TRY(input_read(decoder->input, decoder->offset, decoder->buffer, bytes, decoder->trap.err));
    decoder->offset += (int64_t)bytes;
    decoder->source.next_input_byte = decoder->buffer;
    decoder->source.bytes_in_buffer = bytes;
    return CORELANE_OK;
}

static boolean fetch(j_decompress_ptr codec) {
    struct jpeg_decoder *decoder = (struct jpeg_decoder *)codec;
    corelane_status status =
        decoder->offset < decoder->end ? fetch_from_file(decoder) : fetch_tail(decoder);
    if (status != CORELANE_OK)
        jpeg_trap_escape(codec->err, status);
    return TRUE;
}

static void skip(j_decompress_ptr codec, long bytes) {
    struct jpeg_decoder *decoder = (struct jpeg_decoder *)codec;
    if (bytes <= 0)
        return;
    int64_t buffered = min_i64(bytes, (int64_t)decoder->source.bytes_in_buffer);
    decoder->source.next_input_byte += buffered;
    decoder->source.bytes_in_buffer -= (size_t)buffered;
    decoder->offset += bytes - buffered;
}

static void limit_scans(j_common_ptr codec) {
    struct jpeg_decoder *decoder = (struct jpeg_decoder *)codec;
    if (decoder->codec.input_scan_number > JPEG_MAX_SCANS)
        jpeg_trap_escape(codec->err, fail(decoder->trap.err, CORELANE_FORMAT,
                                          "the JPEG has more than %d scans", JPEG_MAX_SCANS));
}

typedef corelane_status decoder_fn(struct jpeg_decoder *decoder, void *context);

/* Creates the codec, calls `use`, and catches what libjpeg throws. */
static corelane_status decoder_try(struct jpeg_decoder *decoder, decoder_fn *use, void *context) {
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
    struct jpeg_decoder decoder = {
        .input = input, .end = input->size_bytes, .buffer = buffer, .buffer_bytes = buffer_bytes};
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
    const corelane_box *box;
    uint8_t *memory;
    uint8_t *band; /* ROWS_PER_CALL rows, as libjpeg gives them */
    void *huffman;
};

/* With room for inks. */
static size_t band_row_bytes(const struct reader *reader) {
    return round_up((uint64_t)reader->stored.shape[1] * 4 + BAND_SHIFT_BYTES, 64);
}

/* Inks are stored inverted, as Adobe's programs have always written them. */
static void inks_to_rgb(const uint8_t *inks, uint8_t *rgb, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (int c = 0; c < 3; c++)
            rgb[i * 3 + c] = (uint8_t)((inks[i * 4 + c] * inks[i * 4 + 3] + 127) / 255);
}

/* Decodes rows up to `end`, whose first pixels are in column `left`, and keeps what the box has. */
static void read_rows(j_decompress_ptr codec, const struct decoding *decoding, JDIMENSION left,
                      int64_t end) {
    const corelane_box *box = decoding->box;
    size_t width = (size_t)(box->end[1] - box->begin[1]);
    size_t row_bytes = width * (size_t)decoding->reader->stored.shape[2];
    size_t margin_bytes = (size_t)(box->begin[1] - left) * (size_t)codec->output_components;
    bool has_inks = codec->out_color_space == JCS_CMYK;
    bool is_direct = !has_inks && width == codec->output_width;
    while (codec->output_scanline < end) {
        int64_t first = codec->output_scanline, count = min_i64(end - first, ROWS_PER_CALL);
        JSAMPROW places[ROWS_PER_CALL] = {0}, rows[ROWS_PER_CALL] = {0};
        for (int64_t i = 0; i < count; i++) {
            if (first + i >= box->begin[0] && first + i < box->end[0])
                places[i] = decoding->memory + (first + i - box->begin[0]) * row_bytes;
            rows[i] = places[i] && is_direct
                          ? places[i]
                          : decoding->band + i * band_row_bytes(decoding->reader);
        }
        count = min_i64(count, jpeg_read_scanlines(codec, rows, (JDIMENSION)count));
        for (int64_t i = 0; i < count; i++) {
            if (places[i] && has_inks)
                inks_to_rgb(rows[i] + margin_bytes, places[i], width);
            else if (places[i] && !is_direct)
                memcpy(places[i], rows[i] + margin_bytes, row_bytes);
        }
    }
}

/* Where the file's last closing marker begins, with any fill bytes before it; or -1 if it has none.
 * Unless `skips_padding`, the marker must end the file. */
static int64_t find_end_marker(const struct input *input, bool skips_padding) {
    uint8_t chunk[1024], after = 0;
    int64_t found = -1;
    for (int64_t end = input->size_bytes, start; end > 0; end = start) {
        start = max_i64(end - (int64_t)sizeof chunk, 0);
        if (input_read(input, start, chunk, (size_t)(end - start), NULL) != CORELANE_OK)
            return -1;
        for (int64_t at = end - 1; at >= start; after = chunk[at-- - start]) {
            if (chunk[at - start] == 0xff && (found >= 0 || after == JPEG_EOI))
                found = at;
            else if (found >= 0 || (!skips_padding && at < input->size_bytes - 1))
                return found;
        }
    }
    return found;
}

/* Chooses what follows the file's data, so that just those files fail whose pixels are missing. */
static void choose_tail(struct jpeg_decoder *decoder, int64_t end_marker) {
    j_decompress_ptr codec = &decoder->codec;
    int64_t next = decoder->offset - (int64_t)decoder->source.bytes_in_buffer;
    if (codec->arith_code && end_marker >= next) {
        decoder->offset = next;
        decoder->source.bytes_in_buffer = 0;
        decoder->end = end_marker;
        decoder->tail = TAIL_ZEROS;
    } else if (!codec->arith_code && !jpeg_has_multiple_scans(codec)) {
        decoder->tail = TAIL_MARKER; /* the decoder reads ahead, and complains if it needed more */
    }
}

/* Where a progressive file lacks its later scans, libjpeg estimates each block's detail from the
 * blocks around it, and a cut edge would change the estimate. */
static bool lacks_detail(j_decompress_ptr codec) {
    for (int c = 0; codec->coef_bits && c < codec->num_components; c++)
        for (int i = 0; i < DCTSIZE2; i++)
            if (codec->coef_bits[c][i] != 0)
                return true;
    return false;
}

static corelane_status decode_box(struct jpeg_decoder *decoder, void *context) {
    const struct decoding *decoding = context;
    const int64_t *shape = decoding->reader->stored.shape;
    j_decompress_ptr codec = &decoder->codec;
    jpeg_read_header(codec, TRUE);
    codec->scale_num = 1;
    codec->scale_denom = (unsigned)max_i64(decoding->reader->shrink, 1);
    jpeg_calc_output_dimensions(codec);
    if (codec->output_height != shape[0] || codec->output_width != shape[1] ||
        min_i64(codec->num_components, 3) != shape[2])
        return fail(decoder->trap.err, CORELANE_IO, "the file changed while it was being read");
    int64_t end_marker = find_end_marker(decoder->input, codec->arith_code);
    choose_tail(decoder, end_marker);
    jpeg_start_decompress(codec);

    const corelane_box whole = {.end = {shape[0], shape[1]}};
    const corelane_box *box = lacks_detail(codec) ? &whole : decoding->box;
    JDIMENSION left = (JDIMENSION)max_i64(box->begin[1] - CROP_MARGIN, 0);
    JDIMENSION width = (JDIMENSION)min_i64(box->end[1] + CROP_MARGIN, shape[1]) - left;
    if (width < codec->output_width)
        jpeg_crop_scanline(codec, &left, &width);
    jpeg_huffman_take_over(codec, left, decoding->huffman);
    if (box->begin[0] > 0)
        jpeg_skip_scanlines(codec, (JDIMENSION)box->begin[0]);
    /* A truncated file must fail whatever the box, or failures would depend on the draw. */
    bool stops_early = end_marker >= 0 && !codec->arith_code;
    read_rows(codec, decoding, left, stops_early ? decoding->box->end[0] : shape[0]);
    return CORELANE_OK;
}

static corelane_status read_box(struct reader *reader, const corelane_box *box, void *memory,
                                void *scratch, corelane_threads *threads, corelane_error *err) {
    (void)threads;
    uint8_t *band = (uint8_t *)scratch + fetch_bytes(reader);
    struct decoding decoding = {reader, box, memory, band + BAND_SHIFT_BYTES,
                                band + ROWS_PER_CALL * band_row_bytes(reader)};
    return with_decoder(&reader->input, scratch, fetch_bytes(reader), decode_box, &decoding, err);
}

/* The margins are decoded into scratch, so only the channels grow. */
static struct read_plan plan_read(const struct reader *reader, const corelane_box *box,
                                  int thread_count) {
    (void)thread_count;
    const struct jpeg_state *state = reader->state;
    const int64_t *shape = reader->stored.shape;
    struct read_plan plan = {.box = *box};
    plan.box.begin[2] = 0;
    plan.box.end[2] = shape[2];
    /* libjpeg allocates the coefficients itself. Untouched scratch stands for them in the budget.
     */
    plan.scratch_bytes = fetch_bytes(reader) + ROWS_PER_CALL * band_row_bytes(reader) +
                         jpeg_huffman_bytes() + state->coefficient_bytes;
    /* The rows above the box are not reconstructed, but their codes must be stepped through. */
    bool reads_all = state->coefficient_bytes > 0 || state->is_arithmetic;
    double share = reads_all ? 1 : (double)box->end[0] / (double)shape[0];
    plan.file_bytes = (int64_t)(share * (double)reader->input.size_bytes);
    int64_t samples = (box->end[0] - box->begin[0]) * (box->end[1] - box->begin[1]) * shape[2];
    plan.cost_ns = START_NS +
                   (double)plan.file_bytes *
                       (reads_all ? ALL_SCANS_NS_PER_FILE_BYTE : ONE_SCAN_NS_PER_FILE_BYTE) +
                   (double)samples * RECONSTRUCT_NS_PER_SAMPLE;
    return plan;
}

static corelane_status describe_pixels(j_decompress_ptr codec, struct reader *reader,
                                       corelane_error *err) {
    struct picture_facts facts = {0};
    for (jpeg_saved_marker_ptr marker = codec->marker_list; marker; marker = marker->next) {
        if (marker->marker == JPEG_EXIF_MARKER && marker->data_length > sizeof JPEG_EXIF_TAG &&
            memcmp(marker->data, JPEG_EXIF_TAG, sizeof JPEG_EXIF_TAG) == 0) {
            exif_read(marker->data + sizeof JPEG_EXIF_TAG,
                      marker->data_length - sizeof JPEG_EXIF_TAG, &facts);
            break;
        }
    }
    bool has_unit =
        codec->density_unit == DENSITY_INCH || codec->density_unit == DENSITY_CENTIMETRE;
    double metres = codec->density_unit == DENSITY_INCH ? METRES_PER_INCH : has_unit ? 0.01 : 1;
    if (has_unit || facts.resolution.across == 0)
        facts.resolution =
            (struct resolution){codec->X_density / metres, codec->Y_density / metres, !has_unit};
    JOCTET *profile;
    unsigned profile_bytes;
    jpeg_read_icc_profile(codec, &profile, &profile_bytes);
    facts.profile = profile;
    facts.profile_bytes = profile_bytes;
    const int64_t shape[] = {codec->image_height, codec->image_width,
                             codec->num_components == 1 ? 1 : 3};
    corelane_status status = picture_open(reader, CORELANE_UINT8, shape, &facts, err);
    free(profile);
    return status;
}

static corelane_status describe(struct jpeg_decoder *decoder, void *context) {
    struct reader *reader = context;
    j_decompress_ptr codec = &decoder->codec;
    corelane_error *err = decoder->trap.err;
    jpeg_save_markers(codec, JPEG_EXIF_MARKER, UINT16_MAX);
    jpeg_save_markers(codec, JPEG_ICC_MARKER, UINT16_MAX);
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

    struct jpeg_state *state = reader->state = malloc(sizeof *state);
    if (!state)
        return fail_memory(err);
    *state = (struct jpeg_state){
        jpeg_has_multiple_scans(codec) ? (size_t)blocks * sizeof(JBLOCK) : 0, codec->arith_code};
    return describe_pixels(codec, reader, err);
}

static bool probe(const struct file_head *head) {
    return memcmp(head->data, "\xff\xd8\xff", 3) == 0;
}

static corelane_status open_jpeg(struct reader *reader, const struct file_head *head,
                                 corelane_error *err) {
    (void)head;
    uint8_t buffer[INPUT_HEAD_BYTES];
    return with_decoder(&reader->input, buffer, sizeof buffer, describe, reader, err);
}

static void close_jpeg(struct reader *reader) {
    free(reader->state);
}

const struct format format_jpeg = {
    .name = "JPEG",
    .suffixes = (const struct format_suffix[]){{".jpg"}, {".jpeg"}, {0}},
    .is_picture = true,
    .max_shrink = DCTSIZE,
    .is_primary = true,
    .is_self_contained = true,
    .monai_readers = MONAI_PIL | MONAI_ITK,
    .probe = probe,
    .open = open_jpeg,
    .plan_read = plan_read,
    .read_box = read_box,
    .close = close_jpeg,
    .writer = &jpeg_writer,
};

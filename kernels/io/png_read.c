#include <string.h>

#include "kernels/io/exif.h"
#include "kernels/io/gzip_read.h"
#include "kernels/io/picture.h"
#include "kernels/io/png_trap.h"

#define FETCH_BYTES (64 << 10)
#define DECODE_NS_PER_BYTE 8

struct png_decoder {
    struct png_trap trap;
    png_structp png;
    png_infop info;
    const struct reader *reader;
    bool wants_facts;
    int64_t offset; /* of the next bytes to fetch */
    uint8_t *buffer;
    size_t buffer_bytes, buffer_at, buffer_end;

    int64_t packed_bytes; /* of the pixels as the file has them before compression */
    int passes;
};

static void fetch(png_structp png, png_bytep to, size_t bytes) {
    struct png_decoder *decoder = png_get_io_ptr(png);
    const struct input *input = &decoder->reader->input;
    while (bytes > 0) {
        if (decoder->buffer_at == decoder->buffer_end) {
            /* At the end of the file, asking for one more byte gives the right error. */
            int64_t left = max_i64(input->size_bytes - decoder->offset, 1);
            decoder->buffer_at = 0;
            decoder->buffer_end = (size_t)min_i64(left, (int64_t)decoder->buffer_bytes);
            png_trap_check(png, input_read(input, decoder->offset, decoder->buffer,
                                           decoder->buffer_end, decoder->trap.err));
            decoder->offset += (int64_t)decoder->buffer_end;
        }
        size_t count = decoder->buffer_end - decoder->buffer_at;
        count = count < bytes ? count : bytes;
        memcpy(to, decoder->buffer + decoder->buffer_at, count);
        decoder->buffer_at += count;
        to += count;
        bytes -= count;
    }
}

static void ask_for_facts(png_structp png) {
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT,
                                (png_const_bytep) "eXIf\0iCCP\0pHYs", 3);
    png_set_option(png, PNG_SKIP_sRGB_CHECK_PROFILE, PNG_OPTION_ON);
    for (size_t i = 0; i < COUNT_OF(png_colour_chunks); i++)
        png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS,
                                    (png_const_bytep)png_colour_chunks[i].type, 1);
}

/* Reads up to the pixels, and asks for whole bytes or little-endian pairs of them. */
static void read_header(struct png_decoder *decoder) {
    png_structp png = decoder->png;
    png_set_read_fn(png, decoder, fetch);
    png_set_user_limits(png, PNG_MAX_SIDE, PNG_MAX_SIDE);
    /* Text, profiles and gamma have no say in the values, and some are costly to unpack. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, (png_const_bytep) "tRNS", 1);
    if (decoder->wants_facts)
        ask_for_facts(png);
    png_read_info(png, decoder->info);
    decoder->packed_bytes = (int64_t)png_get_rowbytes(png, decoder->info) *
                            (int64_t)png_get_image_height(png, decoder->info);
    const struct read_options *options = &decoder->reader->options;
    bool is_indexed = png_get_color_type(png, decoder->info) == PNG_COLOR_TYPE_PALETTE ||
                      png_get_bit_depth(png, decoder->info) == 1;
    if (options->is_label || (options->keeps_palette && is_indexed))
        png_set_packing(png);
    else
        png_set_expand(png);
    png_set_swap(png);
    decoder->passes = png_set_interlace_handling(png);
    png_read_update_info(png, decoder->info);
}

typedef corelane_status decoder_fn(struct png_decoder *decoder, void *context);

static corelane_status decoder_try(struct png_decoder *decoder, decoder_fn *use, void *context) {
    if (setjmp(png_jmpbuf(decoder->png)))
        return decoder->trap.status;
    read_header(decoder);
    return use(decoder, context);
}

static corelane_status with_decoder(struct png_decoder decoder, decoder_fn *use, void *context,
                                    corelane_error *err) {
    decoder.trap = (struct png_trap){.err = err, .verb = "decode"};
    decoder.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &decoder.trap, png_trap_error,
                                         png_trap_warning);
    decoder.info = png_create_info_struct(decoder.png);
    corelane_status status = decoder.info ? decoder_try(&decoder, use, context) : fail_memory(err);
    png_destroy_read_struct(&decoder.png, &decoder.info, NULL);
    return status;
}

static corelane_status read_pixels(struct png_decoder *decoder, void *memory) {
    const corelane_view *stored = &decoder->reader->stored;
    if (png_get_image_height(decoder->png, decoder->info) != stored->shape[0] ||
        (int64_t)png_get_rowbytes(decoder->png, decoder->info) != stored->strides[0])
        return fail(decoder->trap.err, CORELANE_IO, "the file changed while it was being read");
    for (int pass = 0; pass < decoder->passes; pass++)
        for (int64_t row = 0; row < stored->shape[0]; row++)
            png_read_row(decoder->png, (png_bytep)memory + row * stored->strides[0], NULL);
    /* The last row has checked the pixels' checksums. What follows, even IEND, may be missing. */
    return CORELANE_OK;
}

static size_t fetch_bytes(const struct reader *reader) {
    return (size_t)min_i64(reader->input.size_bytes, FETCH_BYTES);
}

static struct read_plan plan_read(const struct reader *reader, const corelane_box *box,
                                  int thread_count) {
    (void)thread_count;
    return (struct read_plan){*box, fetch_bytes(reader), reader->input.size_bytes,
                              (double)view_bytes(&reader->stored) * DECODE_NS_PER_BYTE};
}

static corelane_status read_box(struct reader *reader, const corelane_box *box, void *memory,
                                void *scratch, corelane_threads *threads, corelane_error *err) {
    (void)box, (void)threads;
    struct png_decoder decoder = {
        .reader = reader, .buffer = scratch, .buffer_bytes = fetch_bytes(reader)};
    return with_decoder(decoder, read_pixels, memory, err);
}

static struct picture_facts find_facts(png_structp png, png_infop info) {
    struct picture_facts facts = {0};
    png_bytep data;
    png_uint_32 bytes, across, down;
    png_charp name;
    int method, unit;
    if (png_get_eXIf_1(png, info, &bytes, &data))
        exif_read(data, bytes, &facts);
    if (png_get_pHYs(png, info, &across, &down, &unit))
        facts.resolution = (struct resolution){across, down, unit != PNG_RESOLUTION_METER};
    if (png_get_iCCP(png, info, &name, &method, &data, &bytes)) {
        facts.profile = data;
        facts.profile_bytes = bytes;
    }
    return facts;
}

static corelane_status add_colour_chunks(struct png_decoder *decoder, struct reader *reader) {
    png_unknown_chunkp chunks;
    int count = png_get_unknown_chunks(decoder->png, decoder->info, &chunks);
    for (size_t kind = 0; kind < COUNT_OF(png_colour_chunks); kind++) {
        int i = 0;
        while (i < count && memcmp(chunks[i].name, png_colour_chunks[kind].type, 4) != 0)
            i++;
        if (i < count && chunks[i].size == png_colour_chunks[kind].bytes)
            TRY(facts_add(&reader->facts, png_colour_chunks[kind].fact, chunks[i].data,
                          chunks[i].size, CHANGE_CHANNELS | CHANGE_CONTENT, decoder->trap.err));
    }
    return CORELANE_OK;
}

static corelane_status describe(struct png_decoder *decoder, void *context) {
    struct reader *reader = context;
    png_structp png = decoder->png;
    png_infop info = decoder->info;
    uint32_t height = png_get_image_height(png, info), width = png_get_image_width(png, info);
    if (decoder->packed_bytes / DEFLATE_MAX_RATIO > reader->input.size_bytes)
        return fail(decoder->trap.err, CORELANE_FORMAT,
                    "the header claims %u x %u pixels, more than %s of PNG can hold", width, height,
                    bytes_text((uint64_t)reader->input.size_bytes).text);
    /* Each row depends on the one above and the checksum comes last, so a box saves nothing. */
    reader->is_read_whole = true;
    if (!reader->options.is_label)
        TRY(add_colour_chunks(decoder, reader));
    struct picture_facts facts = find_facts(png, info);
    corelane_dtype dtype = png_get_bit_depth(png, info) == 16 ? CORELANE_UINT16 : CORELANE_UINT8;
    return picture_open(reader, dtype, (int64_t[]){height, width, png_get_channels(png, info)},
                        &facts, decoder->trap.err);
}

static bool probe(const struct file_head *head) {
    return memcmp(head->data, "\x89PNG", 4) == 0;
}

static corelane_status open_png(struct reader *reader, const struct file_head *head,
                                corelane_error *err) {
    (void)head;
    uint8_t buffer[INPUT_HEAD_BYTES];
    struct png_decoder decoder = {
        .reader = reader, .wants_facts = true, .buffer = buffer, .buffer_bytes = sizeof buffer};
    return with_decoder(decoder, describe, reader, err);
}

const struct format format_png = {
    .name = "PNG",
    .suffixes = (const struct format_suffix[]){{".png"}, {0}},
    .is_picture = true,
    .is_primary = true,
    .is_self_contained = true,
    .monai_readers = MONAI_PIL | MONAI_ITK,
    .probe = probe,
    .open = open_png,
    .plan_read = plan_read,
    .read_box = read_box,
    .writer = &png_writer,
};

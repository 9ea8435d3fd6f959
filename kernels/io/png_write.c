#include <math.h>

#include "kernels/io/exif.h"
#include "kernels/io/picture.h"
#include "kernels/io/png_trap.h"

/* The last of zlib's fast levels. */
#define COMPRESSION_LEVEL 3
#define BUFFER_BYTES (64 << 10)
#define ICC_LEAST_BYTES 132
#define ICC_VERSION_OFFSET 8

/* It lies in the writer's scratch. */
struct png_encoder {
    struct png_trap trap;
    png_structp png;
    png_infop info;
};

static void append(png_structp png, png_bytep data, size_t bytes) {
    const struct png_trap *trap = png_get_error_ptr(png);
    png_trap_check(png, output_append(png_get_io_ptr(png), data, bytes, trap->err));
}

static void flush(png_structp png) {
    (void)png;
}

/* Newer releases of libpng check this only as they write, and then fail the picture. */
static bool has_sound_length(const uint8_t *profile, size_t bytes) {
    return bytes >= ICC_LEAST_BYTES && png_get_uint_32(profile) == bytes &&
           (bytes % 4 == 0 || profile[ICC_VERSION_OFFSET] < 4);
}

/* Writes the chunks before the pixels. */
static void write_info(png_structp png, png_infop info, const struct file_writer *writer) {
    struct picture_facts facts = picture_facts_to_write(writer);
    double across = round(facts.resolution.across), down = round(facts.resolution.down);
    if (fmin(across, down) >= 1 && fmax(across, down) <= PNG_UINT_31_MAX)
        png_set_pHYs(png, info, (png_uint_32)across, (png_uint_32)down,
                     facts.resolution.is_ratio ? PNG_RESOLUTION_UNKNOWN : PNG_RESOLUTION_METER);
    /* A profile that libpng finds fault with is left out, rather than failing the picture. */
    png_set_benign_errors(png, 1);
    png_set_option(png, PNG_SKIP_sRGB_CHECK_PROFILE, PNG_OPTION_ON);
    if (facts.profile && has_sound_length(facts.profile, facts.profile_bytes))
        png_set_iCCP(png, info, "ICC profile", PNG_COMPRESSION_TYPE_BASE, facts.profile,
                     (png_uint_32)facts.profile_bytes);
    png_write_info(png, info);
    for (size_t i = 0; i < COUNT_OF(png_colour_chunks); i++) {
        const struct header_fact *fact = header_find(&writer->header, png_colour_chunks[i].fact);
        if (fact && fact->bytes == png_colour_chunks[i].bytes)
            png_write_chunk(png, (png_const_bytep)png_colour_chunks[i].type, fact->data,
                            fact->bytes);
    }
    if (facts.orientation > 1) {
        uint8_t exif[EXIF_MADE_BYTES];
        exif_make(facts.orientation, exif);
        png_write_chunk(png, (png_const_bytep) "eXIf", exif, sizeof exif);
    }
}

static void start_picture(png_structp png, png_infop info, struct file_writer *writer) {
    static const int colour_types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                       PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
    struct picture_shape shape = picture_shape(&writer->view);
    corelane_dtype dtype = writer->view.dtype;
    png_set_write_fn(png, &writer->output, append, flush);
    png_set_user_limits(png, PNG_MAX_SIDE, PNG_MAX_SIDE);
    png_set_IHDR(png, info, (png_uint_32)shape.width, (png_uint_32)shape.height,
                 dtype == CORELANE_BOOL ? 1 : 8 * (int)corelane_dtype_size(dtype),
                 colour_types[shape.channels - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_set_compression_level(png, COMPRESSION_LEVEL);
    png_set_compression_buffer_size(png, BUFFER_BYTES);
    write_info(png, info, writer);
    png_set_swap(png);
    png_set_packing(png);
}

static corelane_status begin(struct file_writer *writer, corelane_error *err) {
    struct png_encoder *encoder = writer->scratch;
    encoder->trap = (struct png_trap){.err = err, .verb = "encode"};
    encoder->png = png_create_write_struct(PNG_LIBPNG_VER_STRING, &encoder->trap, png_trap_error,
                                           png_trap_warning);
    encoder->info = png_create_info_struct(encoder->png);
    if (!encoder->info)
        return fail_memory(err);
    if (setjmp(png_jmpbuf(encoder->png)))
        return encoder->trap.status;
    start_picture(encoder->png, encoder->info, writer);
    return CORELANE_OK;
}

static corelane_status write_rows(struct file_writer *writer, const uint8_t *data, size_t bytes,
                                  corelane_threads *threads, corelane_error *err) {
    (void)threads;
    struct png_encoder *encoder = writer->scratch;
    encoder->trap.err = err;
    if (setjmp(png_jmpbuf(encoder->png)))
        return encoder->trap.status;
    for (size_t at = 0; at < bytes; at += writer->row_bytes)
        png_write_row(encoder->png, data + at);
    return CORELANE_OK;
}

static corelane_status finish(struct file_writer *writer, corelane_threads *threads,
                              corelane_error *err) {
    (void)threads;
    struct png_encoder *encoder = writer->scratch;
    encoder->trap.err = err;
    if (setjmp(png_jmpbuf(encoder->png)))
        return encoder->trap.status;
    png_write_end(encoder->png, NULL);
    return CORELANE_OK;
}

static void close_encoder(struct file_writer *writer) {
    struct png_encoder *encoder = writer->scratch;
    png_destroy_write_struct(&encoder->png, &encoder->info);
}

static corelane_status plan(struct file_writer *writer, corelane_error *err) {
    const corelane_view *view = &writer->view;
    TRY(picture_plan_write(writer, "PNG", 1 << 1 | 1 << 2 | 1 << 3 | 1 << 4, PNG_MAX_SIDE, err));
    bool is_mask = view->dtype == CORELANE_BOOL && picture_shape(view).channels == 1;
    if (view->dtype != CORELANE_UINT8 && view->dtype != CORELANE_UINT16 && !is_mask)
        return picture_refuse_type(view, "PNG", "uint8, uint16 or one channel of bool", err);
    writer->info.scratch_bytes = sizeof(struct png_encoder);
    return CORELANE_OK;
}

const struct format_writer png_writer = {plan, begin, write_rows, finish, close_encoder};

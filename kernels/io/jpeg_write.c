#include <math.h>
#include <string.h>

#include "kernels/io/exif.h"
#include "kernels/io/jpeg_trap.h"
#include "kernels/io/picture.h"

#define BUFFER_BYTES (64 << 10)
/* From this quality up, halving the colour's resolution would be the largest loss. */
#define FULL_CHROMA_QUALITY 90

/* It lies in the writer's scratch. */
struct jpeg_encoder {
    struct jpeg_compress_struct codec;
    struct jpeg_trap trap;
    struct jpeg_destination_mgr destination;
    struct output_file *output;
    uint8_t buffer[BUFFER_BYTES];
};

static void rewind_buffer(j_compress_ptr codec) {
    codec->dest->next_output_byte = ((struct jpeg_encoder *)codec)->buffer;
    codec->dest->free_in_buffer = BUFFER_BYTES;
}

static void flush(j_compress_ptr codec, size_t bytes) {
    struct jpeg_encoder *encoder = (struct jpeg_encoder *)codec;
    corelane_status status =
        output_append(encoder->output, encoder->buffer, bytes, encoder->trap.err);
    if (status != CORELANE_OK)
        jpeg_trap_escape(codec->err, status);
    rewind_buffer(codec);
}

static boolean flush_all(j_compress_ptr codec) {
    flush(codec, BUFFER_BYTES);
    return TRUE;
}

static void flush_rest(j_compress_ptr codec) {
    flush(codec, BUFFER_BYTES - codec->dest->free_in_buffer);
}

static bool is_whole_number(double number) {
    return fabs(number - round(number)) < 1e-6;
}

/* JFIF has whole numbers of 16 bits, for an inch or for a centimetre. */
static void set_density(j_compress_ptr codec, struct resolution resolution) {
    bool is_metric =
        is_whole_number(resolution.across / 100) && is_whole_number(resolution.down / 100);
    double scale = is_metric ? 0.01 : METRES_PER_INCH;
    if (resolution.is_ratio)
        scale = fmin(1, UINT16_MAX / fmax(resolution.across, resolution.down));
    double across = round(resolution.across * scale), down = round(resolution.down * scale);
    if (fmin(across, down) < 1 || fmax(across, down) > UINT16_MAX)
        return;
    codec->density_unit = resolution.is_ratio ? DENSITY_RATIO
                          : is_metric         ? DENSITY_CENTIMETRE
                                              : DENSITY_INCH;
    codec->X_density = (UINT16)across;
    codec->Y_density = (UINT16)down;
}

static void start_picture(j_compress_ptr codec, const struct file_writer *writer) {
    struct picture_shape shape = picture_shape(&writer->view);
    struct picture_facts facts = picture_facts_to_write(writer);
    codec->image_height = (JDIMENSION)shape.height;
    codec->image_width = (JDIMENSION)shape.width;
    codec->input_components = shape.channels;
    codec->in_color_space = shape.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(codec);
    jpeg_set_quality(codec, writer->quality, TRUE);
    if (writer->quality >= FULL_CHROMA_QUALITY)
        codec->comp_info[0].h_samp_factor = codec->comp_info[0].v_samp_factor = 1;
    set_density(codec, facts.resolution);
    jpeg_start_compress(codec, TRUE);
    if (facts.orientation > 1) {
        uint8_t exif[sizeof JPEG_EXIF_TAG + EXIF_MADE_BYTES] = JPEG_EXIF_TAG;
        exif_make(facts.orientation, exif + sizeof JPEG_EXIF_TAG);
        jpeg_write_marker(codec, JPEG_EXIF_MARKER, exif, sizeof exif);
    }
    if (facts.profile)
        jpeg_write_icc_profile(codec, facts.profile, (unsigned)facts.profile_bytes);
}

static corelane_status begin(struct file_writer *writer, corelane_error *err) {
    struct jpeg_encoder *encoder = writer->scratch;
    memset(encoder, 0, offsetof(struct jpeg_encoder, buffer));
    encoder->output = &writer->output;
    encoder->destination = (struct jpeg_destination_mgr){.init_destination = rewind_buffer,
                                                         .empty_output_buffer = flush_all,
                                                         .term_destination = flush_rest};
    encoder->codec.err = jpeg_trap_init(&encoder->trap, err);
    if (setjmp(encoder->trap.escape))
        return encoder->trap.status;
    jpeg_create_compress(&encoder->codec);
    encoder->codec.dest = &encoder->destination;
    start_picture(&encoder->codec, writer);
    return CORELANE_OK;
}

static corelane_status write_rows(struct file_writer *writer, const uint8_t *data, size_t bytes,
                                  corelane_threads *threads, corelane_error *err) {
    (void)threads;
    struct jpeg_encoder *encoder = writer->scratch;
    encoder->trap.err = err;
    if (setjmp(encoder->trap.escape))
        return encoder->trap.status;
    for (size_t at = 0; at < bytes; at += writer->row_bytes)
        jpeg_write_scanlines(&encoder->codec, (JSAMPROW[]){(JSAMPROW)data + at}, 1);
    return CORELANE_OK;
}

static corelane_status finish(struct file_writer *writer, corelane_threads *threads,
                              corelane_error *err) {
    (void)threads;
    struct jpeg_encoder *encoder = writer->scratch;
    encoder->trap.err = err;
    if (setjmp(encoder->trap.escape))
        return encoder->trap.status;
    jpeg_finish_compress(&encoder->codec);
    return CORELANE_OK;
}

static void close_encoder(struct file_writer *writer) {
    struct jpeg_encoder *encoder = writer->scratch;
    jpeg_destroy_compress(&encoder->codec);
}

static corelane_status plan(struct file_writer *writer, corelane_error *err) {
    if (writer->view.is_label)
        return fail(err, CORELANE_INVALID, "JPEG would change a label's values; save it as PNG");
    TRY(picture_plan_write(writer, "JPEG", 1 << 1 | 1 << 3, JPEG_MAX_DIMENSION, err));
    if (writer->view.dtype != CORELANE_UINT8)
        return picture_refuse_type(&writer->view, "JPEG", "uint8", err);
    writer->info.scratch_bytes = sizeof(struct jpeg_encoder);
    return CORELANE_OK;
}

const struct format_writer jpeg_writer = {plan, begin, write_rows, finish, close_encoder};

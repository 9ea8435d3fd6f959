#include "kernels/io/jpeg_trap.h"
#include "kernels/io/writer.h"

#define BUFFER_BYTES (64 << 10)
/* From this quality up, halving the colour's resolution would be the largest loss. */
#define FULL_CHROMA_QUALITY 90

struct encoder {
    struct jpeg_compress_struct codec;
    struct jpeg_trap trap;
    struct jpeg_destination_mgr destination;
    struct output_file *output;
    uint8_t buffer[BUFFER_BYTES];
};

static void rewind_buffer(j_compress_ptr codec) {
    codec->dest->next_output_byte = ((struct encoder *)codec)->buffer;
    codec->dest->free_in_buffer = BUFFER_BYTES;
}

static void flush(j_compress_ptr codec, size_t bytes) {
    struct encoder *encoder = (struct encoder *)codec;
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

static corelane_status encoder_try(struct encoder *encoder, const struct file_writer *writer,
                                   void *scratch) {
    if (setjmp(encoder->trap.escape))
        return encoder->trap.status;
    j_compress_ptr codec = &encoder->codec;
    const int64_t *shape = writer->payload.view.shape;
    jpeg_create_compress(codec);
    codec->dest = &encoder->destination;
    codec->image_height = (JDIMENSION)shape[0];
    codec->image_width = (JDIMENSION)shape[1];
    codec->input_components = (int)shape[2];
    codec->in_color_space = shape[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(codec);
    jpeg_set_quality(codec, writer->quality, TRUE);
    if (writer->quality >= FULL_CHROMA_QUALITY)
        codec->comp_info[0].h_samp_factor = codec->comp_info[0].v_samp_factor = 1;
    jpeg_start_compress(codec, TRUE);
    for (int64_t row = 0; row < shape[0]; row++)
        jpeg_write_scanlines(codec, (JSAMPROW[]){picture_row(writer, row, scratch)}, 1);
    jpeg_finish_compress(codec);
    return CORELANE_OK;
}

static corelane_status encode(struct file_writer *writer, struct output_file *output, void *scratch,
                              corelane_threads *threads, corelane_error *err) {
    (void)threads;
    struct encoder encoder = {.output = output,
                              .destination = {.init_destination = rewind_buffer,
                                              .empty_output_buffer = flush_all,
                                              .term_destination = flush_rest}};
    encoder.codec.err = jpeg_trap_init(&encoder.trap, err);
    corelane_status status = encoder_try(&encoder, writer, scratch);
    jpeg_destroy_compress(&encoder.codec);
    return status;
}

corelane_status jpeg_plan(struct file_writer *writer, const corelane_view *view,
                          corelane_error *err) {
    if (view->is_label)
        return fail(err, CORELANE_INVALID, "JPEG would change a label's values; save it as PNG");
    TRY(picture_plan(writer, view, "JPEG", 1 << 1 | 1 << 3, JPEG_MAX_DIMENSION, err));
    if (view->dtype != CORELANE_UINT8)
        return picture_refuse_type(view, "JPEG", "uint8", err);
    writer->encode = encode;
    return CORELANE_OK;
}

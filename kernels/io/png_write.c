#include "kernels/io/png_trap.h"
#include "kernels/io/writer.h"

/* The last of zlib's fast levels. */
#define COMPRESSION_LEVEL 3
#define BUFFER_BYTES (64 << 10)

static void append(png_structp png, png_bytep data, size_t bytes) {
    const struct png_trap *trap = png_get_error_ptr(png);
    png_trap_check(png, output_append(png_get_io_ptr(png), data, bytes, trap->err));
}

static void flush(png_structp png) {
    (void)png;
}

static void write_picture(png_structp png, png_infop info, const struct file_writer *writer,
                          void *scratch) {
    static const int colour_types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                       PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
    const corelane_view *view = &writer->payload.view;
    png_set_user_limits(png, PNG_MAX_SIDE, PNG_MAX_SIDE);
    png_set_IHDR(png, info, (png_uint_32)view->shape[1], (png_uint_32)view->shape[0],
                 view->dtype == CORELANE_BOOL ? 1 : 8 * (int)corelane_dtype_size(view->dtype),
                 colour_types[view->shape[2] - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_set_compression_level(png, COMPRESSION_LEVEL);
    png_set_compression_buffer_size(png, BUFFER_BYTES);
    png_write_info(png, info);
    png_set_swap(png);
    png_set_packing(png);
    for (int64_t row = 0; row < view->shape[0]; row++)
        png_write_row(png, picture_row(writer, row, scratch));
    png_write_end(png, NULL);
}

static void write_or_trap(png_structp png, png_infop info, const struct file_writer *writer,
                          void *scratch) {
    if (!setjmp(png_jmpbuf(png)))
        write_picture(png, info, writer, scratch);
}

static corelane_status encode(struct file_writer *writer, struct output_file *output, void *scratch,
                              corelane_threads *threads, corelane_error *err) {
    (void)threads;
    struct png_trap trap = {.err = err, .verb = "encode"};
    png_structp png =
        png_create_write_struct(PNG_LIBPNG_VER_STRING, &trap, png_trap_error, png_trap_warning);
    png_infop info = png_create_info_struct(png);
    if (info) {
        png_set_write_fn(png, output, append, flush);
        write_or_trap(png, info, writer, scratch);
    } else {
        trap.status = fail_memory(err);
    }
    png_destroy_write_struct(&png, &info);
    return trap.status;
}

corelane_status png_plan(struct file_writer *writer, const corelane_view *view,
                         corelane_error *err) {
    TRY(picture_plan(writer, view, "PNG", 1 << 1 | 1 << 2 | 1 << 3 | 1 << 4, PNG_MAX_SIDE, err));
    bool is_mask = view->dtype == CORELANE_BOOL && writer->payload.view.shape[2] == 1;
    if (view->dtype != CORELANE_UINT8 && view->dtype != CORELANE_UINT16 && !is_mask)
        return picture_refuse_type(view, "PNG", "uint8, uint16 or one channel of bool", err);
    writer->encode = encode;
    return CORELANE_OK;
}

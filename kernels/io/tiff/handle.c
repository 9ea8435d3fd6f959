#include "kernels/io/tiff/handle.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "proto/view.h"

/* libtiff may take no more for one table or one compressed strip. */
#define MAX_ALLOCATION_BYTES ((tmsize_t)2 << 30)

static corelane_error *first_error(struct tiff_handle *handle) {
    return handle->error.status == CORELANE_OK ? &handle->error : NULL;
}

static toff_t file_bytes(thandle_t context) {
    const struct tiff_handle *handle = context;
    return (toff_t)(handle->input    ? handle->input->size_bytes
                    : handle->output ? handle->output->size_bytes
                                     : 0);
}

static tmsize_t read_bytes(thandle_t context, void *to, tmsize_t wanted) {
    struct tiff_handle *handle = context;
    int64_t bytes = min_i64(wanted, (int64_t)file_bytes(handle) - handle->position);
    if (bytes <= 0)
        return 0;
    /* It reads an output too, to link each directory to the one before. */
    if (handle->input ? input_read(handle->input, handle->position, to, (size_t)bytes,
                                   first_error(handle)) != CORELANE_OK
                      : pread(handle->output->fd, to, (size_t)bytes, handle->position) != bytes)
        return 0;
    handle->position += bytes;
    return bytes;
}

static tmsize_t write_bytes(thandle_t context, void *data, tmsize_t bytes) {
    struct tiff_handle *handle = context;
    if (!handle->output || output_write_at(handle->output, handle->position, data, (size_t)bytes,
                                           first_error(handle)) != CORELANE_OK)
        return 0;
    handle->position += bytes;
    handle->output->size_bytes = max_i64(handle->output->size_bytes, handle->position);
    return bytes;
}

static toff_t seek(thandle_t context, toff_t offset, int whence) {
    struct tiff_handle *handle = context;
    toff_t end = (toff_t)handle->append_at ?: file_bytes(handle);
    offset += whence == SEEK_END ? end : whence == SEEK_CUR ? (toff_t)handle->position : 0;
    if (offset > (toff_t)VIEW_MAX_BYTES)
        return (toff_t)-1;
    handle->position = (int64_t)offset;
    return offset;
}

static int close_nothing(thandle_t context) {
    (void)context;
    return 0;
}

__attribute__((format(printf, 4, 0))) static int
hear_error(TIFF *tiff, void *context, const char *module, const char *format, va_list args) {
    (void)tiff, (void)module;
    struct tiff_handle *handle = context;
    char text[256];
    vsnprintf(text, sizeof text, format, args);
    error_set(first_error(handle), handle->input ? CORELANE_FORMAT : CORELANE_IO,
              "cannot %s the TIFF: %s", handle->input ? "read" : "write", text);
    return 1;
}

/* These codecs only warn of damaged data, and make up the pixels that are lost. */
__attribute__((format(printf, 4, 0))) static int
hear_warning(TIFF *tiff, void *context, const char *module, const char *format, va_list args) {
    if (module && (strcmp(module, "JPEGLib") == 0 || strncmp(module, "Fax", 3) == 0))
        hear_error(tiff, context, module, format, args);
    return 1;
}

corelane_status tiff_handle_open(struct tiff_handle *handle, const char *mode,
                                 corelane_error *err) {
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options)
        return fail_memory(err);
    TIFFOpenOptionsSetErrorHandlerExtR(options, hear_error, handle);
    TIFFOpenOptionsSetWarningHandlerExtR(options, hear_warning, handle);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, MAX_ALLOCATION_BYTES);
    handle->position = 0;
    handle->tiff = TIFFClientOpenExt("file", mode, handle, read_bytes, write_bytes, seek,
                                     close_nothing, file_bytes, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    return tiff_check(handle, handle->tiff, err);
}

void tiff_handle_close(struct tiff_handle *handle) {
    handle->output = NULL;
    if (handle->tiff)
        TIFFClose(handle->tiff);
    handle->tiff = NULL;
}

corelane_status tiff_check(struct tiff_handle *handle, bool has_succeeded, corelane_error *err) {
    corelane_status status = handle->error.status;
    handle->error.status = CORELANE_OK;
    if (has_succeeded)
        return CORELANE_OK;
    if (status == CORELANE_OK)
        return fail(err, CORELANE_FORMAT, "the TIFF is damaged or truncated");
    return fail(err, status, "%s", handle->error.message);
}

/* GDCM offers no way to its libjpeg's error handler. But it gets that handler from a function in
 * another library, and the dynamic linker looks in this module first. The handler's layout is the
 * same in every libjpeg, though its message codes are not. */
#include "kernels/io/dicom/jpeg_faults.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include "proto/error.h"

#define MARKER_BYTES 2

static _Thread_local struct {
    const struct codestream *stream;
    bool has_fault;
} decoding;

void jpeg_faults_begin(const struct codestream *stream) {
    decoding.stream = stream;
    decoding.has_fault = false;
}

bool jpeg_faults_found(void) {
    return decoding.has_fault;
}

/* Some writers put zeros before the closing marker. Any other bytes that are left over show that
 * the decoder lost its place. */
static bool is_padding(const struct codestream *stream, size_t count, int marker) {
    if (marker != JPEG_EOI || count + MARKER_BYTES > stream->bytes)
        return false;
    const uint8_t *end = stream->data + stream->bytes - MARKER_BYTES;
    while (count > 0 && *(end - count) == 0)
        count--;
    return count == 0;
}

static void hear_message(j_common_ptr codec, int level) {
    struct jpeg_error_mgr *handler = codec->err;
    if (level >= 0)
        return;
    char text[JMSG_LENGTH_MAX];
    handler->format_message(codec, text);
    if (!decoding.stream || (!strstr(text, "Corrupt JPEG") && !strstr(text, "Premature end")))
        handler->num_warnings++;
    else if (!strstr(text, "extraneous bytes") ||
             !is_padding(decoding.stream, (size_t)handler->msg_parm.i[0], handler->msg_parm.i[1]))
        decoding.has_fault = true;
}

typedef struct jpeg_error_mgr *handler_fn(struct jpeg_error_mgr *handler);

static struct jpeg_error_mgr *make_handler(const char *name, struct jpeg_error_mgr *handler) {
    handler_fn *original = (handler_fn *)dlsym(RTLD_NEXT, name);
    CHECK(original);
    original(handler)->emit_message = hear_message;
    return handler;
}

#define REPLACE(name)                                                                              \
    __attribute__((visibility("default"))) handler_fn name;                                        \
    struct jpeg_error_mgr *name(struct jpeg_error_mgr *handler) {                                  \
        return make_handler(#name, handler);                                                       \
    }

REPLACE(gdcmjpeg8_jpeg_std_error)
REPLACE(gdcmjpeg12_jpeg_std_error)
REPLACE(gdcmjpeg16_jpeg_std_error)

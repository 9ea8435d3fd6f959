/* libjpeg, with its failures turned into ours. */
#pragma once

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>
/* Second, because its codes depend on the library version that jpeglib.h states. */
#include <jerror.h>

#include "proto/error.h"

#define JPEG_EXIF_MARKER (JPEG_APP0 + 1)
#define JPEG_ICC_MARKER (JPEG_APP0 + 2)
/* These six bytes come before the EXIF data in its marker. */
#define JPEG_EXIF_TAG "Exif\0"

enum { DENSITY_RATIO, DENSITY_INCH, DENSITY_CENTIMETRE };

/* libjpeg cannot return a failure, so its callbacks jump to `escape` with `status` set. */
struct jpeg_trap {
    struct jpeg_error_mgr manager;
    jmp_buf escape;
    corelane_status status;
    corelane_error *err;
};

_Noreturn static inline void jpeg_trap_escape(struct jpeg_error_mgr *manager,
                                              corelane_status status) {
    struct jpeg_trap *trap = (struct jpeg_trap *)manager;
    trap->status = status;
    longjmp(trap->escape, 1);
}

static inline void jpeg_trap_error(j_common_ptr codec) {
    corelane_error *err = ((struct jpeg_trap *)codec->err)->err;
    if (codec->err->msg_code == JERR_OUT_OF_MEMORY)
        jpeg_trap_escape(codec->err, fail_memory(err));
    char text[JMSG_LENGTH_MAX];
    codec->err->format_message(codec, text);
    jpeg_trap_escape(codec->err, fail(err, CORELANE_FORMAT, "cannot %s the JPEG: %s",
                                      codec->is_decompressor ? "decode" : "encode", text));
}

/* Warnings that mean invented pixels are errors. The rest, such as stray bytes between markers,
 * are common in real collections and harmless. */
static inline void jpeg_trap_message(j_common_ptr codec, int level) {
    int code = codec->err->msg_code;
    if (code == JWRN_HIT_MARKER)
        jpeg_trap_escape(codec->err,
                         fail(((struct jpeg_trap *)codec->err)->err, CORELANE_FORMAT,
                              "the JPEG is truncated or damaged: premature end of its data"));
    if (level < 0 &&
        (code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC || code == JWRN_ARITH_BAD_CODE))
        jpeg_trap_error(codec);
}

static inline struct jpeg_error_mgr *jpeg_trap_init(struct jpeg_trap *trap, corelane_error *err) {
    jpeg_std_error(&trap->manager);
    trap->manager.error_exit = jpeg_trap_error;
    trap->manager.emit_message = jpeg_trap_message;
    trap->err = err;
    return &trap->manager;
}

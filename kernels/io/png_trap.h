/* libpng, with its failures turned into ours. */
#pragma once

#include <png.h>

#include "proto/error.h"

/* Pixels along either side. */
#define PNG_MAX_SIDE 1000000

/* Small chunks that say which colours the values stand for. Each is a fact as it lies in the file.
 */
static const struct {
    const char *type, *fact;
    size_t bytes;
} png_colour_chunks[] = {{"cICP", "png.cICP", 4},
                         {"sRGB", "png.sRGB", 1},
                         {"gAMA", "png.gAMA", 4},
                         {"cHRM", "png.cHRM", 32}};

/* libpng's error pointer. `status` is set when libpng jumps back. */
struct png_trap {
    corelane_status status;
    corelane_error *err;
    const char *verb;
};

static inline void png_trap_error(png_structp png, const char *text) {
    struct png_trap *trap = png_get_error_ptr(png);
    trap->status = fail(trap->err, CORELANE_FORMAT, "cannot %s the PNG: %s", trap->verb, text);
    png_longjmp(png, 1);
}

static inline void png_trap_warning(png_structp png, const char *text) {
    (void)png, (void)text;
}

/* For callbacks: leaves libpng unless `status` is CORELANE_OK. */
static inline void png_trap_check(png_structp png, corelane_status status) {
    if (status == CORELANE_OK)
        return;
    ((struct png_trap *)png_get_error_ptr(png))->status = status;
    png_longjmp(png, 1);
}

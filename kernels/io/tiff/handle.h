/* libtiff over our inputs and outputs. It prints nothing, and opens no file itself. */
#pragma once

#include <tiffio.h>

#include "kernels/io/input.h"
#include "kernels/io/output.h"

/* Use one from one thread at a time. It must not move while it is open. */
struct tiff_handle {
    TIFF *tiff;
    struct input *input;        /* one of these two */
    struct output_file *output; /* NULL once nothing more should be written */
    int64_t position;
    int64_t append_at;    /* if above 0, what libtiff appends goes here, in room that was kept */
    corelane_error error; /* the first since the last check */
};

/* A handle starts as zeros but for its input or output. Close it whether or not this succeeds. */
corelane_status tiff_handle_open(struct tiff_handle *handle, const char *mode, corelane_error *err);
void tiff_handle_close(struct tiff_handle *handle);

/* Takes whether a call of libtiff's has succeeded, and gives its message if not. */
corelane_status tiff_check(struct tiff_handle *handle, bool has_succeeded, corelane_error *err);

/* One file that is being written, as its format sees it. */
#pragma once

#include "kernels/io/facts.h"
#include "kernels/io/format.h"
#include "kernels/io/output.h"
#include "kernels/io/sink.h"

#define PREAMBLE_BYTES 544

/* What comes before the elements in a raw file. */
struct preamble {
    uint8_t header[PREAMBLE_BYTES];
    size_t header_bytes;
    const void *extensions; /* borrowed */
    size_t extension_bytes;
};

struct file_writer {
    corelane_view view;
    struct header header;
    int quality;
    int thread_count;
    bool is_gzip; /* the path ends in .gz */

    /* Set by the format's `plan`. `info` starts with the view's type and C order. */
    struct sink_info info;
    size_t row_bytes; /* starts as 1, which takes any number of elements */
    struct preamble preamble;

    /* Set before the format's `begin`. */
    struct output_file output;
    void *scratch;
};

/* One file that is being written, as its format sees it. */
#pragma once

#include "kernels/io/facts.h"
#include "kernels/io/format.h"
#include "kernels/io/output_folder.h"
#include "kernels/io/sink.h"

/* Holds a NIfTI-2 header, a text header with the longest name of a data file, or our OME-XML. */
#define PREAMBLE_BYTES 1536

/* What comes before the elements in a raw file. */
struct preamble {
    uint8_t header[PREAMBLE_BYTES];
    size_t header_bytes;
    const void *extensions; /* borrowed */
    size_t extension_bytes;
};

/* How a raw file is compressed. */
enum packing { PACK_NOTHING, PACK_GZIP_ALL, PACK_GZIP_ELEMENTS, PACK_ZLIB_ELEMENTS };

struct file_writer {
    const char *path;
    corelane_view view;
    struct header header;
    int quality;
    int thread_count;
    bool compresses; /* where the suffix leaves that open */

    /* Set by the format's `plan`. `info` starts with the view's type and C order. */
    struct sink_info info;
    size_t row_bytes; /* starts as 1, which takes any number of elements */
    struct preamble preamble;
    enum packing packing; /* starts as PACK_GZIP_ALL if the path ends in .gz */
    /* If set, the elements go to `data`: a file beside `output`, with its stem and this suffix. */
    const char *data_suffix;

    /* Set before the format's `begin`. */
    struct output_file output, data;
    struct output_folder folder; /* in place of `output`, for a format that claims folders */
    void *scratch;
};

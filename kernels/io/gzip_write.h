/* Writes one gzip member or zlib stream, whose contents are a preamble and then elements. Its bytes
 * depend neither on how the elements are handed over nor on the thread count. */
#pragma once

#include "corelane_plugin.h"
#include "kernels/io/output.h"

struct gzip_job {
    size_t preamble_bytes;
    int64_t element_bytes;
    bool is_float_image; /* the elements are float32 measurements */
    int thread_count;
    bool is_zlib; /* which has no preamble */
};

struct gzip_writer;

size_t gzip_writer_bytes(const struct gzip_job *job);

/* Handing over this much at a time keeps every thread busy, and nothing has to be copied. */
int64_t gzip_good_slab_bytes(const struct gzip_job *job);

/* The writer lies at `memory`, which is aligned to 64 bytes. There is nothing to release. */
corelane_status gzip_writer_begin(void *memory, const struct gzip_job *job,
                                  struct output_file *output, corelane_error *err);

/* Call these in this order. The first two may be repeated, until all of their bytes are given. */
corelane_status gzip_write_preamble(struct gzip_writer *writer, const uint8_t *data, size_t bytes,
                                    corelane_error *err);
corelane_status gzip_write_elements(struct gzip_writer *writer, const uint8_t *data, size_t bytes,
                                    corelane_threads *threads, corelane_error *err);
corelane_status gzip_writer_finish(struct gzip_writer *writer, corelane_error *err);

/* Compresses up to 2 GiB as one zlib stream, on the calling thread, and gives its size. `scratch`
 * is aligned to 64 bytes. `is_float_image` is as in a job. */
size_t zlib_pack(void *scratch, const uint8_t *data, size_t bytes, bool is_float_image,
                 uint8_t *to);
size_t zlib_pack_scratch_bytes(void);
size_t zlib_packed_room(size_t bytes);

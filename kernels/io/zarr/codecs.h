/* Between a chunk's elements and the bytes that are stored. Safe from several threads at once. */
#pragma once

#include "kernels/io/zarr/array.h"

/* The bytes [begin, end) of a decoded chunk. */
struct zarr_span {
    size_t begin, end;
};

/* What `bytes` are at most once they are encoded. A larger chunk is taken to be damaged. */
size_t zarr_encoded_limit(const struct zarr_encoding *encoding, size_t bytes);

/* Whether the stored bytes are the elements and nothing else, so that any part can be read. */
bool zarr_is_bare(const struct zarr_encoding *encoding);

/* Rough time on one core to decode a byte. */
double zarr_decode_ns_per_byte(const struct zarr_encoding *encoding);

/* Undoes the checksums and the compressor, but not the byte order. `to` has room for `bytes` and
 * the inner checksums, and at least its `wanted` part is filled. Without a compressor, `from` is
 * `to`. */
corelane_status zarr_decode(const struct zarr_encoding *encoding, const uint8_t *from,
                            size_t from_bytes, uint8_t *to, size_t bytes, struct zarr_span wanted,
                            corelane_error *err);

/* Appends the CRC32C of the bytes, and returns their new count. */
size_t zarr_add_checksum(uint8_t *data, size_t bytes);

/* What an array's metadata says about its chunks, in one form for Zarr 2 and 3. */
#pragma once

#include "kernels/io/zarr/node.h"
#include "proto/view.h"

#define ZARR_MAX_CHUNK_BYTES ((int64_t)1 << 30)
#define ZARR_MAX_SHARD_CHUNKS (1 << 22)
#define ZARR_KEY_BYTES (2 + CORELANE_MAX_DIMS * 20)

#define CHECKSUM_BYTES 4

enum zarr_compressor { ZARR_PLAIN, ZARR_BLOSC, ZARR_GZIP, ZARR_LZ4, ZARR_ZLIB, ZARR_ZSTD };

/* How a chunk, or a shard's index, becomes bytes. The members are in the order of encoding. */
struct zarr_encoding {
    int order[CORELANE_MAX_DIMS]; /* the array's axes from the slowest to the fastest */
    bool is_swapped;
    int inner_checksums;
    enum zarr_compressor compressor;
    int outer_checksums;
};

struct zarr_array {
    corelane_dtype dtype;
    int ndim;
    int64_t shape[CORELANE_MAX_DIMS];
    int64_t chunk[CORELANE_MAX_DIMS];    /* the shape of what is decoded at once */
    int64_t per_file[CORELANE_MAX_DIMS]; /* chunks along each axis; all 1 without shards */
    uint8_t fill[8];
    struct zarr_encoding encoding;

    bool is_sharded, is_index_first;
    struct zarr_encoding index_encoding; /* it has no compressor */

    bool has_key_prefix; /* "c/1/2", and not "1/2" */
    char key_separator;
};

/* Checks every size against the limits above. */
corelane_status zarr_array_parse(const struct zarr_node *node, struct zarr_array *array,
                                 corelane_error *err);

int64_t zarr_chunk_bytes(const struct zarr_array *array);
int64_t zarr_chunks_per_file(const struct zarr_array *array);

/* The name of the file at this place in the grid of files. */
void zarr_file_key(const struct zarr_array *array, const int64_t *place, char key[ZARR_KEY_BYTES]);

/* Whether the name is numbers with dots between them, like "1.2" or "1". */
bool zarr_is_key_start(const char *name);

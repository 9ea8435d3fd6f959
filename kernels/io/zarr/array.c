#include "kernels/io/zarr/array.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/pointwise/stage.h"

static bool is_text(const json_t *value, const char *text) {
    return strcmp(zarr_text(value), text) == 0;
}

/* ---- Sizes ---- */

static int64_t product(const int64_t *lengths, int ndim) {
    int64_t count = 1;
    for (int axis = 0; axis < ndim; axis++)
        if (__builtin_mul_overflow(count, lengths[axis], &count) || count > VIEW_MAX_BYTES)
            return VIEW_MAX_BYTES + 1;
    return count;
}

int64_t zarr_chunk_bytes(const struct zarr_array *array) {
    return product(array->chunk, array->ndim) * (int64_t)corelane_dtype_size(array->dtype);
}

int64_t zarr_chunks_per_file(const struct zarr_array *array) {
    return product(array->per_file, array->ndim);
}

void zarr_file_key(const struct zarr_array *array, const int64_t *place, char key[ZARR_KEY_BYTES]) {
    char *end = stpcpy(key, array->has_key_prefix ? "c" : array->ndim == 0 ? "0" : "");
    for (int axis = 0; axis < array->ndim; axis++) {
        if (end > key)
            *end++ = array->key_separator;
        end += snprintf(end, (size_t)(key + ZARR_KEY_BYTES - end), "%" PRId64, place[axis]);
    }
}

bool zarr_is_key_start(const char *name) {
    return name[0] >= '0' && name[0] <= '9' && !name[strspn(name, "0123456789.")];
}

static corelane_status parse_lengths(const json_t *list, const char *name, int ndim, int64_t least,
                                     int64_t *lengths, corelane_error *err) {
    bool is_valid = json_is_array(list) && json_array_size(list) == (size_t)ndim;
    for (int axis = 0; is_valid && axis < ndim; axis++) {
        const json_t *item = json_array_get(list, (size_t)axis);
        lengths[axis] = json_integer_value(item);
        is_valid =
            json_is_integer(item) && lengths[axis] >= least && lengths[axis] <= VIEW_MAX_BYTES;
    }
    return is_valid ? CORELANE_OK
                    : refuse(err, "%s must be a list of %d whole numbers from %" PRId64 " to 2^46",
                             name, ndim, least);
}

static corelane_status parse_shape(const json_t *list, struct zarr_array *array,
                                   corelane_error *err) {
    if (json_array_size(list) > CORELANE_MAX_DIMS)
        return refuse(err, "the array has %zu axes, and the limit is %d", json_array_size(list),
                      CORELANE_MAX_DIMS);
    array->ndim = (int)json_array_size(list);
    for (int axis = 0; axis < array->ndim; axis++) {
        array->encoding.order[axis] = axis;
        array->per_file[axis] = 1;
    }
    return parse_lengths(list, "shape", array->ndim, 0, array->shape, err);
}

/* ---- Fill values ---- */

/* Whether all of the text is an integer that has this many bytes. */
static bool parse_bits(const char *text, int base, bool is_signed, size_t bytes, uint64_t *bits) {
    char *end;
    errno = 0;
    *bits = is_signed ? (uint64_t)strtoll(text, &end, base) : strtoull(text, &end, base);
    uint64_t from_least = *bits + (is_signed ? (uint64_t)1 << (8 * bytes - 1) : 0);
    return errno == 0 && end > text && !*end && (is_signed || !strchr(text, '-')) &&
           (bytes == 8 || from_least >> 8 * bytes == 0);
}

static bool parse_fill_text(const char *text, struct zarr_array *array) {
    size_t bytes = corelane_dtype_size(array->dtype);
    bool is_hex = strncmp(text, "0x", 2) == 0;
    if (dtype_is_float(array->dtype) && !is_hex) {
        char *end;
        double number = strtod(text, &end);
        cast_row(CORELANE_FLOAT64, &number, array->dtype, array->fill, 1);
        return end > text && !*end;
    }
    uint64_t bits;
    bool is_signed = !is_hex && dtype_is_signed_integer(array->dtype);
    bool is_valid = parse_bits(text, is_hex ? 16 : 10, is_signed, bytes, &bits);
    memcpy(array->fill, &bits, bytes);
    return is_valid && (array->dtype != CORELANE_BOOL || bits <= 1);
}

/* Writers spell it in many ways, even as "0" and 0.0 for integers. null is 0. */
static corelane_status parse_fill(const json_t *value, struct zarr_array *array,
                                  corelane_error *err) {
    char number[32] = "";
    if (json_is_real(value))
        snprintf(number, sizeof number, "%.17g", json_real_value(value));
    else if (!json_is_array(value) && !json_is_object(value))
        snprintf(number, sizeof number, "%lld", json_is_true(value) + json_integer_value(value));
    const char *text = json_string_value(value) ?: number;
    return parse_fill_text(text, array)
               ? CORELANE_OK
               : refuse(err, "the fill value '%s' is no %s", excerpt(text).text,
                        corelane_dtype_name(array->dtype));
}

/* ---- Codecs that take bytes ---- */

static corelane_status refuse_codec(const char *name, corelane_error *err) {
    return refuse(err,
                  "the codec '%s' is not supported here; write the store with blosc, gzip, lz4, "
                  "zlib or zstd",
                  excerpt(name).text);
}

static corelane_status add_byte_codec(const char *name, struct zarr_encoding *encoding,
                                      corelane_error *err) {
    static const char *const names[] = {[ZARR_BLOSC] = "blosc",
                                        [ZARR_GZIP] = "gzip",
                                        [ZARR_LZ4] = "lz4",
                                        [ZARR_ZLIB] = "zlib",
                                        [ZARR_ZSTD] = "zstd"};
    static const char prefix[] = "numcodecs.";
    const char *bare = strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : name;
    /* numcodecs' checksum may stand at either end, so only Zarr's own name counts. */
    if (strcmp(name, "crc32c") == 0) {
        (*(encoding->compressor ? &encoding->outer_checksums : &encoding->inner_checksums))++;
        return CORELANE_OK;
    }
    for (enum zarr_compressor kind = ZARR_BLOSC; kind < COUNT_OF(names); kind++) {
        if (strcmp(bare, names[kind]) != 0)
            continue;
        if (encoding->compressor)
            return refuse(err, "two compressors in a row, %s and %s, are not supported",
                          names[encoding->compressor], bare);
        encoding->compressor = kind;
        return CORELANE_OK;
    }
    return refuse_codec(name, err);
}

static corelane_status parse_separator(const json_t *value, char fallback, struct zarr_array *array,
                                       corelane_error *err) {
    array->key_separator = (char)(json_is_string(value) ? zarr_text(value)[0] : fallback);
    if (value && !json_is_null(value) && !is_text(value, ".") && !is_text(value, "/"))
        return refuse(err, "the separator in chunk names must be '.' or '/'");
    return CORELANE_OK;
}

/* ---- Version 2 ---- */

static corelane_status refuse_dtype(const char *name, corelane_error *err) {
    return refuse(err, "the data type '%s' is not supported; use bool, an integer or a float",
                  excerpt(name).text);
}

/* As in NumPy: "<f4". */
static corelane_status parse_dtype_2(const json_t *value, struct zarr_array *array,
                                     corelane_error *err) {
    const char *text = json_string_value(value) ?: "structured";
    for (corelane_dtype dtype = CORELANE_BOOL; dtype <= CORELANE_FLOAT64; dtype++) {
        size_t size = corelane_dtype_size(dtype);
        char code[] = {corelane_dtype_name(dtype)[0], (char)('0' + size), 0};
        if (*text && strchr(size == 1 ? "<>|" : "<>", *text) && strcmp(text + 1, code) == 0) {
            array->dtype = dtype;
            array->encoding.is_swapped = *text == '>';
            return CORELANE_OK;
        }
    }
    return refuse_dtype(text, err);
}

static corelane_status parse_version_2(const json_t *metadata, struct zarr_array *array,
                                       corelane_error *err) {
    TRY(parse_dtype_2(json_object_get(metadata, "dtype"), array, err));
    TRY(parse_lengths(json_object_get(metadata, "chunks"), "chunks", array->ndim, 1, array->chunk,
                      err));
    const json_t *order = json_object_get(metadata, "order");
    if (!is_text(order, "C") && !is_text(order, "F"))
        return refuse(err, "order must be C or F");
    for (int i = 0; is_text(order, "F") && i < array->ndim; i++)
        array->encoding.order[i] = array->ndim - 1 - i;
    const json_t *filters = json_object_get(metadata, "filters");
    if (json_array_size(filters) > 0 || json_is_object(filters))
        return refuse(err, "the filter '%s' is not supported; write the store without filters",
                      excerpt(zarr_text(json_object_get(json_array_get(filters, 0), "id"))).text);
    const json_t *compressor = json_object_get(metadata, "compressor");
    const char *name = zarr_text(json_object_get(compressor, "id"));
    if (strcmp(name, "crc32c") == 0)
        return refuse_codec(name, err);
    if (compressor && !json_is_null(compressor))
        TRY(add_byte_codec(name, &array->encoding, err));
    return parse_separator(json_object_get(metadata, "dimension_separator"), '.', array, err);
}

/* ---- Version 3 ---- */

#define MAX_CODECS 16

/* An extension with no settings may be just its name. */
static const char *name_of(const json_t *extension) {
    return zarr_text(json_is_object(extension) ? json_object_get(extension, "name") : extension);
}

static const json_t *setting_of(const json_t *extension, const char *name) {
    return json_object_get(json_object_get(extension, "configuration"), name);
}

/* A shard's index has one more axis than the array, for each pair, and that must stay the last. */
static corelane_status add_transpose(const json_t *list, int ndim, bool is_index, int *order,
                                     corelane_error *err) {
    int64_t from[CORELANE_MAX_DIMS + 1] = {0};
    int before[CORELANE_MAX_DIMS];
    TRY(parse_lengths(list, "transpose's order", ndim + is_index, 0, from, err));
    memcpy(before, order, sizeof before);
    for (int i = 0; i < ndim; i++) {
        if (from[i] >= ndim || before[from[i]] < 0)
            return refuse(err, "transpose's order must have each axis once");
        order[i] = before[from[i]];
        before[from[i]] = -1;
    }
    return CORELANE_OK;
}

/* Takes the transposes that a list starts with, and gives the place of the next codec. */
static corelane_status add_transposes(const json_t *codecs, int ndim, bool is_index, int *order,
                                      size_t *next, corelane_error *err) {
    if (json_array_size(codecs) < 1 || json_array_size(codecs) > MAX_CODECS)
        return refuse(err, "a list of codecs has 1 to %d", MAX_CODECS);
    for (*next = 0; strcmp(name_of(json_array_get(codecs, *next)), "transpose") == 0; ++*next)
        TRY(add_transpose(setting_of(json_array_get(codecs, *next), "order"), ndim, is_index, order,
                          err));
    return CORELANE_OK;
}

/* Takes the codec `bytes` at `first`, and those after it. */
static corelane_status add_bytes(const json_t *codecs, size_t first, size_t element_bytes,
                                 struct zarr_encoding *encoding, corelane_error *err) {
    const json_t *codec = json_array_get(codecs, first), *endian = setting_of(codec, "endian");
    if (!codec)
        return refuse(err, "the codec 'bytes' is missing");
    if (strcmp(name_of(codec), "sharding_indexed") == 0)
        return refuse(err, "shards inside shards are not supported");
    if (strcmp(name_of(codec), "bytes") != 0)
        return refuse_codec(name_of(codec), err);
    encoding->is_swapped = is_text(endian, "big");
    if (element_bytes > 1 && !encoding->is_swapped && !is_text(endian, "little"))
        return refuse(err, "the codec 'bytes' needs an endian of little or big");
    for (size_t i = first + 1; i < json_array_size(codecs); i++)
        TRY(add_byte_codec(name_of(json_array_get(codecs, i)), encoding, err));
    return CORELANE_OK;
}

static corelane_status parse_index(const json_t *sharding, struct zarr_array *array,
                                   corelane_error *err) {
    const json_t *codecs = setting_of(sharding, "index_codecs");
    const json_t *location = setting_of(sharding, "index_location");
    size_t next;
    TRY(add_transposes(codecs, array->ndim, true, array->index_encoding.order, &next, err));
    TRY(add_bytes(codecs, next, sizeof(uint64_t), &array->index_encoding, err));
    if (array->index_encoding.compressor)
        return refuse(err, "a shard's index cannot be compressed");
    array->is_index_first = is_text(location, "start");
    if (location && !array->is_index_first && !is_text(location, "end"))
        return refuse(err, "index_location must be start or end");
    return CORELANE_OK;
}

/* The shard's settings speak of the axes as the transposes before it have left them. */
static corelane_status parse_sharding(const json_t *sharding, struct zarr_array *array,
                                      corelane_error *err) {
    int64_t lengths[CORELANE_MAX_DIMS];
    TRY(parse_lengths(setting_of(sharding, "chunk_shape"), "a shard's chunk_shape", array->ndim, 1,
                      lengths, err));
    for (int i = 0; i < array->ndim; i++) {
        int axis = array->index_encoding.order[i] = array->encoding.order[i];
        if (array->chunk[axis] % lengths[i] != 0)
            return refuse(err, "chunks of length %" PRId64 " do not fill a shard of %" PRId64,
                          lengths[i], array->chunk[axis]);
        array->per_file[axis] = array->chunk[axis] / lengths[i];
        array->chunk[axis] = lengths[i];
    }
    array->is_sharded = true;
    return parse_index(sharding, array, err);
}

static corelane_status parse_codecs(const json_t *codecs, struct zarr_array *array,
                                    corelane_error *err) {
    size_t next;
    TRY(add_transposes(codecs, array->ndim, false, array->encoding.order, &next, err));
    const json_t *sharding = json_array_get(codecs, next);
    if (strcmp(name_of(sharding), "sharding_indexed") == 0) {
        if (next + 1 < json_array_size(codecs))
            return refuse(err, "the codec '%s' over a whole shard is not supported",
                          excerpt(name_of(json_array_get(codecs, next + 1))).text);
        TRY(parse_sharding(sharding, array, err));
        codecs = setting_of(sharding, "codecs");
        TRY(add_transposes(codecs, array->ndim, false, array->encoding.order, &next, err));
    }
    return add_bytes(codecs, next, corelane_dtype_size(array->dtype), &array->encoding, err);
}

/* The specification has a reader stop at a member that it does not know, unless that allows it. */
static corelane_status check_members(json_t *metadata, corelane_error *err) {
    static const char *const known[] = {
        "zarr_format",         "node_type",          "shape",  "data_type",  "chunk_grid",
        "fill_value",          "chunk_key_encoding", "codecs", "attributes", "dimension_names",
        "storage_transformers"};
    const char *name;
    json_t *value;
    json_object_foreach(metadata, name, value) {
        bool is_known = json_is_false(json_object_get(value, "must_understand"));
        for (size_t i = 0; i < COUNT_OF(known); i++)
            is_known |= strcmp(name, known[i]) == 0;
        if (!is_known)
            return refuse(err, "the extension '%s' is not supported", excerpt(name).text);
    }
    const json_t *transformer =
        json_array_get(json_object_get(metadata, "storage_transformers"), 0);
    if (transformer)
        return refuse(err, "the storage transformer '%s' is not supported",
                      excerpt(name_of(transformer)).text);
    return CORELANE_OK;
}

static corelane_status parse_version_3(json_t *metadata, struct zarr_array *array,
                                       corelane_error *err) {
    TRY(check_members(metadata, err));
    const char *type = name_of(json_object_get(metadata, "data_type"));
    if (!(array->dtype = dtype_from_name(type)))
        return refuse_dtype(type, err);
    const json_t *grid = json_object_get(metadata, "chunk_grid");
    if (strcmp(name_of(grid), "regular") != 0)
        return refuse(err, "the chunk grid '%s' is not supported", excerpt(name_of(grid)).text);
    TRY(parse_lengths(setting_of(grid, "chunk_shape"), "chunk_shape", array->ndim, 1, array->chunk,
                      err));
    const json_t *keys = json_object_get(metadata, "chunk_key_encoding");
    array->has_key_prefix = strcmp(name_of(keys), "default") == 0;
    if (!array->has_key_prefix && strcmp(name_of(keys), "v2") != 0)
        return refuse(err, "the chunk key encoding '%s' is not supported",
                      excerpt(name_of(keys)).text);
    TRY(parse_separator(setting_of(keys, "separator"), array->has_key_prefix ? '/' : '.', array,
                        err));
    return parse_codecs(json_object_get(metadata, "codecs"), array, err);
}

/* ---- Both ---- */

static corelane_status parse_array(const struct zarr_node *node, struct zarr_array *array,
                                   corelane_error *err) {
    TRY(parse_shape(json_object_get(node->metadata, "shape"), array, err));
    TRY(node->version == 2 ? parse_version_2(node->metadata, array, err)
                           : parse_version_3(node->metadata, array, err));
    if (zarr_chunk_bytes(array) > ZARR_MAX_CHUNK_BYTES)
        return refuse(err, "a chunk of shape %s is over the limit of %s",
                      shape_text(array->ndim, array->chunk).text,
                      bytes_text(ZARR_MAX_CHUNK_BYTES).text);
    if (zarr_chunks_per_file(array) > ZARR_MAX_SHARD_CHUNKS)
        return refuse(err, "a shard has more than the limit of %d chunks", ZARR_MAX_SHARD_CHUNKS);
    return parse_fill(json_object_get(node->metadata, "fill_value"), array, err);
}

corelane_status zarr_array_parse(const struct zarr_node *node, struct zarr_array *array,
                                 corelane_error *err) {
    *array = (struct zarr_array){0};
    corelane_status status = parse_array(node, array, err);
    if (status != CORELANE_OK)
        error_prefix(err, "%s", node->name);
    return status;
}

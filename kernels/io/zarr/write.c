/* Elements arrive in the array's C order. A *band* is the run of them that fills one layer of
 * chunks. Chunks are packed in the C order of their grid, and each shard is a run of those, so one
 * file is open at a time. */
#include "kernels/io/zarr/write.h"

#include <blosc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/carve.h"
#include "kernels/io/input.h"
#include "kernels/io/tasks.h"
#include "kernels/io/vector.h"
#include "kernels/io/writer.h"
#include "kernels/io/zarr/codecs.h"
#include "kernels/io/zarr/copy.h"
#include "kernels/io/zarr/geometry.h"
#include "kernels/io/zarr/occupant.h"

#define CHUNK_ELEMENTS (32 * 32 * 32)
#define MAX_BAND_BYTES ((int64_t)32 << 20)
#define MAX_SHARD_CHUNKS 2048
/* Chunks that are packed before any is written, for each thread. */
#define CHUNKS_PER_THREAD 8
/* On scans, zstd gives files up to a third smaller, but takes twice as long to read. */
#define COMPRESSOR "lz4"
#define BLOSC_LEVEL 5

struct store_layout {
    struct zarr_array array;
    int64_t grid[CORELANE_MAX_DIMS];  /* chunks along each axis */
    int band_axis;                    /* before it, chunks have a length of 1 */
    int64_t slice_bytes;              /* of one index on that axis */
    size_t chunk_bytes, packed_bytes; /* the most that a chunk takes, before and after packing */
    int64_t group_count;              /* of chunks that are packed at once */
};

/* It lies at the start of the scratch, and its buffers follow it. */
struct zarr_writing {
    struct store_layout layout;
    bool is_ome;
    uint64_t (*index)[2];
    size_t *packed_sizes; /* for a group; 0 for a chunk of zeros */
    uint8_t *packed, *gathered, *band;

    int64_t band_filled_bytes;
    int64_t next_chunk;     /* in the C order of the grid */
    const uint8_t *current; /* the band that is being packed */
    struct output_file shard;
    char key[sizeof "0/" + ZARR_KEY_BYTES];
};

static bool is_ome(const struct file_writer *writer) {
    return path_has_suffix(writer->path, ".ome.zarr");
}

/* ---- Planning ---- */

static int64_t count_from(const int64_t *lengths, int first, int ndim) {
    int64_t count = 1;
    for (int axis = first; axis < ndim; axis++)
        count *= max_i64(lengths[axis], 1);
    return count;
}

/* A chunk is a cube in the last three axes, or a square in a picture. It keeps to one channel,
 * unless those are too small to fill it. */
static void choose_chunks(struct store_layout *layout) {
    struct zarr_array *array = &layout->array;
    int64_t size = (int64_t)corelane_dtype_size(array->dtype);
    int ndim = array->ndim, first = 0;
    for (; first < ndim - 1; first++) {
        int64_t slice = count_from(array->shape, first + 1, ndim);
        bool is_leading = ndim - first > 3 || (ndim == 3 && first == 0);
        if (slice * size <= MAX_BAND_BYTES && !(is_leading && slice >= CHUNK_ELEMENTS / 8))
            break;
    }
    layout->band_axis = first;
    layout->slice_bytes = count_from(array->shape, first + 1, ndim) * size;
    for (int axis = 0; axis < ndim; axis++)
        array->chunk[axis] = 1;
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (int axis = ndim - 1; axis >= first; axis--) {
            int64_t length = min_i64(2 * array->chunk[axis], array->shape[axis]);
            if (length <= array->chunk[axis] ||
                count_from(array->chunk, 0, ndim) / array->chunk[axis] * length > CHUNK_ELEMENTS ||
                (axis == first && length * layout->slice_bytes > MAX_BAND_BYTES))
                continue;
            array->chunk[axis] = length;
            has_grown = true;
        }
    }
}

static struct store_layout choose_layout(const struct file_writer *writer) {
    const corelane_view *view = &writer->view;
    struct store_layout layout = {
        .array = {view->dtype, view->ndim, .has_key_prefix = true, .key_separator = '/'}};
    struct zarr_array *array = &layout.array;
    for (int i = 0; i < view->ndim; i++)
        array->shape[i] = view->shape[writer->info.order[i]];
    choose_chunks(&layout);
    int64_t room = MAX_SHARD_CHUNKS;
    for (int axis = array->ndim - 1; axis >= 0; axis--) {
        layout.grid[axis] = (max_i64(array->shape[axis], 1) - 1) / array->chunk[axis] + 1;
        array->per_file[axis] = min_i64(layout.grid[axis], room);
        room = max_i64(room / layout.grid[axis], 1);
    }
    layout.chunk_bytes = (size_t)zarr_chunk_bytes(array);
    layout.packed_bytes = round_up(layout.chunk_bytes + BLOSC_MAX_OVERHEAD + CHECKSUM_BYTES, 64);
    layout.group_count = min_i64((int64_t)CHUNKS_PER_THREAD * writer->thread_count,
                                 count_from(layout.grid, layout.band_axis + 1, array->ndim));
    return layout;
}

static int64_t full_band_bytes(const struct store_layout *layout) {
    return layout->slice_bytes * (layout->array.ndim ? layout->array.chunk[layout->band_axis] : 1);
}

/* Returns the size of the scratch, which may be NULL. */
static size_t share_scratch(struct zarr_writing *writing, int thread_count, char *scratch) {
    const struct store_layout *layout = &writing->layout;
    int64_t group = layout->group_count, packed_bytes = (int64_t)layout->packed_bytes;
    int64_t index_bytes = zarr_chunks_per_file(&layout->array) * (int64_t)sizeof *writing->index;
    size_t used = round_up(sizeof *writing, LINE_BYTES);
    writing->index = carve(scratch, &used, index_bytes + CHECKSUM_BYTES);
    writing->packed_sizes = carve(scratch, &used, group * (int64_t)sizeof(size_t));
    writing->packed = carve(scratch, &used, group * packed_bytes);
    writing->gathered = carve(scratch, &used, thread_count * packed_bytes);
    writing->band = carve(scratch, &used, full_band_bytes(layout));
    return used;
}

static corelane_status plan(struct file_writer *writer, corelane_error *err) {
    const corelane_view *view = &writer->view;
    for (int i = 0; view->has_affine && i < 12; i++)
        if (!isfinite(view->affine[i / 4][i % 4]))
            return fail(err, CORELANE_INVALID, "the affine is not finite");
    if (is_ome(writer) && view->ndim != 3 && view->ndim != 4)
        return fail(err, CORELANE_INVALID,
                    "OME-Zarr holds channels and 2 or 3 spatial axes, not the shape %s; save it as "
                    ".zarr",
                    shape_text(view->ndim, view->shape).text);
    for (int i = 1; is_ome(writer) && i < view->ndim; i++) {
        if (view->has_affine && !isnormal(column_length(view->affine, i - 1)))
            return fail(err, CORELANE_INVALID, "the affine gives a voxel no size along %c",
                        "XYZ"[i - 1]);
        writer->info.order[i] = view->ndim - i;
    }
    struct zarr_writing writing = {choose_layout(writer)};
    writer->info.scratch_bytes = share_scratch(&writing, writer->thread_count, NULL);
    return CORELANE_OK;
}

/* ---- Metadata ---- */

static json_t *list_lengths(const int64_t *lengths, int ndim) {
    json_t *list = json_array();
    for (int axis = 0; axis < ndim; axis++)
        json_array_append_new(list, json_integer(lengths[axis]));
    return list;
}

static json_t *describe_sharding(const struct zarr_writing *writing) {
    const struct zarr_array *array = &writing->layout.array;
    json_t *bytes = json_pack("{ss s{ss}}", "name", "bytes", "configuration", "endian", "little");
    json_t *blosc = json_pack("{ss s{ss si ss si si}}", "name", "blosc", "configuration", "cname",
                              COMPRESSOR, "clevel", BLOSC_LEVEL, "shuffle", "shuffle", "typesize",
                              (int)corelane_dtype_size(array->dtype), "blocksize", 0);
    return json_pack("{ss s{so s[Oo{ss}] s[o{ss}] ss}}", "name", "sharding_indexed",
                     "configuration", "chunk_shape", list_lengths(array->chunk, array->ndim),
                     "codecs", bytes, blosc, "name", "crc32c", "index_codecs", bytes, "name",
                     "crc32c", "index_location", "end");
}

/* Takes the last two, of which the names may be NULL. */
static json_t *describe_array(const struct zarr_writing *writing, json_t *attributes,
                              json_t *names) {
    const struct zarr_array *array = &writing->layout.array;
    int64_t shard[CORELANE_MAX_DIMS];
    for (int axis = 0; axis < array->ndim; axis++)
        shard[axis] = array->chunk[axis] * array->per_file[axis];
    return json_pack("{si ss so ss s{ss s{so}} s{ss s{ss}} so s[o] so so*}", "zarr_format", 3,
                     "node_type", "array", "shape", list_lengths(array->shape, array->ndim),
                     "data_type", corelane_dtype_name(array->dtype), "chunk_grid", "name",
                     "regular", "configuration", "chunk_shape", list_lengths(shard, array->ndim),
                     "chunk_key_encoding", "name", "default", "configuration", "separator", "/",
                     "fill_value", array->dtype == CORELANE_BOOL ? json_false() : json_integer(0),
                     "codecs", describe_sharding(writing), "attributes", attributes,
                     "dimension_names", names);
}

/* Takes `object`, which is NULL if memory ran out. */
static corelane_status write_object(const struct output_folder *folder, const char *name,
                                    json_t *object, corelane_error *err) {
    char *text = json_dumps(object, JSON_INDENT(2));
    json_decref(object);
    if (!text)
        return fail_memory(err);
    struct output_file file;
    corelane_status status = output_folder_begin_file(folder, name, &file, err);
    if (status == CORELANE_OK)
        status = output_append(&file, text, strlen(text), err);
    if (status == CORELANE_OK)
        status = output_folder_end_file(&file, err);
    output_close(&file);
    free(text);
    return status;
}

/* It comes last, so that what a killed worker leaves behind is no store. */
static corelane_status finish(struct file_writer *writer, corelane_threads *threads,
                              corelane_error *err) {
    (void)threads;
    const struct zarr_writing *writing = writer->scratch;
    const corelane_view *view = &writer->view;
    if (writing->is_ome)
        TRY(write_object(
            &writer->folder, "0/zarr.json",
            describe_array(writing, json_object(), zarr_geometry_name_axes(view->ndim)), err));
    json_t *attributes = zarr_geometry_describe(view, writer->header.millimetres, writing->is_ome);
    return write_object(&writer->folder, "zarr.json",
                        writing->is_ome ? json_pack("{si ss so}", "zarr_format", 3, "node_type",
                                                    "group", "attributes", attributes)
                                        : describe_array(writing, attributes, NULL),
                        err);
}

/* ---- Chunks ---- */

static void place_chunk(const struct store_layout *layout, int64_t number, int64_t *place) {
    for (int axis = layout->array.ndim - 1; axis >= 0; axis--) {
        place[axis] = number % layout->grid[axis];
        number /= layout->grid[axis];
    }
}

static void gather_chunk(const struct zarr_writing *writing, int64_t number, uint8_t *chunk) {
    static const int c_order[CORELANE_MAX_DIMS] = {0, 1, 2, 3, 4, 5, 6, 7};
    const struct store_layout *layout = &writing->layout;
    const struct zarr_array *array = &layout->array;
    int64_t place[CORELANE_MAX_DIMS], size = (int64_t)corelane_dtype_size(array->dtype);
    place_chunk(layout, number, place);
    struct zarr_copy copy = {array->ndim, (size_t)size};
    zarr_strides(array->ndim, c_order, array->shape, size, copy.from_strides);
    zarr_strides(array->ndim, c_order, array->chunk, size, copy.to_strides);
    const uint8_t *from = writing->current;
    bool is_at_edge = false;
    for (int axis = 0; axis < array->ndim; axis++) {
        int64_t start = place[axis] * array->chunk[axis];
        copy.lengths[axis] = min_i64(array->chunk[axis], array->shape[axis] - start);
        is_at_edge |= copy.lengths[axis] < array->chunk[axis];
        from += axis > layout->band_axis ? start * copy.from_strides[axis] : 0;
    }
    if (is_at_edge)
        memset(chunk, 0, layout->chunk_bytes);
    zarr_copy(copy, from, chunk);
}

static corelane_status pack_chunk(void *context, int64_t index, int thread, corelane_error *err) {
    const struct zarr_writing *writing = context;
    const struct store_layout *layout = &writing->layout;
    size_t bytes = layout->chunk_bytes;
    uint8_t *chunk = writing->gathered + (size_t)thread * layout->packed_bytes;
    uint8_t *packed = writing->packed + (size_t)index * layout->packed_bytes;
    gather_chunk(writing, writing->next_chunk + index, chunk);
    writing->packed_sizes[index] = 0;
    if (chunk[0] == 0 && memcmp(chunk, chunk + 1, bytes - 1) == 0)
        return CORELANE_OK;
    int count =
        blosc_compress_ctx(BLOSC_LEVEL, BLOSC_SHUFFLE, corelane_dtype_size(layout->array.dtype),
                           bytes, chunk, packed, bytes + BLOSC_MAX_OVERHEAD, COMPRESSOR, 0, 1);
    if (count <= 0)
        return fail(err, CORELANE_IO, "Blosc cannot compress with %s", COMPRESSOR);
    writing->packed_sizes[index] = zarr_add_checksum(packed, (size_t)count);
    return CORELANE_OK;
}

/* ---- Shards ---- */

static corelane_status begin_shard(struct file_writer *writer, const int64_t *chunk,
                                   corelane_error *err) {
    struct zarr_writing *writing = writer->scratch;
    const struct zarr_array *array = &writing->layout.array;
    int64_t place[CORELANE_MAX_DIMS];
    for (int axis = 0; axis < array->ndim; axis++)
        place[axis] = chunk[axis] / array->per_file[axis];
    zarr_file_key(array, place, stpcpy(writing->key, writing->is_ome ? "0/" : ""));
    memset(writing->index, 0xff, (size_t)zarr_chunks_per_file(array) * sizeof *writing->index);
    return output_folder_begin_file(&writer->folder, writing->key, &writing->shard, err);
}

static corelane_status end_shard(struct zarr_writing *writing, corelane_error *err) {
    size_t bytes = (size_t)zarr_chunks_per_file(&writing->layout.array) * sizeof *writing->index;
    bytes = zarr_add_checksum((uint8_t *)writing->index, bytes);
    TRY(output_append(&writing->shard, writing->index, bytes, err));
    return output_folder_end_file(&writing->shard, err);
}

/* A chunk of zeros is left out, and so is a shard of only those. */
static corelane_status store_chunk(struct file_writer *writer, const uint8_t *packed, size_t bytes,
                                   corelane_error *err) {
    struct zarr_writing *writing = writer->scratch;
    const struct store_layout *layout = &writing->layout;
    int64_t place[CORELANE_MAX_DIMS], entry = 0;
    place_chunk(layout, writing->next_chunk++, place);
    bool is_last = true;
    for (int axis = 0; axis < layout->array.ndim; axis++) {
        int64_t per_file = layout->array.per_file[axis];
        entry = entry * per_file + place[axis] % per_file;
        is_last &= (place[axis] + 1) % per_file == 0 || place[axis] + 1 == layout->grid[axis];
    }
    if (bytes > 0) {
        if (writing->shard.fd < 0)
            TRY(begin_shard(writer, place, err));
        writing->index[entry][0] = (uint64_t)writing->shard.size_bytes;
        writing->index[entry][1] = bytes;
        TRY(output_append(&writing->shard, packed, bytes, err));
    }
    return is_last && writing->shard.fd >= 0 ? end_shard(writing, err) : CORELANE_OK;
}

/* ---- Bands ---- */

static corelane_status write_band(struct file_writer *writer, const uint8_t *band,
                                  corelane_threads *threads, corelane_error *err) {
    struct zarr_writing *writing = writer->scratch;
    const struct store_layout *layout = &writing->layout;
    writing->current = band;
    int64_t left = count_from(layout->grid, layout->band_axis + 1, layout->array.ndim);
    for (int64_t count; left > 0; left -= count) {
        count = min_i64(left, layout->group_count);
        TRY(tasks_run(threads, count, pack_chunk, writing, err));
        for (int64_t i = 0; i < count; i++)
            TRY(store_chunk(writer, writing->packed + (size_t)i * layout->packed_bytes,
                            writing->packed_sizes[i], err));
    }
    return CORELANE_OK;
}

static int64_t next_band_bytes(const struct zarr_writing *writing) {
    const struct store_layout *layout = &writing->layout;
    int64_t place[CORELANE_MAX_DIMS], axis = layout->band_axis;
    if (layout->array.ndim == 0)
        return layout->slice_bytes;
    place_chunk(layout, writing->next_chunk, place);
    int64_t left = layout->array.shape[axis] - place[axis] * layout->array.chunk[axis];
    return min_i64(left * layout->slice_bytes, full_band_bytes(layout));
}

static corelane_status write_elements(struct file_writer *writer, const uint8_t *data, size_t bytes,
                                      corelane_threads *threads, corelane_error *err) {
    struct zarr_writing *writing = writer->scratch;
    for (int64_t left = (int64_t)bytes, taken; left > 0; left -= taken, data += taken) {
        int64_t band_bytes = next_band_bytes(writing);
        taken = min_i64(left, band_bytes - writing->band_filled_bytes);
        if (taken < band_bytes)
            memcpy(writing->band + writing->band_filled_bytes, data, (size_t)taken);
        writing->band_filled_bytes = (writing->band_filled_bytes + taken) % band_bytes;
        if (writing->band_filled_bytes == 0)
            TRY(write_band(writer, taken < band_bytes ? writing->band : data, threads, err));
    }
    return CORELANE_OK;
}

static corelane_status begin(struct file_writer *writer, corelane_error *err) {
    (void)err;
    struct zarr_writing *writing = writer->scratch;
    *writing = (struct zarr_writing){choose_layout(writer), is_ome(writer), .shard.fd = -1};
    share_scratch(writing, writer->thread_count, writer->scratch);
    return CORELANE_OK;
}

static void close_writer(struct file_writer *writer) {
    output_close(&((struct zarr_writing *)writer->scratch)->shard);
}

const struct format_writer zarr_writer = {plan,   begin,        write_elements,
                                          finish, close_writer, zarr_check_occupant};

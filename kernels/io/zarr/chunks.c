#include "kernels/io/zarr/chunks.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "kernels/io/convert.h"
#include "kernels/io/input.h"
#include "kernels/io/tasks.h"
#include "kernels/io/zarr/codecs.h"
#include "kernels/io/zarr/copy.h"
#include "kernels/threads.h"

#define OPEN_NS 3000
#define READ_NS 1000
#define COPY_NS_PER_BYTE 0.15
#define USUAL_COMPRESSION 2

#define INDEX_ENTRY_BYTES (2 * sizeof(uint64_t))

/* The file that one thread has open. Its buffers follow it in the scratch. */
struct open_file {
    int64_t number; /* among those that the box touches; -1 for none */
    int fd;         /* -1 if the file is absent */
    int64_t size_bytes;
    char key[ZARR_KEY_BYTES];
};

/* The files and chunks that a box touches. A task is a file and then a chunk in it, so that a
 * thread seldom changes its file. Tasks beyond the box's edge in a file do nothing. */
struct coverage {
    corelane_box chunks, files;          /* by their places in the grid of each */
    int64_t per_file[CORELANE_MAX_DIMS]; /* the most touched chunks in one file */
    int64_t file_count, tasks_per_file;
    size_t index_at, decoded_at, encoded_at, thread_bytes; /* in each thread's scratch */
};

struct chunk_reading {
    const struct zarr_array *array;
    const corelane_box *box;
    const int *order;
    struct coverage coverage;
    int folder;
    uint8_t *memory, *scratch;
    bool has_scratch_by_task; /* there are too few tasks to give each thread some */
    int64_t strides[CORELANE_MAX_DIMS], chunk_strides[CORELANE_MAX_DIMS];
    int64_t index_strides[CORELANE_MAX_DIMS];
};

/* ---- Planning ---- */

static size_t index_bytes(const struct zarr_array *array) {
    return array->is_sharded ? (size_t)zarr_chunks_per_file(array) * INDEX_ENTRY_BYTES : 0;
}

static struct coverage cover(const struct zarr_array *array, const corelane_box *box) {
    struct coverage coverage = {.tasks_per_file = 1};
    for (int axis = 0; axis < array->ndim; axis++) {
        int64_t first = box->begin[axis] / array->chunk[axis];
        int64_t last = (box->end[axis] - 1) / array->chunk[axis];
        coverage.chunks.begin[axis] = first;
        coverage.chunks.end[axis] = last + 1;
        coverage.files.begin[axis] = first / array->per_file[axis];
        coverage.files.end[axis] = last / array->per_file[axis] + 1;
        coverage.per_file[axis] = min_i64(array->per_file[axis], last + 1 - first);
        coverage.tasks_per_file *= coverage.per_file[axis];
    }
    coverage.file_count = box_count(&coverage.files, array->ndim);
    size_t bytes = (size_t)zarr_chunk_bytes(array);
    size_t checked_bytes = bytes + (size_t)array->encoding.inner_checksums * CHECKSUM_BYTES;
    size_t encoded_bytes =
        array->encoding.compressor ? zarr_encoded_limit(&array->encoding, bytes) : 0;
    coverage.index_at = round_up(sizeof(struct open_file), 64);
    coverage.decoded_at = round_up(
        coverage.index_at + zarr_encoded_limit(&array->index_encoding, index_bytes(array)), 64);
    coverage.encoded_at = round_up(coverage.decoded_at + checked_bytes, 64);
    coverage.thread_bytes = round_up(coverage.encoded_at + encoded_bytes, 64);
    return coverage;
}

struct read_plan zarr_chunks_plan(const struct zarr_array *array, const corelane_box *box,
                                  int thread_count) {
    struct coverage coverage = cover(array, box);
    double chunks = (double)box_count(&coverage.chunks, array->ndim);
    double decoded_bytes = chunks * (double)zarr_chunk_bytes(array);
    double indexed_bytes = (double)coverage.file_count * (double)index_bytes(array);
    double box_bytes =
        (double)box_count(box, array->ndim) * (double)corelane_dtype_size(array->dtype);
    double file_bytes =
        decoded_bytes / (array->encoding.compressor ? USUAL_COMPRESSION : 1) + indexed_bytes;
    int64_t task_count = coverage.file_count * coverage.tasks_per_file;
    return (struct read_plan){
        .scratch_bytes = (size_t)min_i64(task_count, thread_count) * coverage.thread_bytes,
        .file_bytes = file_bytes < VIEW_MAX_BYTES ? (int64_t)file_bytes : VIEW_MAX_BYTES,
        .cost_ns = (double)coverage.file_count * OPEN_NS + chunks * READ_NS +
                   decoded_bytes * zarr_decode_ns_per_byte(&array->encoding) +
                   (box_bytes + indexed_bytes) * COPY_NS_PER_BYTE,
    };
}

/* ---- Files ---- */

static void close_file(struct open_file *file) {
    if (file->fd >= 0)
        close(file->fd);
    *file = (struct open_file){.number = -1, .fd = -1};
}

static corelane_status read_index(const struct zarr_array *array, const struct open_file *file,
                                  uint8_t *index, corelane_error *err) {
    size_t bytes = index_bytes(array), stored = zarr_encoded_limit(&array->index_encoding, bytes);
    if (file->size_bytes < (int64_t)stored)
        return fail(err, CORELANE_FORMAT, "is cut short: its index alone has %zu bytes", stored);
    int64_t offset = array->is_index_first ? 0 : file->size_bytes - (int64_t)stored;
    TRY(input_read_exactly(file->fd, offset, index, stored, err));
    if (zarr_decode(&array->index_encoding, index, stored, index, bytes, (struct zarr_span){0},
                    err) != CORELANE_OK)
        return fail(err, CORELANE_FORMAT, "is damaged or cut short: its index fails its CRC32C");
    if (array->index_encoding.is_swapped)
        convert_swap(index, sizeof(uint64_t), (int64_t)(bytes / sizeof(uint64_t)));
    return CORELANE_OK;
}

/* For a key that cannot be found: whether the last part of it that exists is a link to nothing. */
static bool meets_broken_link(int folder, const char *key) {
    char path[ZARR_KEY_BYTES];
    struct stat status;
    for (char *end = stpcpy(path, key); end; end = strrchr(path, '/')) {
        *end = '\0';
        if (fstatat(folder, path, &status, AT_SYMLINK_NOFOLLOW) == 0)
            return S_ISLNK(status.st_mode) && fstatat(folder, path, &status, 0) != 0;
    }
    return false;
}

/* Only a file that is not there stands for the fill value. A link to nothing is data that has not
 * been fetched. */
static corelane_status open_file(const struct chunk_reading *reading, struct open_file *file,
                                 corelane_error *err) {
    struct stat status;
    file->fd = openat(reading->folder, file->key, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file->fd < 0 && errno == ENOENT)
        return meets_broken_link(reading->folder, file->key)
                   ? fail(err, CORELANE_IO,
                          "is a link to a file that is missing, or lies behind one")
                   : CORELANE_OK;
    if (file->fd < 0 || fstat(file->fd, &status) != 0)
        return fail_errno(err, CORELANE_IO, "cannot open");
    if (!S_ISREG(status.st_mode))
        return fail(err, CORELANE_IO, "is not a regular file");
    file->size_bytes = status.st_size;
    return reading->array->is_sharded
               ? read_index(reading->array, file, (uint8_t *)file + reading->coverage.index_at, err)
               : CORELANE_OK;
}

/* Where a chunk's stored bytes lie in its file. */
struct chunk_extent {
    uint64_t offset, bytes;
};

static bool is_absent(struct chunk_extent extent) {
    return extent.offset == UINT64_MAX && extent.bytes == UINT64_MAX;
}

static struct chunk_extent find_extent(const struct chunk_reading *reading,
                                       const struct open_file *file, const int64_t *chunk) {
    const struct zarr_array *array = reading->array;
    if (file->fd < 0)
        return (struct chunk_extent){UINT64_MAX, UINT64_MAX};
    struct chunk_extent extent = {0, (uint64_t)file->size_bytes};
    if (!array->is_sharded)
        return extent;
    const uint8_t *entry = (const uint8_t *)file + reading->coverage.index_at;
    for (int axis = 0; axis < array->ndim; axis++)
        entry += chunk[axis] % array->per_file[axis] * reading->index_strides[axis];
    memcpy(&extent, entry, sizeof extent);
    return extent;
}

/* ---- Chunks ---- */

/* Fills at least the wanted part of the thread's buffer for a decoded chunk. */
static corelane_status decode_chunk(const struct chunk_reading *reading, struct open_file *file,
                                    struct chunk_extent extent, struct zarr_span wanted,
                                    corelane_error *err) {
    const struct zarr_encoding *encoding = &reading->array->encoding;
    size_t bytes = (size_t)zarr_chunk_bytes(reading->array);
    size_t limit = zarr_encoded_limit(encoding, bytes);
    uint64_t size_bytes = (uint64_t)file->size_bytes;
    if (extent.offset > size_bytes || extent.bytes > size_bytes - extent.offset)
        return fail(err, CORELANE_FORMAT, "is cut short: its index points beyond its end");
    if (extent.bytes > limit || (!encoding->compressor && extent.bytes != limit))
        return fail(err, CORELANE_FORMAT,
                    "is damaged or cut short: a chunk of %zu bytes is stored in %" PRIu64, bytes,
                    extent.bytes);
    uint8_t *decoded = (uint8_t *)file + reading->coverage.decoded_at;
    if (zarr_is_bare(encoding))
        return input_read_exactly(file->fd, (int64_t)(extent.offset + wanted.begin),
                                  decoded + wanted.begin, wanted.end - wanted.begin, err);
    uint8_t *encoded =
        encoding->compressor ? (uint8_t *)file + reading->coverage.encoded_at : decoded;
    TRY(input_read_exactly(file->fd, (int64_t)extent.offset, encoded, extent.bytes, err));
    return zarr_decode(encoding, encoded, extent.bytes, decoded, bytes, wanted, err);
}

static void make_usable(const struct zarr_array *array, uint8_t *data, size_t bytes) {
    size_t size = corelane_dtype_size(array->dtype);
    if (array->encoding.is_swapped)
        convert_swap(data, size, (int64_t)(bytes / size));
    if (array->dtype == CORELANE_BOOL)
        convert_to_bool(data, (int64_t)bytes);
}

static corelane_status read_chunk(const struct chunk_reading *reading, struct open_file *file,
                                  const int64_t *chunk, corelane_error *err) {
    const struct zarr_array *array = reading->array;
    struct chunk_extent extent = find_extent(reading, file, chunk);
    struct zarr_copy copy = {array->ndim, corelane_dtype_size(array->dtype)};
    struct zarr_span wanted = {0, copy.element_bytes};
    uint8_t *to = reading->memory;
    for (int i = 0; i < array->ndim; i++) {
        int axis = reading->order[i];
        int64_t start = chunk[axis] * array->chunk[axis];
        int64_t begin = max_i64(start, reading->box->begin[axis]);
        int64_t end = min_i64(start + array->chunk[axis], reading->box->end[axis]);
        copy.lengths[i] = end - begin;
        copy.from_strides[i] = is_absent(extent) ? 0 : reading->chunk_strides[axis];
        copy.to_strides[i] = reading->strides[axis];
        wanted.begin += (size_t)((begin - start) * reading->chunk_strides[axis]);
        wanted.end += (size_t)((end - 1 - start) * reading->chunk_strides[axis]);
        to += (begin - reading->box->begin[axis]) * reading->strides[axis];
    }
    if (is_absent(extent)) {
        zarr_copy(copy, array->fill, to);
        return CORELANE_OK;
    }
    TRY(decode_chunk(reading, file, extent, wanted, err));
    uint8_t *from = (uint8_t *)file + reading->coverage.decoded_at + wanted.begin;
    make_usable(array, from, wanted.end - wanted.begin);
    zarr_copy(copy, from, to);
    return CORELANE_OK;
}

/* Gives the places of a task's file and chunk in their grids, or false if it has no chunk. */
static bool place_task(const struct chunk_reading *reading, int64_t task, int64_t *file,
                       int64_t *chunk) {
    const struct coverage *coverage = &reading->coverage;
    int64_t files_left = task / coverage->tasks_per_file, left = task % coverage->tasks_per_file;
    for (int i = reading->array->ndim - 1; i >= 0; i--) {
        int axis = reading->order[i];
        int64_t per_file = reading->array->per_file[axis];
        file[axis] = coverage->files.begin[axis] + files_left % box_length(&coverage->files, axis);
        chunk[axis] = max_i64(file[axis] * per_file, coverage->chunks.begin[axis]) +
                      left % coverage->per_file[axis];
        if (chunk[axis] >= min_i64((file[axis] + 1) * per_file, coverage->chunks.end[axis]))
            return false;
        files_left /= box_length(&coverage->files, axis);
        left /= coverage->per_file[axis];
    }
    return true;
}

static struct open_file *file_in_scratch(const struct chunk_reading *reading, int64_t place) {
    return (struct open_file *)(reading->scratch + (size_t)place * reading->coverage.thread_bytes);
}

static corelane_status run_task(void *context, int64_t task, int thread, corelane_error *err) {
    const struct chunk_reading *reading = context;
    int64_t place[CORELANE_MAX_DIMS], chunk[CORELANE_MAX_DIMS];
    if (!place_task(reading, task, place, chunk))
        return CORELANE_OK;
    struct open_file *file = file_in_scratch(reading, reading->has_scratch_by_task ? task : thread);
    corelane_status status = CORELANE_OK;
    if (file->number != task / reading->coverage.tasks_per_file) {
        close_file(file);
        zarr_file_key(reading->array, place, file->key);
        status = open_file(reading, file, err);
        file->number = status == CORELANE_OK ? task / reading->coverage.tasks_per_file : -1;
    }
    if (status == CORELANE_OK)
        status = read_chunk(reading, file, chunk, err);
    if (status != CORELANE_OK)
        error_prefix(err, "the %s %s", reading->array->is_sharded ? "shard" : "chunk", file->key);
    return status;
}

corelane_status zarr_chunks_read(const struct zarr_array *array, const char *folder,
                                 const corelane_box *box, const int *order, void *memory,
                                 void *scratch, corelane_threads *threads, corelane_error *err) {
    struct chunk_reading reading = {
        array,  box,    order, cover(array, box), open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
        memory, scratch};
    if (reading.folder < 0)
        return fail_errno(err, CORELANE_IO, "cannot open");
    int64_t lengths[CORELANE_MAX_DIMS], size = (int64_t)corelane_dtype_size(array->dtype);
    for (int axis = 0; axis < array->ndim; axis++)
        lengths[axis] = box_length(box, axis);
    zarr_strides(array->ndim, order, lengths, size, reading.strides);
    zarr_strides(array->ndim, array->encoding.order, array->chunk, size, reading.chunk_strides);
    zarr_strides(array->ndim, array->index_encoding.order, array->per_file, INDEX_ENTRY_BYTES,
                 reading.index_strides);

    threads = threads_for_cost(threads, zarr_chunks_plan(array, box, 1).cost_ns);
    int64_t task_count = reading.coverage.file_count * reading.coverage.tasks_per_file;
    int64_t open_count = min_i64(task_count, corelane_threads_count(threads));
    reading.has_scratch_by_task = task_count == open_count;
    for (int64_t i = 0; i < open_count; i++)
        *file_in_scratch(&reading, i) = (struct open_file){.number = -1, .fd = -1};
    corelane_status status = tasks_run(threads, task_count, run_task, &reading, err);
    for (int64_t i = 0; i < open_count; i++)
        close_file(file_in_scratch(&reading, i));
    close(reading.folder);
    return status;
}

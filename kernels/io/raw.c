/* Decodes elements that lie side by side: the voxels of NIfTI and the payload of npy. */
#include "kernels/io/convert.h"
#include "kernels/io/gzip_read.h"
#include "kernels/io/reader.h"
#include "kernels/io/tasks.h"
#include "kernels/threads.h"

/* Small enough to still be in the cache when it is converted. */
#define PIECE_BYTES (256 << 10)
#define FETCH_BYTES (256 << 10)
/* Reading through a gap this small costs less than another system call. */
#define MAX_GAP_BYTES 8192
#define COPY_NS_PER_BYTE 0.1

/* A window, as runs of `length` adjacent items: one for each index of its first `outer` axes. An
 * item is an element, or a colour voxel. */
struct runs {
    const struct reader *reader;
    struct box box;
    int64_t strides[CORELANE_MAX_DIMS]; /* in items */
    int outer;
    int64_t count, first, length;
    int64_t piece_length, pieces_per_run;
    uint8_t *memory, *staging;
    struct gzip_reader *gzip;
};

static int64_t item_bytes(const struct raw_layout *raw) {
    return (int64_t)corelane_dtype_size(raw->dtype) * raw->samples;
}

static int64_t payload_bytes(const struct reader *reader) {
    return corelane_view_count(&reader->stored) * (int64_t)corelane_dtype_size(reader->raw.dtype);
}

/* For each thread: room for a piece that cannot be finished where it will lie. */
static size_t staging_bytes(const struct reader *reader) {
    bool is_staged = reader->raw.is_scaled || reader->raw.samples > 1;
    return is_staged ? round_up((uint64_t)min_i64(payload_bytes(reader), PIECE_BYTES), 64) : 0;
}

static size_t fetch_bytes(const struct reader *reader) {
    return round_up((uint64_t)min_i64(reader->input.size_bytes, FETCH_BYTES), 64);
}

static void plan_runs(struct runs *runs) {
    const corelane_view *stored = &runs->reader->stored;
    const struct raw_layout *raw = &runs->reader->raw;
    struct box *box = &runs->box;
    box->begin[0] /= raw->samples;
    box->end[0] = (box->end[0] + raw->samples - 1) / raw->samples;
    for (int i = 0; i < stored->ndim; i++) {
        runs->strides[i] = stored->strides[i] / (int64_t)corelane_dtype_size(stored->dtype);
        runs->first += box->begin[i] * runs->strides[i];
    }
    runs->length = runs->count = 1;
    for (runs->outer = stored->ndim; runs->outer > 0; runs->outer--) {
        int axis = runs->outer - 1;
        if ((runs->strides[axis] - runs->length) * item_bytes(raw) > MAX_GAP_BYTES)
            break;
        runs->length += (box->end[axis] - box->begin[axis] - 1) * runs->strides[axis];
    }
    for (int i = 0; i < runs->outer; i++)
        runs->count *= box->end[i] - box->begin[i];
    /* ISA-L copies the first 64 KiB of each call twice, so it gets whole runs where it can. */
    bool is_whole = runs->gzip && !raw->is_swapped && staging_bytes(runs->reader) == 0;
    runs->piece_length = is_whole ? runs->length : PIECE_BYTES / item_bytes(raw);
    runs->pieces_per_run = (runs->length + runs->piece_length - 1) / runs->piece_length;
}

static int64_t run_start(const struct runs *runs, int64_t run) {
    int64_t start = runs->first;
    for (int i = runs->outer - 1; i >= 0; i--) {
        int64_t length = runs->box.end[i] - runs->box.begin[i];
        start += run % length * runs->strides[i];
        run /= length;
    }
    return start;
}

static void split_colours(const struct runs *runs, const uint8_t *from, int64_t start,
                          int64_t count) {
    int samples = runs->reader->raw.samples;
    int64_t voxels = runs->strides[0];
    while (count > 0) {
        int64_t length = min_i64(count, voxels - start % voxels);
        uint8_t *to = runs->memory + start / voxels * samples * voxels + start % voxels;
        for (int sample = 0; sample < samples; sample++)
            for (int64_t i = 0; i < length; i++)
                to[sample * voxels + i] = from[i * samples + sample];
        from += length * samples;
        start += length;
        count -= length;
    }
}

static corelane_status read_piece(void *context, int64_t index, int thread, corelane_error *err) {
    const struct runs *runs = context;
    const struct reader *reader = runs->reader;
    const struct raw_layout *raw = &reader->raw;
    int64_t skipped = index % runs->pieces_per_run * runs->piece_length;
    int64_t start = run_start(runs, index / runs->pieces_per_run) + skipped;
    int64_t count = min_i64(runs->piece_length, runs->length - skipped);

    uint8_t *place = runs->memory + start * corelane_dtype_size(reader->stored.dtype);
    size_t staging = staging_bytes(reader);
    uint8_t *to = staging ? runs->staging + thread * staging : place;
    int64_t offset = raw->offset_bytes + start * item_bytes(raw);
    size_t bytes = (size_t)(count * item_bytes(raw));
    TRY(runs->gzip ? gzip_read_at(runs->gzip, offset, to, bytes, err)
                   : input_read(&reader->input, offset, to, bytes, err));

    if (raw->is_swapped)
        convert_swap(to, corelane_dtype_size(raw->dtype), count);
    if (raw->is_scaled)
        convert_scale(raw->dtype, to, reader->stored.dtype, place, count, raw->slope,
                      raw->intercept);
    if (raw->samples > 1)
        split_colours(runs, to, start, count);
    if (raw->dtype == CORELANE_BOOL)
        for (int64_t i = 0; i < count; i++)
            to[i] = to[i] != 0;
    return CORELANE_OK;
}

static corelane_status decode_plain(const struct reader *reader, const struct box *window,
                                    void *memory, void *scratch, corelane_threads *threads,
                                    corelane_error *err) {
    CHECK(corelane_threads_count(threads) <= reader->options.thread_count);
    struct runs runs = {.reader = reader, .box = *window, .memory = memory, .staging = scratch};
    plan_runs(&runs);
    double cost_ns =
        COPY_NS_PER_BYTE * (double)(runs.count * runs.length * item_bytes(&reader->raw));
    return tasks_run(threads_for_cost(threads, cost_ns), runs.count * runs.pieces_per_run,
                     read_piece, &runs, err);
}

/* All of the file is unpacked whatever the window, since only the end holds the checksum. */
static corelane_status decode_gzip(const struct reader *reader, const struct box *window,
                                   void *memory, void *scratch, corelane_threads *threads,
                                   corelane_error *err) {
    (void)threads;
    struct gzip_reader gzip;
    gzip_reader_init(&gzip, &reader->input, scratch, fetch_bytes(reader));
    struct runs runs = {.reader = reader, .box = *window, .memory = memory, .gzip = &gzip};
    runs.staging = (uint8_t *)scratch + fetch_bytes(reader);
    plan_runs(&runs);
    TRY(tasks_run(NULL, runs.count * runs.pieces_per_run, read_piece, &runs, err));
    TRY(gzip_read_at(&gzip, reader->raw.offset_bytes + payload_bytes(reader), NULL, 0, err));
    return gzip_reader_finish(&gzip, err);
}

corelane_status raw_open(struct reader *reader, corelane_error *err) {
    int64_t needed = reader->raw.offset_bytes + payload_bytes(reader);
    int64_t size = reader->input.size_bytes;
    if (reader->is_gzip) {
        if (needed / DEFLATE_MAX_RATIO > size)
            return fail(err, CORELANE_FORMAT,
                        "the header claims %s of data, more than %s of gzip can hold",
                        bytes_text((uint64_t)needed).text, bytes_text((uint64_t)size).text);
        reader->decode = decode_gzip;
        reader->scratch_bytes = fetch_bytes(reader) + staging_bytes(reader);
        return CORELANE_OK;
    }
    if (needed > size)
        return fail(err, CORELANE_FORMAT,
                    "the file is truncated: its header claims %" PRId64
                    " bytes but it has %" PRId64,
                    needed, size);
    reader->decode = decode_plain;
    reader->scratch_bytes = staging_bytes(reader) * (size_t)reader->options.thread_count;
    return CORELANE_OK;
}

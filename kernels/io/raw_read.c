/* Reads a box of elements that lie side by side: those of NIfTI, npy, NRRD and MetaImage.
 *
 * The box is cut into pieces, each of which is one read. A piece may span small gaps, such as the
 * rest of each row of a crop. Then it is read into scratch, and its elements are gathered. */
#include "kernels/io/raw_read.h"

#include <string.h>

#include "kernels/io/convert.h"
#include "kernels/io/gzip_read.h"
#include "kernels/io/tasks.h"
#include "kernels/pointwise/pass.h"
#include "kernels/threads.h"

/* Small enough to still be in the cache when it is gathered or converted. */
#define PIECE_BYTES (256 << 10)
/* Reading through a gap this small costs less than another system call. */
#define MAX_GAP_BYTES 8192
/* A box that has this share of its rows gets all of them, and then needs no gathering. */
#define MIN_SHARE_TO_GROW 0.75

/* Shorter runs are gathered faster by the strided copy than by a memcpy for each. */
#define MIN_RUN_BYTES 16

#define CALL_NS 500
#define COPY_NS_PER_BYTE 0.1
#define SCALE_NS_PER_ELEMENT 0.5
#define INFLATE_NS_PER_BYTE 1.5

/* Everything here counts items. An item is an element, or a voxel of several samples. */
struct pieces {
    /* The box's axes, fastest first, merged where they can be. Axis 0 has a stride of 1. */
    int ndim;
    int64_t lengths[CORELANE_MAX_DIMS], strides[CORELANE_MAX_DIMS];
    int64_t first; /* in the file */

    /* A piece has all of the axes before `cut_axis`, and up to `step` indices of that one. */
    int cut_axis;
    int64_t step, per_line, count;
    int64_t inner_items, inner_span; /* that one index of the cut axis has, and reaches over */

    /* For each thread: where a piece is read if it has gaps, and where it waits to be converted. */
    size_t gapped_bytes, staged_bytes;
};

struct raw_reading {
    struct reader *reader;
    struct pieces pieces;
    int64_t volume_items; /* in the box, for one index of stored axis 0 */
    uint8_t *memory, *scratch;
};

static int64_t item_bytes(const struct raw_layout *raw) {
    return (int64_t)corelane_dtype_size(raw->dtype) * raw->samples;
}

/* Whether the elements cannot be finished where they will lie. */
static bool is_staged(const struct raw_layout *raw) {
    return raw->is_scaled || raw->samples > 1;
}

static int64_t piece_span(const struct pieces *pieces, int64_t indices) {
    return (indices - 1) * pieces->strides[pieces->cut_axis] + pieces->inner_span;
}

static void merge_axes(struct pieces *pieces, const struct reader *reader,
                       const corelane_box *box) {
    *pieces = (struct pieces){.ndim = 1, .lengths = {1}, .strides = {1}};
    int64_t stride = 1;
    for (int axis = reader->stored.ndim - 1; axis >= 0; stride *= reader->stored.shape[axis--]) {
        int samples = axis == 0 ? reader->raw.samples : 1, last = pieces->ndim - 1;
        int64_t length = (box->end[axis] - box->begin[axis]) / samples;
        pieces->first += box->begin[axis] / samples * stride;
        if (stride == pieces->lengths[last] * pieces->strides[last]) {
            pieces->lengths[last] *= length;
        } else if (length > 1) {
            pieces->lengths[pieces->ndim] = length;
            pieces->strides[pieces->ndim++] = stride;
        }
    }
}

/* How many indices of the cut axis one read can take. */
static int64_t longest_step(const struct pieces *pieces, const struct reader *reader) {
    const struct raw_layout *raw = &reader->raw;
    int64_t length = pieces->lengths[pieces->cut_axis], stride = pieces->strides[pieces->cut_axis];
    /* ISA-L copies the first 64 KiB of each call twice, so it gets whole runs where it can. */
    if (pieces->cut_axis == 0 && reader->is_gzip && !raw->is_swapped && !is_staged(raw))
        return length;
    int64_t room = PIECE_BYTES / item_bytes(raw) - pieces->inner_span;
    if (room < 0 || (stride - pieces->inner_span) * item_bytes(raw) > MAX_GAP_BYTES)
        return 1;
    return min_i64(room / stride + 1, length);
}

static void cut_pieces(struct pieces *pieces, const struct reader *reader,
                       const corelane_box *box) {
    merge_axes(pieces, reader, box);
    pieces->inner_items = pieces->inner_span = 1;
    for (;; pieces->cut_axis++) {
        pieces->step = longest_step(pieces, reader);
        if (pieces->step < pieces->lengths[pieces->cut_axis] ||
            pieces->cut_axis == pieces->ndim - 1)
            break;
        pieces->inner_span = piece_span(pieces, pieces->step);
        pieces->inner_items *= pieces->step;
    }
    pieces->per_line = (pieces->lengths[pieces->cut_axis] + pieces->step - 1) / pieces->step;
    pieces->count = pieces->per_line;
    for (int i = pieces->cut_axis + 1; i < pieces->ndim; i++)
        pieces->count *= pieces->lengths[i];

    int64_t items = pieces->step * pieces->inner_items, span = piece_span(pieces, pieces->step);
    if (span > items)
        pieces->gapped_bytes = round_up((uint64_t)(span * item_bytes(&reader->raw)), 64);
    if (is_staged(&reader->raw))
        pieces->staged_bytes = round_up((uint64_t)(items * item_bytes(&reader->raw)), 64);
}

/* The items that the reads cover. Gzip has to unpack the gaps between them too. */
static int64_t covered_items(const struct pieces *pieces, bool is_gzip) {
    if (is_gzip) {
        int64_t span = 1;
        for (int i = 0; i < pieces->ndim; i++)
            span += (pieces->lengths[i] - 1) * pieces->strides[i];
        return span;
    }
    int64_t full = pieces->per_line - 1;
    int64_t line = full * piece_span(pieces, pieces->step) +
                   piece_span(pieces, pieces->lengths[pieces->cut_axis] - full * pieces->step);
    return line * (pieces->count / pieces->per_line);
}

static double cost_ns(const struct pieces *pieces, const struct reader *reader) {
    double items = 1, size = (double)item_bytes(&reader->raw);
    for (int i = 0; i < pieces->ndim; i++)
        items *= (double)pieces->lengths[i];
    double covered_bytes = (double)covered_items(pieces, reader->is_gzip) * size;
    return (double)pieces->count * CALL_NS +
           covered_bytes * (reader->is_gzip ? INFLATE_NS_PER_BYTE : COPY_NS_PER_BYTE) +
           (pieces->gapped_bytes > 0 ? items * size * COPY_NS_PER_BYTE : 0) +
           (pieces->staged_bytes > 0 ? items * SCALE_NS_PER_ELEMENT : 0);
}

static void grow_box(const struct reader *reader, corelane_box *box) {
    const corelane_view *stored = &reader->stored;
    int samples = reader->raw.samples, last = stored->ndim - 1;
    box->begin[0] -= box->begin[0] % samples;
    box->end[0] = (int64_t)round_up((uint64_t)box->end[0], (uint64_t)samples);
    if (reader->is_gzip || last < 1 || box->end[last - 1] - box->begin[last - 1] == 1)
        return;
    int64_t length = box->end[last] - box->begin[last];
    if ((double)length >= MIN_SHARE_TO_GROW * (double)stored->shape[last] &&
        (stored->shape[last] - length) * item_bytes(&reader->raw) <= MAX_GAP_BYTES) {
        box->begin[last] = 0;
        box->end[last] = stored->shape[last];
    }
}

struct read_plan raw_plan_read(const struct reader *reader, const corelane_box *box,
                               int thread_count) {
    struct read_plan plan = {.box = *box};
    grow_box(reader, &plan.box);
    struct pieces pieces;
    cut_pieces(&pieces, reader, &plan.box);
    bool is_parallel = !reader->is_gzip && pieces.count > 1;
    plan.scratch_bytes =
        (pieces.gapped_bytes + pieces.staged_bytes) * (size_t)(is_parallel ? thread_count : 1);
    plan.file_bytes = covered_items(&pieces, reader->is_gzip) * item_bytes(&reader->raw);
    if (reader->is_gzip) {
        double share = (double)plan.file_bytes / (double)reader->contents_bytes;
        plan.file_bytes = (int64_t)(share * (double)reader->input.size_bytes) + 1;
    }
    plan.cost_ns = cost_ns(&pieces, reader);
    return plan;
}

/* Copies `indices` of the axis, each with all of the faster axes. Returns the end of the copy. */
static uint8_t *copy_runs(const struct pieces *pieces, int axis, int64_t indices, int64_t item_size,
                          const uint8_t *from, uint8_t *to) {
    size_t run_bytes = (size_t)(pieces->lengths[0] * item_size);
    for (int64_t i = 0; i < indices; i++, from += pieces->strides[axis] * item_size)
        to = axis == 1
                 ? mempcpy(to, from, run_bytes)
                 : copy_runs(pieces, axis - 1, pieces->lengths[axis - 1], item_size, from, to);
    return to;
}

/* Copies the items of a piece that has `indices` of the cut axis, and leaves out its gaps. */
static void gather_piece(const struct raw_reading *reading, int64_t indices, void *from, void *to) {
    const struct pieces *pieces = &reading->pieces;
    const struct raw_layout *raw = &reading->reader->raw;
    if (pieces->lengths[0] * item_bytes(raw) >= MIN_RUN_BYTES) {
        copy_runs(pieces, pieces->cut_axis, indices, item_bytes(raw), from, to);
        return;
    }
    corelane_view gapped = {.data = from, .dtype = raw->dtype};
    for (int i = pieces->cut_axis; i >= 0; i--) {
        int64_t length = i == pieces->cut_axis ? indices : pieces->lengths[i];
        gapped.shape[gapped.ndim] = i == 0 ? length * raw->samples : length;
        gapped.strides[gapped.ndim++] = i == 0 ? (int64_t)corelane_dtype_size(raw->dtype)
                                               : pieces->strides[i] * item_bytes(raw);
    }
    corelane_view gapless = gapped;
    gapless.data = to;
    view_set_contiguous(&gapless);
    pass_copy(&gapped, &gapless, NULL);
}

/* Gives each sample of `count` voxels its own channel. `at` counts the box's earlier voxels. */
static void split_samples(const struct raw_reading *reading, const uint8_t *from, int64_t at,
                          int64_t count) {
    const struct raw_layout *raw = &reading->reader->raw;
    int64_t samples = raw->samples, size = (int64_t)corelane_dtype_size(raw->dtype);
    int64_t voxels = reading->volume_items;
    while (count > 0) {
        int64_t length = min_i64(count, voxels - at % voxels);
        corelane_view mixed = {.data = (void *)from,
                               .dtype = raw->dtype,
                               .ndim = 2,
                               .shape = {samples, length},
                               .strides = {size, samples * size}},
                      apart = mixed;
        apart.data = reading->memory + (at / voxels * samples * voxels + at % voxels) * size;
        memcpy(apart.strides, (int64_t[]){voxels * size, size}, 2 * sizeof *apart.strides);
        pass_copy(&mixed, &apart, NULL);
        from += length * samples * size;
        at += length;
        count -= length;
    }
}

static corelane_status read_piece(void *context, int64_t index, int thread, corelane_error *err) {
    const struct raw_reading *reading = context;
    const struct pieces *pieces = &reading->pieces;
    struct reader *reader = reading->reader;
    const struct raw_layout *raw = &reader->raw;

    int64_t line = index / pieces->per_line, skipped = index % pieces->per_line * pieces->step;
    int64_t line_length = pieces->lengths[pieces->cut_axis];
    int64_t indices = min_i64(pieces->step, line_length - skipped);
    int64_t at = (line * line_length + skipped) * pieces->inner_items;
    int64_t start = pieces->first + skipped * pieces->strides[pieces->cut_axis];
    for (int i = pieces->cut_axis + 1; i < pieces->ndim; line /= pieces->lengths[i++])
        start += line % pieces->lengths[i] * pieces->strides[i];

    size_t own_scratch = (pieces->gapped_bytes + pieces->staged_bytes) * (size_t)thread;
    uint8_t *place = reading->memory + at * corelane_dtype_size(reader->stored.dtype);
    uint8_t *gapless = pieces->staged_bytes ? reading->scratch + own_scratch : place;
    uint8_t *as_read =
        pieces->gapped_bytes ? reading->scratch + own_scratch + pieces->staged_bytes : gapless;
    TRY(reader_read_contents(reader, raw->offset_bytes + start * item_bytes(raw), as_read,
                             (size_t)(piece_span(pieces, indices) * item_bytes(raw)), err));
    if (pieces->gapped_bytes)
        gather_piece(reading, indices, as_read, gapless);

    int64_t count = indices * pieces->inner_items;
    if (raw->is_swapped)
        convert_swap(gapless, corelane_dtype_size(raw->dtype), count * raw->samples);
    if (raw->zeroes_non_finite)
        convert_zero_non_finite(raw->dtype, gapless, count);
    if (raw->is_scaled)
        convert_scale(raw->dtype, gapless, reader->stored.dtype, place, count, raw->slope,
                      raw->intercept);
    if (raw->samples > 1)
        split_samples(reading, gapless, at, count);
    if (raw->dtype == CORELANE_BOOL)
        convert_to_bool(place, count);
    return CORELANE_OK;
}

corelane_status raw_read_box(struct reader *reader, const corelane_box *box, void *memory,
                             void *scratch, corelane_threads *threads, corelane_error *err) {
    struct raw_reading reading = {
        .reader = reader, .volume_items = 1, .memory = memory, .scratch = scratch};
    for (int axis = 1; axis < reader->stored.ndim; axis++)
        reading.volume_items *= box->end[axis] - box->begin[axis];
    cut_pieces(&reading.pieces, reader, box);
    threads = reader->is_gzip ? NULL : threads_for_cost(threads, cost_ns(&reading.pieces, reader));
    return tasks_run(threads, reading.pieces.count, read_piece, &reading, err);
}

corelane_status raw_open(struct reader *reader, corelane_error *err) {
    int64_t size = reader->input.size_bytes;
    int64_t needed = reader->raw.offset_bytes + corelane_view_count(&reader->stored) *
                                                    (int64_t)corelane_dtype_size(reader->raw.dtype);
    if (reader->is_gzip && needed / DEFLATE_MAX_RATIO > size)
        return fail(err, CORELANE_FORMAT,
                    "the header claims %s of data, more than %s of gzip can hold",
                    bytes_text((uint64_t)needed).text, bytes_text((uint64_t)size).text);
    if (!reader->is_gzip && needed > size)
        return fail(err, CORELANE_FORMAT,
                    "the file is truncated: its header claims %" PRId64
                    " bytes but it has %" PRId64,
                    needed, size);
    reader->contents_bytes = needed;
    reader->has_surplus = !reader->is_gzip && size > needed + MAX_TRAILING_BYTES;
    reader_warn_of_surplus(reader);
    /* Such channels do not follow each other in the file, so there is no order to read them in. */
    reader->is_read_whole = reader->is_gzip && reader->raw.samples > 1;
    return CORELANE_OK;
}

/* A task is one tile or strip of one layer: the channels of one slice that are stored together. */
#include "kernels/io/tiff/blocks.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/io/convert.h"
#include "kernels/io/tasks.h"
#include "kernels/pointwise/pass.h"
#include "kernels/threads.h"

/* Rows that are not compressed are read in bands that stay in the cache, or else one by one if
 * the box leaves out more than this of each. */
#define BAND_BYTES (256 << 10)
#define MAX_ROW_GAP_BYTES 8192

#define BLOCK_NS 1000
#define DIRECTORY_NS 10000
#define PLAIN_NS_PER_BYTE 0.2
#define DECODE_NS_PER_BYTE 3
#define CONVERT_NS_PER_ELEMENT 4

enum { AT_LAYER, AT_SLICE, AT_ROW, AT_COLUMN, AT_COUNT };

/* A box with its axes in that order, and the blocks that it touches. */
struct block_range {
    int64_t begin[AT_COUNT], end[AT_COUNT]; /* in channels, slices and pixels */
    int64_t sizes[AT_COUNT];                /* of a block */
    int64_t first[AT_COUNT], counts[AT_COUNT], count;
};

struct block_reading {
    struct reader *reader;
    struct block_range range;
    uint8_t *memory, *scratch;
    int64_t strides[AT_COUNT]; /* of the memory */
};

/* The part of the box that one block holds. */
struct block_part {
    int64_t begin[AT_COUNT], end[AT_COUNT], corner[AT_COUNT];
    uint32_t number; /* among its page's blocks */
    const struct plane_place *plane;
    uint16_t *map[3];
    uint8_t *scratch;
};

corelane_status tiff_stack_make_room(struct tiff_stack *stack, int thread_count,
                                     corelane_error *err) {
    if (thread_count <= stack->handle_count)
        return CORELANE_OK;
    struct tiff_handle **handles =
        realloc(stack->handles, (size_t)thread_count * sizeof(struct tiff_handle *));
    if (!handles)
        return fail_memory(err);
    for (stack->handles = handles; stack->handle_count < thread_count;)
        handles[stack->handle_count++] = NULL;
    return CORELANE_OK;
}

corelane_status tiff_stack_handle(struct reader *reader, int thread, struct tiff_handle **handle,
                                  corelane_error *err) {
    struct tiff_handle **kept = &((struct tiff_stack *)reader->state)->handles[thread];
    if (!*kept && !(*kept = calloc(1, sizeof **kept)))
        return fail_memory(err);
    *handle = *kept;
    (*handle)->input = &reader->input;
    /* No mapping, strips as they are stored, and their offsets only as they are needed. */
    return (*handle)->tiff ? CORELANE_OK : tiff_handle_open(*handle, "rmcO", err);
}

void tiff_close(struct reader *reader) {
    struct tiff_stack *stack = reader->state;
    if (!stack)
        return;
    for (int i = 0; i < stack->handle_count; i++) {
        if (stack->handles[i])
            tiff_handle_close(stack->handles[i]);
        free(stack->handles[i]);
    }
    free(stack->handles);
    free(stack->planes);
    free(stack);
}

/* ---- Planning ---- */

static struct block_range find_blocks(const struct tiff_stack *stack, const corelane_box *box) {
    const int axes[AT_COUNT] = {stack->channel_axis, stack->z_axis, stack->y_axis, stack->x_axis};
    struct block_range range = {.sizes = {page_block_channels(&stack->page, stack->colour), 1,
                                          stack->page.block_height, stack->page.block_width},
                                .count = 1};
    for (int i = 0; i < AT_COUNT; i++) {
        range.begin[i] = axes[i] < 0 ? 0 : box->begin[axes[i]];
        range.end[i] = axes[i] < 0 ? 1 : box->end[axes[i]];
        range.first[i] = range.begin[i] / range.sizes[i];
        range.counts[i] = (range.end[i] - 1) / range.sizes[i] + 1 - range.first[i];
        range.count *= range.counts[i];
    }
    return range;
}

static int64_t pixel_bytes(const struct page_layout *page) {
    return page_block_samples(page) * page->bits / 8;
}

static bool reads_parts_of_rows(const struct page_layout *page, int64_t columns) {
    return page->is_plain && page->bits % 8 == 0 &&
           (page->block_width - columns) * pixel_bytes(page) > MAX_ROW_GAP_BYTES;
}

static int64_t band_rows(const struct page_layout *page) {
    int64_t rows = page->is_plain ? max_i64(BAND_BYTES / page_row_bytes(page), 1) : INT64_MAX;
    return min_i64(rows, page->block_height);
}

static size_t band_bytes(const struct page_layout *page) {
    return round_up((uint64_t)(band_rows(page) * page_row_bytes(page)), 64);
}

/* A band, and then a converted row. */
static size_t thread_scratch_bytes(const struct tiff_stack *stack) {
    const struct page_layout *page = &stack->page;
    int64_t converted = page_needs_converting(page, stack->colour)
                            ? page->block_width * page_block_channels(page, stack->colour)
                            : 0;
    return band_bytes(page) + round_up((uint64_t)converted * sizeof(uint32_t), 64);
}

struct read_plan tiff_plan_read(const struct reader *reader, const corelane_box *box,
                                int thread_count) {
    const struct tiff_stack *stack = reader->state;
    const struct page_layout *page = &stack->page;
    struct block_range range = find_blocks(stack, box);
    int64_t rows = range.end[AT_ROW] - range.begin[AT_ROW];
    int64_t columns = range.end[AT_COLUMN] - range.begin[AT_COLUMN];
    double layers = (double)range.counts[AT_LAYER] * (double)range.counts[AT_SLICE];
    double row_bytes = reads_parts_of_rows(page, columns)
                           ? (double)(columns * pixel_bytes(page))
                           : (double)range.counts[AT_COLUMN] * (double)page_row_bytes(page);
    double bytes =
        layers * row_bytes *
        (page->is_plain ? (double)rows : (double)range.counts[AT_ROW] * page->block_height);
    double share =
        page->is_plain ? 1 : (double)reader->input.size_bytes / (double)view_bytes(&reader->stored);
    double cost_ns = (double)range.count * BLOCK_NS + layers * DIRECTORY_NS +
                     bytes * (page->is_plain ? PLAIN_NS_PER_BYTE : DECODE_NS_PER_BYTE);
    if (page_needs_converting(page, stack->colour))
        cost_ns += (double)box_count(box, reader->stored.ndim) * CONVERT_NS_PER_ELEMENT;
    return (struct read_plan){
        *box, thread_scratch_bytes(stack) * (size_t)(range.count > 1 ? thread_count : 1),
        bytes * share < (double)reader->input.size_bytes ? (int64_t)(bytes * share)
                                                         : reader->input.size_bytes,
        cost_ns};
}

/* ---- Reading ---- */

static struct block_part find_part(const struct block_reading *reading, int64_t index) {
    const struct tiff_stack *stack = reading->reader->state;
    const struct page_layout *page = &stack->page;
    const struct block_range *range = &reading->range;
    struct block_part part = {0};
    int64_t at[AT_COUNT];
    for (int i = AT_COUNT - 1; i >= 0; index /= range->counts[i--]) {
        at[i] = range->first[i] + index % range->counts[i];
        part.corner[i] = at[i] * range->sizes[i];
        part.begin[i] = max_i64(part.corner[i], range->begin[i]);
        part.end[i] = min_i64(part.corner[i] + range->sizes[i], range->end[i]);
    }
    int64_t layers = page->is_planar ? page->samples : 1;
    int64_t down = (page->height - 1) / page->block_height + 1;
    int64_t across = (page->width - 1) / page->block_width + 1;
    part.number = (uint32_t)((at[AT_LAYER] % layers * down + at[AT_ROW]) * across + at[AT_COLUMN]);
    part.plane = &stack->planes[at[AT_LAYER] / layers * stack->slices + at[AT_SLICE]];
    return part;
}

/* Copies `count` rows from the part's row `y` on. `from` is the first pixel of the first that the
 * part has, with all of the block's channels. */
static void copy_rows(const struct block_reading *reading, const struct block_part *part, int64_t y,
                      int64_t count, corelane_dtype dtype, const void *from, int64_t row_bytes) {
    const struct block_range *range = &reading->range;
    int64_t size = (int64_t)corelane_dtype_size(dtype);
    corelane_view in = {
        .data = (char *)from + (part->begin[AT_LAYER] - part->corner[AT_LAYER]) * size,
        .dtype = dtype,
        .ndim = 3,
        .shape = {count, part->end[AT_COLUMN] - part->begin[AT_COLUMN],
                  part->end[AT_LAYER] - part->begin[AT_LAYER]},
        .strides = {row_bytes, range->sizes[AT_LAYER] * size, size},
    };
    corelane_view out = in;
    int64_t offset = 0;
    for (int i = 0; i < AT_COUNT; i++)
        offset += ((i == AT_ROW ? y : part->begin[i]) - range->begin[i]) * reading->strides[i];
    out.data = reading->memory + offset;
    out.dtype = reading->reader->stored.dtype;
    out.strides[0] = reading->strides[AT_ROW];
    out.strides[1] = reading->strides[AT_COLUMN];
    out.strides[2] = reading->strides[AT_LAYER];
    pass_copy(&in, &out, NULL);
}

/* The same from whole rows of the block, as it stores them. */
static void place_rows(const struct block_reading *reading, const struct block_part *part,
                       int64_t y, int64_t count, const uint8_t *rows) {
    const struct tiff_stack *stack = reading->reader->state;
    const struct page_layout *page = &stack->page;
    int64_t skipped = part->begin[AT_COLUMN] - part->corner[AT_COLUMN];
    if (!page_needs_converting(page, stack->colour)) {
        copy_rows(reading, part, y, count, stack->sample_dtype, rows + skipped * pixel_bytes(page),
                  page_row_bytes(page));
        return;
    }
    uint32_t *converted = (uint32_t *)(part->scratch + band_bytes(page));
    for (int64_t i = 0; i < count; i++) {
        page_convert_row(page, stack->colour, part->map, rows + i * page_row_bytes(page), skipped,
                         part->end[AT_COLUMN] - part->begin[AT_COLUMN], converted);
        copy_rows(reading, part, y + i, 1, CORELANE_UINT32, converted, 0);
    }
}

/* An `offset` of 0 is a tile that the file leaves out, which is all zeros. */
static corelane_status read_plain(const struct block_reading *reading,
                                  const struct block_part *part, int64_t offset, bool is_swapped,
                                  corelane_error *err) {
    const struct page_layout *page = &((struct tiff_stack *)reading->reader->state)->page;
    int64_t row_bytes = page_row_bytes(page), skipped_bytes = 0;
    int64_t columns = part->end[AT_COLUMN] - part->begin[AT_COLUMN];
    bool is_partial = reads_parts_of_rows(page, columns);
    if (is_partial)
        skipped_bytes = (part->begin[AT_COLUMN] - part->corner[AT_COLUMN]) * pixel_bytes(page);
    for (int64_t y = part->begin[AT_ROW], count; y < part->end[AT_ROW]; y += count) {
        count = is_partial ? 1 : min_i64(band_rows(page), part->end[AT_ROW] - y);
        int64_t bytes = is_partial ? columns * pixel_bytes(page) : count * row_bytes;
        uint8_t *to = part->scratch + skipped_bytes;
        if (offset == 0)
            memset(to, 0, (size_t)bytes);
        else
            TRY(input_read(&reading->reader->input,
                           offset + (y - part->corner[AT_ROW]) * row_bytes + skipped_bytes, to,
                           (size_t)bytes, err));
        if (is_swapped && page->bits % 16 == 0)
            convert_swap(to, page->bits / 8, bytes / (page->bits / 8));
        place_rows(reading, part, y, count, part->scratch);
    }
    return CORELANE_OK;
}

static corelane_status go_to_page(struct tiff_handle *handle, const struct tiff_stack *stack,
                                  struct block_part *part, corelane_error *err) {
    TIFF *tiff = handle->tiff;
    if (TIFFCurrentDirOffset(tiff) != part->plane->directory_offset) {
        corelane_status status =
            tiff_check(handle, TIFFSetSubDirectory(tiff, part->plane->directory_offset), err);
        if (status != CORELANE_OK) {
            tiff_handle_close(handle);
            return status;
        }
    }
    struct page_layout page = page_read_layout(tiff);
    if (memcmp(&page, &stack->page, sizeof page) != 0)
        return fail(err, CORELANE_IO, "the file changed while it was being read");
    if (stack->colour == COLOUR_FROM_PALETTE &&
        !TIFFGetField(tiff, TIFFTAG_COLORMAP, &part->map[0], &part->map[1], &part->map[2]))
        return fail(err, CORELANE_FORMAT, "the page has no palette");
    return CORELANE_OK;
}

static corelane_status read_block(void *context, int64_t index, int thread, corelane_error *err) {
    const struct block_reading *reading = context;
    const struct tiff_stack *stack = reading->reader->state;
    const struct page_layout *page = &stack->page;
    struct block_part part = find_part(reading, index);
    part.scratch = reading->scratch + (size_t)thread * thread_scratch_bytes(stack);
    struct tiff_handle *handle;
    TRY(tiff_stack_handle(reading->reader, thread, &handle, err));
    TRY(go_to_page(handle, stack, &part, err));

    int failures[2];
    uint64_t offset = TIFFGetStrileOffsetWithErr(handle->tiff, part.number, &failures[0]);
    uint64_t held = TIFFGetStrileByteCountWithErr(handle->tiff, part.number, &failures[1]);
    TRY(tiff_check(handle, !failures[0] && !failures[1], err));
    if (page->is_tiled && offset == 0 && held == 0)
        return read_plain(reading, &part, 0, false, err);
    uint64_t file_bytes = (uint64_t)reading->reader->input.size_bytes;
    int64_t rows = page->is_tiled ? page->block_height
                                  : min_i64(page->block_height, page->height - part.corner[AT_ROW]);
    int64_t bytes = rows * page_row_bytes(page);
    if (offset == 0 || offset > file_bytes ||
        (page->is_plain ? held < (uint64_t)bytes : held > file_bytes - offset))
        return fail(err, CORELANE_FORMAT, "the file is truncated: it lacks %s %u of a page",
                    page->is_tiled ? "tile" : "strip", part.number);
    if (page->is_plain)
        return read_plain(reading, &part, (int64_t)offset + part.plane->shift_bytes,
                          TIFFIsByteSwapped(handle->tiff), err);
    tmsize_t done = (page->is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(
        handle->tiff, part.number, part.scratch, bytes);
    TRY(tiff_check(handle, done == bytes && handle->error.status == CORELANE_OK, err));
    int64_t y = part.begin[AT_ROW];
    place_rows(reading, &part, y, part.end[AT_ROW] - y,
               part.scratch + (y - part.corner[AT_ROW]) * page_row_bytes(page));
    return CORELANE_OK;
}

corelane_status tiff_read_box(struct reader *reader, const corelane_box *box, void *memory,
                              void *scratch, corelane_threads *threads, corelane_error *err) {
    struct tiff_stack *stack = reader->state;
    corelane_view view = reader->stored;
    for (int i = 0; i < view.ndim; i++)
        view.shape[i] = box->end[i] - box->begin[i];
    view_set_contiguous(&view);
    struct block_reading reading = {reader,
                                    find_blocks(stack, box),
                                    memory,
                                    scratch,
                                    {view.strides[stack->channel_axis],
                                     stack->z_axis < 0 ? 0 : view.strides[stack->z_axis],
                                     view.strides[stack->y_axis], view.strides[stack->x_axis]}};
    threads = reading.range.count > 1
                  ? threads_for_cost(threads, tiff_plan_read(reader, box, 1).cost_ns)
                  : NULL;
    TRY(tiff_stack_make_room(stack, corelane_threads_count(threads), err));
    return tasks_run(threads, reading.range.count, read_block, &reading, err);
}

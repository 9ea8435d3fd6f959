/* One page of a TIFF: how its pixels are stored, and what they become. */
#pragma once

#include "kernels/io/tiff/handle.h"
#include "proto/view.h"

/* The pages of one tensor have equal ones. It has no padding. A block is a tile or a strip. */
struct page_layout {
    uint32_t width, height, block_width, block_height;
    uint16_t samples, bits, sample_format, photometric;
    uint16_t is_planar, is_tiled;
    uint16_t is_plain; /* its bytes are the pixels, so any of its rows can be read alone */
    uint16_t unused;
};

enum page_colour {
    COLOUR_AS_STORED,
    COLOUR_INVERTED, /* white is zero */
    COLOUR_FROM_PALETTE,
    COLOUR_FROM_INKS,
};

/* Of the handle's current directory. */
struct page_layout page_read_layout(TIFF *tiff);

/* Refuses what we cannot decode, and blocks that the file is too small for. */
corelane_status page_check(TIFF *tiff, const struct page_layout *page, int64_t file_bytes,
                           corelane_dtype *dtype, corelane_error *err);

/* What shows the page as a picture. */
enum page_colour page_colour(const struct page_layout *page);

/* The samples that one block has for each pixel, and the channels that they become. */
int64_t page_block_samples(const struct page_layout *page);
int64_t page_block_channels(const struct page_layout *page, enum page_colour colour);

int64_t page_row_bytes(const struct page_layout *page);

/* Whether a block's rows must go through page_convert_row. */
bool page_needs_converting(const struct page_layout *page, enum page_colour colour);

/* Turns `count` pixels of a block's row, from `first` on, into interleaved uint32 channels. `map`
 * is the page's palette, if it has one. */
void page_convert_row(const struct page_layout *page, enum page_colour colour,
                      uint16_t *const map[3], const uint8_t *row, int64_t first, int64_t count,
                      uint32_t *to);

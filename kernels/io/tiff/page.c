#include "kernels/io/tiff/page.h"

#include <string.h>

#define MAX_BLOCK_BYTES ((int64_t)2 << 30)
/* Zstandard shrinks zeros by half of this. Only a blank fax can do better. */
#define MAX_COMPRESSION_RATIO 65536
/* MetaMorph's UIC2, which has an entry for each plane. */
#define TAG_METAMORPH_PLANES 33629

static uint16_t short_field(TIFF *tiff, uint32_t tag, uint16_t fallback) {
    TIFFGetField(tiff, tag, &fallback);
    return fallback;
}

static uint32_t long_field(TIFF *tiff, uint32_t tag, uint32_t fallback) {
    TIFFGetField(tiff, tag, &fallback);
    return fallback;
}

struct page_layout page_read_layout(TIFF *tiff) {
    uint16_t compression = short_field(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    struct page_layout page = {
        .width = long_field(tiff, TIFFTAG_IMAGEWIDTH, 0),
        .height = long_field(tiff, TIFFTAG_IMAGELENGTH, 0),
        .samples = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL, 1),
        .bits = short_field(tiff, TIFFTAG_BITSPERSAMPLE, 1),
        .sample_format = short_field(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT),
        .photometric = short_field(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK),
        .is_tiled = TIFFIsTiled(tiff) != 0,
        .is_plain = compression == COMPRESSION_NONE &&
                    short_field(tiff, TIFFTAG_FILLORDER, FILLORDER_MSB2LSB) == FILLORDER_MSB2LSB,
    };
    page.is_planar =
        page.samples > 1 && short_field(tiff, TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE;
    page.block_width = page.is_tiled ? long_field(tiff, TIFFTAG_TILEWIDTH, 0) : page.width;
    page.block_height =
        page.is_tiled
            ? long_field(tiff, TIFFTAG_TILELENGTH, 0)
            : (uint32_t)min_i64(long_field(tiff, TIFFTAG_ROWSPERSTRIP, UINT32_MAX), page.height);
    if (page.sample_format == SAMPLEFORMAT_VOID)
        page.sample_format = SAMPLEFORMAT_UINT;
    if (page.photometric == PHOTOMETRIC_YCBCR && compression == COMPRESSION_JPEG &&
        !page.is_planar && TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB))
        page.photometric = PHOTOMETRIC_RGB;
    return page;
}

/* 0 if there is none. Other numbers of bits are unpacked to the next type that holds them. */
static corelane_dtype find_dtype(const struct page_layout *page) {
    static const corelane_dtype dtypes[][4] = {
        [SAMPLEFORMAT_UINT] = {CORELANE_UINT8, CORELANE_UINT16, CORELANE_UINT32, CORELANE_UINT64},
        [SAMPLEFORMAT_INT] = {CORELANE_INT8, CORELANE_INT16, CORELANE_INT32, CORELANE_INT64},
        [SAMPLEFORMAT_IEEEFP] = {0, CORELANE_FLOAT16, CORELANE_FLOAT32, CORELANE_FLOAT64},
    };
    for (int i = 0; i < 4 && page->sample_format < COUNT_OF(dtypes); i++)
        if (page->bits == 8 << i ||
            (page->sample_format == SAMPLEFORMAT_UINT && page->bits < 8 << i && i < 2))
            return dtypes[page->sample_format][i];
    return 0;
}

static corelane_status check_colours(const struct page_layout *page, corelane_dtype dtype,
                                     corelane_error *err) {
    switch (page->photometric) {
    case PHOTOMETRIC_MINISWHITE:
    case PHOTOMETRIC_MINISBLACK:
    case PHOTOMETRIC_RGB:
    case PHOTOMETRIC_MASK:
    case PHOTOMETRIC_SEPARATED:
        return CORELANE_OK;
    case PHOTOMETRIC_PALETTE:
        if (page->samples == 1 && (dtype == CORELANE_UINT8 || dtype == CORELANE_UINT16))
            return CORELANE_OK;
        return fail(err, CORELANE_FORMAT, "a palette needs one unsigned sample of up to 16 bits");
    case PHOTOMETRIC_YCBCR:
        return fail(err, CORELANE_FORMAT, "YCbCr is supported only in interleaved JPEG data");
    default:
        return fail(err, CORELANE_FORMAT,
                    "the photometric interpretation %u (Lab, LogLuv or a camera's raw data) is not "
                    "supported",
                    page->photometric);
    }
}

corelane_status page_check(TIFF *tiff, const struct page_layout *page, int64_t file_bytes,
                           corelane_dtype *dtype, corelane_error *err) {
    uint16_t compression = short_field(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    if (!TIFFIsCODECConfigured(compression) || compression == COMPRESSION_OJPEG)
        return fail(err, CORELANE_FORMAT, "the TIFF compression %u is not supported", compression);
    if (long_field(tiff, TIFFTAG_IMAGEDEPTH, 1) != 1)
        return fail(err, CORELANE_FORMAT, "pages that are volumes (ImageDepth) are not supported");
    uint32_t planes = 0;
    if (TIFFGetField(tiff, TAG_METAMORPH_PLANES, &planes, &(void *){NULL}) && planes > 1)
        return fail(err, CORELANE_FORMAT,
                    "MetaMorph's stacks (STK) are not supported; convert it with bfconvert");
    if (page->bits == 0 || !(*dtype = find_dtype(page)))
        return fail(err, CORELANE_FORMAT, "%s samples of %u bits are not supported",
                    page->sample_format > SAMPLEFORMAT_VOID      ? "complex"
                    : page->sample_format == SAMPLEFORMAT_IEEEFP ? "float"
                                                                 : "integer",
                    page->bits);
    TRY(check_colours(page, *dtype, err));
    if (!page->width || !page->height || !page->block_width || !page->block_height ||
        !page->samples)
        return fail(err, CORELANE_FORMAT, "the page has no pixels");
    double block_bytes = (double)page_row_bytes(page) * page->block_height;
    double blocks = page->is_tiled ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    /* Tiles may be left out, but strips may not. */
    double held_bytes = page->is_tiled ? block_bytes : (double)page_row_bytes(page) * page->height;
    if (blocks > (double)file_bytes ||
        held_bytes > (double)file_bytes * (page->is_plain ? 1 : MAX_COMPRESSION_RATIO))
        return fail(err, CORELANE_FORMAT,
                    "the header claims %u x %u pixels, more than %s of TIFF can hold", page->width,
                    page->height, bytes_text((uint64_t)file_bytes).text);
    if ((page->is_plain ? (double)page_row_bytes(page) : block_bytes) > (double)MAX_BLOCK_BYTES)
        return fail(err, CORELANE_FORMAT, "one tile or strip is over the limit of %s",
                    bytes_text(MAX_BLOCK_BYTES).text);
    return CORELANE_OK;
}

enum page_colour page_colour(const struct page_layout *page) {
    bool is_unsigned = page->sample_format == SAMPLEFORMAT_UINT && page->bits <= 16;
    if (page->photometric == PHOTOMETRIC_PALETTE)
        return COLOUR_FROM_PALETTE;
    if (page->photometric == PHOTOMETRIC_MINISWHITE && is_unsigned && page->samples == 1)
        return COLOUR_INVERTED;
    if (page->photometric == PHOTOMETRIC_SEPARATED && is_unsigned && page_block_samples(page) == 4)
        return COLOUR_FROM_INKS;
    return COLOUR_AS_STORED;
}

int64_t page_block_samples(const struct page_layout *page) {
    return page->is_planar ? 1 : page->samples;
}

int64_t page_block_channels(const struct page_layout *page, enum page_colour colour) {
    return colour == COLOUR_FROM_PALETTE || colour == COLOUR_FROM_INKS ? 3
                                                                       : page_block_samples(page);
}

int64_t page_row_bytes(const struct page_layout *page) {
    return (page->block_width * page_block_samples(page) * page->bits + 7) / 8;
}

bool page_needs_converting(const struct page_layout *page, enum page_colour colour) {
    return page->bits % 8 != 0 || colour != COLOUR_AS_STORED;
}

/* Of up to 16 bits. Packed samples have their highest bit first, whatever the byte order. */
static uint32_t sample_at(const uint8_t *row, int64_t index, int bits) {
    if (bits == 16)
        return ((const uint16_t *)row)[index];
    int64_t end = (index + 1) * bits;
    uint32_t word = 0;
    for (int64_t byte = index * bits / 8; byte * 8 < end; byte++)
        word = word << 8 | row[byte];
    return word >> (-end & 7) & ((1U << bits) - 1);
}

void page_convert_row(const struct page_layout *page, enum page_colour colour,
                      uint16_t *const map[3], const uint8_t *row, int64_t first, int64_t count,
                      uint32_t *to) {
    int64_t samples = page_block_samples(page), channels = page_block_channels(page, colour);
    uint32_t most = (1U << page->bits) - 1;
    for (int64_t at = first * samples; at < (first + count) * samples; at += samples) {
        for (int64_t channel = 0; channel < channels; channel++) {
            uint32_t value = sample_at(row, at + channel % samples, page->bits);
            if (colour == COLOUR_FROM_PALETTE)
                value = map[channel][value] >> 8;
            else if (colour == COLOUR_INVERTED)
                value = most - value;
            else if (colour == COLOUR_FROM_INKS)
                value = ((most - value) * (most - sample_at(row, at + 3, page->bits)) + most / 2) /
                        most;
            *to++ = value;
        }
    }
}

/* Writes pages of strips. Rows are gathered into a wave of strips, which the threads compress and
 * libtiff then places. The description is OME's for a name in .ome.tif, and else ImageJ's. */
#include "kernels/io/tiff/write.h"

#include <math.h>
#include <string.h>

#include "kernels/io/gzip_write.h"
#include "kernels/io/picture.h"
#include "kernels/io/placement.h"
#include "kernels/io/text_header.h"
#include "kernels/io/tiff/description.h"
#include "kernels/io/tiff/handle.h"
#include "kernels/io/units.h"

/* Small enough for a crop to unpack little that it does not need. */
#define STRIP_BYTES (64 << 10)
#define STRIPS_PER_THREAD 8
#define MAX_ROW_BYTES (1 << 30)
/* With this much, the offsets might not fit in 32 bits. */
#define BIG_TIFF_BYTES 4e9
#define DIRECTORY_BYTES 512

struct page_plan {
    int64_t width, height, samples;
    int64_t channels, slices; /* in pages, with the channels varying faster */
    bool is_volume;
    int64_t strip_rows, strips_per_page, wave_strips;
    size_t strip_bytes, packed_bytes; /* of room for each strip of a wave */
};

struct tiff_writing {
    _Alignas(64) struct tiff_handle handle;
    struct page_plan plan;
    bool is_float_image;
    int64_t written_strips, waiting_strips;
    int64_t next_strip_offset; /* or 0 for the end of the file */
    size_t filled_bytes;       /* of the strip after those that wait */
    uint8_t *strips, *compressors;
};

/* Precedes each strip's rows, which precede its compressed bytes. */
struct strip_head {
    _Alignas(64) size_t bytes, packed_bytes;
};

static struct page_plan plan_pages(const struct file_writer *writer) {
    const corelane_view *view = &writer->view;
    bool is_volume = view->ndim == 4;
    int64_t channels = view->ndim > 2 ? view->shape[0] : 1;
    bool is_colour = !is_volume && !view->is_label && (channels == 3 || channels == 4) &&
                     (view->dtype == CORELANE_UINT8 || view->dtype == CORELANE_UINT16);
    struct page_plan plan = {view->shape[is_volume ? 1 : view->ndim - 1],
                             view->shape[view->ndim - 2],
                             is_colour ? channels : 1,
                             is_colour ? 1 : channels,
                             is_volume ? view->shape[3] : 1,
                             is_volume};
    int64_t row_bytes =
        plan.width * plan.samples * (int64_t)corelane_dtype_size(writer->info.dtype);
    plan.strip_rows = min_i64(max_i64(STRIP_BYTES / row_bytes, 1), plan.height);
    plan.strips_per_page = (plan.height - 1) / plan.strip_rows + 1;
    plan.wave_strips = min_i64((int64_t)writer->thread_count * STRIPS_PER_THREAD,
                               plan.strips_per_page * plan.channels * plan.slices);
    plan.strip_bytes = round_up((uint64_t)(plan.strip_rows * row_bytes), 64);
    plan.packed_bytes = writer->compresses ? round_up(zlib_packed_room(plan.strip_bytes), 64) : 0;
    return plan;
}

static size_t strip_room(const struct page_plan *plan) {
    return sizeof(struct strip_head) + plan->strip_bytes + plan->packed_bytes;
}

/* ---- The description ---- */

static bool is_ome(const struct file_writer *writer) {
    return path_has_suffix(writer->path, ".ome.tif") || path_has_suffix(writer->path, ".ome.tiff");
}

static bool is_in_microns(const struct file_writer *writer) {
    return writer->header.millimetres > 0 && writer->header.millimetres < 1;
}

/* In RAS, with the axes that the file has, in microns or millimetres. */
static corelane_status find_placement(const struct file_writer *writer, struct placement *placement,
                                      corelane_error *err) {
    struct placement lps;
    corelane_view volume = writer->view;
    volume.ndim = 4;
    TRY(placement_of_view(&volume, &lps, err));
    double scale = writer->header.millimetres > 0 ? writer->header.millimetres : 1;
    scale /= is_in_microns(writer) ? unit_millimetres("um") : 1;
    *placement = (struct placement){WORLD_RAS, 3};
    for (int i = 0; i < 3; i++) {
        double factor = i < 2 ? -scale : scale;
        for (int axis = 0; axis < 3; axis++)
            placement->steps[axis < 2 && writer->view.ndim < 4 ? 1 - axis : axis][i] =
                lps.steps[axis][i] * factor;
        placement->origin[i] = lps.origin[i] * factor;
    }
    return CORELANE_OK;
}

static void add_own_keys(struct preamble *text, const struct page_plan *plan,
                         const struct placement *placement) {
    if (plan->is_volume)
        text_add(text, KEY_VOLUME "\n");
    for (int i = 0; placement && i < 12; i++)
        text_add(text, "%s%s%s", i == 0 ? KEY_AFFINE : "",
                 number_text((i % 4 < 3 ? placement->steps[i % 4] : placement->origin)[i / 4]).text,
                 i < 11 ? " " : "\n");
}

static void describe_for_imagej(struct file_writer *writer, const struct page_plan *plan,
                                const struct placement *placement) {
    struct preamble *text = &writer->preamble;
    if (!placement && !plan->is_volume && plan->channels == 1)
        return;
    text_add(text, "ImageJ=1.11a\nimages=%" PRId64 "\nchannels=%" PRId64 "\nslices=%" PRId64 "\n",
             plan->channels * plan->slices, plan->channels, plan->slices);
    if (plan->channels > 1)
        text_add(text, "hyperstack=true\nmode=grayscale\n");
    if (placement)
        text_add(text, "unit=%s\nspacing=%s\n", is_in_microns(writer) ? "micron" : "mm",
                 number_text(placement_step_length(placement, 2)).text);
    add_own_keys(text, plan, placement);
}

static void describe_for_ome(struct file_writer *writer, const struct page_plan *plan,
                             const struct placement *placement) {
    struct preamble *text = &writer->preamble;
    corelane_dtype dtype = writer->info.dtype;
    text_add(text, "<?xml version=\"1.0\" encoding=\"UTF-8\"?><OME "
                   "xmlns=\"http://www.openmicroscopy.org/Schemas/OME/2016-06\">"
                   "<Image ID=\"Image:0\"><Description>");
    add_own_keys(text, plan, placement);
    text_add(text,
             "</Description><Pixels ID=\"Pixels:0\" DimensionOrder=\"XYCZT\" Type=\"%s\" "
             "SizeX=\"%" PRId64 "\" SizeY=\"%" PRId64 "\" SizeZ=\"%" PRId64 "\" SizeC=\"%" PRId64
             "\" SizeT=\"1\"",
             dtype == CORELANE_FLOAT32   ? "float"
             : dtype == CORELANE_FLOAT64 ? "double"
                                         : corelane_dtype_name(dtype),
             plan->width, plan->height, plan->slices, plan->channels * plan->samples);
    for (int axis = 0; placement && axis < 3; axis++)
        text_add(text, " PhysicalSize%c=\"%s\" PhysicalSize%cUnit=\"%sm\"", "XYZ"[axis],
                 number_text(placement_step_length(placement, axis)).text, "XYZ"[axis],
                 is_in_microns(writer) ? "&#181;" : "m");
    if (plan->samples > 1)
        text_add(text,
                 " Interleaved=\"true\"><Channel ID=\"Channel:0:0\" SamplesPerPixel=\"%" PRId64
                 "\"/",
                 plan->samples);
    text_add(text, "><TiffData IFD=\"0\" PlaneCount=\"%" PRId64 "\"/></Pixels></Image></OME>",
             plan->channels * plan->slices);
}

static bool has_affine(const struct file_writer *writer) {
    return writer->view.has_affine && writer->view.ndim > 2;
}

static corelane_status plan(struct file_writer *writer, corelane_error *err) {
    const corelane_view *view = &writer->view;
    if (view->ndim < 2 || view->ndim > 4 || corelane_view_count(view) == 0)
        return fail(err, CORELANE_INVALID,
                    "TIFF holds (H, W), (C, H, W) or (C, X, Y, Z), none empty, not the shape %s",
                    shape_text(view->ndim, view->shape).text);
    if (view->dtype == CORELANE_BOOL)
        writer->info.dtype = CORELANE_UINT8;
    if (view->dtype == CORELANE_FLOAT16)
        writer->info.dtype = CORELANE_FLOAT32;
    if (is_ome(writer) && (view->dtype == CORELANE_INT64 || view->dtype == CORELANE_UINT64))
        return fail(err, CORELANE_INVALID,
                    "OME-TIFF has no %s; add the step `cast: int32`, or save it as a plain .tif",
                    corelane_dtype_name(view->dtype));
    struct page_plan pages = plan_pages(writer);
    writer->row_bytes =
        (size_t)(pages.width * pages.samples) * corelane_dtype_size(writer->info.dtype);
    if (pages.channels * pages.slices > TIFF_MAX_PAGES || writer->row_bytes > MAX_ROW_BYTES ||
        pages.height > INT32_MAX)
        return fail(err, CORELANE_INVALID,
                    "the shape %s is over TIFF's limit of %d pages, 2^31 rows or %s a row",
                    shape_text(view->ndim, view->shape).text, TIFF_MAX_PAGES,
                    bytes_text(MAX_ROW_BYTES).text);
    if (pages.is_volume)
        memcpy(writer->info.order, (int[]){3, 0, 2, 1}, 4 * sizeof(int));
    else if (pages.samples > 1)
        memcpy(writer->info.order, (int[]){1, 2, 0}, 3 * sizeof(int));
    struct placement placement;
    if (has_affine(writer))
        TRY(find_placement(writer, &placement, err));
    (is_ome(writer) ? describe_for_ome
                    : describe_for_imagej)(writer, &pages, has_affine(writer) ? &placement : NULL);
    writer->info.good_slab_bytes = pages.wave_strips * STRIP_BYTES;
    writer->info.scratch_bytes =
        sizeof(struct tiff_writing) + (size_t)pages.wave_strips * strip_room(&pages) +
        (writer->compresses ? (size_t)writer->thread_count * zlib_pack_scratch_bytes() : 0);
    return CORELANE_OK;
}

/* ---- The pages ---- */

static corelane_status begin(struct file_writer *writer, corelane_error *err) {
    struct tiff_writing *writing = writer->scratch;
    *writing = (struct tiff_writing){
        .handle.output = &writer->output,
        .plan = plan_pages(writer),
        .is_float_image = writer->info.dtype == CORELANE_FLOAT32 && !writer->view.is_label,
        .strips = (uint8_t *)(writing + 1),
    };
    const struct page_plan *pages = &writing->plan;
    writing->compressors = writing->strips + (size_t)pages->wave_strips * strip_room(pages);
    double most_bytes =
        (double)pages->channels * (double)pages->slices *
        (DIRECTORY_BYTES + (double)pages->strips_per_page * 1.02 * (double)pages->strip_bytes);
    TRY(tiff_handle_open(&writing->handle, most_bytes > BIG_TIFF_BYTES ? "wl8" : "wl", err));
    /* ImageJ takes plain pages to lie without gaps, so the directories go after all of them. */
    if (!writer->compresses) {
        writing->next_strip_offset = writer->output.size_bytes;
        writer->output.size_bytes +=
            pages->channels * pages->slices * pages->height * (int64_t)writer->row_bytes;
    }
    return CORELANE_OK;
}

static bool set_picture_facts(const struct file_writer *writer, TIFF *tiff) {
    struct picture_facts facts =
        writer->view.ndim < 4 ? picture_facts_to_write(writer) : (struct picture_facts){0};
    struct resolution resolution = facts.resolution;
    double metres = resolution.is_ratio ? 1 : METRES_PER_INCH;
    struct placement placement;
    if (has_affine(writer) && find_placement(writer, &placement, NULL) == CORELANE_OK) {
        resolution = (struct resolution){1 / placement_step_length(&placement, 0),
                                         1 / placement_step_length(&placement, 1), true};
        metres = 1;
    }
    return (facts.orientation <= 1 || TIFFSetField(tiff, TIFFTAG_ORIENTATION, facts.orientation)) &&
           (!facts.profile ||
            TIFFSetField(tiff, TIFFTAG_ICCPROFILE, (uint32_t)facts.profile_bytes, facts.profile)) &&
           (resolution.across <= 0 ||
            (TIFFSetField(tiff, TIFFTAG_XRESOLUTION, resolution.across * metres) &&
             TIFFSetField(tiff, TIFFTAG_YRESOLUTION, resolution.down * metres) &&
             TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT,
                          resolution.is_ratio ? RESUNIT_NONE : RESUNIT_INCH)));
}

static bool start_page(const struct file_writer *writer) {
    const struct tiff_writing *writing = writer->scratch;
    const struct page_plan *pages = &writing->plan;
    TIFF *tiff = writing->handle.tiff;
    corelane_dtype dtype = writer->info.dtype;
    const uint32_t fields[][2] = {
        {TIFFTAG_IMAGEWIDTH, (uint32_t)pages->width},
        {TIFFTAG_IMAGELENGTH, (uint32_t)pages->height},
        {TIFFTAG_ROWSPERSTRIP, (uint32_t)pages->strip_rows},
        {TIFFTAG_SAMPLESPERPIXEL, (uint32_t)pages->samples},
        {TIFFTAG_BITSPERSAMPLE, 8 * (uint32_t)corelane_dtype_size(dtype)},
        {TIFFTAG_SAMPLEFORMAT, dtype_is_float(dtype)            ? SAMPLEFORMAT_IEEEFP
                               : dtype_is_signed_integer(dtype) ? SAMPLEFORMAT_INT
                                                                : SAMPLEFORMAT_UINT},
        {TIFFTAG_PHOTOMETRIC, pages->samples > 1 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK},
        {TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG},
        {TIFFTAG_COMPRESSION, writer->compresses ? COMPRESSION_ADOBE_DEFLATE : COMPRESSION_NONE},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!TIFFSetField(tiff, fields[i][0], fields[i][1]))
            return false;
    bool is_described = writing->written_strips == 0 && writer->preamble.header_bytes > 0;
    return (pages->samples < 4 ||
            TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, 1, (uint16_t[]){EXTRASAMPLE_UNASSALPHA})) &&
           (!is_described ||
            TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, writer->preamble.header)) &&
           set_picture_facts(writer, tiff);
}

static struct strip_head *strip_at(const struct tiff_writing *writing, int64_t index) {
    return (struct strip_head *)(writing->strips + (size_t)index * strip_room(&writing->plan));
}

static void compress_strip(void *context, int64_t index, int thread) {
    const struct tiff_writing *writing = context;
    struct strip_head *strip = strip_at(writing, index);
    uint8_t *rows = (uint8_t *)(strip + 1);
    strip->packed_bytes =
        zlib_pack(writing->compressors + (size_t)thread * zlib_pack_scratch_bytes(), rows,
                  strip->bytes, writing->is_float_image, rows + writing->plan.strip_bytes);
}

static corelane_status write_wave(struct file_writer *writer, corelane_threads *threads,
                                  corelane_error *err) {
    struct tiff_writing *writing = writer->scratch;
    struct tiff_handle *handle = &writing->handle;
    if (writer->compresses)
        corelane_parallel(threads, writing->waiting_strips, compress_strip, writing);
    for (int64_t i = 0; i < writing->waiting_strips; i++, writing->written_strips++) {
        struct strip_head *strip = strip_at(writing, i);
        int64_t number = writing->written_strips % writing->plan.strips_per_page;
        uint8_t *data =
            (uint8_t *)(strip + 1) + (writer->compresses ? writing->plan.strip_bytes : 0);
        tmsize_t bytes = (tmsize_t)(writer->compresses ? strip->packed_bytes : strip->bytes);
        if (number == 0)
            TRY(tiff_check(handle, start_page(writer), err));
        handle->append_at = writing->next_strip_offset;
        TRY(tiff_check(
            handle, TIFFWriteRawStrip(handle->tiff, (uint32_t)number, data, bytes) == bytes, err));
        handle->append_at = 0;
        writing->next_strip_offset += writer->compresses ? 0 : bytes;
        if (number + 1 == writing->plan.strips_per_page)
            TRY(tiff_check(handle, TIFFWriteDirectory(handle->tiff), err));
    }
    writing->waiting_strips = 0;
    return CORELANE_OK;
}

static corelane_status write_rows(struct file_writer *writer, const uint8_t *data, size_t bytes,
                                  corelane_threads *threads, corelane_error *err) {
    struct tiff_writing *writing = writer->scratch;
    const struct page_plan *pages = &writing->plan;
    while (bytes > 0) {
        struct strip_head *strip = strip_at(writing, writing->waiting_strips);
        int64_t number =
            (writing->written_strips + writing->waiting_strips) % pages->strips_per_page;
        strip->bytes =
            (size_t)min_i64(pages->strip_rows, pages->height - number * pages->strip_rows) *
            writer->row_bytes;
        size_t taken = min_u64(bytes, strip->bytes - writing->filled_bytes);
        memcpy((uint8_t *)(strip + 1) + writing->filled_bytes, data, taken);
        data += taken;
        bytes -= taken;
        writing->filled_bytes = (writing->filled_bytes + taken) % strip->bytes;
        if (writing->filled_bytes == 0 && ++writing->waiting_strips == pages->wave_strips)
            TRY(write_wave(writer, threads, err));
    }
    return CORELANE_OK;
}

static void close_writer(struct file_writer *writer) {
    tiff_handle_close(&((struct tiff_writing *)writer->scratch)->handle);
}

const struct format_writer tiff_writer = {plan, begin, write_rows, write_wave, close_writer};

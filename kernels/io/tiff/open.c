/* Walks a TIFF's directories, and decides which tensor its pages make. */
#include <stdlib.h>
#include <string.h>

#include "kernels/io/grow.h"
#include "kernels/io/module.h"
#include "kernels/io/picture.h"
#include "kernels/io/tiff/blocks.h"
#include "kernels/io/tiff/imagej.h"
#include "kernels/io/tiff/ome.h"
#include "kernels/io/tiff/tifffile.h"
#include "kernels/io/tiff/write.h"

struct directory {
    uint64_t offset;
    enum { PAGE_LIKE_FIRST, PAGE_REDUCED, PAGE_OF_OTHER_SHAPE, PAGE_STORED_OTHERWISE } kind;
};

/* What opening holds until it has ended. */
struct tiff_opening {
    struct reader *reader;
    struct tiff_stack *stack;
    struct tiff_handle *handle;
    struct directory *directories;
    int64_t directory_count, page_count; /* the second leaves out the reduced ones */
    const char *text; /* the first page's description, while the handle stays on that page */
    struct tiff_description description;
};

/* ---- The pages ---- */

static corelane_status add_directory(struct tiff_opening *opening, corelane_error *err) {
    int64_t count = opening->directory_count;
    if (count == TIFF_MAX_PAGES)
        return fail(err, CORELANE_FORMAT, "it has over the limit of %d pages", TIFF_MAX_PAGES);
    void *grown = grow_by_one(opening->directories, (size_t)count, sizeof(struct directory));
    if (!grown)
        return fail_memory(err);
    opening->directories = grown;
    TIFF *tiff = opening->handle->tiff;
    struct page_layout page = page_read_layout(tiff), *first = &opening->stack->page;
    uint32_t type = 0;
    TIFFGetField(tiff, TIFFTAG_SUBFILETYPE, &type);
    bool is_reduced = type & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK);
    if (!is_reduced && opening->page_count++ == 0)
        *first = page;
    bool has_same_shape = page.width == first->width && page.height == first->height &&
                          page.samples == first->samples && page.bits == first->bits &&
                          page.sample_format == first->sample_format;
    opening->directories[opening->directory_count++] = (struct directory){
        TIFFCurrentDirOffset(tiff), is_reduced                               ? PAGE_REDUCED
                                    : !has_same_shape                        ? PAGE_OF_OTHER_SHAPE
                                    : memcmp(&page, first, sizeof page) != 0 ? PAGE_STORED_OTHERWISE
                                                                             : PAGE_LIKE_FIRST};
    return CORELANE_OK;
}

/* Ends on the first page. A chain that breaks off is an error, or a cut stack would pass for whole.
 */
static corelane_status walk_directories(struct tiff_opening *opening, corelane_error *err) {
    TIFF *tiff = opening->handle->tiff;
    TRY(add_directory(opening, err));
    while (!TIFFLastDirectory(tiff)) {
        TRY(tiff_check(opening->handle, TIFFReadDirectory(tiff), err));
        TRY(add_directory(opening, err));
    }
    if (opening->page_count == 0) {
        /* A level that was saved alone may still be marked as reduced. */
        if (opening->directory_count > 1)
            return fail(err, CORELANE_FORMAT, "all its pages are marked as thumbnails or masks");
        opening->stack->page = page_read_layout(tiff);
        opening->directories[opening->page_count++].kind = PAGE_LIKE_FIRST;
    }
    const struct directory *first = opening->directories;
    while (first->kind != PAGE_LIKE_FIRST)
        first++;
    if (TIFFCurrentDirOffset(tiff) != first->offset)
        TRY(tiff_check(opening->handle, TIFFSetSubDirectory(tiff, first->offset), err));
    return CORELANE_OK;
}

/* A large ImageJ stack has one directory, and its planes follow each other. Gives 0 if it cannot be
 * such a file. */
static int64_t plane_step_bytes(const struct tiff_opening *opening, int64_t planes) {
    const struct page_layout *page = &opening->stack->page;
    TIFF *tiff = opening->handle->tiff;
    if (opening->directory_count > 1 || !page->is_plain || page->is_tiled || page->is_planar)
        return 0;
    int64_t step = page_row_bytes(page) * page->height, size = opening->reader->input.size_bytes;
    uint32_t last = TIFFNumberOfStrips(tiff) - 1;
    uint64_t start = TIFFGetStrileOffset(tiff, 0);
    bool is_gapless = TIFFGetStrileOffset(tiff, last) - start ==
                      (uint64_t)page_row_bytes(page) * page->block_height * last;
    return is_gapless && start < (uint64_t)size && planes <= (size - (int64_t)start) / step ? step
                                                                                            : 0;
}

static corelane_status check_page(const struct directory *directory, int64_t number,
                                  corelane_error *err) {
    if (directory->kind == PAGE_STORED_OTHERWISE)
        return fail(err, CORELANE_FORMAT,
                    "page %" PRId64
                    " differs from the first in its tiles, strips or colours, which "
                    "is not supported",
                    number + 1);
    if (directory->kind != PAGE_LIKE_FIRST)
        return fail(err, CORELANE_FORMAT,
                    "page %" PRId64
                    " has another size or type than the first, so they make no stack",
                    number + 1);
    return CORELANE_OK;
}

static corelane_status place_planes(struct tiff_opening *opening, corelane_error *err) {
    const struct tiff_description *description = &opening->description;
    const int64_t *lengths = description->lengths;
    struct tiff_stack *stack = opening->stack;
    int64_t planes = description_planes(description), step = 0;
    bool is_ome = description->kind == DESCRIBED_BY_OME;
    if (planes > TIFF_MAX_PAGES)
        return fail(err, CORELANE_FORMAT, "it has over the limit of %d planes", TIFF_MAX_PAGES);
    if (is_ome ? !description->directories && planes > opening->page_count
               : planes != opening->page_count && !(step = plane_step_bytes(opening, planes)))
        return fail(err, CORELANE_FORMAT,
                    "its description has %" PRId64 " planes, but the file has %" PRId64 " page%s",
                    planes, opening->page_count, opening->page_count == 1 ? "" : "s");
    stack->slices = lengths[STACK_Z];
    if (!(stack->planes = calloc((size_t)planes, sizeof *stack->planes)))
        return fail_memory(err);
    for (int64_t plane = 0, next = 0; plane < planes; plane++) {
        while (!step && !description->directories &&
               opening->directories[next].kind == PAGE_REDUCED)
            next++;
        int64_t number = description->directories ? description->directories[plane]
                         : step                   ? 0
                                                  : next++;
        TRY(check_page(&opening->directories[number], number, err));
        int64_t at[STACK_AXES], rest = plane;
        for (int i = 0; i < STACK_AXES; rest /= lengths[description->order[i++]])
            at[description->order[i]] = rest % lengths[description->order[i]];
        stack
            ->planes[(at[STACK_T] * lengths[STACK_C] + at[STACK_C]) * stack->slices + at[STACK_Z]] =
            (struct plane_place){opening->directories[number].offset, plane * step};
    }
    return CORELANE_OK;
}

/* ---- MONAI's readers, which know no description ---- */

static corelane_status check_for_monai(const struct tiff_opening *opening, int orientation,
                                       corelane_error *err) {
    enum monai_reader reader = opening->reader->monai_reader;
    const struct page_layout *page = &opening->stack->page;
    corelane_dtype dtype = opening->stack->sample_dtype;
    uint16_t extra_count = 0, *extras = NULL;
    TIFFGetField(opening->handle->tiff, TIFFTAG_EXTRASAMPLES, &extra_count, &extras);
    bool is_grey = page->photometric == PHOTOMETRIC_MINISBLACK && page->samples == 1;
    bool is_rgb = page->photometric == PHOTOMETRIC_RGB && dtype == CORELANE_UINT8;
    bool is_usual =
        dtype == CORELANE_UINT8 || dtype == CORELANE_UINT16 || dtype == CORELANE_FLOAT32;
    bool is_matched =
        page->bits % 8 == 0 && ((is_grey && is_usual) || (is_rgb && page->samples == 3));
    if (reader == MONAI_PIL) {
        is_matched |= (is_grey && (page->bits == 1 || dtype == CORELANE_INT32)) ||
                      (page->photometric == PHOTOMETRIC_PALETTE && dtype == CORELANE_UINT8) ||
                      (is_rgb && page->bits == 8 && page->samples == 4 && extra_count == 1 &&
                       *extras == EXTRASAMPLE_UNASSALPHA);
        if (opening->directory_count > 1)
            return monai_refuse(reader, "a TIFF of several pages, of which it reads one", err);
    } else {
        uint16_t photometric = page->photometric;
        TIFFGetField(opening->handle->tiff, TIFFTAG_PHOTOMETRIC, &photometric);
        is_matched |= is_grey && dtype == CORELANE_INT16;
        if (page->is_tiled || page->is_planar || photometric == PHOTOMETRIC_YCBCR ||
            opening->directory_count > opening->page_count)
            return monai_refuse(reader, "a TIFF with tiles, planes, YCbCr or thumbnails", err);
    }
    if (orientation > ORIENTATION_TOPLEFT)
        return monai_refuse(reader, "a TIFF that is stored turned", err);
    return is_matched ? CORELANE_OK : monai_refuse(reader, "a TIFF of such samples", err);
}

/* ITK takes any resolution for the pixel size, and the axes for LPS. */
static void place_as_itk(TIFF *tiff, const double resolution[2], double affine[4][4]) {
    uint16_t unit = RESUNIT_NONE;
    TIFFGetField(tiff, TIFFTAG_RESOLUTIONUNIT, &unit);
    double millimetres = unit == RESUNIT_INCH ? 25.4 : unit == RESUNIT_CENTIMETER ? 10 : 0;
    bool is_stated = millimetres > 0 && resolution[0] > 0 && resolution[1] > 0;
    for (int i = 0; i < 2; i++)
        affine[i][i] = is_stated ? -millimetres / resolution[i] : -1;
    affine[2][2] = affine[3][3] = 1;
}

/* ---- The tensor ---- */

static struct picture_facts find_picture_facts(TIFF *tiff, const double resolution[2]) {
    uint16_t orientation = 0, unit = RESUNIT_INCH;
    uint32_t profile_bytes = 0;
    void *profile = NULL;
    TIFFGetField(tiff, TIFFTAG_ORIENTATION, &orientation);
    TIFFGetField(tiff, TIFFTAG_RESOLUTIONUNIT, &unit);
    TIFFGetField(tiff, TIFFTAG_ICCPROFILE, &profile_bytes, &profile);
    double metres = unit == RESUNIT_NONE ? 1 : unit == RESUNIT_CENTIMETER ? 0.01 : METRES_PER_INCH;
    return (struct picture_facts){
        orientation <= 8 ? orientation : 0,
        {resolution[0] / metres, resolution[1] / metres, unit == RESUNIT_NONE},
        profile,
        profile_bytes};
}

/* A single plane is a picture, and a stack is (C, X, Y, Z). Channels stay interleaved if one block
 * has them all, and are the slowest axis if not. */
static corelane_status set_axes(struct tiff_opening *opening, bool is_volume,
                                const struct picture_facts *facts, corelane_error *err) {
    struct reader *reader = opening->reader;
    struct tiff_stack *stack = opening->stack;
    const struct page_layout *page = &stack->page;
    const int64_t *lengths = opening->description.lengths;
    int64_t together = page_block_channels(page, stack->colour);
    int64_t channels =
        lengths[STACK_C] * lengths[STACK_T] * (page->is_planar ? page->samples : together);
    corelane_dtype dtype =
        stack->colour == COLOUR_FROM_PALETTE ? CORELANE_UINT8 : stack->sample_dtype;
    bool is_picture = !is_volume && reader->monai_reader != MONAI_ITK, is_y_first = false;
    if (is_picture) {
        TRY(picture_open(reader, dtype, (int64_t[]){page->height, page->width, channels}, facts,
                         err));
        is_y_first = reader->axes.from[1] == 0;
    }
    bool is_interleaved = channels == together && channels > 1;
    stack->channel_axis = is_interleaved ? 2 + is_volume : 0;
    stack->z_axis = is_volume ? !is_interleaved : -1;
    stack->y_axis = is_volume + !is_interleaved;
    stack->x_axis = stack->y_axis + 1;
    int64_t shape[4];
    shape[stack->channel_axis] = channels;
    shape[stack->y_axis] = page->height;
    shape[stack->x_axis] = page->width;
    if (is_volume)
        shape[stack->z_axis] = stack->slices;
    TRY(reader_set_stored(reader, dtype, 3 + is_volume, shape, err));
    reader->axes =
        (struct axis_choice){3 + is_volume,
                             {stack->channel_axis, is_y_first ? stack->y_axis : stack->x_axis,
                              is_y_first ? stack->x_axis : stack->y_axis, stack->z_axis}};
    bool reversed_y = reader->is_reversed[0], reversed_x = reader->is_reversed[1];
    reader->is_reversed[stack->channel_axis] = false;
    reader->is_reversed[stack->y_axis] = reversed_y;
    reader->is_reversed[stack->x_axis] = reversed_x;
    reader->has_channels = channels > 1;
    return CORELANE_OK;
}

/* `affine` is for X, Y and Z as the file has them. */
static void set_affine(struct reader *reader, const struct tiff_stack *stack, double affine[4][4]) {
    corelane_view *stored = &reader->stored;
    memcpy(stored->affine, affine, sizeof stored->affine);
    stored->has_affine = true;
    for (int axis = 0; axis < 2; axis++) {
        int from = reader->axes.from[axis + 1];
        for (int i = 0; i < 3; i++) {
            double step = affine[i][from == stack->y_axis];
            stored->affine[i][axis] = reader->is_reversed[from] ? 0 - step : step;
            stored->affine[i][3] +=
                reader->is_reversed[from] ? step * (double)(stored->shape[from] - 1) : 0;
        }
    }
}

static void warn_of_sizes(const struct tiff_opening *opening, bool is_volume) {
    const struct tiff_description *description = &opening->description;
    const struct reader *reader = opening->reader;
    for (int axis = 0; axis < 2 + is_volume; axis++)
        if (description->spacing[axis] == 0)
            warnings_add(reader->options.warnings, reader->path,
                         "the voxel size along %c is not stated, so it is taken as 1", "XYZ"[axis]);
    if (*description->unknown_unit)
        warnings_add(reader->options.warnings, reader->path,
                     "the unit '%s' is not known, so the affine has none",
                     description->unknown_unit);
}

/* With no description of a kind that we know, the pages are slices. */
static corelane_status read_description(struct tiff_opening *opening, const double resolution[2],
                                        corelane_error *err) {
    const struct page_layout *page = &opening->stack->page;
    const char *text = "";
    if (!opening->reader->monai_reader)
        TIFFGetField(opening->handle->tiff, TIFFTAG_IMAGEDESCRIPTION, &text);
    opening->text = text;
    opening->description = (struct tiff_description){
        DESCRIBED_BY_NONE, {opening->page_count, 1, 1}, {STACK_Z, STACK_C, STACK_T}};
    struct page_facts facts = {page->width,
                               page->height,
                               page->samples,
                               opening->page_count,
                               opening->directory_count,
                               {resolution[0], resolution[1]}};
    if (strstr(text, "<OME") || (*text == '<' && strstr(text, ":OME ")))
        return ome_read(strchr(text, '<'), &facts, &opening->description, err);
    if (strncmp(text, "ImageJ=", 7) == 0 || strncmp(text, "SCIFIO=", 7) == 0)
        return imagej_read(text, &facts, &opening->description, err);
    return *text == '{' ? tifffile_read(text, &facts, &opening->description, err) : CORELANE_OK;
}

static corelane_status describe(struct tiff_opening *opening, corelane_error *err) {
    struct reader *reader = opening->reader;
    struct tiff_stack *stack = opening->stack;
    TRY(tiff_stack_make_room(stack, 1, err));
    TRY(tiff_stack_handle(reader, 0, &opening->handle, err));
    TRY(walk_directories(opening, err));
    TIFF *tiff = opening->handle->tiff;
    TRY(page_check(tiff, &stack->page, reader->input.size_bytes, &stack->sample_dtype, err));
    float across = 0, down = 0;
    TIFFGetField(tiff, TIFFTAG_XRESOLUTION, &across);
    TIFFGetField(tiff, TIFFTAG_YRESOLUTION, &down);
    const double resolution[2] = {across, down};
    struct picture_facts facts = find_picture_facts(tiff, resolution);
    if (reader->monai_reader)
        TRY(check_for_monai(opening, facts.orientation, err));
    TRY(read_description(opening, resolution, err));
    TRY(place_planes(opening, err));

    /* A microscope's palette or polarity only says how to show its measurements. */
    stack->colour = page_colour(&stack->page);
    if (reader->options.is_label || reader->monai_reader ||
        opening->description.kind >= DESCRIBED_BY_IMAGEJ ||
        (reader->options.keeps_palette && stack->colour == COLOUR_FROM_PALETTE))
        stack->colour = COLOUR_AS_STORED;
    bool is_volume = stack->slices > 1 || strstr(opening->text, KEY_VOLUME);
    double affine[4][4] = {0};
    bool has_affine = description_find_affine(opening->text, &opening->description, affine);
    if (has_affine) {
        facts.resolution = (struct resolution){0};
        reader->millimetres = opening->description.millimetres;
        warn_of_sizes(opening, is_volume);
    }
    TRY(set_axes(opening, is_volume, &facts, err));
    if (reader->monai_reader == MONAI_ITK)
        place_as_itk(tiff, resolution, affine);
    if (has_affine || reader->monai_reader == MONAI_ITK)
        set_affine(reader, stack, affine);
    return CORELANE_OK;
}

static corelane_status open_tiff(struct reader *reader, const struct file_head *head,
                                 corelane_error *err) {
    (void)head;
    struct tiff_opening opening = {reader, reader->state = calloc(1, sizeof(struct tiff_stack))};
    corelane_status status = opening.stack ? describe(&opening, err) : fail_memory(err);
    free(opening.description.directories);
    free(opening.directories);
    return status;
}

FORMAT_MODULE(.open = open_tiff, .plan_read = tiff_plan_read, .read_box = tiff_read_box,
              .close = tiff_close, .writer = &tiff_writer);

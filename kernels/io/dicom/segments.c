#include "kernels/io/dicom/segments.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/io/vector.h"

#define MAX_SLICES 65536
#define MAX_GAP_PARTS 8

/* ---- Placing the frames ---- */

/* The index, along the grid's three axes, of a place or a direction in LPS. */
static void find_index(const corelane_view *grid, const double lps[3], bool is_place,
                       double index[3]) {
    double columns[3][3], world[3];
    for (int i = 0; i < 3; i++) {
        world[i] = (i < 2 && grid->space != SPACE_LPS ? -lps[i] : lps[i]) -
                   (is_place ? grid->affine[i][3] : 0);
        for (int axis = 0; axis < 3; axis++)
            columns[axis][i] = grid->affine[i][axis];
    }
    for (int axis = 0; axis < 3; axis++) {
        double normal[3];
        vector_cross(columns[(axis + 1) % 3], columns[(axis + 2) % 3], normal);
        index[axis] = vector_dot(world, normal) / vector_dot(columns[axis], normal);
    }
}

/* How the stored array lies over a grid. Each member goes by column, row and slice. */
struct alignment {
    int axes[3];
    bool is_reversed[3];
};

/* The frames' rows and columns must stay on the grid's from one edge to the other. */
static bool align(const struct dicom_frame *frame, const corelane_view *grid,
                  struct alignment *alignment) {
    const struct frame_info *info = &frame->info;
    *alignment = (struct alignment){0};
    for (int side = 0; side < 2; side++) {
        double step[3], index[3];
        for (int i = 0; i < 3; i++)
            step[i] = info->orientation[3 * side + i] * info->spacing[1 - side];
        find_index(grid, step, false, index);
        int axis = fabs(index[0]) > 0.5 ? 0 : fabs(index[1]) > 0.5 ? 1 : 2;
        alignment->axes[side] = axis;
        alignment->is_reversed[side] = index[axis] < 0;
        index[axis] = fabs(index[axis]) - 1;
        if (!(vector_length(index) * (side ? frame->file->height : frame->file->width) <=
              2 * STEP_TOLERANCE))
            return false;
    }
    alignment->axes[2] = 3 - alignment->axes[0] - alignment->axes[1];
    return alignment->axes[0] != alignment->axes[1];
}

/* NULL, or why the frame does not fit. */
static const char *place_frame(const struct dicom_frame *frame, const corelane_view *grid,
                               const struct alignment *alignment, struct segment_place *place) {
    double index[3];
    find_index(grid, frame->info.position, true, index);
    int64_t *const parts[] = {&place->left, &place->top, &place->slice};
    int64_t lengths[] = {frame->file->width, frame->file->height, 1};
    for (int i = 0; i < 3; i++) {
        double length = (double)grid->shape[1 + alignment->axes[i]], at = index[alignment->axes[i]];
        at = alignment->is_reversed[i] ? length - 1 - at : at;
        if (!(fabs(at - round(at)) <= 2 * STEP_TOLERANCE))
            return "lies between its voxels";
        if (round(at) < 0 || round(at) + (double)lengths[i] > length)
            return "reaches outside it";
        *parts[i] = (int64_t)round(at);
    }
    place->frame = frame;
    return NULL;
}

static int compare_places(const void *one, const void *other) {
    const struct segment_place *a = one, *b = other;
    double first = a->frame->info.segment, second = b->frame->info.segment;
    return (a->slice > b->slice) - (a->slice < b->slice) ?: (first > second) - (first < second);
}

corelane_status segments_place(struct segments *segments, const corelane_view *grid,
                               struct reader *reader, corelane_error *err) {
    struct segment_place *places = segments->places, unused;
    struct alignment alignment;
    if (!align(places->frame, grid, &alignment))
        return fail(err, CORELANE_FORMAT, "its pixels have another size or direction");
    for (int64_t i = 0; i < segments->count; i++) {
        const char *fault = place_frame(places[i].frame, grid, &alignment, &unused);
        if (fault)
            return fail(err, CORELANE_FORMAT, "%s %s", frame_name(places[i].frame).text, fault);
    }
    int64_t shape[4] = {segments->channels};
    for (int i = 0; i < 3; i++)
        shape[3 - i] = grid->shape[1 + alignment.axes[i]];
    TRY(reader_set_stored(reader, segments->dtype, 4, shape, err));
    view_copy_marks(&reader->stored, grid);
    for (int i = 0; i < 3; i++) {
        reader->axes.from[1 + alignment.axes[i]] = 3 - i;
        reader->is_reversed[3 - i] = alignment.is_reversed[i];
    }
    for (int64_t i = 0; i < segments->count; i++)
        place_frame(places[i].frame, grid, &alignment, &places[i]);
    qsort(places, (size_t)segments->count, sizeof *places, compare_places);
    return CORELANE_OK;
}

/* ---- A grid of its own ---- */

static int compare_depths(const void *one, const void *other) {
    double a = ((const struct segment_place *)one)->frame->depth;
    double b = ((const struct segment_place *)other)->frame->depth;
    return (a > b) - (a < b);
}

/* Places the frames on slices about `gap` apart, from the first frame to the last. */
static corelane_status try_gap(struct segments *segments, struct dicom_volume *volume, double gap,
                               struct reader *reader, corelane_error *err) {
    const struct dicom_frame *first = segments->places->frame;
    const struct dicom_frame *last = segments->places[segments->count - 1].frame;
    double gaps = round((last->depth - first->depth) / gap);
    if (!(gaps >= (gap < INFINITY) && gaps < MAX_SLICES))
        return fail(err, CORELANE_FORMAT, "they need more than %d slices", MAX_SLICES);
    dicom_volume_step_by_tags(volume);
    for (int i = 0; i < 3; i++) {
        volume->origin[i] = first->info.position[i];
        if (gaps > 0)
            volume->steps[2][i] = (last->info.position[i] - volume->origin[i]) / gaps;
    }
    corelane_view grid = {.shape = {1, first->file->width, first->file->height, (int64_t)gaps + 1}};
    dicom_volume_set_affine(volume, &grid);
    return segments_place(segments, &grid, reader, err);
}

static corelane_status find_own_grid(struct segments *segments, struct dicom_volume *volume,
                                     struct reader *reader, corelane_error *err) {
    struct segment_place *places = segments->places;
    qsort(places, (size_t)segments->count, sizeof *places, compare_depths);
    double least = INFINITY, stated = fabs(places->frame->info.between);
    for (int64_t i = 1; i < segments->count; i++) {
        double gap = places[i].frame->depth - places[i - 1].frame->depth;
        least = gap > dicom_volume_depth_tolerance(volume) ? fmin(least, gap) : least;
    }
    /* The image's step is the stated spacing, or else a whole part of the narrowest gap. */
    double parts = round(least / stated);
    if (parts >= 1 && fabs(least / stated - parts) <= STEP_TOLERANCE &&
        try_gap(segments, volume, stated, reader, err) == CORELANE_OK)
        return CORELANE_OK;
    for (int part = 1; part <= MAX_GAP_PARTS; part++)
        if (try_gap(segments, volume, least / part, reader, part == 1 ? err : NULL) == CORELANE_OK)
            return CORELANE_OK;
    error_prefix(err, "the segmentation's frames fit no even stack of slices");
    return CORELANE_FORMAT;
}

corelane_status segments_open(struct segments *segments, struct dicom_volume *volume,
                              struct reader *reader, corelane_error *err) {
    enum dicom_segmentation kind = volume->frames[0]->file->segmentation;
    if (!(segments->places = calloc((size_t)volume->count, sizeof *segments->places)))
        return fail_memory(err);
    int32_t highest = 1;
    for (; segments->count < volume->count; segments->count++) {
        const struct dicom_frame *frame = volume->frames[segments->count];
        if (frame->file != volume->frames[0]->file)
            return fail(err, CORELANE_FORMAT,
                        "%s and %s are segmentations, each with its own segments; name one file",
                        volume->frames[0]->file->name, frame->file->name);
        highest = frame->file->segment_count;
        if (kind != SEGMENTS_LABELMAP &&
            !(frame->info.segment >= 1 && frame->info.segment <= highest))
            return fail(err, CORELANE_FORMAT, "%s names none of the segments",
                        frame_name(frame).text);
        segments->places[segments->count].frame = frame;
    }
    bool is_fraction = kind == SEGMENTS_FRACTIONAL;
    segments->layout = is_fraction ? SEGMENTS_AS_CHANNELS : reader->options.segment_layout;
    bool has_channels = segments->layout == SEGMENTS_AS_CHANNELS;
    segments->channels = has_channels ? max_i64(highest, 1) : 1;
    bool is_wide = highest > UINT8_MAX || volume->frames[0]->file->bits > 8;
    segments->dtype = is_fraction                ? CORELANE_FLOAT32
                      : is_wide && !has_channels ? CORELANE_UINT16
                                                 : CORELANE_UINT8;
    reader->options.is_label |= !is_fraction;
    reader->has_channels = segments->channels > 1;
    return find_own_grid(segments, volume, reader, err);
}

void segments_clear(struct segments *segments) {
    free(segments->places);
}

/* ---- Reading ---- */

/* A part of one row of a frame, and the same part of the box's first channel. */
struct row_part {
    const uint8_t *words;
    uint8_t *to;
    int64_t count, channel_bytes;
};

static corelane_status draw_row(const struct segments *segments, const struct dicom_frame *frame,
                                const corelane_box *box, struct row_part row, corelane_error *err) {
    const struct dicom_file *file = frame->file;
    for (int64_t i = 0; i < row.count; i++) {
        int word = file->bits == 16 ? ((const uint16_t *)row.words)[i] : row.words[i];
        if (word == 0)
            continue;
        int number = file->segmentation == SEGMENTS_LABELMAP ? word : (int)frame->info.segment;
        if (segments->layout == SEGMENTS_AS_CHANNELS) {
            if (number > file->segment_count)
                return fail(err, CORELANE_FORMAT,
                            "%s has the value %d, which is none of the segments",
                            frame_name(frame).text, number);
            if (number <= box->begin[0] || number > box->end[0])
                continue;
            uint8_t *to = row.to + (number - 1 - box->begin[0]) * row.channel_bytes;
            if (segments->dtype == CORELANE_FLOAT32)
                ((float *)to)[i] = (float)(word / file->full_fraction);
            else
                to[i] = 1;
            continue;
        }
        bool is_wide = segments->dtype == CORELANE_UINT16;
        int earlier = is_wide ? ((uint16_t *)row.to)[i] : row.to[i];
        if (earlier && earlier != number && segments->layout == SEGMENTS_AS_NUMBERS)
            return fail(err, CORELANE_FORMAT,
                        "segments %d and %d overlap; load them with `segments: channels`, or with "
                        "`segments: highest` to keep the higher number",
                        earlier, number);
        if (is_wide)
            ((uint16_t *)row.to)[i] = (uint16_t)number;
        else
            row.to[i] = (uint8_t)number;
    }
    return CORELANE_OK;
}

/* The first place on that slice or a later one. */
static const struct segment_place *find_slice(const struct segments *segments, int64_t slice) {
    int64_t low = 0, high = segments->count;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (segments->places[middle].slice < slice)
            low = middle + 1;
        else
            high = middle;
    }
    return segments->places + low;
}

corelane_status segments_read_slice(const struct segments *segments, struct frame_decoder *decoder,
                                    const corelane_box *box, int64_t slice, uint8_t *memory,
                                    corelane_error *err) {
    int64_t size = (int64_t)corelane_dtype_size(segments->dtype);
    int64_t row_bytes = (box->end[3] - box->begin[3]) * size;
    int64_t slice_bytes = (box->end[2] - box->begin[2]) * row_bytes;
    int64_t channel_bytes = (box->end[1] - box->begin[1]) * slice_bytes;
    memory += (slice - box->begin[1]) * slice_bytes;
    for (int64_t channel = 0; channel < box->end[0] - box->begin[0]; channel++)
        memset(memory + channel * channel_bytes, 0, (size_t)slice_bytes);
    for (const struct segment_place *place = find_slice(segments, slice);
         place < segments->places + segments->count && place->slice == slice; place++) {
        const struct dicom_file *file = place->frame->file;
        int64_t top = max_i64(box->begin[2], place->top),
                left = max_i64(box->begin[3], place->left);
        int64_t bottom = min_i64(box->end[2], place->top + file->height);
        int64_t right = min_i64(box->end[3], place->left + file->width);
        if (top >= bottom || left >= right)
            continue;
        const uint8_t *words;
        TRY(decoder_read(decoder, place->frame, top - place->top, bottom - place->top, &words,
                         err));
        for (int64_t y = top; y < bottom; y++) {
            int64_t first = (y - top) * file->columns + left - place->left;
            struct row_part row = {words + first * (int64_t)corelane_dtype_size(file->dtype),
                                   memory + (y - box->begin[2]) * row_bytes +
                                       (left - box->begin[3]) * size,
                                   right - left, channel_bytes};
            TRY(draw_row(segments, place->frame, box, row, err));
        }
    }
    return CORELANE_OK;
}

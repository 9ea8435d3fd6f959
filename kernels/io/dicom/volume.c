#include "kernels/io/dicom/volume.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/io/dicom/pixels.h"
#include "kernels/io/vector.h"

/* For directions, and for spacings as a share of their size. */
#define PLANE_TOLERANCE 2e-4
/* Some scanners vary the echo time or the b-value from slice to slice, by less than this share. */
#define CONTRAST_TOLERANCE 0.1
#define SPACE_SCANNER 1

static int compare_numbers(double a, double b) {
    return isnan(a) || isnan(b) ? isnan(b) - isnan(a) : (a > b) - (a < b);
}

static int compare_storage(const struct dicom_frame *a, const struct dicom_frame *b) {
    return a->file != b->file ? strcmp(a->file->name, b->file->name) : (a > b) - (a < b);
}

#define FRAME(pointer) (*(struct dicom_frame *const *)(pointer))

static void sort_frames(struct dicom_frame **frames, int64_t count,
                        int compare(const void *, const void *)) {
    qsort(frames, (size_t)count, sizeof(struct dicom_frame *), compare);
}

/* ---- Which frames belong ---- */

/* NULL if they can be slices of one volume. */
static const char *find_difference(const struct dicom_frame *a, const struct dicom_frame *b) {
    const struct dicom_file *one = a->file, *other = b->file;
    if (one->height != other->height || one->width != other->width)
        return "size";
    for (int i = 0; i < 6; i++)
        if (fabs(a->info.orientation[i] - b->info.orientation[i]) > PLANE_TOLERANCE)
            return "orientation";
    for (int i = 0; i < 2; i++)
        if (fabs(a->info.spacing[i] / b->info.spacing[i] - 1) > PLANE_TOLERANCE)
            return "pixel spacing";
    if (one->samples != other->samples || one->segmentation != other->segmentation ||
        (one->samples == 1 && one->colour != other->colour))
        return "kind of pixels";
    if (one->world_uid[0] && other->world_uid[0] && strcmp(one->world_uid, other->world_uid) != 0)
        return "frame of reference";
    return NULL;
}

/* A lower rank is more likely a real slice. */
static int rank_file(const struct dicom_file *file) {
    return file->is_localizer ? 3 : file->is_capture ? 2 : file->is_secondary;
}

/* Scanners add a localizer, or a picture of where the slices lie, to some series. */
static bool is_extra(const struct dicom_file *file, const struct dicom_file *model) {
    if (file->is_localizer)
        return !model->is_localizer;
    bool fits = frame_is_placed(file->frames) && !find_difference(file->frames, model->frames);
    return !fits && file != model && rank_file(file) > rank_file(model) &&
           frame_is_placed(model->frames);
}

static corelane_status list_frames(struct dicom_volume *volume, const struct series *series,
                                   const struct reader *reader, corelane_error *err) {
    if (!(volume->frames = calloc((size_t)series->frame_count, sizeof(struct dicom_frame *))))
        return fail_memory(err);
    const struct dicom_file *model = series->files[0];
    for (size_t i = 0; i < series->count; i++)
        model = rank_file(series->files[i]) < rank_file(model) ? series->files[i] : model;
    int secondary_count = 0;
    for (size_t i = 0; i < series->count; i++)
        if (rank_file(series->files[i]) == 1 && is_extra(series->files[i], model))
            secondary_count += series->files[i]->frame_count;
    for (size_t i = 0; i < series->count; i++) {
        const struct dicom_file *file = series->files[i];
        CHECK(file->frames);
        /* Several secondary images are a stack of their own. */
        if (is_extra(file, model) && (rank_file(file) > 1 || secondary_count == 1)) {
            warnings_add(reader->options.warnings, reader->path, "left out %s, which is a %s",
                         file->name,
                         file->is_localizer ? "localizer" : "secondary image and not a slice");
            continue;
        }
        for (int32_t j = 0; j < file->frame_count; j++)
            volume->frames[volume->count++] = &file->frames[j];
    }
    return CORELANE_OK;
}

static int compare_instances(const void *one, const void *other) {
    const struct dicom_frame *a = FRAME(one), *b = FRAME(other);
    int order = strcmp(a->file->instance_uid, b->file->instance_uid);
    ptrdiff_t first = a - a->file->frames, second = b - b->file->frames;
    order = order ?: (first > second) - (first < second);
    for (int i = 0; i < 3; i++)
        order = order ?: compare_numbers(a->info.position[i], b->info.position[i]);
    return order;
}

static int compare_copies(const void *one, const void *other) {
    return compare_instances(one, other) ?: compare_storage(FRAME(one), FRAME(other));
}

static corelane_status compare_pixels(struct dicom_frame *const pair[2],
                                      const struct reader *reader, bool *is_same,
                                      corelane_error *err) {
    const struct dicom_file *file = pair[0]->file, *other = pair[1]->file;
    *is_same = file->rows == other->rows && file->columns == other->columns &&
               file->dtype == other->dtype && !find_difference(pair[0], pair[1]) &&
               pair[0]->info.slope == pair[1]->info.slope &&
               pair[0]->info.intercept == pair[1]->info.intercept;
    if (!*is_same)
        return CORELANE_OK;
    struct pixel_needs needs = {0};
    pixel_needs_add(&needs, pair[0]);
    pixel_needs_add(&needs, pair[1]);
    size_t bytes = decoder_bytes(&needs, needs.rows);
    uint8_t *scratch = aligned_alloc(64, 2 * bytes);
    corelane_status status = scratch ? CORELANE_OK : fail_memory(err);
    const uint8_t *words[2];
    for (int i = 0; i < 2 && status == CORELANE_OK; i++) {
        struct frame_decoder *decoder = decoder_start(scratch + i * bytes, reader, &needs);
        status = decoder_read(decoder, pair[i], 0, needs.rows, &words[i], err);
        decoder_close(decoder);
    }
    *is_same = status == CORELANE_OK &&
               memcmp(words[0], words[1], (size_t)(needs.rows * needs.row_bytes)) == 0;
    free(scratch);
    return status;
}

/* Some anonymisers give all files one UID, so a copy must also lie in the same place. */
static corelane_status drop_copies(struct dicom_volume *volume, const struct reader *reader,
                                   corelane_error *err) {
    struct dicom_frame **frames = volume->frames;
    sort_frames(frames, volume->count, compare_copies);
    int64_t kept = 1;
    for (int64_t i = 1; i < volume->count; i++) {
        frames[kept] = frames[i];
        bool is_copy = frames[i]->file->instance_uid[0] &&
                       compare_instances(&frames[kept - 1], &frames[kept]) == 0;
        bool is_same = true;
        if (is_copy)
            TRY(compare_pixels(&frames[kept - 1], reader, &is_same, err));
        if (!is_same)
            return fail(err, CORELANE_FORMAT,
                        "%s and %s have one SOP Instance UID but other pixels",
                        frame_name(frames[kept - 1]).text, frame_name(frames[kept]).text);
        kept += !is_copy;
    }
    volume->count = kept;
    return CORELANE_OK;
}

static corelane_status check_unplaced(const struct dicom_volume *volume,
                                      const struct dicom_frame *unplaced, corelane_error *err) {
    const struct frame_info *info = &unplaced->info;
    for (int64_t i = 0; i < volume->count; i++) {
        const struct dicom_frame *frame = volume->frames[i];
        if (frame->file == unplaced->file && !frame_is_placed(frame) && !frame->file->segmentation)
            continue;
        return fail(err, CORELANE_FORMAT,
                    "%s has no %s, so the %" PRId64 " images cannot be stacked%s",
                    frame_name(unplaced).text,
                    isnan(info->position[0])      ? "Image Position (Patient)"
                    : isnan(info->orientation[0]) ? "Image Orientation (Patient)"
                                                  : "Pixel Spacing",
                    volume->count, frame->file != unplaced->file ? "; name one file instead" : "");
    }
    return CORELANE_OK;
}

corelane_status dicom_volume_gather(struct dicom_volume *volume, const struct series *series,
                                    const struct reader *reader, corelane_error *err) {
    TRY(list_frames(volume, series, reader, err));
    CHECK(volume->count > 0 && volume->frames[0]);
    if (series->count > 1)
        TRY(drop_copies(volume, reader, err));
    for (int64_t i = 0; i < volume->count; i++)
        if (!frame_is_placed(volume->frames[i]))
            return check_unplaced(volume, volume->frames[i], err);
    volume->is_placed = true;
    const struct dicom_frame *first = volume->frames[0];
    const struct frame_info *info = &first->info;
    double normal[3];
    vector_cross(info->orientation, info->orientation + 3, normal);
    for (int64_t i = 0; i < volume->count; i++) {
        struct dicom_frame *frame = volume->frames[i];
        const char *difference = find_difference(first, frame);
        if (difference)
            return fail(err, CORELANE_FORMAT,
                        "%s and %s differ in %s, so the series is not one stack",
                        frame_name(first).text, frame_name(frame).text, difference);
        frame->depth = vector_dot(frame->info.position, normal);
    }
    for (int i = 0; i < 6; i++)
        volume->steps[i / 3][i % 3] = info->orientation[i] * info->spacing[1 - i / 3];
    return CORELANE_OK;
}

/* ---- Slices and repeats ---- */

static int compare_depths(const void *one, const void *other) {
    return compare_numbers(FRAME(one)->depth, FRAME(other)->depth)
               ?: compare_storage(FRAME(one), FRAME(other));
}

static int compare_keys(const struct dicom_frame *a, const struct dicom_frame *b) {
    int order = 0;
    for (int i = 0; i < REPEAT_KEYS; i++)
        order = order ?: compare_numbers(a->info.keys[i], b->info.keys[i]);
    return order;
}

static int compare_repeats(const void *one, const void *other) {
    return compare_keys(FRAME(one), FRAME(other)) ?: compare_storage(FRAME(one), FRAME(other));
}

double dicom_volume_depth_tolerance(const struct dicom_volume *volume) {
    return STEP_TOLERANCE * fmin(vector_length(volume->steps[0]), vector_length(volume->steps[1]));
}

/* How many frames lie at the position of the one at `begin`. */
static int64_t count_repeats(const struct dicom_volume *volume, int64_t begin) {
    double limit = volume->frames[begin]->depth + dicom_volume_depth_tolerance(volume);
    int64_t end = begin + 1;
    while (end < volume->count && volume->frames[end]->depth < limit)
        end++;
    return end - begin;
}

static corelane_status fail_counts(const struct dicom_volume *volume, int64_t other_at,
                                   corelane_error *err) {
    int64_t counts[2] = {count_repeats(volume, 0), count_repeats(volume, other_at)};
    int many = counts[1] > counts[0];
    struct dicom_frame *const *crowd = volume->frames + many * other_at;
    return fail(err, CORELANE_FORMAT,
                "%s and %s lie at one position, which has %" PRId64 " images, but that of %s has "
                "%" PRId64,
                frame_name(crowd[0]).text, frame_name(crowd[1]).text, counts[many],
                frame_name(volume->frames[!many * other_at]).text, counts[!many]);
}

/* Where each position lacks another repeat, the counts agree but the repeats are shifted. Some
 * scanners vary these keys by slice, so only a value of the next or the last volume shows it. */
static bool is_shifted(const struct dicom_volume *volume, const struct dicom_frame *frame,
                       int64_t repeat) {
    static const enum repeat_key keys[] = {KEY_TEMPORAL_POSITION, KEY_ECHO_TIME, KEY_B_VALUE};
    for (const enum repeat_key *key = keys; key < keys + COUNT_OF(keys); key++) {
        double own = frame->info.keys[*key];
        for (int64_t i = max_i64(repeat - 1, 0); i <= min_i64(repeat + 1, volume->repeats - 1); i++)
            if (own == volume->frames[i]->info.keys[*key] &&
                own != volume->frames[repeat]->info.keys[*key])
                return true;
    }
    return false;
}

/* A missing key counts as a difference only among repeats, whose order it would leave in doubt. */
static bool differ_in(const struct dicom_volume *volume, const struct dicom_frame *a,
                      const struct dicom_frame *b, enum repeat_key key) {
    double one = a->info.keys[key], other = b->info.keys[key];
    return volume->repeats > 1 ? compare_numbers(one, other) != 0 : islessgreater(one, other);
}

static corelane_status sort_repeats(const struct dicom_volume *volume, struct dicom_frame **repeats,
                                    corelane_error *err) {
    sort_frames(repeats, volume->repeats, compare_repeats);
    for (int64_t i = 0; i < volume->repeats; i++) {
        const struct dicom_frame *frame = repeats[i], *model = volume->frames[i];
        if (i > 0 && frame->file != repeats[i - 1]->file && !compare_keys(frame, repeats[i - 1]))
            return fail(err, CORELANE_FORMAT,
                        "%s and %s lie at one position, and no time, echo or number orders them",
                        frame_name(repeats[i - 1]).text, frame_name(frame).text);
        if (differ_in(volume, frame, model, KEY_ECHO_NUMBER) ||
            differ_in(volume, frame, model, KEY_COMPONENT) || is_shifted(volume, frame, i))
            return fail(
                err, CORELANE_FORMAT,
                "%s and %s would be in one volume, but differ in time, echo, b-value or image type",
                frame_name(model).text, frame_name(frame).text);
    }
    return CORELANE_OK;
}

/* Sorted by depth, the frames are (slice, repeat). They end as (repeat, slice). */
static corelane_status split_repeats(struct dicom_volume *volume, corelane_error *err) {
    CHECK(volume->count > 0);
    volume->repeats = count_repeats(volume, 0);
    for (int64_t at = 0; at < volume->count; at += volume->repeats)
        if (count_repeats(volume, at) != volume->repeats)
            return fail_counts(volume, at, err);
    for (int64_t at = 0; at < volume->count; at += volume->repeats)
        TRY(sort_repeats(volume, volume->frames + at, err));
    volume->slices = volume->count / volume->repeats;
    struct dicom_frame **ordered = calloc((size_t)volume->count, sizeof(struct dicom_frame *));
    if (!ordered)
        return fail_memory(err);
    for (int64_t i = 0; i < volume->count; i++)
        ordered[i % volume->repeats * volume->slices + i / volume->repeats] = volume->frames[i];
    free(volume->frames);
    volume->frames = ordered;
    return CORELANE_OK;
}

/* ---- The grid ---- */

static double gap_after(const struct dicom_volume *volume, int64_t slice) {
    return volume->frames[slice + 1]->depth - volume->frames[slice]->depth;
}

/* A missing slice is the usual cause, so it names the widest gap, unless one narrow gap is the odd
 * one out. */
static corelane_status fail_uneven(const struct dicom_volume *volume,
                                   const struct dicom_frame *stray, double off_mm,
                                   corelane_error *err) {
    int64_t widest = 0, narrowest = 0, last = volume->slices - 1;
    for (int64_t i = 0; i < last; i++) {
        widest = gap_after(volume, i) > gap_after(volume, widest) ? i : widest;
        narrowest = gap_after(volume, i) < gap_after(volume, narrowest) ? i : narrowest;
    }
    double mean =
        last ? (volume->frames[last]->depth - volume->frames[0]->depth) / (double)last : 0;
    double wide = last ? gap_after(volume, widest) : 0,
           narrow = last ? gap_after(volume, narrowest) : 0;
    if (wide - narrow <= STEP_TOLERANCE * mean)
        return fail(err, CORELANE_FORMAT, "%s lies %.3g mm from its place in an even stack from %s",
                    frame_name(stray).text, off_mm, frame_name(volume->frames[0]).text);
    bool is_narrow = mean - narrow > 1.5 * (wide - mean);
    int64_t odd = is_narrow ? narrowest : widest;
    return fail(err, CORELANE_FORMAT,
                "the slices are not evenly spaced: %s and %s are %.4g mm apart, but others %.4g mm",
                frame_name(volume->frames[odd]).text, frame_name(volume->frames[odd + 1]).text,
                is_narrow ? narrow : wide, is_narrow ? wide : narrow);
}

void dicom_volume_step_by_tags(struct dicom_volume *volume) {
    const struct frame_info *info = &volume->frames[0]->info;
    double length = fabs(info->between) > 0 ? fabs(info->between)
                    : info->thickness > 0   ? info->thickness
                                            : 1;
    vector_cross(info->orientation, info->orientation + 3, volume->steps[2]);
    for (int i = 0; i < 3; i++)
        volume->steps[2][i] *= length;
}

static corelane_status find_step(struct dicom_volume *volume, corelane_error *err) {
    double *step = volume->steps[2];
    const double *last = volume->frames[volume->slices - 1]->info.position;
    memcpy(volume->origin, volume->frames[0]->info.position, sizeof volume->origin);
    if (volume->slices == 1)
        dicom_volume_step_by_tags(volume);
    for (int i = 0; volume->slices > 1 && i < 3; i++)
        step[i] = (last[i] - volume->origin[i]) / (double)(volume->slices - 1);
    for (int64_t i = 0; i < volume->count; i++) {
        double place[3];
        for (int j = 0; j < 3; j++)
            place[j] = volume->origin[j] + (double)(i % volume->slices) * step[j];
        double off_mm = vector_distance(place, volume->frames[i]->info.position);
        if (off_mm > STEP_TOLERANCE * vector_length(step))
            return fail_uneven(volume, volume->frames[i], off_mm, err);
    }
    return CORELANE_OK;
}

corelane_status dicom_volume_stack(struct dicom_volume *volume, corelane_error *err) {
    if (!volume->is_placed) {
        volume->repeats = 1;
        volume->slices = volume->count;
        return CORELANE_OK;
    }
    sort_frames(volume->frames, volume->count, compare_depths);
    TRY(split_repeats(volume, err));
    return find_step(volume, err);
}

static void warn_of_contrasts(const struct dicom_volume *volume, const struct reader *reader) {
    static const struct {
        enum repeat_key key;
        const char *name;
        double noise; /* a difference that never counts, as between two b-values near 0 */
    } settings[] = {{KEY_ECHO_TIME, "echo times", 0}, {KEY_B_VALUE, "b-values", 20}};
    for (size_t i = 0; volume->is_placed && i < COUNT_OF(settings); i++) {
        for (int64_t at = 0; at < volume->count; at++) {
            const struct dicom_frame *first = volume->frames[at - at % volume->slices];
            const struct dicom_frame *frame = volume->frames[at];
            double one = first->info.keys[settings[i].key],
                   other = frame->info.keys[settings[i].key];
            if (!(fabs(one - other) >
                  fmax(CONTRAST_TOLERANCE * fmax(one, other), settings[i].noise)))
                continue;
            warnings_add(reader->options.warnings, reader->path,
                         "%s and %s are slices of one volume, but have the %s %g and %g",
                         frame_name(first).text, frame_name(frame).text, settings[i].name, one,
                         other);
            break;
        }
    }
}

/* It is no error, because some anonymisers give each file a patient of its own. */
static void warn_of_patients(const struct dicom_volume *volume, const struct reader *reader) {
    for (int64_t at = 1; at < volume->count; at++) {
        const struct dicom_file *first = volume->frames[0]->file, *file = volume->frames[at]->file;
        if (patients_differ(first->patient, file->patient)) {
            warnings_add(reader->options.warnings, reader->path,
                         "%s and %s are in one series, but name different patients", first->name,
                         file->name);
            return;
        }
    }
}

void dicom_volume_warn_of_mixtures(const struct dicom_volume *volume, const struct reader *reader) {
    warn_of_contrasts(volume, reader);
    warn_of_patients(volume, reader);
}

void dicom_volume_set_affine(const struct dicom_volume *volume, corelane_view *view) {
    view->has_affine = true;
    view->space = SPACE_SCANNER;
    memcpy(view->affine[3], (double[]){0, 0, 0, 1}, sizeof view->affine[3]);
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 4; column++)
            view->affine[row][column] =
                (row < 2 ? -1 : 1) * (column < 3 ? volume->steps[column] : volume->origin)[row] +
                0.0;
}

void dicom_volume_clear(struct dicom_volume *volume) {
    free(volume->frames);
    *volume = (struct dicom_volume){0};
}

/* Checks a file's tags against each other, and makes its frames. */
#include "kernels/io/dicom/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/io/dicom/contents.h"
#include "kernels/io/dicom/mosaic.h"
#include "kernels/io/dicom/tags.h"
#include "kernels/io/vector.h"
#include "proto/view.h"

#define CLASS_INDEX "1.2.840.10008.1.3.10"
#define CLASS_CAPTURE "1.2.840.10008.5.1.4.1.1.7"
#define CLASS_SPECTROSCOPY "1.2.840.10008.5.1.4.1.1.4.2"
#define ORIENTATION_TOLERANCE 0.01
#define MAX_DISTANCE_MM 1e9
#define RLE_MAX_RATIO 64

static double or_else(double number, double fallback) {
    return isnan(number) ? fallback : number;
}

/* ---- The pixels' format ---- */

static corelane_status find_codec(struct dicom_file *file, const struct tags *tags,
                                  corelane_error *err) {
    static const struct {
        const char *ending;
        enum dicom_codec codec;
    } syntaxes[] = {
        {"", CODEC_NONE},
        {".1", CODEC_NONE},
        {".1.99", CODEC_NONE},
        {".2", CODEC_NONE},
        {".4.50", CODEC_JPEG},
        {".4.51", CODEC_JPEG},
        {".4.57", CODEC_JPEG},
        {".4.70", CODEC_JPEG},
        {".4.80", CODEC_JPEG_LS},
        {".4.81", CODEC_JPEG_LS},
        {".4.90", CODEC_JPEG_2000},
        {".4.91", CODEC_JPEG_2000},
        {".4.201", CODEC_JPEG_2000},
        {".4.202", CODEC_JPEG_2000},
        {".4.203", CODEC_JPEG_2000},
        {".5", CODEC_RLE},
    };
    size_t stem = strlen(SYNTAX_IMPLICIT);
    for (size_t i = 0; i < COUNT_OF(syntaxes); i++) {
        if (strncmp(tags->syntax, SYNTAX_IMPLICIT, stem) != 0 ||
            strcmp(tags->syntax + stem, syntaxes[i].ending) != 0)
            continue;
        file->codec = syntaxes[i].codec;
        if ((file->codec != CODEC_NONE) != tags->has_fragments)
            return fail(err, CORELANE_FORMAT,
                        "the pixels are %scompressed, against the transfer syntax %s",
                        tags->has_fragments ? "" : "not ", tags->syntax);
        return CORELANE_OK;
    }
    return fail(err, CORELANE_FORMAT, "the transfer syntax %.*s is not supported",
                (int)strspn(tags->syntax, "0123456789."), tags->syntax);
}

static corelane_status find_colour(struct dicom_file *file, const struct tags *tags,
                                   corelane_error *err) {
    static const struct {
        const char *name;
        enum dicom_colour colour;
    } colours[] = {
        {"MONOCHROME2", COLOUR_GREY},      {"MONOCHROME1", COLOUR_INVERTED_GREY},
        {"PALETTE COLOR", COLOUR_PALETTE}, {"RGB", COLOUR_RGB},
        {"YBR_FULL", COLOUR_YBR},          {"YBR_FULL_422", COLOUR_YBR_422},
        {"YBR_RCT", COLOUR_RGB},           {"YBR_ICT", COLOUR_RGB}, /* their codec converts them */
    };
    const char *name = tags->photometric[0] ? tags->photometric : colours[0].name;
    for (size_t i = 0; i < COUNT_OF(colours); i++) {
        file->colour = colours[i].colour;
        bool is_ybr = file->colour >= COLOUR_YBR;
        if (strcmp(name, colours[i].name) == 0 &&
            file->samples == (file->colour >= COLOUR_RGB ? 3 : 1) &&
            (file->samples == 1 || file->bits == 8 || (file->bits == 16 && !is_ybr)) &&
            (file->colour != COLOUR_YBR_422 || file->codec || file->columns % 2 == 0))
            return CORELANE_OK;
    }
    return fail(err, CORELANE_FORMAT,
                "the Photometric Interpretation %s is not supported with %d samples of %d bits",
                name, file->samples, file->bits);
}

static corelane_status find_words(struct dicom_file *file, const struct tags *tags,
                                  corelane_error *err) {
    bool is_float = tags->pixel_tag != TAG_PIXELS, is_signed = tags->is_signed == 1;
    int bits = file->bits = !is_float                             ? (int32_t)or_else(tags->bits, 0)
                            : tags->pixel_tag == TAG_FLOAT_PIXELS ? 32
                                                                  : 64;
    file->stored_bits = is_float ? bits : (int32_t)or_else(tags->stored_bits, bits);
    file->low_bit = is_float ? 0 : (int32_t)or_else(tags->high_bit + 1 - file->stored_bits, 0);
    if (is_float)
        file->dtype = bits == 32 ? CORELANE_FLOAT32 : CORELANE_FLOAT64;
    else if (bits == 8 || (bits == 1 && !file->codec))
        file->dtype = is_signed && bits == 8 ? CORELANE_INT8 : CORELANE_UINT8;
    else if (bits == 16)
        file->dtype = is_signed ? CORELANE_INT16 : CORELANE_UINT16;
    else if (bits == 32)
        file->dtype = is_signed ? CORELANE_INT32 : CORELANE_UINT32;
    else
        return fail(err, CORELANE_FORMAT, "%spixels of %d bits are not supported",
                    file->codec ? "compressed " : "", bits);
    if (file->stored_bits < 1 || file->low_bit < 0 || file->low_bit + file->stored_bits > bits)
        return fail(err, CORELANE_FORMAT, "%d bits stored, with high bit %d, do not fit in %d",
                    file->stored_bits, file->low_bit + file->stored_bits - 1, bits);
    if (file->low_bit > 0 && file->codec > CODEC_RLE)
        return fail(err, CORELANE_FORMAT,
                    "JPEG pixels whose stored bits are not the lowest are not supported");
    if (file->is_big_endian && bits <= 8 && tags->has_words)
        return fail(err, CORELANE_FORMAT, "pixels of %d bits in big-endian words are not supported",
                    bits);
    return CORELANE_OK;
}

static corelane_status finish_table(const struct dicom_file *file, struct lookup_table *table,
                                    corelane_error *err) {
    table->count = table->descriptor[0] ? (int32_t)table->descriptor[0] : 65536;
    table->first = (int32_t)table->descriptor[1];
    if (dtype_is_signed_integer(file->dtype))
        table->first = (int16_t)table->first;
    size_t count = (size_t)table->count;
    bool has_bytes = table->descriptor[2] == 8 && table->stored_bytes < 2 * count;
    if (table->stored_bytes < (has_bytes ? count : 2 * count) || file->bits > 16 ||
        table->descriptor[2] < 8 || table->descriptor[2] > 16)
        return fail(err, CORELANE_FORMAT, "the %s does not match its descriptor",
                    file->colour == COLOUR_PALETTE ? "palette" : "Modality LUT");
    if (!has_bytes)
        return CORELANE_OK;
    uint16_t *wide = malloc(count * sizeof *wide);
    if (!wide)
        return fail_memory(err);
    for (size_t i = 0; i < count; i++)
        wide[i] = ((const uint8_t *)table->entries)[i];
    free(table->entries);
    table->entries = wide;
    return CORELANE_OK;
}

static corelane_status finish_tables(struct dicom_file *file, const struct tags *tags,
                                     corelane_error *err) {
    bool is_palette = file->colour == COLOUR_PALETTE;
    if (is_palette && tags->has_segmented_palette && !file->tables[0].entries)
        return fail(err, CORELANE_FORMAT, "a segmented palette is not supported");
    bool has_table =
        file->samples == 1 && (file->tables[0].entries || file->tables[0].descriptor[2]);
    for (int i = 0; i < (is_palette ? 3 : has_table); i++)
        TRY(finish_table(file, &file->tables[i], err));
    return CORELANE_OK;
}

static corelane_status find_segmentation(struct dicom_file *file, const struct tags *tags,
                                         corelane_error *err) {
    static const char *const types[] = {"", "BINARY", "FRACTIONAL", "LABELMAP"};
    for (file->segmentation = 0; strcmp(tags->segmentation_type, types[file->segmentation]) != 0;)
        if (++file->segmentation == COUNT_OF(types))
            return fail(err, CORELANE_FORMAT, "the Segmentation Type %s is not supported",
                        tags->segmentation_type);
    if (file->segmentation && file->dtype != CORELANE_UINT8 &&
        (file->segmentation != SEGMENTS_LABELMAP || file->dtype != CORELANE_UINT16))
        return fail(err, CORELANE_FORMAT, "a segmentation cannot have %s pixels",
                    corelane_dtype_name(file->dtype));
    if (file->segmentation && (file->samples != 1 || tags->is_mosaic))
        return fail(err, CORELANE_FORMAT, "a segmentation cannot be in colour, or a mosaic");
    if (!(file->full_fraction > 0))
        file->full_fraction = UINT8_MAX;
    return CORELANE_OK;
}

/* Nothing is allocated for the frames until the file has shown that it can hold them. */
static corelane_status check_sizes(struct dicom_file *file, const struct tags *tags,
                                   corelane_error *err) {
    double frames = tags->frames == 0 ? 1 : or_else(tags->frames, 1);
    if (frames < 1 || frames > DICOM_MAX_FRAMES || frames != floor(frames))
        return fail(err, CORELANE_FORMAT, "the header claims %g frames; the limit is %d", frames,
                    DICOM_MAX_FRAMES);
    file->stored_frame_count = (int32_t)frames;
    int64_t pixels = (int64_t)file->rows * file->columns;
    int64_t bytes = pixels * file->samples * (int64_t)corelane_dtype_size(file->dtype);
    if (pixels == 0 || bytes > DICOM_MAX_FRAME_BYTES)
        return fail(err, CORELANE_FORMAT,
                    "the header claims frames of %d x %d pixels; the limit is %s each",
                    file->columns, file->rows, bytes_text(DICOM_MAX_FRAME_BYTES).text);
    int samples = file->colour == COLOUR_YBR_422 && !file->codec ? 2 : file->samples;
    int64_t needed = (pixels * samples * file->bits * file->stored_frame_count + 7) / 8;
    int64_t held = file->pixels_bytes;
    for (int32_t i = 0; i < tags->fragment_count; i++)
        held += tags->fragments[i].bytes;
    if (file->codec ? tags->fragment_count < frames ||
                          (file->codec == CODEC_RLE && held * RLE_MAX_RATIO < needed)
                    : held < needed)
        return fail(err, CORELANE_FORMAT,
                    "the header claims %d frame%s of %d x %d pixels, which its %s of pixel data "
                    "cannot hold",
                    file->stored_frame_count, frames > 1 ? "s" : "", file->columns, file->rows,
                    bytes_text((uint64_t)held).text);
    /* So much more means that the header describes some other layout. */
    if (!file->codec && held > needed + 1 && held - needed >= needed / file->stored_frame_count &&
        held - needed > 4)
        return fail(err, CORELANE_FORMAT,
                    "the pixel data has more frames of %d x %d than the %d that the header claims",
                    file->columns, file->rows, file->stored_frame_count);
    if (tags->group_count > 0 && tags->group_count != frames)
        return fail(err, CORELANE_FORMAT, "the file has %g frames but functional groups for %d",
                    frames, tags->group_count);
    return CORELANE_OK;
}

/* ---- The frames ---- */

enum frame_starts { STARTS_FIRST, STARTS_EACH, STARTS_BY_TABLE, STARTS_BY_MARKER };

static bool share_fragments(struct dicom_file *file, const struct tags *tags,
                            enum frame_starts rule) {
    int32_t count = 0;
    for (int32_t i = 0; i < tags->fragment_count; i++) {
        const struct fragment *fragment = &tags->fragments[i];
        bool is_listed = (size_t)count < tags->offset_count &&
                         tags->offsets[count] == fragment->at - tags->fragments[0].at;
        if (i == 0 || rule == STARTS_EACH || (rule == STARTS_BY_TABLE && is_listed) ||
            (rule == STARTS_BY_MARKER && fragment->starts_stream)) {
            if (count == file->frame_count)
                return false;
            file->frames[count++].at = fragment->at;
        }
        file->frames[count - 1].end = fragment->at + 8 + fragment->bytes;
    }
    return count == file->frame_count;
}

/* An extended offset table adds nothing, since it is allowed only with one fragment a frame. */
static corelane_status find_fragments(struct dicom_file *file, const struct tags *tags,
                                      corelane_error *err) {
    for (enum frame_starts rule = STARTS_FIRST; rule <= STARTS_BY_MARKER; rule++)
        if (share_fragments(file, tags, rule))
            return CORELANE_OK;
    return fail(err, CORELANE_FORMAT, "cannot tell which of the %d fragments begin the %d frames",
                tags->fragment_count, file->frame_count);
}

static corelane_status check_plane(struct frame_info *info, corelane_error *err) {
    double *across = info->orientation, *down = across + 3;
    double *lengths = info->stated_lengths;
    lengths[0] = vector_length(across);
    lengths[1] = vector_length(down);
    if (fabs(lengths[0] - 1) > ORIENTATION_TOLERANCE ||
        fabs(lengths[1] - 1) > ORIENTATION_TOLERANCE ||
        fabs(vector_dot(across, down)) > ORIENTATION_TOLERANCE)
        return fail(err, CORELANE_FORMAT,
                    "Image Orientation (Patient) is not two directions at a right angle");
    for (int i = 0; i < 6; i++)
        info->orientation[i] /= lengths[i / 3];
    if (info->spacing[0] < 0 || info->spacing[1] < 0)
        return fail(err, CORELANE_FORMAT, "Pixel Spacing is negative");
    double most = fmax(fmax(info->spacing[0], info->spacing[1]),
                       fmax(fabs(info->between), fabs(info->thickness)));
    if (most > MAX_DISTANCE_MM || vector_length(info->position) > MAX_DISTANCE_MM)
        return fail(err, CORELANE_FORMAT, "a position or spacing is over %g mm", MAX_DISTANCE_MM);
    if (fmin(info->spacing[0], info->spacing[1]) < 1 / MAX_DISTANCE_MM)
        info->spacing[0] = info->spacing[1] = NAN;
    return CORELANE_OK;
}

static corelane_status finish_frame(struct dicom_frame *frame, const struct tags *tags,
                                    corelane_error *err) {
    const struct dicom_file *file = frame->file;
    struct frame_info *info = &frame->info;
    if (tags->frame_offset_count >= file->frame_count) {
        double normal[3], offset = tags->frame_offsets[frame->index] - tags->frame_offsets[0];
        vector_cross(info->orientation, info->orientation + 3, normal);
        for (int i = 0; i < 3; i++)
            info->position[i] += offset * normal[i];
    } else if (!tags->groups && file->frame_count > 1) {
        info->position[0] = NAN; /* it cannot be the place of them all */
    }
    if (!(info->spacing[0] > 0) && isnan(info->position[0]))
        memcpy(info->spacing, file->imager_spacing, sizeof info->spacing);
    bool is_scaled = file->samples == 1 && !file->tables[0].count;
    info->slope = is_scaled ? or_else(tags->dose_scaling, or_else(info->slope, 1)) : 1;
    info->intercept = is_scaled ? or_else(info->intercept, 0) : 0;
    if (info->slope == 0)
        return fail(err, CORELANE_FORMAT, "Rescale Slope is 0");
    return check_plane(info, err);
}

static corelane_status make_frames(struct dicom_file *file, struct tags *tags,
                                   corelane_error *err) {
    int32_t count = file->stored_frame_count;
    if (!(file->frames = calloc((size_t)count, sizeof *file->frames)))
        return fail_memory(err);
    file->frame_count = count;
    file->has_groups = tags->groups != NULL;
    for (int32_t i = 0; i < count; i++) {
        file->frames[i] =
            (struct dicom_frame){tags->groups ? tags->groups[i].info : tags->common, file, i};
        TRY(finish_frame(&file->frames[i], tags, err));
    }
    if (file->codec)
        TRY(find_fragments(file, tags, err));
    return tags->is_mosaic ? mosaic_split(file, tags, err) : CORELANE_OK;
}

/* ---- The whole ---- */

static corelane_status interpret(struct dicom_file *file, struct tags *tags, corelane_error *err) {
    file->is_index = strcmp(file->class_uid, CLASS_INDEX) == 0;
    file->is_capture = strncmp(file->class_uid, CLASS_CAPTURE, strlen(CLASS_CAPTURE)) == 0 &&
                       strchr(".", file->class_uid[strlen(CLASS_CAPTURE)]);
    if (file->is_passed_over || file->is_index)
        return CORELANE_OK;
    if (!tags->pixel_tag) {
        /* It may have been cut between two elements. Every object but an index has a series. */
        bool is_image = !isnan(tags->rows) && strcmp(file->class_uid, CLASS_SPECTROSCOPY) != 0;
        return is_image || !file->has_series ? fail_cut_short(err) : CORELANE_OK;
    }
    file->height = file->rows = (int32_t)or_else(tags->rows, 0);
    file->width = file->columns = (int32_t)or_else(tags->columns, 0);
    file->samples = (int32_t)or_else(tags->samples, 1);
    TRY(find_codec(file, tags, err));
    TRY(find_words(file, tags, err));
    TRY(find_colour(file, tags, err));
    if (dtype_is_float(file->dtype) && file->colour != COLOUR_GREY)
        return fail(err, CORELANE_FORMAT, "float pixels must be MONOCHROME2");
    file->is_planar = tags->planar == 1 && file->samples == 3 && !file->codec;
    TRY(finish_tables(file, tags, err));
    TRY(find_segmentation(file, tags, err));
    TRY(check_sizes(file, tags, err));
    return make_frames(file, tags, err);
}

corelane_status dicom_file_read(struct dicom_file *file, const struct input *input,
                                const char *choice, corelane_error *err) {
    struct tags tags;
    file->identity = input->identity;
    corelane_status status = tags_read(&tags, file, input, choice, err);
    if (status == CORELANE_OK)
        status = interpret(file, &tags, err);
    tags_clear(&tags);
    return status;
}

void dicom_file_free(struct dicom_file *file) {
    if (!file)
        return;
    for (size_t i = 0; i < COUNT_OF(file->tables); i++)
        free(file->tables[i].entries);
    free(file->frames);
    free(file->unpacked);
    free(file->name);
    free(file);
}

struct frame_name frame_name(const struct dicom_frame *frame) {
    struct frame_name name;
    const char *file = frame->file->name;
    if (file && frame->file->stored_frame_count == 1)
        snprintf(name.text, sizeof name.text, "%s", file);
    else
        snprintf(name.text, sizeof name.text, "frame %d%s%s", frame->index + 1, file ? " of " : "",
                 file ? file : "");
    return name;
}

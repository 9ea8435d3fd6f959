#include "kernels/io/dicom/monai.h"

#include <string.h>

#include "kernels/io/vector.h"

#define TILT_TOLERANCE 1e-3 /* of a step */

static bool has_modality(const struct dicom_file *file, const char *modality) {
    return strcmp(file->modality, modality) == 0;
}

static bool is_same(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

/* ITK goes by the class of the object for which tag gives its spacing. */
static bool itk_has_our_spacing(const struct dicom_frame *frame) {
    const struct dicom_file *file = frame->file;
    if (frame_is_placed(frame))
        return !file->is_capture &&
               (has_modality(file, "CT") || has_modality(file, "MR") || has_modality(file, "PT"));
    if (isnan(frame->info.spacing[0]))
        return !has_modality(file, "US");
    return (has_modality(file, "CR") || has_modality(file, "DX") || has_modality(file, "MG")) &&
           frame->info.spacing[0] == file->imager_spacing[0] &&
           frame->info.spacing[1] == file->imager_spacing[1] && !file->is_capture;
}

/* NULL, or what neither reader gives as we do. */
static const char *find_unmatched(enum monai_reader monai, const struct dicom_frame *frame,
                                  const struct dicom_frame *first) {
    const struct dicom_file *file = frame->file;
    if (file->segmentation)
        return "a DICOM SEG";
    if (file->frame_count > 1 || file->has_groups)
        return "a DICOM mosaic, or an enhanced or multi-frame file";
    if (has_modality(file, "RTDOSE") || (file->tables[0].count && file->colour != COLOUR_PALETTE))
        return "a dose, or a DICOM image with a Modality LUT";
    if (!frame_is_placed(frame) && !isnan(frame->info.position[0]))
        return "a DICOM image with half of its geometry";
    if (monai == MONAI_ITK && !itk_has_our_spacing(frame))
        return "the spacing of this kind of DICOM image";
    if (monai == MONAI_ITK && !is_same(frame->info.thickness, first->info.thickness))
        return "a DICOM series with several slice thicknesses";
    if (frame != first && (file->samples > 1 || file->colour == COLOUR_PALETTE))
        return "a DICOM series in colour";
    return NULL;
}

corelane_status monai_check_frames(const struct reader *reader, const struct series *series,
                                   const struct dicom_volume *volume, corelane_error *err) {
    const char *what = NULL;
    if (volume->count != series->frame_count)
        what = "a DICOM series with a localizer or a copy of a slice";
    for (int64_t i = 0; !what && i < volume->count; i++)
        what = find_unmatched(reader->monai_reader, volume->frames[i], volume->frames[0]);
    return what ? monai_refuse(reader->monai_reader, what, err) : CORELANE_OK;
}

/* ITK's axes are always at right angles, and a lone image has three. */
static void describe_as_itk(struct reader *reader, struct dicom_volume *volume) {
    const struct dicom_frame *first = volume->frames[0];
    const struct frame_info *info = &first->info;
    double *step = volume->steps[2], normal[3] = {0, 0, 1}, length = vector_length(step);
    if (volume->is_placed)
        vector_cross(info->orientation, info->orientation + 3, normal);
    for (int i = 0; !volume->is_placed && i < 2; i++)
        volume->steps[i][i] = isnan(info->spacing[0]) ? 1 : info->spacing[1 - i];
    if (volume->slices == 1)
        length = has_modality(first->file, "MR") && fabs(info->between) > 0 && volume->is_placed
                     ? fabs(info->between)
                     : 1;
    double upright[3] = {normal[0] * length, normal[1] * length, normal[2] * length};
    if (volume->slices > 1 && vector_distance(step, upright) > TILT_TOLERANCE * length)
        warnings_add(
            reader->options.warnings, reader->path,
            "the series is tilted, and MONAI's ITKReader leaves the tilt out of the affine, "
            "which puts the last slice %.1f mm off; PydicomReader keeps it",
            vector_distance(step, upright) * (double)(volume->slices - 1));
    memcpy(step, upright, sizeof upright);
    reader->axes = (struct axis_choice){4, {DICOM_CHANNEL, DICOM_COLUMN, DICOM_ROW, DICOM_SLICE}};
    dicom_volume_set_affine(volume, &reader->stored);
}

/* It sorts by instance number. False unless that is our order or the reverse. */
static bool sort_as_pydicom(struct dicom_volume *volume) {
    struct dicom_frame **frames = volume->frames;
    int64_t last = volume->slices - 1;
    if (frames[0]->info.keys[KEY_INSTANCE_NUMBER] > frames[last]->info.keys[KEY_INSTANCE_NUMBER]) {
        for (int64_t i = 0; i < last - i; i++) {
            struct dicom_frame *frame = frames[i];
            frames[i] = frames[last - i];
            frames[last - i] = frame;
        }
        for (int i = 0; i < 3; i++)
            volume->steps[2][i] = -volume->steps[2][i];
    }
    for (int64_t i = 0; i < last; i++)
        if (!(frames[i]->info.keys[KEY_INSTANCE_NUMBER] <
              frames[i + 1]->info.keys[KEY_INSTANCE_NUMBER]))
            return false;
    return true;
}

/* A lone image has two axes, and its colours are a third. Without a place, its affine only swaps
 * rows and columns. */
static corelane_status describe_as_pydicom(struct reader *reader, struct dicom_volume *volume,
                                           corelane_error *err) {
    if (!sort_as_pydicom(volume))
        return monai_refuse(MONAI_PYDICOM, "slices that are not numbered in order of position",
                            err);
    const struct frame_info *info = &volume->frames[0]->info;
    for (int i = 0; volume->is_placed && i < 3; i++) {
        volume->origin[i] = info->position[i];
        for (int side = 0; side < 2; side++)
            volume->steps[side][i] = info->orientation[3 * side + i] * info->stated_lengths[side] *
                                     info->spacing[1 - side];
    }
    if (!volume->is_placed)
        volume->steps[0][1] = volume->steps[1][0] = -1;
    if (volume->slices == 1) {
        memcpy(volume->steps[2], (double[]){0, 0, 1}, sizeof volume->steps[2]);
        reader->axes = (struct axis_choice){reader->has_channels ? 4 : 3,
                                            {DICOM_SLICE, DICOM_COLUMN, DICOM_ROW, DICOM_CHANNEL}};
        reader->has_channels = false;
    }
    dicom_volume_set_affine(volume, &reader->stored);
    return CORELANE_OK;
}

corelane_status monai_describe(struct reader *reader, struct dicom_volume *volume,
                               corelane_error *err) {
    if (volume->repeats > 1)
        return monai_refuse(reader->monai_reader, "a 4-D DICOM series", err);
    if (reader->monai_reader == MONAI_PYDICOM)
        return describe_as_pydicom(reader, volume, err);
    describe_as_itk(reader, volume);
    return CORELANE_OK;
}

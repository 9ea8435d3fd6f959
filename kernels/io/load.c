#include "kernels/io/load.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/io/reader.h"

enum {
    LOAD_CHANNEL_DIM,
    LOAD_APPLY_EXIF_ORIENTATION,
    LOAD_TRANSPOSE_PICTURES,
    LOAD_PALETTE_INDICES,
    LOAD_MONAI_CHANNEL_DIM,
    LOAD_IDENTITY_AFFINE,
    LOAD_MONAI_READERS,
    LOAD_SERIES,
    LOAD_INVERT_MONOCHROME1,
    LOAD_SEGMENTS,
};

static corelane_status parse_channel_dim(const corelane_arg *arg, int *channel_dim,
                                         corelane_error *err) {
    if (!arg->is_set) {
        *channel_dim = CHANNEL_DIM_UNSET;
    } else if (strcmp(arg->text, "none") == 0 || strcmp(arg->text, "no_channel") == 0) {
        *channel_dim = CHANNEL_DIM_NONE;
    } else {
        char *end;
        long axis = strtol(arg->text, &end, 10);
        if (end == arg->text || *end || axis < -CORELANE_MAX_DIMS || axis >= CORELANE_MAX_DIMS)
            return fail(err, CORELANE_INVALID, "channel_dim must be an axis or none, not '%s'",
                        excerpt(arg->text).text);
        *channel_dim = (int)axis;
    }
    return CORELANE_OK;
}

static corelane_status parse_monai_channel_dim(const corelane_arg *arg, int *channel_dim,
                                               corelane_error *err) {
    if (arg->is_set && strcmp(arg->text, "auto") == 0)
        *channel_dim = CHANNEL_DIM_AUTO;
    else if (arg->is_set && strcmp(arg->text, "usual") == 0)
        *channel_dim = CHANNEL_DIM_USUAL;
    else if (parse_channel_dim(arg, channel_dim, NULL) != CORELANE_OK)
        return fail(err, CORELANE_INVALID,
                    "monai_channel_dim must be an axis, none, auto or usual, not '%s'",
                    excerpt(arg->text).text);
    return CORELANE_OK;
}

corelane_status load_check(corelane_step *step, corelane_error *err) {
    int channel_dim;
    TRY(monai_readers_parse(step->args[LOAD_MONAI_READERS]->text, &(struct monai_readers){0}, err));
    TRY(parse_channel_dim(step->args[LOAD_CHANNEL_DIM], &channel_dim, err));
    return parse_monai_channel_dim(step->args[LOAD_MONAI_CHANNEL_DIM], &channel_dim, err);
}

const corelane_arg_info load_params[] = {
    {"channel_dim", CORELANE_ARG_TEXT, "null",
     "For npy files and bare Zarr arrays: the axis that holds the channels, which is moved to the "
     "front, or "
     "none to add one. By default the array loads as it is.",
     NULL, CORELANE_ARG_PER_KEY},
    {"apply_exif_orientation", CORELANE_ARG_BOOL, "false",
     "Turns a picture upright, as its EXIF orientation says."},
    {"transpose_pictures", CORELANE_ARG_BOOL, "false",
     "Loads a picture as (C, W, H), as MONAI does.", NULL, CORELANE_ARG_PER_KEY},
    {"palette_indices", CORELANE_ARG_BOOL, "false",
     "Loads any palette picture or 1-bit PNG as its indices, as MONAI does. By default only a "
     "label is loaded so."},
    {"monai_channel_dim", CORELANE_ARG_TEXT, "null",
     "For any format: the axis of MONAI's array that comes first, none to add one, or auto "
     "for the one that its reader names. usual is 0 for npy files and auto for others. "
     "channel_dim is then the reader's, for any format too.",
     NULL, CORELANE_ARG_PER_KEY},
    {"identity_affine", CORELANE_ARG_BOOL, "false",
     "Gives an input that has no affine the identity, as MONAI does. It holds for arrays "
     "in memory too.",
     NULL, CORELANE_ARG_PER_KEY},
    {"monai_readers", CORELANE_ARG_TEXT, "null",
     "Loads a file with the axes and affine that MONAI gives it, or refuses it. Lists the "
     "readers in the order to try them, of nibabel, pil, numpy, nrrd, itk and pydicom. "
     "With the word auto, they go by the file's suffix. After a name, :float32 rounds that "
     "reader's values, and :unmatched refuses its files.",
     NULL, CORELANE_ARG_PER_KEY},
    {"series", CORELANE_ARG_TEXT, "null",
     "For a DICOM folder with several series: the UID or number of the one to load.", NULL,
     CORELANE_ARG_PER_KEY},
    {"invert_monochrome1", CORELANE_ARG_BOOL, "true",
     "Inverts a DICOM image whose lowest value is white, unless it is a label."},
    {"segments", CORELANE_ARG_CHOICE, "\"numbers\"",
     "How a DICOM SEG loads: as its segments' numbers, where an overlap is an error; the "
     "same, with the highest number where they overlap; or as a channel for each.",
     "numbers|highest|channels", CORELANE_ARG_PER_KEY},
    {0},
};

const corelane_operation op_load = {
    .size = sizeof(corelane_operation),
    .name = "load",
    .help = "Reads a file, whose contents decide its format. Several files stack on the channel "
            "axis. In a pipeline, `keys` narrows these parameters to some keys.",
    .kind = CORELANE_OP_OPERANDS,
    .params = load_params,
    .check = load_check,
};

void load_complete_affine(const corelane_arg *const *args, corelane_view *view) {
    if (!args[LOAD_IDENTITY_AFFINE]->flag || view->has_affine || view->ndim < 2)
        return;
    view->has_affine = true;
    for (int i = 0; i < 16; i++)
        view->affine[i / 4][i % 4] = i / 4 == i % 4;
}

corelane_status load_parse_options(const corelane_arg *const *args, bool is_label,
                                   struct warnings *warnings, struct read_options *options,
                                   corelane_error *err) {
    *options = (struct read_options){
        .is_label = is_label,
        .applies_exif = args[LOAD_APPLY_EXIF_ORIENTATION]->flag,
        .transposes_pictures = args[LOAD_TRANSPOSE_PICTURES]->flag,
        .keeps_palette = args[LOAD_PALETTE_INDICES]->flag,
        .series = args[LOAD_SERIES]->text,
        .inverts_monochrome1 = args[LOAD_INVERT_MONOCHROME1]->flag,
        .segment_layout = (enum segment_layout)args[LOAD_SEGMENTS]->integer,
        .warnings = warnings,
    };
    TRY(monai_readers_parse(args[LOAD_MONAI_READERS]->text, &options->monai_readers, err));
    TRY(parse_channel_dim(args[LOAD_CHANNEL_DIM], &options->channel_dim, err));
    TRY(parse_monai_channel_dim(args[LOAD_MONAI_CHANNEL_DIM], &options->monai_channel_dim, err));
    if (options->monai_channel_dim != CHANNEL_DIM_UNSET &&
        options->channel_dim == CHANNEL_DIM_UNSET)
        options->channel_dim = CHANNEL_DIM_AUTO;
    return CORELANE_OK;
}

#include <math.h>

#include "kernels/post/objects.h"

enum { MIN_SIZE, CONNECTIVITY, INDEPENDENT_CHANNELS, BY_MEASURE, PIXDIM, EACH_CLASS };

static const corelane_arg_info params[] = {
    [MIN_SIZE] = {"min_size", CORELANE_ARG_NUMBER, "64", "Objects with fewer voxels are removed.",
                  NULL, CORELANE_ARG_BARE | CORELANE_ARG_RANGE, 0, 0x1p53},
    [CONNECTIVITY] = CONNECTIVITY_PARAM("1", " As in MONAI, the channels count as an axis."),
    [INDEPENDENT_CHANNELS] =
        {"independent_channels", CORELANE_ARG_BOOL, "true",
         "As in MONAI, a label with a value above 1 then has one object for each value, connected "
         "or not. With false, all values above 0 make objects together."},
    [BY_MEASURE] = {"by_measure", CORELANE_ARG_BOOL, "false",
                    "min_size is a volume in the affine's unit, such as cubic millimetres."},
    [PIXDIM] = {"pixdim", CORELANE_ARG_NUMBERS, "null",
                "The size of a voxel, for a label that has no affine.", NULL,
                CORELANE_ARG_POSITIVE},
    [EACH_CLASS] = {"each_class", CORELANE_ARG_BOOL, "false",
                    "Finds the connected objects of each value and channel by itself, in place of "
                    "MONAI's rules. A label of several organs usually wants this."},
    {NULL},
};

struct removal {
    struct objects_plan objects; /* first, since the work's context is that */
    double min_voxels;
};

static void erase_small(struct objects *objects, const corelane_work *work) {
    const struct removal *removal = work->context;
    for (uint32_t i = 0; i < objects->count; i++)
        objects->is_chosen[i] = (double)objects->items[i].size < removal->min_voxels;
    objects_erase(objects);
}

static corelane_status clean_each_class(struct objects *objects, const corelane_work *work,
                                        corelane_error *err) {
    const struct foreground classes = {foreground_is_nonzero, NULL, true};
    for (int64_t c = 0; c < objects->label.shape[0]; c++) {
        struct volume channel = volume_channel(&objects->label, c);
        TRY(runs_find(&objects->runs, &channel, classes, err));
        objects_connect(objects, work->args[CONNECTIVITY]);
        erase_small(objects, work);
    }
    return CORELANE_OK;
}

static bool is_negative(const void *context, struct label_value value) {
    (void)context;
    return value.number < 0;
}

static corelane_status clean_as_monai(struct objects *objects, const corelane_work *work,
                                      corelane_error *err) {
    const struct volume *label = &objects->label;
    struct label_runs *runs = &objects->runs;
    bool is_independent = work->args[INDEPENDENT_CHANNELS]->flag;
    struct foreground foreground = {is_independent ? foreground_is_nonzero
                                                   : foreground_is_positive};
    TRY(runs_find(runs, label, foreground, err));
    if (runs->least == runs->greatest)
        return CORELANE_OK;
    if (is_independent && runs->greatest > 1) {
        foreground.has_classes = true;
        TRY(runs_find(runs, label, foreground, err));
        objects_of_classes(objects);
    } else {
        if (is_independent)
            objects_paint_all(objects, label, label_value_of(label->dtype, 1).bits);
        objects_connect(objects, work->args[CONNECTIVITY]);
    }
    erase_small(objects, work);
    if (!is_independent && runs->least < 0) {
        TRY(runs_find(runs, label, (struct foreground){is_negative}, err));
        objects_paint_all(objects, label, 0);
    }
    return CORELANE_OK;
}

static corelane_status run(const corelane_work *work, corelane_error *err) {
    struct objects objects;
    objects_begin(&objects, work);
    return work->args[EACH_CLASS]->flag ? clean_each_class(&objects, work, err)
                                        : clean_as_monai(&objects, work, err);
}

static corelane_status measure_voxel(corelane_step *step, double *volume, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    double sizes[SPATIAL_MAX_AXES] = {1, 1, 1};
    if (in->has_affine) {
        for (int j = 0; j < SPATIAL_MAX_AXES; j++)
            sizes[j] =
                sqrt(in->affine[0][j] * in->affine[0][j] + in->affine[1][j] * in->affine[1][j] +
                     in->affine[2][j] * in->affine[2][j]);
    } else if (step->args[PIXDIM]->is_set) {
        TRY(arg_per_axis(step->args[PIXDIM], "pixdim", in->ndim - 1, sizes, err));
    } else {
        corelane_step_warn(step, "there is no affine and no pixdim, so min_size counts voxels");
    }
    *volume = sizes[0] * sizes[1] * sizes[2];
    return *volume > 0 ? CORELANE_OK
                       : fail(err, CORELANE_INVALID, "its affine gives a voxel no volume");
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    struct removal *removal = step->state;
    double voxel = 1;
    TRY(spatial_check_input(step->inputs[0], err));
    if (step->args[BY_MEASURE]->flag)
        TRY(measure_voxel(step, &voxel, err));
    removal->min_voxels = step->args[MIN_SIZE]->number / voxel;
    return objects_plan(step, run, 0, err);
}

const corelane_operation op_remove_small_objects = {
    .size = sizeof(corelane_operation),
    .name = "remove_small_objects",
    .help = "Sets the connected objects that are smaller than a size to 0.",
    .kind = CORELANE_OP_LABELS,
    .flags = CORELANE_OPERATION_SURVEYS,
    .params = params,
    .state_bytes = sizeof(struct removal),
    .plan = plan,
};

#include <stdlib.h>
#include <string.h>

#include "kernels/intensity/channels.h"
#include "kernels/post/objects.h"

enum { APPLIED_LABELS, IS_ONEHOT, INDEPENDENT, CONNECTIVITY, NUM_COMPONENTS };

static const corelane_arg_info params[] = {
    [APPLIED_LABELS] = {"applied_labels", CORELANE_ARG_INTEGERS, "null",
                        "The classes to clean: values, or channels of a one-hot label. Default: "
                        "all but 0.",
                        NULL, CORELANE_ARG_BARE | LABEL_RANGE},
    [IS_ONEHOT] = {"is_onehot", CORELANE_ARG_BOOL, "null",
                   "Whether each channel is a class. Default: if there are several."},
    [INDEPENDENT] = {"independent", CORELANE_ARG_BOOL, "true",
                     "Looks at each class by itself, rather than at their union."},
    [CONNECTIVITY] = CONNECTIVITY_PARAM("null", " Default: all."),
    [NUM_COMPONENTS] = {"num_components", CORELANE_ARG_INTEGER, "1",
                        "How many to keep. Of two with one size, the one that starts later wins.",
                        NULL, CORELANE_ARG_RANGE, 0, INT32_MAX},
    {NULL},
};

static bool is_one_hot(const corelane_arg *const *args, int64_t channels) {
    return args[IS_ONEHOT]->is_set ? args[IS_ONEHOT]->flag : channels > 1;
}

static bool is_applied(const corelane_arg *labels, int64_t channel, int64_t channels) {
    return labels->is_set ? channels_list_has(labels, channel, channels) : channel > 0;
}

/* By class, and then from the largest down. */
static int compare_objects(const void *one, const void *other) {
    const struct object *a = one, *b = other;
    if (a->class != b->class)
        return a->class < b->class ? -1 : 1;
    if (a->size != b->size)
        return a->size > b->size ? -1 : 1;
    return (a->first < b->first) - (a->first > b->first);
}

static corelane_status choose_smaller(struct objects *objects, const struct volume *volume,
                                      struct foreground foreground, const corelane_arg *const *args,
                                      corelane_error *err) {
    TRY(runs_find(&objects->runs, volume, foreground, err));
    objects_connect(objects, args[CONNECTIVITY]);
    struct object *items = objects->items;
    qsort(items, objects->count, sizeof *items, compare_objects);
    int64_t kept = args[NUM_COMPONENTS]->integer;
    for (int64_t i = kept; i < objects->count; i++)
        objects->is_chosen[items[i].number] = items[i - kept].class == items[i].class;
    return CORELANE_OK;
}

static bool is_one(const void *context, struct label_value value) {
    (void)context;
    return value.number == 1;
}

/* The union of the applied channels, as a volume of bytes in the spare scratch. */
static corelane_status unite_channels(struct objects *objects, const corelane_arg *labels,
                                      struct volume *mask, corelane_error *err) {
    const struct volume *label = &objects->label;
    *mask = volume_channel(label, 0);
    mask->data = objects->spare;
    mask->dtype = CORELANE_UINT8;
    for (int axis = 0; axis < VOLUME_AXES; axis++)
        mask->strides[axis] /= label->strides[ROW_AXIS];
    memset(mask->data, 0, (size_t)(volume_row_count(mask) * mask->shape[ROW_AXIS]));
    for (int64_t c = 0; c < label->shape[0]; c++) {
        if (!is_applied(labels, c, label->shape[0]))
            continue;
        struct volume channel = volume_channel(label, c);
        TRY(runs_find(&objects->runs, &channel, (struct foreground){is_one}, err));
        objects_paint_all(objects, mask, 1);
    }
    return CORELANE_OK;
}

static corelane_status clean_channels(struct objects *objects, const corelane_arg *const *args,
                                      corelane_error *err) {
    const struct foreground positive = {foreground_is_positive};
    int64_t channels = objects->label.shape[0];
    if (!args[INDEPENDENT]->flag) {
        struct volume mask;
        TRY(unite_channels(objects, args[APPLIED_LABELS], &mask, err));
        TRY(choose_smaller(objects, &mask, positive, args, err));
    }
    for (int64_t c = 0; c < channels; c++) {
        if (!is_applied(args[APPLIED_LABELS], c, channels))
            continue;
        struct volume channel = volume_channel(&objects->label, c);
        if (args[INDEPENDENT]->flag)
            TRY(choose_smaller(objects, &channel, positive, args, err));
        objects_paint(objects, &channel, 0);
    }
    return CORELANE_OK;
}

static corelane_status run(const corelane_work *work, corelane_error *err) {
    const corelane_arg *const *args = work->args, *labels = args[APPLIED_LABELS];
    struct objects objects;
    objects_begin(&objects, work);
    if (is_one_hot(args, objects.label.shape[0]))
        return clean_channels(&objects, args, err);
    struct foreground foreground = {labels->is_set ? foreground_is_listed : foreground_is_nonzero,
                                    labels, args[INDEPENDENT]->flag};
    struct volume classes = volume_channel(&objects.label, 0);
    TRY(choose_smaller(&objects, &classes, foreground, args, err));
    objects_erase(&objects);
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_arg *const *args = step->args;
    const corelane_view *in = step->inputs[0];
    TRY(spatial_check_input(in, err));
    bool has_channels = is_one_hot(args, in->shape[0]);
    if (has_channels)
        TRY(channels_check_list(step, args[APPLIED_LABELS], "applied_labels", err));
    else if (in->shape[0] > 1 && !args[APPLIED_LABELS]->is_set)
        return fail(err, CORELANE_INVALID, "is_onehot is false, but the shape is %s",
                    shape_text(in->ndim, in->shape).text);
    bool unites = has_channels && !args[INDEPENDENT]->flag;
    return objects_plan(step, run, unites ? (size_t)(corelane_view_count(in) / in->shape[0]) : 0,
                        err);
}

const corelane_operation op_keep_largest_connected_component = {
    .size = sizeof(corelane_operation),
    .name = "keep_largest_connected_component",
    .help = "Keeps the largest connected object of each class, and sets the others to 0.",
    .kind = CORELANE_OP_LABELS,
    .flags = CORELANE_OPERATION_SURVEYS,
    .params = params,
    .state_bytes = sizeof(struct objects_plan),
    .plan = plan,
};

#include <stdlib.h>
#include <string.h>

#include "kernels/intensity/channels.h"
#include "kernels/post/objects.h"

enum { APPLIED_LABELS, CONNECTIVITY };

static const corelane_arg_info params[] = {
    [APPLIED_LABELS] = {"applied_labels", CORELANE_ARG_INTEGERS, "null",
                        "The classes to fill: values, or channels of a one-hot label. Default: "
                        "all. Class 0 is never filled.",
                        NULL, CORELANE_ARG_BARE | LABEL_RANGE},
    [CONNECTIVITY] = CONNECTIVITY_PARAM("null", " It is that of the holes. Default: all."),
    {NULL},
};

static bool is_another(const void *class, struct label_value value) {
    return value.bits != ((const struct label_class *)class)->value.bits;
}

static bool is_applied(const void *labels, struct label_value value) {
    return foreground_is_nonzero(NULL, value) &&
           (!((const corelane_arg *)labels)->is_set || foreground_is_listed(labels, value));
}

/* Whatever else touches the box around a class leads to the label's border. */
static corelane_status fill_class(struct objects *objects, const struct volume *channel,
                                  const struct label_class *class, const corelane_arg *connectivity,
                                  corelane_error *err) {
    corelane_box box = {0};
    memcpy(box.begin, class->begin, sizeof class->begin);
    memcpy(box.end, class->end, sizeof class->end);
    struct volume around = volume_part(channel, &box);
    TRY(runs_find(&objects->runs, &around, (struct foreground){is_another, class}, err));
    objects_connect(objects, connectivity);
    for (uint32_t i = 0; i < objects->count; i++)
        objects->is_chosen[i] = !objects->items[i].touches_border;
    objects_paint(objects, &around, class->value.bits);
    return CORELANE_OK;
}

static int compare_classes(const void *one, const void *other) {
    const struct label_value *a = one, *b = other;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return (a->bits > b->bits) - (a->bits < b->bits);
}

static corelane_status fill_classes(struct objects *objects, const struct volume *channel,
                                    struct foreground foreground, const corelane_arg *connectivity,
                                    corelane_error *err) {
    struct label_runs *runs = &objects->runs;
    TRY(runs_find(runs, channel, foreground, err));
    qsort(runs->classes, runs->class_count, sizeof *runs->classes, compare_classes);
    for (uint32_t i = 0; i < runs->class_count; i++)
        TRY(fill_class(objects, channel, &runs->classes[i], connectivity, err));
    return CORELANE_OK;
}

static corelane_status fill_channel(struct objects *objects, int64_t number,
                                    const corelane_arg *connectivity, corelane_error *err) {
    struct volume channel = volume_channel(&objects->label, number);
    TRY(runs_find(&objects->runs, &channel, (struct foreground){foreground_is_nonzero}, err));
    objects_paint_all(objects, &channel, label_value_of(channel.dtype, 1).bits);
    return fill_classes(objects, &channel, (struct foreground){foreground_is_nonzero, NULL, true},
                        connectivity, err);
}

static corelane_status run(const corelane_work *work, corelane_error *err) {
    const corelane_arg *labels = work->args[APPLIED_LABELS],
                       *connectivity = work->args[CONNECTIVITY];
    struct objects objects;
    objects_begin(&objects, work);
    int64_t channels = objects.label.shape[0];
    if (channels == 1)
        return fill_classes(&objects, &objects.label, (struct foreground){is_applied, labels, true},
                            connectivity, err);
    for (int64_t c = 1; c < channels; c++)
        if (!labels->is_set || channels_list_has(labels, c, channels))
            TRY(fill_channel(&objects, c, connectivity, err));
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    if (step->inputs[0]->ndim > 0 && step->inputs[0]->shape[0] > 1)
        TRY(channels_check_list(step, step->args[APPLIED_LABELS], "applied_labels", err));
    return objects_plan(step, run, 0, err);
}

const corelane_operation op_fill_holes = {
    .size = sizeof(corelane_operation),
    .name = "fill_holes",
    .help = "Gives a class all that it encloses, other classes too, from the lowest class up. Each "
            "channel of a one-hot label is filled by itself, and becomes 0 and 1.",
    .kind = CORELANE_OP_LABELS,
    .flags = CORELANE_OPERATION_SURVEYS,
    .params = params,
    .state_bytes = sizeof(struct objects_plan),
    .plan = plan,
};

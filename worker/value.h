/* The values of a sample. A value is a node and all that is known about it. It never changes once a
 * sample holds it: a step makes a new one. */
#pragma once

#include "kernels/step.h"
#include "worker/node.h"

/* The changes that going back to the original's grid undoes. */
#define UNDONE_CHANGES (CHANGE_GRID | CHANGE_AXES)

struct value {
    struct step_input shown; /* to operations; first, so that a view leads back to its value */
    struct node *node;
    const char *key;
    const char *name;      /* what messages call it; NULL where the user gave it none */
    const char *image_key; /* that points or boxes follow */

    struct header header; /* of its file; the path and the unit are in `shown` */
    uint32_t changes;     /* since then, as enum header_change */

    const struct lazy_run *lazy; /* the maps that the next resampling may merge with, or NULL */
    struct span attachment;      /* the total of a survey that a later step will ask for */
    uint64_t attachment_tag;

    bool is_from_file;   /* that this job reads */
    bool is_hidden;      /* it is no output */
    bool is_undeclared;  /* plain only because of what lies beside it */
    bool is_doubtful;    /* an image only because it comes from a file */
    bool has_provenance; /* that is worth passing on */
};

static inline const corelane_view *value_view(const struct value *value) {
    return &value->shown.view;
}

static inline corelane_kind value_kind(const struct value *value) {
    return value->shown.facts.kind;
}

static inline bool value_is_image_or_label(const struct value *value) {
    return value_kind(value) == CORELANE_KIND_IMAGE || value_kind(value) == CORELANE_KIND_LABEL;
}

/* Whether the value is points or boxes of that image. */
static inline bool value_follows(const struct value *value, const struct value *image) {
    return value->image_key && strcmp(value->image_key, image->key) == 0;
}

/* Of a view that an operation was shown. */
static inline const struct value *value_of_view(const corelane_view *view) {
    return (const struct value *)view;
}

/* A copy to change. NULL if memory ran out. */
struct value *value_copy(msgpack_zone *zone, const struct value *value);

/* A plain value with no key, over memory that outlives the graph. */
corelane_status value_of_memory(struct graph *graph, const corelane_view *view,
                                const struct maker *maker, struct value **value,
                                corelane_error *err);

/* The value takes the node's type, shape and strides, and keeps its marks. */
void value_set_node(struct value *value, struct node *node);

/* An image becomes a label, or the reverse. Other kinds only take the mark. */
void value_set_label(struct value *value, bool is_label);

/* With the model's unit, if that is known. */
void value_take_affine(struct value *value, const struct value *model);

/* Makes the value, as it is now, the original that its way back leads to. */
void value_start_history(struct value *value);

/* The facts that are still true. `room` has HEADER_MAX_FACTS. */
struct header value_header(const struct value *value, struct header_fact *room);

/* A file that a step asked for. It is written with the sample's outputs. */
struct saved_value {
    const struct value *value;
    const char *path;
    int32_t patch; /* that the sample was then */
    const struct saved_value *earlier;
};

struct sample {
    const struct value **values;
    size_t count, capacity;
    int32_t patch, patch_count;      /* -1 and 0 until a step cuts patches */
    const struct saved_value *saved; /* the latest, or NULL */
};

/* The first gives NULL for a missing key. The second fails with a list of the keys there are. */
const struct value *sample_find(const struct sample *sample, const char *key);
corelane_status sample_require(const struct sample *sample, const char *key,
                               const struct value **value, corelane_error *err);

/* Puts the value last, or in place of the one with its key. */
corelane_status sample_append(struct sample *sample, msgpack_zone *zone, const struct value *value,
                              corelane_error *err);
corelane_status sample_put(struct sample *sample, msgpack_zone *zone, const struct value *value,
                           corelane_error *err);

/* Gives the sample a list of its own, so that changing it leaves its copies alone. */
corelane_status sample_detach(struct sample *sample, msgpack_zone *zone, corelane_error *err);

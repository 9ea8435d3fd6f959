/* A label as runs: stretches of one row that have one class. A label has far fewer runs than
 * voxels, so the steps that look for its objects work on those. */
#pragma once

#include "kernels/box.h"

#define VOLUME_AXES 4
#define ROW_AXIS (VOLUME_AXES - 1)

/* A label in memory, or a box of one. Its axes are the channels, and then the spatial ones from the
 * slowest to the fastest. The elements of a row are adjacent. */
struct volume {
    char *data;
    corelane_dtype dtype;
    int64_t shape[VOLUME_AXES], strides[VOLUME_AXES];
    /* What a step along each axis adds to an element's place in the label's C order. It is 0 for
     * the channels, and for an axis that the label lacks. */
    int64_t weights[VOLUME_AXES];
};

/* `view` is gapless, with its channels slowest. */
struct volume volume_of(const corelane_view *view);
struct volume volume_part(const struct volume *volume, const corelane_box *box);
struct volume volume_channel(const struct volume *volume, int64_t channel);

static inline int64_t volume_row_count(const struct volume *volume) {
    return volume->shape[0] * volume->shape[1] * volume->shape[2];
}

static inline char *volume_row(const struct volume *volume, const int64_t index[VOLUME_AXES]) {
    return volume->data + index[0] * volume->strides[0] + index[1] * volume->strides[1] +
           index[2] * volume->strides[2];
}

/* Steps the first three indices on to the next row. */
static inline void volume_next_row(const struct volume *volume, int64_t index[VOLUME_AXES]) {
    for (int axis = ROW_AXIS - 1; axis >= 0 && ++index[axis] == volume->shape[axis]; axis--)
        index[axis] = 0;
}

/* One value of a label. A double alone could not tell all 64-bit integers apart. */
struct label_value {
    uint64_t bits;
    double number;
};

struct label_value label_value_of(corelane_dtype dtype, double number);

/* Which elements belong to objects, and whether each of their values is a class of its own. */
struct foreground {
    bool (*holds)(const void *context, struct label_value value);
    const void *context;
    bool has_classes;
};

bool foreground_is_nonzero(const void *context, struct label_value value);
bool foreground_is_positive(const void *context, struct label_value value);
/* `context` is a parameter with a list of numbers. */
bool foreground_is_listed(const void *context, struct label_value value);

struct label_run {
    int32_t begin, end;
    uint32_t class;
    uint32_t object; /* see objects.h */
};

struct label_class {
    struct label_value value;
    int64_t begin[VOLUME_AXES], end[VOLUME_AXES]; /* around all its elements */
};

struct label_runs {
    struct volume volume; /* that they were found in */
    struct label_run *items;
    uint32_t *row_starts; /* row r has the runs from row_starts[r] up to row_starts[r + 1] */
    uint32_t count, capacity;
    double least, greatest; /* of all elements, in the foreground or not */

    /* Only a foreground that has classes rewrites these. */
    struct label_class *classes;
    uint32_t *class_slots; /* a hash table of each class's number, plus 1 */
    uint32_t class_count, class_capacity;
};

/* Lays out room for `capacity` runs of a volume like this one, and returns its size. `memory` is
 * NULL to learn that. */
size_t runs_init(struct label_runs *runs, const struct volume *volume, uint32_t capacity,
                 void *memory);

corelane_status runs_find(struct label_runs *runs, const struct volume *volume,
                          struct foreground foreground, corelane_error *err);

/* At least as many as the runs in a block of a label, whose rows lie as `model`'s do. */
int64_t runs_bound(const corelane_view *block, const corelane_view *model);

/* The connected objects of a label, for the steps that remove or fill some of them. Each such step
 * copies its input, finds runs in the copy, joins them into objects, and paints over some. */
#pragma once

#include "kernels/intensity/labels.h"
#include "kernels/post/runs.h"
#include "kernels/spatial/sampling.h"

#define CONNECTIVITY_PARAM(fallback, more_help)                                                    \
    {                                                                                              \
        "connectivity", CORELANE_ARG_INTEGER, fallback,                                            \
            "On how many axes a neighbour may lie one step away: 1 for faces, 2 for edges too, "   \
            "and 3 for corners too." more_help,                                                    \
            NULL, CORELANE_ARG_RANGE, 1, CORELANE_MAX_DIMS                                         \
    }

struct object {
    int64_t size;  /* in voxels */
    int64_t first; /* the place of its first voxel in the label's C order */
    uint32_t class;
    uint32_t number;     /* its place in the list, before anything sorts that */
    bool touches_border; /* of the volume that was searched, on a spatial axis */
};

struct objects {
    struct volume label; /* the step's output, which starts as a copy of its input */
    struct label_runs runs;
    struct object *items;
    uint32_t count;
    bool *is_chosen; /* for each object's number; false at first */
    void *spare;     /* the scratch that the step asked for */
};

/* The state of such a step. */
struct objects_plan {
    corelane_view output;
    int64_t run_bound; /* 0 until a survey has counted them */
    size_t spare_bytes;
};

/* Its whole plan. The work's context is then that state. */
corelane_status objects_plan(corelane_step *step, corelane_work_fn *run, size_t spare_bytes,
                             corelane_error *err);

/* Copies the work's input to its output, and lays out its scratch. */
void objects_begin(struct objects *objects, const corelane_work *work);

/* Each makes objects of the runs that were found last. The first joins neighbours of one class,
 * and a connectivity that is not set means all of them. The second makes one object of a class. */
void objects_connect(struct objects *objects, const corelane_arg *connectivity);
void objects_of_classes(struct objects *objects);

/* Writes a value over the chosen objects, or over all runs, in a volume of the searched shape. */
void objects_paint(const struct objects *objects, const struct volume *volume, uint64_t bits);
void objects_paint_all(const struct objects *objects, const struct volume *volume, uint64_t bits);

/* Writes 0 over the chosen objects, where they were found. */
static inline void objects_erase(const struct objects *objects) {
    objects_paint(objects, &objects->runs.volume, 0);
}

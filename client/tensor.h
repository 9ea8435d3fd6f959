/* The inside of a tensor. */
#pragma once

#include <stdatomic.h>

#include "client/job.h"

struct corelane_tensor {
    atomic_uint references;
    atomic_bool has_view;
    corelane_view view;
    enum label_mark label;

    /* What keeps the data alive. All are NULL for the caller's own memory. */
    corelane_job *job;
    corelane_tensor *base;
    void (*dispose)(void *owned);
    void *owned;

    char *key;                   /* of an output that may not exist yet; NULL for the first */
    struct view_change *changes; /* to that output's view; `base` then stands for all of it */
    size_t change_count;
    /* What `job` said of it, once that has ended and until another job writes here. An alias goes
     * by its base's. */
    const struct output *_Atomic output;

    const char **paths; /* of a file; `owned` holds these and the settings */
    size_t path_count;
    struct span settings;
};

/* A tensor with one reference, and with this view unless it is NULL. */
corelane_status tensor_make(const corelane_view *view, corelane_tensor **tensor,
                            corelane_error *err);

/* A tensor over memory that `job` holds, one for an output of a job that may still be running, and
 * a new one in the process's own memory. */
corelane_status tensor_over(corelane_job *job, const corelane_view *view, corelane_tensor **tensor,
                            corelane_error *err);
corelane_status tensor_promise(corelane_job *job, const char *key, corelane_tensor **tensor,
                               corelane_error *err);
corelane_status tensor_private(const corelane_view *view, corelane_tensor **tensor,
                               corelane_error *err);

/* Gives a promised tensor its view, if its job has ended well. */
corelane_status tensor_resolve(corelane_tensor *tensor, corelane_error *err);

/* What the worker knew of the tensor, if its view is still the one that the worker gave; or
 * NULL. It lives as long as the tensor. */
const struct provenance *tensor_provenance(const corelane_tensor *tensor);
void tensor_forget_provenance(corelane_tensor *tensor);
/* The vector that corelane_tensor_way_back gives for the record. */
corelane_status tensor_of_way_back(const struct way_back *record, corelane_tensor **way_back,
                                   corelane_error *err);

/* The job in whose block of `pool` the tensor's data lies, or NULL. */
corelane_job *tensor_find_holder(const corelane_tensor *tensor, const corelane_pool *pool);

/* A copy in shared memory, which keeps the view's strides where that is less work. */
corelane_status tensor_share(corelane_pool *pool, const corelane_view *view,
                             corelane_tensor **tensor, corelane_error *err);

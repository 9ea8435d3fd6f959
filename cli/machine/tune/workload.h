/* What `tune` runs: a pipeline over a dataset, or one operation on tensors in memory. */
#pragma once

#include "dataset/work.h"
#include "form.h"
#include "parameters.h"

#define WORKLOAD_MAX_INPUTS 16

struct workload {
    const struct arguments *arguments;
    struct work work;
    char *folder;       /* where a pipeline's results are written, or NULL */
    const char *format; /* their suffix */
    json_t *written_keys;

    const struct form *form; /* NULL for a pipeline */
    struct parameters step, load;
    corelane_tensor *inputs[WORKLOAD_MAX_INPUTS]; /* in the pool that it is attached to */
};

/* These return an exit status. `form` is NULL for a pipeline, and outlives the workload. Free
 * the workload whether or not it was made. */
int workload_make(const struct arguments *arguments, const struct form *form, corelane_pool *pool,
                  struct workload *workload);
void workload_free(struct workload *workload);

/* Loads an operation's inputs into a pool, in place of any earlier ones. */
int workload_attach(struct workload *workload, corelane_pool *pool);

/* Submits job `number` of a pass that has `count`. Its context is the address `job`. */
int workload_submit(const struct workload *workload, corelane_pool *pool, size_t number,
                    size_t count, corelane_job **job);

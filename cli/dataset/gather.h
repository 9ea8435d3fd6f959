/* From the inputs that a command line names to the samples of a dataset. */
#pragma once

#include <jansson.h>

#include "arguments.h"
#include "dataset.h"

struct gather_request {
    const struct arguments *arguments; /* for the flags */
    const char *const *operands;       /* those that are inputs */
    size_t operand_count;
    const char *pipeline_text;
    const json_t *sections; /* that text, parsed */
    const char *current;    /* the working folder */
    const char *skip;       /* a folder that is not searched, or NULL */
    corelane_pool *pool;
};

/* After a failure or an interrupt, the dataset may only be freed. */
bool gather_samples(const struct gather_request *request, struct dataset *dataset,
                    corelane_error *err);

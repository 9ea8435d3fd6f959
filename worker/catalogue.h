/* The operations that this worker knows: those built in, and those of its plug-ins. */
#pragma once

#include <jansson.h>

#include "corelane_plugin.h"

#define MAX_OPERATIONS 1024

struct catalogue {
    const corelane_op *ops[MAX_OPERATIONS];
    size_t count;
};

void catalogue_init(struct catalogue *catalogue);

/* The shared object stays loaded for the life of the process. */
corelane_status catalogue_add_plugin(struct catalogue *catalogue, const char *path,
                                     corelane_error *err);

/* Fails with the nearest valid name. */
corelane_status catalogue_find(const struct catalogue *catalogue, const char *name,
                               const corelane_op **op, corelane_error *err);

/* Every operation by name, with `load` and `save`. NULL if memory ran out. */
json_t *catalogue_report(const struct catalogue *catalogue);

/* A list may be NULL. */
int op_port_count(const corelane_port *ports);
int op_param_count(const corelane_op *op);

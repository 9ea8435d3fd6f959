/* The operations that this worker knows: those built in, and those of its plug-ins. */
#pragma once

#include "corelane_plugin.h"

#define MAX_OPERATIONS 1024

struct catalogue {
    const corelane_operation *ops[MAX_OPERATIONS];
    size_t count;
};

void catalogue_init(struct catalogue *catalogue);

/* Checks a plug-in's operation, which must outlive the catalogue. */
corelane_status catalogue_add(struct catalogue *catalogue, const corelane_operation *op,
                              corelane_error *err);

/* Fails with the nearest valid name. */
corelane_status catalogue_find(const struct catalogue *catalogue, const char *name,
                               const corelane_operation **op, corelane_error *err);

/* A list may be NULL. */
int op_port_count(const corelane_port *ports);
int op_param_count(const corelane_operation *op);

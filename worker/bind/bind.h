/* Bind: turns a task into a sample of values and a list of keyed steps.
 *
 * It decides each value's kind, and makes a lone operation a pipeline of one step. Nothing later
 * knows the difference. */
#pragma once

#include "worker/bind/endpoints.h"
#include "worker/value.h"

struct binding {
    struct sample sample;
    const struct step *steps; /* all of the program's */
};

/* Adds a source to the scope's graph for each input. */
corelane_status bind_task(struct job_scope *scope, const struct endpoints *endpoints,
                          struct binding *binding, corelane_error *err);

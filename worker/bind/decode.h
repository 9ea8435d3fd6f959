/* The step `decode` opens a vector of bytes as a file would be opened. That happens as the job
 * starts, so the result is a source like any other. */
#pragma once

#include "worker/bind/endpoints.h"

/* If one of the task's first steps decodes the input, adds its parameters to those of loading. */
corelane_status decode_bind(const struct job_scope *scope, struct endpoint *input, bool *is_decoded,
                            corelane_error *err);

/* Gives such an input its source and its view, unless it is a file that has them already. */
corelane_status decode_open(struct job_scope *scope, struct endpoint *input, bool is_label,
                            corelane_error *err);

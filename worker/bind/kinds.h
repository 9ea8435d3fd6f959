/* Decides once what each value of a pipeline's sample is. */
#pragma once

#include "worker/provenance.h"

/* Sets each value's kind, and which image points and boxes follow. Where the pipeline does not
 * declare a kind, the one in `pasts` counts. */
corelane_status kinds_decide(const struct program_text *program, struct value *values,
                             const struct past_kind *pasts, size_t count, corelane_error *err);

/* Gives a step's result a new key, and the kind that the pipeline declares for that. If it declares
 * none, an image or a label stays one, and anything else is plain. */
corelane_status kinds_rename(const struct program_text *program, struct value *value,
                             const char *key, corelane_error *err);

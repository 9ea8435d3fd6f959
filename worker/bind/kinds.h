/* Decides once what each value of a pipeline's sample is. */
#pragma once

#include "worker/provenance.h"

/* Sets the kinds, and what points and boxes follow. `pasts` count where the pipeline says nothing.
 */
corelane_status kinds_decide(const struct program_text *program, struct value *values,
                             const struct past_kind *pasts, size_t count, corelane_error *err);

/* Gives a step's result a new key, and the kind that the pipeline declares for that. If it declares
 * none, an image or a label stays one, and anything else is plain. */
corelane_status kinds_rename(const struct program_text *program, struct value *value,
                             const char *key, corelane_error *err);

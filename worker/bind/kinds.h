/* Decides once what each value of a pipeline's sample is. */
#pragma once

#include "worker/provenance.h"

/* Sets the kinds, and what points and boxes follow. `pasts` count where the pipeline says nothing.
 */
corelane_status kinds_decide(const struct program_text *program, struct value *values,
                             const struct past_kind *pasts, size_t count, corelane_error *err);

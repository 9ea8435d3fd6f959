/* Which values of a sample a step acts on. It goes by their kinds. */
#pragma once

#include "worker/program.h"
#include "worker/value.h"

/* For each value: its place in `keys`, 0 if the step takes it by default, or -1. */
corelane_status keys_choose(const struct step *step, const struct sample *sample, int *places,
                            corelane_error *err);

bool keys_are_all_labels(const struct step *step, const struct sample *sample);

/* Whether the step would act on the value, had that not been guessed to be plain. */
bool keys_passes_over(const struct step *step, const struct value *value);

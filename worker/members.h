/* Binds the steps that lie inside other steps, as those of one_of do. */
#pragma once

#include "worker/settings.h"

/* Of one program, and of one sample's way through it. */
#define MAX_INNER_STEPS 4096

/* One for each program. The counts start as zero. */
struct member_binder {
    struct binder *binder;
    const struct catalogue *catalogue;
    size_t step_count, lazy_run_count;
};

/* `number` is the step's in messages, such as "3"; its second member is then step 3.2. */
corelane_status members_bind(struct member_binder *inner, struct step *step, const char *number,
                             corelane_error *err);

/* Whether the test holds for the step, or for any step inside it. */
bool members_any(const struct step *step, bool (*test)(const struct step *step));

/* Sets `lazy_run` in a lazy program's steps[index], which follows the steps before it, and in the
 * steps inside it. A run of the program's own steps has the number of its first step. */
void members_place_in_run(struct member_binder *inner, struct step *steps, size_t index);

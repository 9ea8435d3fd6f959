/* A loader's pipeline in the forms that its jobs run. Each step keeps its number in all of them, so
 * its random draws do not depend on the cache. */
#pragma once

#include "client/loader/items.h"

struct steps {
    struct writer program; /* an encoded program_text */
    uint32_t first, end;
};

/* Starts as zero. */
struct programs {
    struct steps whole;
    struct steps fixed;  /* the steps before the first random one, and any index that that uses */
    struct steps random; /* the rest */
    struct steps none;
    XXH128_hash_t fixed_digest; /* changes with whatever changes the fixed steps' results */
};

/* `pipeline` has been checked against the pool. */
corelane_status programs_init(struct programs *programs, const corelane_pipeline *pipeline,
                              corelane_pool *pool, corelane_error *err);
void programs_free(struct programs *programs);

static inline void draft_set_steps(struct job_draft *job, const struct steps *steps) {
    job->task.program = writer_span(&steps->program);
    job->task.first_step = steps->first;
    job->task.end_step = steps->end;
}

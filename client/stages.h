/* A range of a pipeline that has Python steps runs as several jobs, its stages. Neighbouring Python
 * steps share one, and each stage takes the whole sample that the one before it gives.
 *
 * The caller gets only the last job. Cancelling that cancels the others, their failures are its
 * own, and their memory is released as soon as it has been read. */
#pragma once

#include "client/draft.h"

struct python_steps {
    bool is_python[MAX_STEPS + 1];
    uint64_t group;      /* 0 if there is none, and any Python step then fails */
    struct span program; /* what a Python worker is told in place of the pipeline's text */
    /* One more input of each Python stage, with the job that holds it. Either may be NULL. */
    const struct ref *functions;
    corelane_job *functions_holder;
};

/* Sets `is_python`. */
void python_steps_find(struct python_steps *steps, const struct program_text *program);

bool python_steps_are_in(const struct python_steps *steps, uint32_t first, uint32_t end);

/* Does what draft_submit does. */
corelane_status stages_submit(const struct job_draft *whole, const struct python_steps *steps,
                              corelane_pool *pool, corelane_job **job, corelane_error *err);

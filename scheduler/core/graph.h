/* A job's life: it waits for its inputs, ends exactly once, and is freed at its last use. */
#pragma once

#include "scheduler/core/state.h"

#define GROUP_CLOSED_TEXT "its Python workers were closed"

/* `group` is the open one that the submit names, or NULL. A submit that breaks the protocol evicts
 * its client. */
void job_submit(struct core *core, struct client *client, const struct submit *submit,
                struct group *group);

/* NULL unless the client has yet to release it. */
struct job *job_find_held(struct client *client, uint64_t id);
void job_release(struct core *core, struct job *job);

/* No later job will wait for it. */
void job_forget(struct core *core, struct job *job);

/* Also moves it between queues. */
void job_set_state(struct job *job, enum job_state state);

/* Each keeps a copy, in place of the one before. */
void job_keep_text(struct job *job, const char *text, size_t bytes);
void job_keep_details(struct job *job, struct span details);

/* Ends it with the status that it has, and tells its client and its dependants. */
void job_end(struct core *core, struct job *job);

/* Decides its failure without ending it. Returns false if its end was decided already. */
bool job_doom(struct job *job, corelane_status status, const char *text);

/* These three are for a job that is not running. job_abort takes any. */
__attribute__((format(printf, 4, 5))) void
job_fail(struct core *core, struct job *job, corelane_status status, const char *format, ...);
/* The message starts with the step that needs the memory, if a worker has named it. */
void job_fail_for_memory(struct core *core, struct job *job, corelane_error *cause);
/* Returns whether it needs more than its client could ever have. */
bool job_fail_if_hopeless(struct core *core, struct job *job);

/* Frees the jobs that the last step's actions may have pointed into. */
void jobs_collect_garbage(struct core *core);

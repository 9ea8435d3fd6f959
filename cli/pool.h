/* Using a pool from a command: its warnings are printed, and Ctrl-C ends every wait. */
#pragma once

#include <corelane.h>
#include <jansson.h>

/* The longest that a command waits before it looks at is_interrupted again. */
#define WAIT_SLICE_MS 50

/* From now on SIGINT, SIGTERM and SIGHUP only make is_interrupted true. A command that sees it
 * returns EXIT_INTERRUPTED, and main prints the one message. pool_open calls this. */
void interrupt_watch(void);
bool is_interrupted(void);
int interrupt_signal(void); /* the last one seen, or 0 */

/* The options, changed so that an interrupt also ends the library's own waits. */
corelane_pool_options pool_interruptible(corelane_pool_options options);

/* Both return an exit status, having printed any failure. The second prints no warnings. */
int pool_open(const corelane_pool_options *options, corelane_pool **pool);
int pool_open_silently(const corelane_pool_options *options, corelane_pool **pool);

/* Prints the last warnings and closes. Accepts NULL. */
void pool_close(corelane_pool *pool);

void pool_print_warnings(corelane_pool *pool);

/* The pool repeats its jobs' warnings. Those that are keys of `skipped`, which may be NULL, are
 * left to the caller, who knows how the user spelt their files. */
void pool_print_warnings_but(corelane_pool *pool, const json_t *skipped);
void pool_skip_warnings_of(const corelane_job *job, json_t *skipped);

/* Copies one of a job's warnings, so that it can be respelt. False past the last. */
bool pool_job_warning(const corelane_job *job, size_t index, corelane_error *warning);

/* A parsed report for the caller to release, or NULL after printing why not. */
json_t *pool_report(corelane_pool *pool, corelane_report report);

/* How the job ended, or CORELANE_CANCELLED after an interrupt. Prints only warnings that are not
 * the job's own. */
corelane_status pool_wait_silently(corelane_pool *pool, corelane_job *job, corelane_error *err);

/* The type, shape and affine that a file tensor would load with, from its header alone. The caller
 * releases `*job` either way. */
bool pool_describe(corelane_pool *pool, corelane_tensor *file, corelane_view *view,
                   corelane_job **job, corelane_error *err);

/* EXIT_INTERRUPTED after an interrupt, which is then the cause. Otherwise as print_failure. */
int pool_failure(const corelane_error *err);

/* Prints all warnings. Returns EXIT_DONE, or what pool_failure gives for the job's error. */
int pool_wait(corelane_pool *pool, corelane_job *job);

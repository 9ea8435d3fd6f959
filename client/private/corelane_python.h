/* What the Python package needs of libcorelane to run Python steps. It is not installed and makes
 * no promise: the package is always built together with the library.
 *
 * The library forks nothing here. The package forks a template, which forks a group of workers. */
#pragma once

#include <sys/types.h>

#include "corelane.h"

typedef struct corelane_bytes {
    const char *data;
    size_t size;
} corelane_bytes;

/* ---- In the host ---- */

/* Gives the coordinator a copy of the socket to a template, and asks for `count` workers. */
CORELANE_API corelane_status corelane_python_open(corelane_pool *pool, int socket, uint32_t count,
                                                  bool is_stateful, uint64_t *group,
                                                  corelane_error *err);
/* Cancels their jobs, and ends them and their template. Call it once. */
CORELANE_API void corelane_python_close(corelane_pool *pool, uint64_t group);

typedef struct corelane_python_work {
    uint64_t group;
    uint32_t pinned;            /* the worker that must run it, from 1; 0 for any */
    uint32_t max_attempts;      /* default: the pool's */
    corelane_bytes program;     /* for Python to read; equal for jobs that are alike */
    corelane_tensor *functions; /* one more input of each Python job, or NULL */
} corelane_python_work;

/* One Python job. Its inputs are the tensors, and then all outputs of each of the jobs. */
CORELANE_API corelane_status corelane_python_submit(
    corelane_pool *pool, const corelane_python_work *work, const char *title,
    const corelane_named *tensors, size_t tensor_count, corelane_job *const *jobs, size_t job_count,
    const corelane_job_options *options, corelane_job **job, corelane_error *err);

/* corelane_submit_pipeline, for a pipeline that has Python steps. */
CORELANE_API corelane_status corelane_python_submit_pipeline(
    corelane_pool *pool, const corelane_python_work *work, const corelane_pipeline *pipeline,
    const corelane_named *sample, size_t key_count, const corelane_job_options *options,
    corelane_job **job, corelane_error *err);

typedef struct corelane_python_service {
    uint64_t group;
    uint32_t worker_count;
    corelane_bytes program;
    uint32_t cacheable_count; /* the most steps that the cache may keep */
    corelane_bytes digest;    /* stands for the callables among those, in a folder's keys */
} corelane_python_service;

/* Has the group run the loader's Python steps from now on, and drops the work done ahead. */
CORELANE_API corelane_status corelane_python_loader_use(corelane_loader *loader,
                                                        const corelane_python_service *service,
                                                        corelane_error *err);

/* corelane_job_wait with no wait, for a caller that is not told of a failure. */
CORELANE_API corelane_status corelane_python_job_poll(corelane_job *job, corelane_error *err);

/* What a Python worker said of the exception that failed the job, or else nothing. It lives as long
 * as the job. */
CORELANE_API corelane_bytes corelane_python_job_details(corelane_job *job);
/* The same for the loader's last call for a batch. The caller frees it. */
CORELANE_API corelane_bytes corelane_python_loader_take_details(corelane_loader *loader);

/* ---- In a template ---- */

/* Closes this process's copies of the descriptors of a pool that its parent opened. */
CORELANE_API void corelane_python_disown(corelane_pool *pool);

typedef struct corelane_python_template corelane_python_template;

/* Takes the socket. NULL if memory ran out. */
CORELANE_API corelane_python_template *corelane_python_template_open(int socket);
CORELANE_API void corelane_python_template_close(corelane_python_template *template);

/* Takes the next request for a worker without waiting. Gives CORELANE_AGAIN if there is none, and
 * CORELANE_CLOSED once the group is over. The socket is the caller's, and -1 if it was lost. */
CORELANE_API corelane_status corelane_python_template_next(corelane_python_template *template,
                                                           uint32_t *index, int *socket);

/* Answers a request: with a child that has not been reaped, or with 0 and the reason. */
CORELANE_API void corelane_python_template_forked(corelane_python_template *template,
                                                  uint32_t index, pid_t pid, const char *failure);
/* `code` is its exit status, or minus the signal. */
CORELANE_API void corelane_python_template_exited(corelane_python_template *template,
                                                  uint32_t index, pid_t pid, int code);

/* ---- In a Python worker, whose main thread makes all these calls ---- */

typedef struct corelane_python_worker corelane_python_worker;

/* Takes the socket, moves the process to its lane's cores, and says that it is ready. The worker is
 * never freed. If this fails, the process must end. */
CORELANE_API corelane_status corelane_python_worker_open(int socket,
                                                         corelane_python_worker **worker,
                                                         int *threads, corelane_error *err);

typedef struct corelane_python_input {
    const char *key;
    uint32_t source; /* the input of the job that it is, or is an output of */
    int32_t patch;
    /* A private copy, which the caller may change, and may keep with a reference of its own. */
    corelane_tensor *tensor;
    const char *path;              /* of the file that it came from, or NULL */
    const corelane_view *original; /* or NULL */
} corelane_python_input;

/* It lives until the job is answered. */
typedef struct corelane_python_job {
    uint64_t id;
    bool is_withdrawn; /* no job, but news that the result kept for `id` is no longer wanted */
    corelane_bytes program;
    uint32_t first_step, end_step;
    uint64_t seed, epoch, sample;
    const corelane_python_input *inputs;
    size_t input_count;
} corelane_python_job;

/* Waits for a job, which must then be answered. Gives CORELANE_CLOSED when no more will come. */
CORELANE_API corelane_status corelane_python_worker_next(corelane_python_worker *worker,
                                                         corelane_python_job *job,
                                                         corelane_error *err);

/* corelane_tensor_way_back, for one of the inputs of the job in hand. */
CORELANE_API corelane_status corelane_python_worker_way_back(corelane_python_worker *worker,
                                                             size_t input,
                                                             corelane_tensor **way_back,
                                                             corelane_error *err);

/* Says what it is doing, for the message of a crash or a timeout. */
CORELANE_API void corelane_python_worker_announce(corelane_python_worker *worker, const char *step,
                                                  const char *subject);

typedef struct corelane_python_output {
    const char *key;
    int32_t patch;
    corelane_view view;
    int32_t input;       /* whose provenance it has, or -1 */
    const char *lost_at; /* the step that changed that input's grid, or NULL */
} corelane_python_output;

/* Finds room for the outputs, makes each view C-contiguous, and points it at where to write.
 * CORELANE_AGAIN answers the job, which will come again once there is memory for it. */
CORELANE_API corelane_status corelane_python_worker_place(corelane_python_worker *worker,
                                                          corelane_python_output *outputs,
                                                          size_t count, corelane_error *err);

/* Adds to the times of the job in hand. */
CORELANE_API void corelane_python_worker_time(corelane_python_worker *worker, const char *step,
                                              uint64_t ns);

/* Answers the job: with the outputs that were placed, or else with a failure and its details. */
CORELANE_API void corelane_python_worker_answer(corelane_python_worker *worker,
                                                corelane_status status, const char *message,
                                                corelane_bytes details);

/* What a job's result was before its first step, with no data; or NULL. It lasts as the tensor
 * does. */
CORELANE_API const corelane_view *corelane_python_original(const corelane_tensor *tensor);

/* The view's bytes are those from `*low` to `*high`, counted from its data. */
CORELANE_API void corelane_python_span(const corelane_view *view, int64_t *low, int64_t *high);

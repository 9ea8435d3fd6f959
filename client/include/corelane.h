/* libcorelane: run tensor jobs on a pool of pinned worker processes.
 *
 * Rules for every object:
 * - A call that can fail returns a status and, when `err` is not NULL, a message. On failure its
 *   output handle is NULL.
 * - Each handle that a call gives you is released once. Releasing NULL does nothing.
 * - Tensors and jobs stay valid after their pool is closed; finished tensors stay readable.
 * - Option structs start with their own size. Zero means the default and NULL means all defaults.
 * - A wait takes milliseconds: -1 for ever, 0 to poll. It returns CORELANE_AGAIN when they run out.
 * - Every call is safe from any thread, except that an object must not be changed (the `set` and
 *   `append` calls) or closed while another thread starts a call on it.
 * - In a child of fork(), a call on the parent's pool returns CORELANE_CLOSED.
 * - The library starts no thread, installs no signal handler and prints nothing.
 */
#ifndef CORELANE_H
#define CORELANE_H

#include "corelane_types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct corelane_pool corelane_pool;
typedef struct corelane_tensor corelane_tensor;
typedef struct corelane_job corelane_job;
typedef struct corelane_pipeline corelane_pipeline;

/* The library's version, such as "0.2.0". */
CORELANE_API const char *corelane_version(void);

/* A short lower-case name for a status, such as "no_memory". */
CORELANE_API const char *corelane_status_name(corelane_status status);

/* Frees text that a call returned through a `char **`. */
CORELANE_API void corelane_free(char *text);

/* ---- Ranks ---- */

/* Where this process stands among those that a launcher started. A rank counts from 0, and is not
 * known if its `world_size` or `local_world_size` is 0. */
typedef struct corelane_rank {
    size_t size;
    int32_t rank, world_size;             /* among all of them; decides a loader's items */
    int32_t local_rank, local_world_size; /* on this machine; decides a pool's cores and memory */
} corelane_rank;

/* Fills in each rank that is not known, as pools and loaders do, from the variables of torchrun,
 * Lightning, MPI or Slurm. The caller sets `size`. Without a launcher the rank is 0 of 1, and the
 * local one stays unknown. */
CORELANE_API corelane_status corelane_rank_find(corelane_rank *rank, corelane_error *err);

/* ---- Pools ---- */

typedef struct corelane_pool_options {
    size_t size;
    int32_t workers;            /* default: as many as the cores allow */
    int32_t threads_per_worker; /* default: the cores divided among `workers`, or else 1 */
    int32_t cores;              /* use at most this many; default: all that are allowed */
    int32_t spare_cores;        /* leave this many to the caller, if there are four or more */
    const char *cpus;           /* a list such as "0-3,8" */
    int32_t share_index;        /* take part `share_index` (from 0) of `share_count` equal parts */
    int32_t share_count;
    int64_t expected_jobs;      /* with fewer jobs than cores, the default workers are wider */
    uint64_t memory_bytes;      /* default: half of what is allowed, and within `ulimit` */
    uint32_t queue_limit;       /* unfinished jobs; default 65,536, at most 4,194,304 */
    uint32_t max_attempts;      /* runs of a job whose worker dies or times out; default 3 */
    const char *const *plugins; /* shared objects, beside those in CORELANE_PLUGINS */
    size_t plugin_count;
    const char *trace_path;  /* Chrome trace JSON, complete when the pool closes */
    const char *socket_path; /* join this server; default CORELANE_SOCKET; "" for none */
    const char *listen_path; /* be a server: let this user's other programs join here */
    bool oversubscribe;      /* allow more threads than cores instead of cutting back */
    /* Asked every 50 ms, on the waiting thread, while a call waits for room in the memory budget.
     * If it returns true, that call gives up with CORELANE_CANCELLED. */
    bool (*interrupt)(void *context);
    void *interrupt_context;
    /* Also ask it while the pool starts, and while a call waits for CORELANE_REPORT_STATUS. */
    bool interrupt_coordinator_waits;
    const corelane_rank *rank; /* for a program that knows more than its launcher's variables say */
} corelane_pool_options;

/* Takes the layout from a profile that `corelane tune --save` wrote, unless `options` already has
 * workers or threads. Its own `cores` also comes before the profile's. */
CORELANE_API corelane_status corelane_profile_apply(const char *path,
                                                    corelane_pool_options *options,
                                                    corelane_error *err);

/* Starts a coordinator and its workers, or joins a server, whose layout then holds. */
CORELANE_API corelane_status corelane_pool_open(const corelane_pool_options *options,
                                                corelane_pool **pool, corelane_error *err);

/* Cancels unfinished jobs, which wakes their waiters, and ends the pool's processes. */
CORELANE_API void corelane_pool_close(corelane_pool *pool);

/* The layout that `options` would give, as JSON, without starting workers. `topology` is NULL for
 * this machine, or an hwloc synthetic string or XML file. */
CORELANE_API corelane_status corelane_plan(const corelane_pool_options *options,
                                           const char *topology, char **json, corelane_error *err);

typedef enum corelane_report {
    CORELANE_REPORT_PLAN = 1,       /* the layout, as corelane_plan gives it */
    CORELANE_REPORT_OPERATIONS = 2, /* every operation, with its parameters and help */
    CORELANE_REPORT_WORKER = 3,     /* a worker's instruction set and BLAS */
    CORELANE_REPORT_COUNTERS = 4,   /* this pool's jobs so far, by step and by worker */
    CORELANE_REPORT_STATUS = 5      /* the coordinator now: lanes, clients, queues, memory */
} corelane_report;

/* A report as JSON. Later releases only add members. */
CORELANE_API corelane_status corelane_pool_report(corelane_pool *pool, corelane_report report,
                                                  char **json, corelane_error *err);

/* The number of workers, and of compute threads in all of them together. */
CORELANE_API int corelane_pool_workers(const corelane_pool *pool);
CORELANE_API int corelane_pool_threads(const corelane_pool *pool);

/* Takes the oldest unread warning (a layout cut back, a worker replaced, a line that a plug-in
 * printed, a job's warning) into `text`. Returns false if there is none. The newest 64 different
 * ones are kept. */
CORELANE_API bool corelane_pool_warning(corelane_pool *pool, char *text, size_t text_bytes);

/* A descriptor that is readable when corelane_pool_next may have a job. The pool owns it. With the
 * portable back end it takes a thread, the only one that the library starts in your program. */
CORELANE_API corelane_status corelane_pool_descriptor(corelane_pool *pool, int *descriptor,
                                                      corelane_error *err);

/* Waits for whichever job ends next, well or not, among those that the caller still holds and has
 * not yet seen end here or in corelane_job_wait. Gives the handle that submit gave, with no new
 * reference. Returns CORELANE_EMPTY when there is no such job. */
CORELANE_API corelane_status corelane_pool_next(corelane_pool *pool, int timeout_ms,
                                                corelane_job **job, corelane_error *err);

/* ---- Parameters ---- */

typedef enum corelane_param_kind {
    CORELANE_PARAM_NULL = 0,
    CORELANE_PARAM_BOOL = 1,    /* `integer` is 0 or 1 */
    CORELANE_PARAM_INTEGER = 2, /* `integer` */
    CORELANE_PARAM_NUMBER = 3,  /* `number` */
    CORELANE_PARAM_TEXT = 4,    /* `data` is a string */
    CORELANE_PARAM_NUMBERS = 5, /* `data` is `integer` doubles */
    CORELANE_PARAM_LIST = 6     /* `data` is `integer` corelane_params, whose names are unused */
} corelane_param_kind;

/* One named value, read before the call that takes it returns. Make it with a helper below. */
typedef struct corelane_param {
    const char *name;
    corelane_param_kind kind;
    int64_t integer;
    double number;
    const void *data;
} corelane_param;

static inline corelane_param corelane_bool(const char *name, bool value) {
    corelane_param param = {name, CORELANE_PARAM_BOOL, value, 0, NULL};
    return param;
}
static inline corelane_param corelane_integer(const char *name, int64_t value) {
    corelane_param param = {name, CORELANE_PARAM_INTEGER, value, 0, NULL};
    return param;
}
static inline corelane_param corelane_number(const char *name, double value) {
    corelane_param param = {name, CORELANE_PARAM_NUMBER, 0, value, NULL};
    return param;
}
static inline corelane_param corelane_text(const char *name, const char *value) {
    corelane_param param = {name, CORELANE_PARAM_TEXT, 0, 0, value};
    return param;
}
static inline corelane_param corelane_numbers(const char *name, const double *values, size_t n) {
    corelane_param param = {name, CORELANE_PARAM_NUMBERS, (int64_t)n, 0, values};
    return param;
}
static inline corelane_param corelane_list(const char *name, const corelane_param *items,
                                           size_t n) {
    corelane_param param = {name, CORELANE_PARAM_LIST, (int64_t)n, 0, items};
    return param;
}

/* ---- Tensors ---- */

/* A C-contiguous tensor in shared memory, with undefined contents. Waits for room in the budget.
 * Jobs borrow it: the caller must not change it until they end. */
CORELANE_API corelane_status corelane_tensor_create(corelane_pool *pool, corelane_dtype dtype,
                                                    int ndim, const int64_t *shape,
                                                    corelane_tensor **tensor, corelane_error *err);

/* A C-contiguous copy of `view` in shared memory, with its affine and label mark. */
CORELANE_API corelane_status corelane_tensor_copy(corelane_pool *pool, const corelane_view *view,
                                                  corelane_tensor **tensor, corelane_error *err);

/* Stands for the caller's own memory, which every submit copies before it returns. */
CORELANE_API corelane_status corelane_tensor_wrap(const corelane_view *view,
                                                  corelane_tensor **tensor, corelane_error *err);

/* Another view of a ready tensor's memory, with no copy: a slice, a transpose or a broadcast.
 * `view` must lie inside `base`. */
CORELANE_API corelane_status corelane_tensor_alias(corelane_tensor *base, const corelane_view *view,
                                                   corelane_tensor **tensor, corelane_error *err);

typedef enum corelane_view_change_kind {
    CORELANE_VIEW_SLICE = 1,     /* `numbers` are an axis, a start, a stop and a step */
    CORELANE_VIEW_SELECT = 2,    /* an axis, which is removed, and the index to take along it */
    CORELANE_VIEW_NEW_AXIS = 3,  /* the place of a new axis of length 1 */
    CORELANE_VIEW_SWAP_AXES = 4, /* two axes */
    CORELANE_VIEW_TRANSPOSE = 5, /* the old axis for each new one; with none, they are reversed */
    CORELANE_VIEW_RESHAPE = 6    /* the new lengths, one of which may be -1 */
} corelane_view_change_kind;

/* NumPy's rules hold: a negative axis or index counts from the end, and a slice stops at the ends.
 * So INT64_MAX and INT64_MIN leave a slice open. Make it with a helper below. */
typedef struct corelane_view_change {
    corelane_view_change_kind kind;
    int32_t count;
    int64_t numbers[CORELANE_MAX_DIMS];
} corelane_view_change;

static inline corelane_view_change corelane_slice(int axis, int64_t start, int64_t stop,
                                                  int64_t step) {
    corelane_view_change change = {CORELANE_VIEW_SLICE, 4, {axis, start, stop, step}};
    return change;
}
static inline corelane_view_change corelane_select(int axis, int64_t index) {
    corelane_view_change change = {CORELANE_VIEW_SELECT, 2, {axis, index}};
    return change;
}
static inline corelane_view_change corelane_new_axis(int axis) {
    corelane_view_change change = {CORELANE_VIEW_NEW_AXIS, 1, {axis}};
    return change;
}
static inline corelane_view_change corelane_swap_axes(int first, int second) {
    corelane_view_change change = {CORELANE_VIEW_SWAP_AXES, 2, {first, second}};
    return change;
}
static inline corelane_view_change corelane_transpose(int ndim, const int *axes) {
    corelane_view_change change = {CORELANE_VIEW_TRANSPOSE, axes ? ndim : 0, {0}};
    for (int i = 0; i < change.count && i < CORELANE_MAX_DIMS; i++)
        change.numbers[i] = axes[i];
    return change;
}
static inline corelane_view_change corelane_reshape(int ndim, const int64_t *shape) {
    corelane_view_change change = {CORELANE_VIEW_RESHAPE, ndim, {0}};
    for (int i = 0; i < ndim && i < CORELANE_MAX_DIMS; i++)
        change.numbers[i] = shape[i];
    return change;
}

/* The tensor after up to 32 changes of its view, with no copy; a reshape that would need one fails.
 * It may be an output that does not exist yet. A change that does not suit its shape then fails the
 * job that reads it, or the wait for it. */
CORELANE_API corelane_status corelane_tensor_derive(corelane_tensor *tensor,
                                                    const corelane_view_change *changes,
                                                    size_t change_count, corelane_tensor **derived,
                                                    corelane_error *err);

/* Stands for a file and holds no data. As an input, the job's worker reads it, and several paths
 * stack as channels. As a destination, the worker writes it, whole or not at all. `params` are
 * those that `corelane ops load` or `corelane ops save` lists. */
CORELANE_API corelane_status corelane_tensor_file(const char *const *paths, size_t path_count,
                                                  const corelane_param *params, size_t param_count,
                                                  corelane_tensor **tensor, corelane_error *err);

/* Reads a file into shared memory, or writes a tensor to one, and waits for that. */
CORELANE_API corelane_status corelane_tensor_load(corelane_pool *pool, const char *path,
                                                  corelane_tensor **tensor, corelane_error *err);
CORELANE_API corelane_status corelane_tensor_save(corelane_pool *pool, corelane_tensor *tensor,
                                                  const char *path, corelane_error *err);

/* Waits until a job's output exists, and until the jobs that write to any part of the tensor have
 * ended. Returns the failure of the first that failed. */
CORELANE_API corelane_status corelane_tensor_wait(corelane_tensor *tensor, int timeout_ms,
                                                  corelane_error *err);

/* The tensor's type, shape, affine and data, valid while it is held. NULL for a file, and for an
 * output that has not been waited for. */
CORELANE_API const corelane_view *corelane_tensor_view(const corelane_tensor *tensor);

/* The view's data pointer, or NULL where there is no view. */
CORELANE_API void *corelane_tensor_data(const corelane_tensor *tensor);

/* Marks the tensor for later submits. `affine` is 16 doubles by rows, or NULL for none; only a
 * tensor that has a view takes one. */
CORELANE_API corelane_status corelane_tensor_set_affine(corelane_tensor *tensor,
                                                        const double *affine, corelane_error *err);
CORELANE_API void corelane_tensor_set_label(corelane_tensor *tensor, bool is_label);

/* Packs the maps that made a job's result into a small vector of uint8. Its bytes can be copied,
 * sent and stored, and the operation `invert` takes it in the result's place. CORELANE_EMPTY means
 * that the tensor is no job's result, or has since been changed. */
CORELANE_API corelane_status corelane_tensor_way_back(const corelane_tensor *tensor,
                                                      corelane_tensor **way_back,
                                                      corelane_error *err);

CORELANE_API corelane_tensor *corelane_tensor_retain(corelane_tensor *tensor);
CORELANE_API void corelane_tensor_release(corelane_tensor *tensor);

/* DLPack, with no copy; `managed` is a DLManagedTensor on the CPU. An export holds a reference
 * until its deleter runs. A successful import acts as corelane_tensor_wrap and calls the deleter
 * when the tensor goes; importing one of our own exports gives the shared tensor back. */
CORELANE_API corelane_status corelane_tensor_to_dlpack(corelane_tensor *tensor, void **managed,
                                                       corelane_error *err);
CORELANE_API corelane_status corelane_tensor_from_dlpack(void *managed, corelane_tensor **tensor,
                                                         corelane_error *err);

/* ---- Pipelines ---- */

/* Makes a pipeline with no steps, or reads one from YAML or JSON. `name` stands for the file in
 * messages. Steps are checked by corelane_pipeline_check, or else when a job runs them. */
CORELANE_API corelane_status corelane_pipeline_create(corelane_pipeline **pipeline,
                                                      corelane_error *err);
CORELANE_API corelane_status corelane_pipeline_load(const char *path, corelane_pipeline **pipeline,
                                                    corelane_error *err);
CORELANE_API corelane_status corelane_pipeline_parse(const char *text, const char *name,
                                                     corelane_pipeline **pipeline,
                                                     corelane_error *err);

/* Adds a step. "load" and "save" are not steps: their `params` join those that the pipeline has for
 * reading or writing files, and replace any of the same name. */
CORELANE_API corelane_status corelane_pipeline_append(corelane_pipeline *pipeline,
                                                      const char *operation,
                                                      const corelane_param *params,
                                                      size_t param_count, corelane_error *err);

/* Checks every step, parameter and value against the pool's operations. The message gives the
 * file, line and column, and the nearest valid name. */
CORELANE_API corelane_status corelane_pipeline_check(const corelane_pipeline *pipeline,
                                                     corelane_pool *pool, corelane_error *err);

/* The pipeline as one line that corelane_pipeline_parse reads back. It is JSON, apart from
 * YAML's .inf and .nan. Comments, spacing and the order of parameters do not change it. */
CORELANE_API corelane_status corelane_pipeline_text(const corelane_pipeline *pipeline, char **text,
                                                    corelane_error *err);

CORELANE_API void corelane_pipeline_release(corelane_pipeline *pipeline);

/* ---- Jobs ----
 *
 * Jobs that touch the same bytes of a shared tensor, or the same file, run in the order of their
 * submits if one of them writes. A reader fails with its writer, unless a wait had already returned
 * that failure. Files are compared by their absolute paths alone. So a symbolic link is not ordered
 * with its target, nor a folder with the files inside it. A loader's jobs are not ordered. */

typedef struct corelane_named {
    const char *key;
    corelane_tensor *tensor;
} corelane_named;

typedef struct corelane_job_options {
    size_t size;
    int32_t priority;    /* higher runs first */
    uint32_t timeout_ms; /* for each attempt, from its start on a worker; default none */
    uint64_t seed;       /* random steps draw from (seed, epoch, sample, step) */
    uint64_t epoch;
    uint64_t sample;
    /* Outputs to write into a file or a shared tensor of the right type and shape. A NULL key
     * means the first output. Patches go to files NAME_0.EXT, NAME_1.EXT, ..., or along one more
     * leading axis of the tensor. */
    const corelane_named *destinations;
    size_t destination_count;
    void *context;          /* returned by corelane_job_context */
    bool only_destinations; /* drop the outputs that have no destination */
    bool no_block;          /* return CORELANE_BUSY when the queue is full */
    bool more;              /* may wait to share a write with the next submit or wait */
    bool dry_run;           /* plan only: outputs have no data, and shapes may be upper bounds */
} corelane_job_options;

/* Submits one operation. Inputs may be outputs that do not exist yet. Errors in shapes and
 * parameters arrive on the job. `job` may be NULL. Outputs have the operation's names for them. */
CORELANE_API corelane_status corelane_submit(corelane_pool *pool, const char *operation,
                                             corelane_tensor *const *inputs, size_t input_count,
                                             const corelane_param *params, size_t param_count,
                                             const corelane_job_options *options,
                                             corelane_job **job, corelane_error *err);

/* Submits a whole pipeline on one sample as one job. Its outputs are the sample's keys at the end.
 * A NULL pipeline has no steps, which converts between files and memory. */
CORELANE_API corelane_status corelane_submit_pipeline(
    corelane_pool *pool, const corelane_pipeline *pipeline, const corelane_named *sample,
    size_t key_count, const corelane_job_options *options, corelane_job **job, corelane_error *err);

/* Returns how the job ended. A job whose input failed has that input's status and first cause. */
CORELANE_API corelane_status corelane_job_wait(corelane_job *job, int timeout_ms,
                                               corelane_error *err);

/* An output by key (NULL for the first), whether or not the job has ended. Results are
 * C-contiguous. All of a job's outputs share one block, freed when the last of them and the job
 * are released and no other job needs it. An output written to a file has a view with no data. */
CORELANE_API corelane_status corelane_job_output(corelane_job *job, const char *key,
                                                 corelane_tensor **tensor, corelane_error *err);

/* Lists the outputs of a job that ended well: every key of patch 0, then of patch 1, and so on.
 * `key` lives as long as the job. `patch` is -1 unless a step cut patches. Each may be NULL. */
CORELANE_API size_t corelane_job_output_count(const corelane_job *job);
CORELANE_API corelane_status corelane_job_output_at(corelane_job *job, size_t index,
                                                    const char **key, int *patch,
                                                    corelane_tensor **tensor, corelane_error *err);

/* The warnings of a job that ended well, such as a header that contradicts itself; NULL past the
 * last. Each lives as long as the job. The pool's warnings have them too. */
CORELANE_API const char *corelane_job_warning(const corelane_job *job, size_t index);

/* The plan of a dry run that ended well, as JSON: its passes over the data, what each reads, and
 * the peak of memory. NULL for any other job. It lives as long as the job. Later releases only add
 * members. */
CORELANE_API const char *corelane_job_plan(const corelane_job *job);

typedef struct corelane_job_stats {
    size_t size;
    uint64_t queue_ns;      /* from the coordinator's receipt to the start on a worker */
    uint64_t run_ns;        /* from the first part's start to the last part's end */
    uint64_t output_bytes;  /* shared memory that the outputs need */
    uint64_t scratch_bytes; /* private memory that the worker needs */
    uint32_t attempts;
    uint32_t parts; /* more than 1 if the job was split over workers */
    int32_t worker; /* where the first part ran; -1 if nowhere */
} corelane_job_stats;

/* Fills `stats`, whose `size` the caller sets. Returns false until the job has been seen to end. */
CORELANE_API bool corelane_job_get_stats(const corelane_job *job, corelane_job_stats *stats);

CORELANE_API void *corelane_job_context(const corelane_job *job);

/* Ends the job and its dependants with CORELANE_CANCELLED, unless it ends first. A job with
 * destinations still ends only after the earlier jobs that use them. */
CORELANE_API void corelane_job_cancel(corelane_job *job);

/* Gives up the handle. A pending job still runs. */
CORELANE_API void corelane_job_release(corelane_job *job);

#ifdef __cplusplus
}
#endif

#include "corelane_graph.h"
#include "corelane_loader.h"
#endif

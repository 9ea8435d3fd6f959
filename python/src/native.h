/* corelane._native: libcorelane's handles as Python objects, and no more. Whatever can be said in
 * Python is said in the package.
 *
 * Only the limited API is used, so one build imports on every Python from 3.11 on. Functions here
 * need the GIL, and return NULL or false with an exception set. */
#pragma once

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <math.h>
#include <stdio.h>
#include <string.h>

#include <corelane.h>

#include "client/private/corelane_python.h"

struct module_state {
    PyTypeObject *pool_type, *tensor_type, *job_type, *pipeline_type, *loader_type, *batch_type;
    PyTypeObject *template_type, *worker_type;
    void *regions; /* a search tree of the tensors whose memory Python can see, by address */
    uint64_t pools_opened, forks;
    struct child *children; /* forked, and not known to be gone */
};

struct pool_object {
    PyObject ob_base;
    corelane_pool *pool; /* NULL once closing starts */
    uint64_t id;         /* never 0, and never used again */
    int calls;           /* in progress without the GIL; closing waits for them */
    pid_t process;
    int handling_calls;       /* those of them that are running signal handlers */
    corelane_pool *abandoned; /* closed by such a handler, so the last call must end it */
};

struct tensor_object {
    PyObject ob_base;
    corelane_tensor *tensor;
    uint64_t pool_id; /* of the pool that holds its memory, or 0 */
    Py_buffer source; /* what it borrows; `obj` is NULL if nothing */
    char *begin, *end;
    bool is_listed;        /* in `regions` */
    bool is_in_place;      /* `source` lies in the pool's shared memory */
    bool is_lent;          /* Python has seen its memory */
    uint64_t forks_before; /* that were over when it was made */
};

struct job_object {
    PyObject ob_base;
    corelane_job *job;
    uint64_t pool_id;
};

struct pipeline_object {
    PyObject ob_base;
    corelane_pipeline *pipeline;
};

extern PyType_Spec pool_spec, tensor_spec, job_spec, pipeline_spec, loader_spec, batch_spec;
extern PyType_Spec template_spec, worker_spec;

/* ---- module.c ---- */

/* The state of the module that defines `object`'s type. */
struct module_state *state_of(PyObject *object);
/* The end of every destructor. */
void object_free(PyObject *object);

/* Raises the corelane.Error for a status, or the exception that the details of a Python job's
 * failure hold. All return NULL. */
PyObject *raise_failure(const corelane_error *err, corelane_bytes details);
PyObject *raise_error(const corelane_error *err);
PyObject *raise_status(corelane_status status, const char *message);

/* Makes a str of text that the library returned, and frees that. */
PyObject *text_take(char *text);

/* Calls `wait` without the GIL, for a short time each, and runs signal handlers in between. True
 * when it gave an answer or `seconds` (negative for ever) ran out, which `status` tells apart.
 * False when a handler raised. */
typedef corelane_status wait_fn(void *context, int timeout_ms, corelane_error *err);
bool wait_interruptibly(struct module_state *state, wait_fn *wait, void *context, double seconds,
                        corelane_status *status, corelane_error *err);

/* ---- arguments.c ---- */

/* Memory for the C forms of one call's arguments. They point into the Python objects, which must
 * outlive them and which no other thread may see. Starts zeroed. */
struct arena {
    struct arena_block *blocks;
};
/* Zeroed. */
void *arena_array(struct arena *arena, Py_ssize_t count, size_t item_bytes);
void arena_free(struct arena *arena);

/* From a dict of None, bool, int, float, str and lists of those. */
bool params_from(struct arena *arena, PyObject *dict, corelane_param **params, size_t *count);
/* From a list of bytes. */
bool paths_from(struct arena *arena, PyObject *list, const char ***paths, size_t *count);
/* From a list of Tensors. */
bool tensors_from(struct arena *arena, struct module_state *state, PyObject *list,
                  corelane_tensor ***tensors, size_t *count);
/* From a list of Jobs. */
bool jobs_from(struct arena *arena, struct module_state *state, PyObject *list,
               corelane_job ***jobs, size_t *count);
/* From a dict of Tensors, whose keys are str or None. */
bool named_from(struct arena *arena, struct module_state *state, PyObject *dict,
                corelane_named **named, size_t *count);

/* ---- fork.c ---- */

/* For a tensor that Python drops: keeps its memory for the forked children that can see it. */
void children_hold(struct module_state *state, const struct tensor_object *tensor);
/* Releases what was kept for children that are gone. Whatever may wait for memory calls this first,
 * and again between its waits. */
void children_review(struct module_state *state);

/* The number of tensors that are kept so. One that is kept for two children counts twice. */
PyObject *fork_held_count(PyObject *module, PyObject *args);

/* For os.register_at_fork. */
PyObject *fork_before(PyObject *module, PyObject *args);
PyObject *fork_after_in_parent(PyObject *module, PyObject *args);
PyObject *fork_after_in_child(PyObject *module, PyObject *args);

/* ---- pool.c, tensor.c, job.c ---- */

/* Brackets a call that uses the handle without the GIL. Entering fails on a closed pool. */
corelane_pool *pool_enter(struct pool_object *self);
void pool_leave(struct pool_object *self);

/* Takes over the reference, on failure too. `pool_id` may be 0. */
PyObject *tensor_object_new(struct module_state *state, corelane_tensor *tensor, uint64_t pool_id);

PyObject *tensor_borrow(PyObject *module, PyObject *args);
PyObject *tensor_file(PyObject *module, PyObject *args);
PyObject *pool_plan(PyObject *module, PyObject *args);
PyObject *pool_rank(PyObject *module, PyObject *known);
/* What a call for a way back gave, as bytes or None. It releases the record. */
PyObject *way_back_bytes(corelane_status status, corelane_tensor *record, corelane_error *err);
PyObject *pool_allocate(PyObject *self, PyObject *args);
PyObject *pool_submit(PyObject *self, PyObject *args);

/* ---- python_host.c ---- */

PyObject *pool_open_group(PyObject *self, PyObject *args);
PyObject *pool_close_group(PyObject *self, PyObject *args);
PyObject *pool_disown(PyObject *self, PyObject *args);

#include "job.h"

#include <math.h>
#include <time.h>
#include <unistd.h>

#include "arguments.h"
#include "errors.h"
#include "fork.h"
#include "pool_handle.h"
#include "tensor.h"

/* How often a submit tries a full queue again. */
#define RETRY_US 500
/* How long Ctrl-C can go unnoticed. */
#define WAIT_SLICE_MS 50

struct submission {
    const char *operation; /* NULL for a pipeline */
    corelane_tensor **inputs;
    corelane_param *params;
    const corelane_pipeline *pipeline;
    corelane_named *sample;
    size_t input_count, param_count;
    corelane_job_options options;

    corelane_python_work python; /* its group is 0 unless it needs Python workers */
    const char *title;
    corelane_job **jobs;
    size_t job_count;
};

/* From (group, pinned, max attempts, program, Tensor of functions or None, title, [Job]). */
static bool submission_set_python(struct submission *work, struct argument_arena *arena,
                                  struct module_state *state, PyObject *tuple) {
    corelane_python_work *python = &work->python;
    unsigned long long group;
    Py_ssize_t program_bytes;
    PyObject *functions, *jobs;
    if (!PyArg_ParseTuple(tuple, "KIIy#OsO", &group, &python->pinned, &python->max_attempts,
                          &python->program.data, &program_bytes, &functions, &work->title, &jobs))
        return false;
    python->group = group;
    python->program.size = (size_t)program_bytes;
    if (Py_TYPE(functions) == state->tensor_type)
        python->functions = ((struct tensor_object *)functions)->tensor;
    return jobs_from(arena, state, jobs, &work->jobs, &work->job_count);
}

static bool submission_set_work(struct submission *work, struct argument_arena *arena,
                                struct module_state *state, PyObject *what, PyObject *inputs,
                                PyObject *params) {
    if (Py_TYPE(what) == state->pipeline_type)
        work->pipeline = ((struct pipeline_object *)what)->pipeline;
    if (work->pipeline || what == Py_None)
        return named_from(arena, state, inputs, &work->sample, &work->input_count);
    return PyArg_Parse(what, "s", &work->operation) &&
           tensors_from(arena, state, inputs, &work->inputs, &work->input_count) &&
           params_from(arena, params, &work->params, &work->param_count);
}

static corelane_status submission_send(const struct submission *work, corelane_pool *pool,
                                       corelane_job **job, corelane_error *err) {
    if (work->python.group && work->pipeline)
        return corelane_python_submit_pipeline(pool, &work->python, work->pipeline, work->sample,
                                               work->input_count, &work->options, job, err);
    if (work->python.group)
        return corelane_python_submit(pool, &work->python, work->title, work->sample,
                                      work->input_count, work->jobs, work->job_count,
                                      &work->options, job, err);
    if (work->operation)
        return corelane_submit(pool, work->operation, work->inputs, work->input_count, work->params,
                               work->param_count, &work->options, job, err);
    return corelane_submit_pipeline(pool, work->pipeline, work->sample, work->input_count,
                                    &work->options, job, err);
}

/* The library's own wait for room would not end on Ctrl-C, so a full queue is tried again. */
static bool submission_queue(const struct submission *work, struct pool_object *self, bool block,
                             corelane_job **job) {
    for (;;) {
        corelane_pool *pool = pool_enter(self);
        if (!pool)
            return false;
        corelane_error err;
        PyThreadState *thread = PyEval_SaveThread();
        corelane_status status = submission_send(work, pool, job, &err);
        bool is_waiting = status == CORELANE_BUSY && block;
        if (is_waiting)
            usleep(RETRY_US);
        PyEval_RestoreThread(thread);
        pool_leave(self);
        if (!is_waiting)
            return status == CORELANE_OK || raise_error(&err);
        if (PyErr_CheckSignals() < 0)
            return false;
    }
}

/* Pool.submit(operation, [Tensor], parameters, ...) or (Pipeline or None, {key: Tensor}, {}, ...),
 * where ... is: destinations, priority, timeout in ms, seed, epoch, sample, block, and perhaps the
 * work for Python workers. With that, None stands for one Python job. */
PyObject *job_submit(PyObject *self, PyObject *args) {
    struct module_state *state = state_of(self);
    struct submission work = {.options = {.size = sizeof work.options, .no_block = true}};
    PyObject *what, *inputs, *params, *destinations, *python = NULL;
    unsigned long long seed, epoch, sample;
    int block;
    if (!PyArg_ParseTuple(args, "OOOOiIKKKp|O", &what, &inputs, &params, &destinations,
                          &work.options.priority, &work.options.timeout_ms, &seed, &epoch, &sample,
                          &block, &python))
        return NULL;
    work.options.seed = seed;
    work.options.epoch = epoch;
    work.options.sample = sample;

    struct job_object *job = (struct job_object *)PyType_GenericAlloc(state->job_type, 0);
    if (!job)
        return NULL;
    job->pool_id = ((struct pool_object *)self)->id;
    struct argument_arena arena = {0};
    corelane_named *named = NULL;
    bool is_ready = submission_set_work(&work, &arena, state, what, inputs, params) &&
                    (!python || submission_set_python(&work, &arena, state, python)) &&
                    (destinations == Py_None || named_from(&arena, state, destinations, &named,
                                                           &work.options.destination_count));
    work.options.destinations = named;
    if (!is_ready || !submission_queue(&work, (struct pool_object *)self, block, &job->job))
        Py_CLEAR(job);
    arena_free(&arena);
    return (PyObject *)job;
}

static void job_dealloc(PyObject *self) {
    corelane_job_release(((struct job_object *)self)->job);
    object_free(self);
}

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Waits without the GIL, and runs signal handlers in between. `seconds` is negative for ever.
 * False when a handler raised. */
static bool job_wait_interruptibly(struct job_object *self, double seconds, corelane_status *status,
                                   corelane_error *err) {
    double left_ms = seconds < 0 ? INFINITY : seconds * 1e3;
    double deadline_ms = now_ms() + left_ms;
    for (;;) {
        int slice_ms = left_ms < WAIT_SLICE_MS ? (int)ceil(left_ms) : WAIT_SLICE_MS;
        children_review(state_of((PyObject *)self));
        PyThreadState *thread = PyEval_SaveThread();
        *status = corelane_job_wait(self->job, slice_ms, err);
        PyEval_RestoreThread(thread);
        if (*status != CORELANE_AGAIN)
            return true;
        if (PyErr_CheckSignals() < 0)
            return false;
        left_ms = deadline_ms - now_ms();
        if (left_ms <= 0)
            return true;
    }
}

/* None if the job ended well, (status, message, details) if it failed, and False if the time ran
 * out. */
static PyObject *job_wait(struct job_object *self, PyObject *timeout) {
    double seconds = PyFloat_AsDouble(timeout);
    corelane_status status;
    corelane_error err;
    if (PyErr_Occurred() || !job_wait_interruptibly(self, seconds, &status, &err))
        return NULL;
    if (status == CORELANE_OK || status == CORELANE_AGAIN)
        return Py_NewRef(status == CORELANE_OK ? Py_None : Py_False);
    corelane_bytes details = corelane_python_job_details(self->job);
    return Py_BuildValue("iyy#", (int)status, err.message, details.data ?: "",
                         (Py_ssize_t)details.size);
}

/* Whether it has ended well, or None if it has not ended. A failure does not count as seen. */
static PyObject *job_poll(struct job_object *self, PyObject *Py_UNUSED(args)) {
    PyThreadState *thread = PyEval_SaveThread();
    corelane_status status = corelane_python_job_poll(self->job, NULL);
    PyEval_RestoreThread(thread);
    return status == CORELANE_AGAIN ? Py_NewRef(Py_None) : PyBool_FromLong(status == CORELANE_OK);
}

/* From a tuple of the kind and the numbers. */
static bool change_from(PyObject *tuple, corelane_view_change *change) {
    int kind;
    long long n[CORELANE_MAX_DIMS] = {0};
    if (!PyArg_ParseTuple(tuple, "i|LLLLLLLL", &kind, &n[0], &n[1], &n[2], &n[3], &n[4], &n[5],
                          &n[6], &n[7]))
        return false;
    *change = (corelane_view_change){kind, (int32_t)PyTuple_Size(tuple) - 1};
    for (int i = 0; i < CORELANE_MAX_DIMS; i++)
        change->numbers[i] = n[i];
    return true;
}

/* Job.output(key or None, changes of its view) */
static PyObject *job_output(struct job_object *self, PyObject *args) {
    const char *key;
    PyObject *changes;
    if (!PyArg_ParseTuple(args, "zO!", &key, &PyTuple_Type, &changes))
        return NULL;
    corelane_tensor *tensor;
    corelane_error err;
    if (corelane_job_output(self->job, key, &tensor, &err) != CORELANE_OK)
        return raise_error(&err);
    for (Py_ssize_t i = 0; i < PyTuple_Size(changes); i++) {
        corelane_tensor *before = tensor;
        corelane_view_change change;
        bool is_derived =
            change_from(PyTuple_GetItem(changes, i), &change) &&
            (corelane_tensor_derive(before, &change, 1, &tensor, &err) == CORELANE_OK ||
             raise_error(&err));
        corelane_tensor_release(before);
        if (!is_derived)
            return NULL;
    }
    return tensor_object_new(state_of((PyObject *)self), tensor, self->pool_id);
}

static PyObject *job_output_entry(struct job_object *self, size_t index) {
    const char *key;
    int patch;
    corelane_tensor *tensor;
    corelane_error err;
    if (corelane_job_output_at(self->job, index, &key, &patch, &tensor, &err) != CORELANE_OK)
        return raise_error(&err);
    return Py_BuildValue("siN", key, patch,
                         tensor_object_new(state_of((PyObject *)self), tensor, self->pool_id));
}

/* [(key, patch, Tensor)] */
static PyObject *job_outputs(struct job_object *self, PyObject *Py_UNUSED(args)) {
    size_t count = corelane_job_output_count(self->job);
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *entry = job_output_entry(self, i);
        if (!entry || PyList_SetItem(list, (Py_ssize_t)i, entry) < 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *job_stats(struct job_object *self, PyObject *Py_UNUSED(args)) {
    corelane_job_stats stats = {.size = sizeof stats};
    if (!corelane_job_get_stats(self->job, &stats))
        return Py_NewRef(Py_None);
    return Py_BuildValue("ddKKIIi", (double)stats.queue_ns / 1e9, (double)stats.run_ns / 1e9,
                         (unsigned long long)stats.output_bytes,
                         (unsigned long long)stats.scratch_bytes, stats.attempts, stats.parts,
                         stats.worker);
}

static PyObject *job_cancel(struct job_object *self, PyObject *Py_UNUSED(args)) {
    corelane_job_cancel(self->job);
    return Py_NewRef(Py_None);
}

static PyObject *job_id(struct job_object *self, PyObject *Py_UNUSED(args)) {
    return PyLong_FromVoidPtr(self->job);
}

static PyMethodDef job_methods[] = {
    {"cancel", (PyCFunction)job_cancel, METH_NOARGS, NULL},
    {"id", (PyCFunction)job_id, METH_NOARGS, NULL},
    {"output", (PyCFunction)job_output, METH_VARARGS, NULL},
    {"outputs", (PyCFunction)job_outputs, METH_NOARGS, NULL},
    {"poll", (PyCFunction)job_poll, METH_NOARGS, NULL},
    {"stats", (PyCFunction)job_stats, METH_NOARGS, NULL},
    {"wait", (PyCFunction)job_wait, METH_O, NULL},
    {NULL},
};

static PyType_Slot job_slots[] = {
    {Py_tp_dealloc, job_dealloc},
    {Py_tp_methods, job_methods},
    {0},
};

PyType_Spec job_spec = {
    .name = "corelane._native.Job",
    .basicsize = sizeof(struct job_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = job_slots,
};

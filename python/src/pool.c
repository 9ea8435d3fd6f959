/* _native.Pool: opening, closing and asking. Its tensors and jobs are made in their own files. */
#include "native.h"

#include <unistd.h>

corelane_pool *pool_enter(struct pool_object *self) {
    if (!self->pool) {
        raise_status(CORELANE_CLOSED, "the pool is closed");
        return NULL;
    }
    children_review(state_of((PyObject *)self));
    self->calls++;
    return self->pool;
}

static void close_without_gil(corelane_pool *pool) {
    PyThreadState *thread = PyEval_SaveThread();
    corelane_pool_close(pool);
    PyEval_RestoreThread(thread);
}

void pool_leave(struct pool_object *self) {
    corelane_pool *abandoned = self->abandoned;
    if (--self->calls > 0 || !abandoned)
        return;
    self->abandoned = NULL;
    close_without_gil(abandoned);
}

/* Ends a wait in the library when a signal's handler raises, or when the pool is being closed. */
static bool pool_interrupt(void *context) {
    struct pool_object *self = context;
    PyGILState_STATE gil = PyGILState_Ensure();
    children_review(state_of(context));
    self->handling_calls++;
    bool is_over = PyErr_Occurred() || PyErr_CheckSignals() < 0 || !self->pool;
    self->handling_calls--;
    PyGILState_Release(gil);
    return is_over;
}

static PyObject *pool_open(PyTypeObject *type, corelane_pool_options *options) {
    struct pool_object *self = (struct pool_object *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->id = ++state_of((PyObject *)self)->pools_opened;
    self->process = getpid();
    options->interrupt = pool_interrupt;
    options->interrupt_context = self;
    options->interrupt_coordinator_waits = true;
    corelane_error err;
    PyThreadState *thread = PyEval_SaveThread();
    corelane_status status = corelane_pool_open(options, &self->pool, &err);
    PyEval_RestoreThread(thread);
    if (status == CORELANE_OK)
        return (PyObject *)self;
    Py_DECREF(self);
    return raise_error(&err);
}

/* A converter for PyArg_Parse: bytes, or None for NULL. */
static int optional_bytes(PyObject *object, void *text) {
    return object == Py_None || PyArg_Parse(object, "y", text);
}

/* A converter for PyArg_Parse: a tuple of corelane_rank's four numbers. */
static int rank_from(PyObject *tuple, void *place) {
    corelane_rank *rank = place;
    rank->size = sizeof *rank;
    return PyArg_ParseTuple(tuple, "iiii", &rank->rank, &rank->world_size, &rank->local_rank,
                            &rank->local_world_size);
}

PyObject *pool_rank(PyObject *Py_UNUSED(module), PyObject *known) {
    corelane_rank rank;
    corelane_error err;
    if (!rank_from(known, &rank))
        return NULL;
    if (corelane_rank_find(&rank, &err) != CORELANE_OK)
        return raise_error(&err);
    return Py_BuildValue("iiii", rank.rank, rank.world_size, rank.local_rank,
                         rank.local_world_size);
}

static PyObject *pool_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    static char *names[] = {"workers",     "threads_per_worker", "cores",       "spare_cores",
                            "cpus",        "share_index",        "share_count", "memory",
                            "queue_limit", "max_attempts",       "plugins",     "trace",
                            "socket",      "oversubscribe",      "profile",     "rank",
                            NULL};
    corelane_rank rank;
    corelane_pool_options options = {.size = sizeof options, .rank = &rank};
    unsigned long long memory_bytes;
    int oversubscribe;
    const char *profile = NULL;
    PyObject *plugin_list;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "iiiiziiKIIOO&O&pO&O&", names,
                                     &options.workers, &options.threads_per_worker, &options.cores,
                                     &options.spare_cores, &options.cpus, &options.share_index,
                                     &options.share_count, &memory_bytes, &options.queue_limit,
                                     &options.max_attempts, &plugin_list, optional_bytes,
                                     &options.trace_path, optional_bytes, &options.socket_path,
                                     &oversubscribe, optional_bytes, &profile, rank_from, &rank))
        return NULL;
    options.memory_bytes = memory_bytes;
    options.oversubscribe = oversubscribe;
    corelane_error err;
    if (profile && corelane_profile_apply(profile, &options, &err) != CORELANE_OK)
        return raise_error(&err);

    struct arena arena = {0};
    const char **plugins;
    PyObject *self = NULL;
    if (paths_from(&arena, plugin_list, &plugins, &options.plugin_count)) {
        options.plugins = plugins;
        self = pool_open(type, &options);
    }
    arena_free(&arena);
    return self;
}

static void pool_end(struct pool_object *self) {
    corelane_pool *pool = self->pool;
    if (!pool)
        return;
    self->pool = NULL;
    children_review(state_of((PyObject *)self));
    if (self->handling_calls > 0 && self->calls > 0) {
        self->abandoned = pool;
        return;
    }
    /* The library allows no call to start while it closes. A fork's child has no other threads. */
    while (self->calls > 0 && self->process == getpid()) {
        PyThreadState *thread = PyEval_SaveThread();
        usleep(1000);
        PyEval_RestoreThread(thread);
    }
    close_without_gil(pool);
}

static void pool_dealloc(PyObject *self) {
    pool_end((struct pool_object *)self);
    object_free(self);
}

static PyObject *pool_close(PyObject *self, PyObject *Py_UNUSED(args)) {
    pool_end((struct pool_object *)self);
    return Py_NewRef(Py_None);
}

static PyObject *pool_report(struct pool_object *self, PyObject *args) {
    int report;
    corelane_pool *pool;
    if (!PyArg_ParseTuple(args, "i", &report) || !(pool = pool_enter(self)))
        return NULL;
    char *json;
    corelane_error err;
    PyThreadState *thread = PyEval_SaveThread();
    corelane_status status = corelane_pool_report(pool, (corelane_report)report, &json, &err);
    PyEval_RestoreThread(thread);
    pool_leave(self);
    return status == CORELANE_OK ? text_take(json) : raise_error(&err);
}

static PyObject *pool_size(struct pool_object *self, PyObject *Py_UNUSED(args)) {
    corelane_pool *pool = pool_enter(self);
    if (!pool)
        return NULL;
    pool_leave(self);
    return Py_BuildValue("ii", corelane_pool_workers(pool), corelane_pool_threads(pool));
}

static PyObject *pool_warning(struct pool_object *self, PyObject *Py_UNUSED(args)) {
    char text[CORELANE_MESSAGE_BYTES];
    if (!self->pool || !corelane_pool_warning(self->pool, text, sizeof text))
        return Py_NewRef(Py_None);
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

/* The id of a job that has ended, or None. It waits once, so the caller keeps the time short. */
static PyObject *pool_next(struct pool_object *self, PyObject *args) {
    int timeout_ms;
    corelane_pool *pool;
    if (!PyArg_ParseTuple(args, "i", &timeout_ms) || !(pool = pool_enter(self)))
        return NULL;
    corelane_job *job;
    PyThreadState *thread = PyEval_SaveThread();
    corelane_status status = corelane_pool_next(pool, timeout_ms, &job, NULL);
    PyEval_RestoreThread(thread);
    pool_leave(self);
    return status == CORELANE_OK ? PyLong_FromVoidPtr(job) : Py_NewRef(Py_None);
}

static bool has_handler_raised(void *unused) {
    (void)unused;
    PyGILState_STATE gil = PyGILState_Ensure();
    bool has_raised = PyErr_CheckSignals() < 0;
    PyGILState_Release(gil);
    return has_raised;
}

/* plan(threads per worker, rank) */
PyObject *pool_plan(PyObject *Py_UNUSED(module), PyObject *args) {
    corelane_rank rank;
    corelane_pool_options options = {.size = sizeof options,
                                     .interrupt = has_handler_raised,
                                     .interrupt_coordinator_waits = true,
                                     .rank = &rank};
    if (!PyArg_ParseTuple(args, "iO&", &options.threads_per_worker, rank_from, &rank))
        return NULL;
    char *json;
    corelane_error err;
    PyThreadState *thread = PyEval_SaveThread();
    corelane_status status = corelane_plan(&options, NULL, &json, &err);
    PyEval_RestoreThread(thread);
    return status == CORELANE_OK ? text_take(json) : raise_error(&err);
}

static PyMethodDef pool_methods[] = {
    {"allocate", pool_allocate, METH_VARARGS, NULL},
    {"close", pool_close, METH_NOARGS, NULL},
    {"close_group", pool_close_group, METH_VARARGS, NULL},
    {"disown", pool_disown, METH_NOARGS, NULL},
    {"next", (PyCFunction)pool_next, METH_VARARGS, NULL},
    {"open_group", pool_open_group, METH_VARARGS, NULL},
    {"report", (PyCFunction)pool_report, METH_VARARGS, NULL},
    {"size", (PyCFunction)pool_size, METH_NOARGS, NULL},
    {"submit", pool_submit, METH_VARARGS, NULL},
    {"warning", (PyCFunction)pool_warning, METH_NOARGS, NULL},
    {NULL},
};

static PyType_Slot pool_slots[] = {
    {Py_tp_new, pool_new},
    {Py_tp_dealloc, pool_dealloc},
    {Py_tp_methods, pool_methods},
    {0},
};

PyType_Spec pool_spec = {
    .name = "corelane._native.Pool",
    .basicsize = sizeof(struct pool_object),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = pool_slots,
};

#include "pool.h"

#include "arguments.h"
#include "errors.h"
#include "job.h"
#include "pool_handle.h"
#include "tensor.h"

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

    struct argument_arena arena = {0};
    const char **plugins;
    PyObject *self = NULL;
    if (paths_from(&arena, plugin_list, &plugins, &options.plugin_count)) {
        options.plugins = plugins;
        self = pool_open(type, &options);
    }
    arena_free(&arena);
    return self;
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

/* open_group(socket, count, is stateful) */
static PyObject *pool_open_group(PyObject *object, PyObject *args) {
    struct pool_object *self = (struct pool_object *)object;
    int socket, is_stateful;
    unsigned count;
    corelane_pool *pool;
    if (!PyArg_ParseTuple(args, "iIp", &socket, &count, &is_stateful) || !(pool = pool_enter(self)))
        return NULL;
    uint64_t group;
    corelane_error err;
    PyThreadState *thread = PyEval_SaveThread();
    corelane_status status = corelane_python_open(pool, socket, count, is_stateful, &group, &err);
    PyEval_RestoreThread(thread);
    pool_leave(self);
    return status == CORELANE_OK ? PyLong_FromUnsignedLongLong(group) : raise_error(&err);
}

/* A closed pool has ended its groups already. */
static PyObject *pool_close_group(PyObject *object, PyObject *args) {
    struct pool_object *self = (struct pool_object *)object;
    unsigned long long group;
    if (!PyArg_ParseTuple(args, "K", &group))
        return NULL;
    if (self->pool)
        corelane_python_close(self->pool, group);
    return Py_NewRef(Py_None);
}

static PyObject *pool_disown(PyObject *object, PyObject *Py_UNUSED(args)) {
    struct pool_object *self = (struct pool_object *)object;
    if (self->pool)
        corelane_python_disown(self->pool);
    return Py_NewRef(Py_None);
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
    {"allocate", tensor_allocate, METH_VARARGS, NULL},
    {"close", pool_close, METH_NOARGS, NULL},
    {"close_group", pool_close_group, METH_VARARGS, NULL},
    {"disown", pool_disown, METH_NOARGS, NULL},
    {"next", (PyCFunction)pool_next, METH_VARARGS, NULL},
    {"open_group", pool_open_group, METH_VARARGS, NULL},
    {"report", (PyCFunction)pool_report, METH_VARARGS, NULL},
    {"size", (PyCFunction)pool_size, METH_NOARGS, NULL},
    {"submit", job_submit, METH_VARARGS, NULL},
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

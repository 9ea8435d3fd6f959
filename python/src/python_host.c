/* The methods of _native.Pool that deal with groups of Python workers. */
#include "native.h"

/* open_group(socket, count, is stateful) */
PyObject *pool_open_group(PyObject *object, PyObject *args) {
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
PyObject *pool_close_group(PyObject *object, PyObject *args) {
    struct pool_object *self = (struct pool_object *)object;
    unsigned long long group;
    if (!PyArg_ParseTuple(args, "K", &group))
        return NULL;
    if (self->pool)
        corelane_python_close(self->pool, group);
    return Py_NewRef(Py_None);
}

PyObject *pool_disown(PyObject *object, PyObject *Py_UNUSED(args)) {
    struct pool_object *self = (struct pool_object *)object;
    if (self->pool)
        corelane_python_disown(self->pool);
    return Py_NewRef(Py_None);
}

#include "pool_handle.h"

#include <unistd.h>

#include "errors.h"
#include "fork.h"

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

PyObject *pool_open(PyTypeObject *type, corelane_pool_options *options) {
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

void pool_end(struct pool_object *self) {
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

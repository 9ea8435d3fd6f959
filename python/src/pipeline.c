#include "pipeline.h"

#include "errors.h"
#include "pool_handle.h"

/* Pipeline(text, name) parses the text. Pipeline(None, path) reads the file. */
static PyObject *pipeline_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    const char *text, *name;
    if (!PyArg_ParseTuple(args, "zy", &text, &name))
        return NULL;
    struct pipeline_object *self = (struct pipeline_object *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    corelane_error err;
    corelane_status status = text ? corelane_pipeline_parse(text, name, &self->pipeline, &err)
                                  : corelane_pipeline_load(name, &self->pipeline, &err);
    if (status == CORELANE_OK)
        return (PyObject *)self;
    Py_DECREF(self);
    return raise_error(&err);
}

static void pipeline_dealloc(PyObject *self) {
    corelane_pipeline_release(((struct pipeline_object *)self)->pipeline);
    object_free(self);
}

static PyObject *pipeline_text(struct pipeline_object *self, PyObject *Py_UNUSED(args)) {
    char *text;
    corelane_error err;
    if (corelane_pipeline_text(self->pipeline, &text, &err) != CORELANE_OK)
        return raise_error(&err);
    return text_take(text);
}

static PyObject *pipeline_check(struct pipeline_object *self, PyObject *args) {
    struct pool_object *owner;
    corelane_pool *pool;
    if (!PyArg_ParseTuple(args, "O!", state_of((PyObject *)self)->pool_type, &owner) ||
        !(pool = pool_enter(owner)))
        return NULL;
    corelane_error err;
    PyThreadState *thread = PyEval_SaveThread();
    corelane_status status = corelane_pipeline_check(self->pipeline, pool, &err);
    PyEval_RestoreThread(thread);
    pool_leave(owner);
    return status == CORELANE_OK ? Py_NewRef(Py_None) : raise_error(&err);
}

static PyMethodDef pipeline_methods[] = {
    {"check", (PyCFunction)pipeline_check, METH_VARARGS, NULL},
    {"text", (PyCFunction)pipeline_text, METH_NOARGS, NULL},
    {NULL},
};

static PyType_Slot pipeline_slots[] = {
    {Py_tp_new, pipeline_new},
    {Py_tp_dealloc, pipeline_dealloc},
    {Py_tp_methods, pipeline_methods},
    {0},
};

PyType_Spec pipeline_spec = {
    .name = "corelane._native.Pipeline",
    .basicsize = sizeof(struct pipeline_object),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = pipeline_slots,
};

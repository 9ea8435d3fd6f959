#include "batch.h"

#include "errors.h"
#include "tensor.h"

struct batch_object {
    PyObject ob_base;
    corelane_batch *batch;
    uint64_t pool_id;
};

PyObject *batch_object_new(struct module_state *state, corelane_batch *batch, uint64_t pool_id) {
    struct batch_object *self = (struct batch_object *)PyType_GenericAlloc(state->batch_type, 0);
    if (!self) {
        corelane_batch_release(batch);
        return NULL;
    }
    self->batch = batch;
    self->pool_id = pool_id;
    return (PyObject *)self;
}

static void batch_dealloc(PyObject *self) {
    corelane_batch_release(((struct batch_object *)self)->batch);
    object_free(self);
}

static PyObject *batch_row_count(struct batch_object *self, PyObject *Py_UNUSED(args)) {
    return PyLong_FromSize_t(corelane_batch_row_count(self->batch));
}

static PyObject *batch_key(struct batch_object *self, PyObject *args) {
    Py_ssize_t index;
    if (!PyArg_ParseTuple(args, "n", &index))
        return NULL;
    return Py_BuildValue("z", corelane_batch_key(self->batch, (size_t)index));
}

/* tensor(key) for all rows, or tensor(key, row), which is None if that row lacks the key */
static PyObject *batch_tensor(struct batch_object *self, PyObject *args) {
    const char *key;
    Py_ssize_t row = -1;
    if (!PyArg_ParseTuple(args, "s|n", &key, &row))
        return NULL;
    corelane_tensor *tensor;
    corelane_error err;
    PyThreadState *thread = PyEval_SaveThread();
    corelane_status status =
        row < 0 ? corelane_batch_tensor(self->batch, key, &tensor, &err)
                : corelane_batch_row(self->batch, key, (size_t)row, NULL, &tensor, &err);
    PyEval_RestoreThread(thread);
    if (status != CORELANE_OK)
        return status == CORELANE_EMPTY ? Py_NewRef(Py_None) : raise_error(&err);
    return tensor_object_new(state_of((PyObject *)self), tensor, self->pool_id);
}

static const char *affine_of(const corelane_view *view) {
    return view->has_affine ? (const char *)view->affine : NULL;
}

/* (item, patch, path, affine, original affine, original shape): the last four as bytes or None.
 * None if that row lacks the key. */
static PyObject *batch_describe(struct batch_object *self, PyObject *args) {
    const char *key;
    Py_ssize_t index;
    if (!PyArg_ParseTuple(args, "sn", &key, &index))
        return NULL;
    corelane_row row = {.size = sizeof row};
    corelane_error err;
    corelane_status status = corelane_batch_row(self->batch, key, (size_t)index, &row, NULL, &err);
    if (status != CORELANE_OK)
        return status == CORELANE_EMPTY ? Py_NewRef(Py_None) : raise_error(&err);
    Py_ssize_t affine_bytes = sizeof row.view.affine;
    return Py_BuildValue("Liyy#y#y#", (long long)row.item, (int)row.patch, row.path,
                         affine_of(&row.view), affine_bytes, affine_of(&row.original), affine_bytes,
                         row.original.dtype ? (const char *)row.original.shape : NULL,
                         (Py_ssize_t)(row.original.ndim * sizeof *row.original.shape));
}

static PyMethodDef batch_methods[] = {
    {"describe", (PyCFunction)batch_describe, METH_VARARGS, NULL},
    {"key", (PyCFunction)batch_key, METH_VARARGS, NULL},
    {"row_count", (PyCFunction)batch_row_count, METH_NOARGS, NULL},
    {"tensor", (PyCFunction)batch_tensor, METH_VARARGS, NULL},
    {NULL},
};

PyType_Spec batch_spec = {
    .name = "corelane._native.Batch",
    .basicsize = sizeof(struct batch_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){{Py_tp_dealloc, batch_dealloc}, {Py_tp_methods, batch_methods}, {0}},
};

#include "tensor.h"

#include <search.h>
#include <stdio.h>

#include "arguments.h"
#include "errors.h"
#include "fork.h"
#include "pool_handle.h"

/* Overlapping ranges are equal, so a lookup finds the tensor that holds an address. */
static int region_compare(const void *left, const void *right) {
    const struct tensor_object *a = left, *b = right;
    if ((uintptr_t)a->end <= (uintptr_t)b->begin)
        return -1;
    return (uintptr_t)b->end <= (uintptr_t)a->begin;
}

static struct tensor_object *region_holding(struct module_state *state, void *address) {
    struct tensor_object key = {.begin = address, .end = (char *)address + 1};
    struct tensor_object **found = tfind(&key, &state->regions, region_compare);
    return found ? *found : NULL;
}

PyObject *tensor_object_new(struct module_state *state, corelane_tensor *tensor, uint64_t pool_id) {
    struct tensor_object *self = (struct tensor_object *)PyType_GenericAlloc(state->tensor_type, 0);
    if (!self) {
        corelane_tensor_release(tensor);
        return NULL;
    }
    self->tensor = tensor;
    self->pool_id = pool_id;
    self->forks_before = state->forks;
    return (PyObject *)self;
}

static void tensor_dealloc(PyObject *object) {
    struct tensor_object *self = (struct tensor_object *)object;
    if (self->is_listed)
        tdelete(self, &state_of(object)->regions, region_compare);
    if (self->is_lent && self->pool_id)
        children_hold(state_of(object), self);
    corelane_tensor_release(self->tensor);
    if (self->source.obj)
        PyBuffer_Release(&self->source);
    object_free(object);
}

/* Only what the library made is lent. An output in a destination may have gaps. */
static int tensor_get_buffer(PyObject *object, Py_buffer *buffer, int flags) {
    struct tensor_object *self = (struct tensor_object *)object;
    const corelane_view *view = corelane_tensor_view(self->tensor);
    if (!view || !view->data || self->source.obj) {
        PyErr_SetString(PyExc_BufferError, "the tensor has no memory of its own");
        return -1;
    }
    int64_t low, high;
    corelane_python_span(view, &low, &high);
    Py_ssize_t bytes = high - low;
    if (!self->is_listed && self->pool_id && bytes > 0) {
        self->begin = (char *)view->data + low;
        self->end = self->begin + bytes;
        struct tensor_object **entry = tsearch(self, &state_of(object)->regions, region_compare);
        self->is_listed = entry && *entry == self;
    }
    self->is_lent = true;
    return PyBuffer_FillInfo(buffer, object, (char *)view->data + low, bytes, 0, flags);
}

static PyObject *tuple_of(const int64_t *numbers, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *number = PyLong_FromLongLong(numbers[i]);
        if (!number || PyTuple_SetItem(tuple, i, number) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

/* (dtype, shape, has data, offset in the buffer, strides, affine as bytes or None, space, is
 * label), or None without a view. */
static PyObject *tensor_describe(PyObject *self, PyObject *Py_UNUSED(args)) {
    const corelane_view *view = corelane_tensor_view(((struct tensor_object *)self)->tensor);
    if (!view)
        return Py_NewRef(Py_None);
    int64_t low, high;
    corelane_python_span(view, &low, &high);
    const char *affine = view->has_affine ? (const char *)view->affine : NULL;
    return Py_BuildValue("iNOnNy#iO", (int)view->dtype, tuple_of(view->shape, view->ndim),
                         view->data ? Py_True : Py_False, (Py_ssize_t)-low,
                         tuple_of(view->strides, view->ndim), affine,
                         (Py_ssize_t)sizeof view->affine, (int)view->space,
                         view->is_label ? Py_True : Py_False);
}

PyObject *way_back_bytes(corelane_status status, corelane_tensor *record, corelane_error *err) {
    if (status != CORELANE_OK)
        return status == CORELANE_EMPTY ? Py_NewRef(Py_None) : raise_error(err);
    const corelane_view *view = corelane_tensor_view(record);
    PyObject *bytes = PyBytes_FromStringAndSize(view->data, view->shape[0]);
    corelane_tensor_release(record);
    return bytes;
}

static PyObject *tensor_way_back(PyObject *self, PyObject *Py_UNUSED(args)) {
    corelane_tensor *tensor = ((struct tensor_object *)self)->tensor, *record = NULL;
    corelane_error err;
    corelane_status status = corelane_tensor_way_back(tensor, &record, &err);
    return way_back_bytes(status, record, &err);
}

/* (affine, shape) before the first step, each as bytes or None. */
static PyObject *tensor_original(PyObject *self, PyObject *Py_UNUSED(args)) {
    const corelane_view *view = corelane_python_original(((struct tensor_object *)self)->tensor);
    if (!view)
        return Py_BuildValue("OO", Py_None, Py_None);
    return Py_BuildValue("y#y#", view->has_affine ? (const char *)view->affine : NULL,
                         (Py_ssize_t)sizeof view->affine, (const char *)view->shape,
                         (Py_ssize_t)(view->ndim * sizeof *view->shape));
}

static PyObject *tensor_is_in_place(PyObject *self, PyObject *Py_UNUSED(args)) {
    return PyBool_FromLong(((struct tensor_object *)self)->is_in_place);
}

static bool view_set_memory(corelane_view *view, const Py_buffer *buffer) {
    if (buffer->ndim > CORELANE_MAX_DIMS) {
        char message[80];
        snprintf(message, sizeof message, "an array has %d axes; the limit is %d", buffer->ndim,
                 CORELANE_MAX_DIMS);
        return raise_status(CORELANE_INVALID, message);
    }
    if ((size_t)buffer->itemsize != corelane_dtype_size(view->dtype))
        return raise_status(CORELANE_INVALID, "an array's items are not of the stated type");
    view->data = buffer->buf;
    view->ndim = buffer->ndim;
    for (int axis = 0; axis < buffer->ndim; axis++) {
        view->shape[axis] = buffer->shape[axis];
        view->strides[axis] = buffer->strides[axis];
    }
    return true;
}

/* Makes `self` stand for its source: in place if that lies in the pool's shared memory. */
static bool tensor_set_source(struct tensor_object *self, corelane_view *view, uint64_t pool_id) {
    if (!view_set_memory(view, &self->source))
        return false;
    struct tensor_object *base = region_holding(state_of((PyObject *)self), view->data);
    if (base && base->pool_id == pool_id &&
        corelane_tensor_alias(base->tensor, view, &self->tensor, NULL) == CORELANE_OK)
        return self->is_in_place = true;
    corelane_error err;
    return corelane_tensor_wrap(view, &self->tensor, &err) == CORELANE_OK || raise_error(&err);
}

/* borrow(pool or None, array, dtype, affine as bytes or None, space, is label) */
PyObject *tensor_borrow(PyObject *module, PyObject *args) {
    struct module_state *state = PyModule_GetState(module);
    PyObject *pool, *array;
    const char *affine;
    Py_ssize_t affine_bytes;
    int dtype, space, is_label;
    if (!PyArg_ParseTuple(args, "OOiz#ip", &pool, &array, &dtype, &affine, &affine_bytes, &space,
                          &is_label))
        return NULL;
    corelane_view view = {.dtype = (corelane_dtype)dtype, .space = space, .is_label = is_label};
    affine_from(affine, affine_bytes, &view);
    uint64_t pool_id = Py_TYPE(pool) == state->pool_type ? ((struct pool_object *)pool)->id : 0;

    struct tensor_object *self = (struct tensor_object *)tensor_object_new(state, NULL, 0);
    if (self && (PyObject_GetBuffer(array, &self->source, PyBUF_STRIDES) < 0 ||
                 !tensor_set_source(self, &view, pool_id)))
        Py_CLEAR(self);
    return (PyObject *)self;
}

/* file(paths, parameters, is label) */
PyObject *tensor_file(PyObject *module, PyObject *args) {
    PyObject *path_list, *param_dict, *result = NULL;
    int is_label;
    if (!PyArg_ParseTuple(args, "OOp", &path_list, &param_dict, &is_label))
        return NULL;
    struct argument_arena arena = {0};
    const char **paths;
    corelane_param *params;
    size_t path_count, param_count;
    if (paths_from(&arena, path_list, &paths, &path_count) &&
        params_from(&arena, param_dict, &params, &param_count)) {
        corelane_tensor *tensor;
        corelane_error err;
        if (corelane_tensor_file(paths, path_count, params, param_count, &tensor, &err)) {
            raise_error(&err);
        } else {
            if (is_label) /* otherwise its key decides */
                corelane_tensor_set_label(tensor, true);
            result = tensor_object_new(PyModule_GetState(module), tensor, 0);
        }
    }
    arena_free(&arena);
    return result;
}

/* Pool.allocate(dtype, shape as the bytes of 64-bit integers) */
PyObject *tensor_allocate(PyObject *object, PyObject *args) {
    struct pool_object *self = (struct pool_object *)object;
    int dtype;
    const char *lengths;
    Py_ssize_t length_bytes;
    corelane_view view;
    if (!PyArg_ParseTuple(args, "iy#", &dtype, &lengths, &length_bytes) ||
        !shape_from(lengths, length_bytes, &view))
        return NULL;
    corelane_pool *pool = pool_enter(self);
    if (!pool)
        return NULL;
    corelane_tensor *tensor;
    corelane_error err;
    PyThreadState *thread = PyEval_SaveThread();
    corelane_status status =
        corelane_tensor_create(pool, (corelane_dtype)dtype, view.ndim, view.shape, &tensor, &err);
    PyEval_RestoreThread(thread);
    pool_leave(self);
    if (status != CORELANE_OK)
        return raise_error(&err);
    return tensor_object_new(state_of(object), tensor, self->id);
}

static PyMethodDef tensor_methods[] = {
    {"describe", tensor_describe, METH_NOARGS, NULL},
    {"is_in_place", tensor_is_in_place, METH_NOARGS, NULL},
    {"original", tensor_original, METH_NOARGS, NULL},
    {"way_back", tensor_way_back, METH_NOARGS, NULL},
    {NULL},
};

static PyType_Slot tensor_slots[] = {
    {Py_tp_dealloc, tensor_dealloc},
    {Py_tp_methods, tensor_methods},
    {Py_bf_getbuffer, tensor_get_buffer},
    {0},
};

PyType_Spec tensor_spec = {
    .name = "corelane._native.Tensor",
    .basicsize = sizeof(struct tensor_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = tensor_slots,
};

#include "python_worker.h"

#include "arguments.h"
#include "errors.h"
#include "tensor.h"

struct worker_object {
    PyObject ob_base;
    corelane_python_worker *worker;
    int threads;
};

/* Worker(socket) */
static PyObject *worker_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    int socket;
    if (!PyArg_ParseTuple(args, "i", &socket))
        return NULL;
    struct worker_object *self = (struct worker_object *)PyType_GenericAlloc(type, 0);
    corelane_error err;
    if (self && corelane_python_worker_open(socket, &self->worker, &self->threads, &err)) {
        Py_DECREF(self);
        return raise_error(&err);
    }
    return (PyObject *)self;
}

static PyObject *worker_threads(struct worker_object *self, PyObject *Py_UNUSED(args)) {
    return PyLong_FromLong(self->threads);
}

/* (key, source, patch, Tensor, path, original shape, original affine), the last three as bytes. */
static PyObject *describe_input(struct module_state *state, const corelane_python_input *input) {
    static const corelane_view none;
    const corelane_view *original = input->original ?: &none;
    return Py_BuildValue("sIiNyy#y#", input->key, input->source, (int)input->patch,
                         tensor_object_new(state, corelane_tensor_retain(input->tensor), 0),
                         input->path, input->original ? (const char *)original->shape : NULL,
                         (Py_ssize_t)(original->ndim * sizeof *original->shape),
                         original->has_affine ? (const char *)original->affine : NULL,
                         (Py_ssize_t)sizeof original->affine);
}

/* (id, program, first step, end step, seed, epoch, sample, inputs); the id alone of a job that has
 * been withdrawn; or None if no more will come. */
static PyObject *worker_next(struct worker_object *self, PyObject *Py_UNUSED(args)) {
    corelane_python_job job;
    corelane_error err;
    PyThreadState *thread = PyEval_SaveThread();
    corelane_status status = corelane_python_worker_next(self->worker, &job, &err);
    PyEval_RestoreThread(thread);
    if (status != CORELANE_OK)
        return status == CORELANE_CLOSED ? Py_NewRef(Py_None) : raise_error(&err);
    if (job.is_withdrawn)
        return PyLong_FromUnsignedLongLong(job.id);
    PyObject *inputs = PyList_New((Py_ssize_t)job.input_count);
    for (size_t i = 0; inputs && i < job.input_count; i++) {
        PyObject *input = describe_input(state_of((PyObject *)self), &job.inputs[i]);
        if (!input || PyList_SetItem(inputs, (Py_ssize_t)i, input) < 0)
            Py_CLEAR(inputs);
    }
    return Py_BuildValue("Ky#IIKKKN", (unsigned long long)job.id, job.program.data,
                         (Py_ssize_t)job.program.size, job.first_step, job.end_step,
                         (unsigned long long)job.seed, (unsigned long long)job.epoch,
                         (unsigned long long)job.sample, inputs);
}

/* (key, patch, dtype, shape as 64-bit integers, affine, space, is label, input, lost at) */
static bool output_from(PyObject *tuple, corelane_python_output *output) {
    const char *lengths, *affine;
    Py_ssize_t length_bytes, affine_bytes;
    int dtype, space, is_label;
    if (!PyArg_ParseTuple(tuple, "siiy#z#ipiz", &output->key, &output->patch, &dtype, &lengths,
                          &length_bytes, &affine, &affine_bytes, &space, &is_label, &output->input,
                          &output->lost_at))
        return false;
    corelane_view given, *view = &output->view;
    if (!shape_from(lengths, length_bytes, &given))
        return false;
    corelane_error err;
    if (corelane_view_init(view, NULL, (corelane_dtype)dtype, given.ndim, given.shape, &err))
        return raise_error(&err);
    view->space = space;
    view->is_label = is_label;
    affine_from(affine, affine_bytes, view);
    return true;
}

static PyObject *place_outputs(struct worker_object *self, PyObject *list,
                               corelane_python_output *outputs, Py_ssize_t count) {
    for (Py_ssize_t i = 0; i < count; i++)
        if (!output_from(PyList_GetItem(list, i), &outputs[i]))
            return NULL;
    corelane_error err;
    corelane_status status =
        corelane_python_worker_place(self->worker, outputs, (size_t)count, &err);
    if (status != CORELANE_OK)
        return status == CORELANE_AGAIN ? Py_NewRef(Py_None) : raise_error(&err);
    PyObject *places = PyList_New(count);
    for (Py_ssize_t i = 0; places && i < count; i++) {
        const corelane_view *view = &outputs[i].view;
        PyObject *place = PyMemoryView_FromMemory(
            view->data, corelane_view_count(view) * (Py_ssize_t)corelane_dtype_size(view->dtype),
            PyBUF_WRITE);
        if (!place || PyList_SetItem(places, i, place) < 0)
            Py_CLEAR(places);
    }
    return places;
}

/* For a list of outputs, the memory to write each into until the job is answered. None if there is
 * none now, which answers the job. */
static PyObject *worker_place(struct worker_object *self, PyObject *list) {
    Py_ssize_t count = PyList_Size(list);
    if (count < 0)
        return NULL;
    corelane_python_output *outputs = PyMem_Calloc((size_t)count + 1, sizeof *outputs);
    PyObject *places = outputs ? place_outputs(self, list, outputs, count) : PyErr_NoMemory();
    PyMem_Free(outputs);
    return places;
}

/* announce(step, subject as bytes) */
static PyObject *worker_announce(struct worker_object *self, PyObject *args) {
    const char *step, *subject;
    Py_ssize_t subject_bytes;
    if (!PyArg_ParseTuple(args, "sy#", &step, &subject, &subject_bytes))
        return NULL;
    corelane_python_worker_announce(self->worker, step, subject);
    return Py_NewRef(Py_None);
}

/* way_back(input) */
static PyObject *worker_way_back(struct worker_object *self, PyObject *args) {
    Py_ssize_t input;
    if (!PyArg_ParseTuple(args, "n", &input))
        return NULL;
    corelane_tensor *record = NULL;
    corelane_error err;
    corelane_status status =
        corelane_python_worker_way_back(self->worker, (size_t)input, &record, &err);
    return way_back_bytes(status, record, &err);
}

/* time(step, nanoseconds) */
static PyObject *worker_time(struct worker_object *self, PyObject *args) {
    const char *step;
    unsigned long long ns;
    if (!PyArg_ParseTuple(args, "sK", &step, &ns))
        return NULL;
    corelane_python_worker_time(self->worker, step, ns);
    return Py_NewRef(Py_None);
}

/* answer() for a job that ended well, or answer(message, details), both as bytes */
static PyObject *worker_answer(struct worker_object *self, PyObject *args) {
    const char *message = NULL, *details = NULL;
    Py_ssize_t message_bytes, detail_bytes = 0;
    if (!PyArg_ParseTuple(args, "|y#y#", &message, &message_bytes, &details, &detail_bytes))
        return NULL;
    corelane_python_worker_answer(self->worker, message ? CORELANE_DATA : CORELANE_OK, message,
                                  (corelane_bytes){details, (size_t)detail_bytes});
    return Py_NewRef(Py_None);
}

static PyMethodDef worker_methods[] = {
    {"announce", (PyCFunction)worker_announce, METH_VARARGS, NULL},
    {"answer", (PyCFunction)worker_answer, METH_VARARGS, NULL},
    {"next", (PyCFunction)worker_next, METH_NOARGS, NULL},
    {"place", (PyCFunction)worker_place, METH_O, NULL},
    {"threads", (PyCFunction)worker_threads, METH_NOARGS, NULL},
    {"time", (PyCFunction)worker_time, METH_VARARGS, NULL},
    {"way_back", (PyCFunction)worker_way_back, METH_VARARGS, NULL},
    {NULL},
};

PyType_Spec worker_spec = {
    .name = "corelane._native.Worker",
    .basicsize = sizeof(struct worker_object),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = (PyType_Slot[]){{Py_tp_new, worker_new},
                             {Py_tp_dealloc, object_free},
                             {Py_tp_methods, worker_methods},
                             {0}},
};

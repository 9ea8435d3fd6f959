#include "template.h"

struct template_object {
    PyObject ob_base;
    corelane_python_template *template; /* NULL once closed */
};

/* Template(socket) */
static PyObject *template_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    int socket;
    if (!PyArg_ParseTuple(args, "i", &socket))
        return NULL;
    struct template_object *self = (struct template_object *)PyType_GenericAlloc(type, 0);
    if (self && !(self->template = corelane_python_template_open(socket))) {
        Py_DECREF(self);
        return PyErr_NoMemory();
    }
    return (PyObject *)self;
}

static PyObject *template_close(struct template_object *self, PyObject *Py_UNUSED(args)) {
    corelane_python_template_close(self->template);
    self->template = NULL;
    return Py_NewRef(Py_None);
}

static void template_dealloc(PyObject *self) {
    corelane_python_template_close(((struct template_object *)self)->template);
    object_free(self);
}

/* (index, socket); None if there is no request now; False if none will come. */
static PyObject *template_next(struct template_object *self, PyObject *Py_UNUSED(args)) {
    uint32_t index;
    int socket;
    corelane_status status = self->template
                                 ? corelane_python_template_next(self->template, &index, &socket)
                                 : CORELANE_CLOSED;
    if (status == CORELANE_OK)
        return Py_BuildValue("Ii", index, socket);
    return Py_NewRef(status == CORELANE_AGAIN ? Py_None : Py_False);
}

/* forked(index, pid, failure) */
static PyObject *template_forked(struct template_object *self, PyObject *args) {
    unsigned index;
    int pid;
    const char *failure;
    if (!PyArg_ParseTuple(args, "Iis", &index, &pid, &failure))
        return NULL;
    if (self->template)
        corelane_python_template_forked(self->template, index, pid, failure);
    return Py_NewRef(Py_None);
}

/* exited(index, pid, code) */
static PyObject *template_exited(struct template_object *self, PyObject *args) {
    unsigned index;
    int pid, code;
    if (!PyArg_ParseTuple(args, "Iii", &index, &pid, &code))
        return NULL;
    if (self->template)
        corelane_python_template_exited(self->template, index, pid, code);
    return Py_NewRef(Py_None);
}

static PyMethodDef template_methods[] = {
    {"close", (PyCFunction)template_close, METH_NOARGS, NULL},
    {"exited", (PyCFunction)template_exited, METH_VARARGS, NULL},
    {"forked", (PyCFunction)template_forked, METH_VARARGS, NULL},
    {"next", (PyCFunction)template_next, METH_NOARGS, NULL},
    {NULL},
};

PyType_Spec template_spec = {
    .name = "corelane._native.Template",
    .basicsize = sizeof(struct template_object),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = (PyType_Slot[]){{Py_tp_new, template_new},
                             {Py_tp_dealloc, template_dealloc},
                             {Py_tp_methods, template_methods},
                             {0}},
};

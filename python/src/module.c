#include "native.h"

#include <time.h>

/* How long Ctrl-C can go unnoticed. */
#define WAIT_SLICE_MS 50

struct module_state *state_of(PyObject *object) {
    return PyType_GetModuleState(Py_TYPE(object));
}

void object_free(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF(type);
}

PyObject *raise_failure(const corelane_error *err, corelane_bytes details) {
    if (PyErr_Occurred()) /* a signal's handler raised, which is why the call failed */
        return NULL;
    PyObject *errors = PyImport_ImportModule("corelane._errors");
    if (!errors)
        return NULL;
    PyObject *error =
        PyObject_CallMethod(errors, "from_status", "iyy#", (int)err->status, err->message,
                            details.data ?: "", (Py_ssize_t)details.size);
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    Py_DECREF(errors);
    return NULL;
}

PyObject *raise_error(const corelane_error *err) {
    return raise_failure(err, (corelane_bytes){0});
}

PyObject *raise_status(corelane_status status, const char *message) {
    corelane_error err = {status};
    snprintf(err.message, sizeof err.message, "%s", message);
    return raise_error(&err);
}

PyObject *text_take(char *text) {
    PyObject *result = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
    corelane_free(text);
    return result;
}

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

bool wait_interruptibly(struct module_state *state, wait_fn *wait, void *context, double seconds,
                        corelane_status *status, corelane_error *err) {
    double left_ms = seconds < 0 ? INFINITY : seconds * 1e3;
    double deadline_ms = now_ms() + left_ms;
    for (;;) {
        int slice_ms = left_ms < WAIT_SLICE_MS ? (int)ceil(left_ms) : WAIT_SLICE_MS;
        children_review(state);
        PyThreadState *thread = PyEval_SaveThread();
        *status = wait(context, slice_ms, err);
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

/* The module keeps the type alive. */
static PyTypeObject *type_add(PyObject *module, PyType_Spec *spec) {
    PyTypeObject *type = (PyTypeObject *)PyType_FromModuleAndSpec(module, spec, NULL);
    bool is_added = type && PyModule_AddType(module, type) == 0;
    Py_XDECREF((PyObject *)type);
    return is_added ? type : NULL;
}

static int module_exec(PyObject *module) {
    struct module_state *state = PyModule_GetState(module);
    const struct {
        PyTypeObject **type;
        PyType_Spec *spec;
    } types[] = {
        {&state->pool_type, &pool_spec},         {&state->tensor_type, &tensor_spec},
        {&state->job_type, &job_spec},           {&state->pipeline_type, &pipeline_spec},
        {&state->loader_type, &loader_spec},     {&state->batch_type, &batch_spec},
        {&state->template_type, &template_spec}, {&state->worker_type, &worker_spec},
    };
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        *types[i].type = type_add(module, types[i].spec);
        if (!*types[i].type)
            return -1;
    }
    return PyModule_AddStringConstant(module, "version", corelane_version());
}

static PyMethodDef module_functions[] = {
    {"borrow", tensor_borrow, METH_VARARGS, NULL},
    {"file", tensor_file, METH_VARARGS, NULL},
    {"fork_after_in_child", fork_after_in_child, METH_NOARGS, NULL},
    {"fork_after_in_parent", fork_after_in_parent, METH_NOARGS, NULL},
    {"fork_before", fork_before, METH_NOARGS, NULL},
    {"fork_held_count", fork_held_count, METH_NOARGS, NULL},
    {"plan", pool_plan, METH_VARARGS, NULL},
    {"rank", pool_rank, METH_O, NULL},
    {NULL},
};

static PyModuleDef_Slot module_slots[] = {{Py_mod_exec, module_exec}, {0}};

static PyModuleDef module_definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "corelane._native",
    .m_size = sizeof(struct module_state),
    .m_methods = module_functions,
    .m_slots = module_slots,
};

PyMODINIT_FUNC PyInit__native(void); // NOLINT(bugprone-reserved-identifier): Python's choice
PyMODINIT_FUNC PyInit__native(void) {
    return PyModuleDef_Init(&module_definition);
}

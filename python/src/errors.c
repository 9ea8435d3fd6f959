#include "errors.h"

#include <stdio.h>

PyObject *raise_failure(const corelane_error *err, corelane_bytes details) {
    if (PyErr_Occurred()) /* a signal's handler raised, which is why the call failed */
        return NULL;
    PyObject *errors = PyImport_ImportModule("corelane._failures");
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

/* _native.Job, and Pool.submit, which makes one. */
#pragma once

#include "native.h"

extern PyType_Spec job_spec;

/* Pool.submit */
PyObject *job_submit(PyObject *self, PyObject *args);

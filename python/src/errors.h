/* The library's failures as Python's exceptions. */
#pragma once

#include "native.h"

/* Raises the corelane.Error for a status, or the exception that the details of a Python job's
 * failure hold. All return NULL. */
PyObject *raise_failure(const corelane_error *err, corelane_bytes details);
PyObject *raise_error(const corelane_error *err);
PyObject *raise_status(corelane_status status, const char *message);

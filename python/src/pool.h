/* _native.Pool: its options, its reports and its groups of Python workers. */
#pragma once

#include "native.h"

extern PyType_Spec pool_spec;

/* _native.plan and _native.rank */
PyObject *pool_plan(PyObject *module, PyObject *args);
PyObject *pool_rank(PyObject *module, PyObject *known);

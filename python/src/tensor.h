/* _native.Tensor: lends a tensor's bytes to NumPy, and takes arrays back.
 *
 * An array is known to be shared by its address alone. So a slice, a broadcast or a trip through
 * PyTorch needs no copy, whatever objects lie between it and the tensor. */
#pragma once

#include "native.h"

extern PyType_Spec tensor_spec;

/* Takes over the reference, on failure too. `pool_id` may be 0. */
PyObject *tensor_object_new(struct module_state *state, corelane_tensor *tensor, uint64_t pool_id);

/* What a call for a way back gave, as bytes or None. It releases the record. */
PyObject *way_back_bytes(corelane_status status, corelane_tensor *record, corelane_error *err);

/* _native.borrow, _native.file and Pool.allocate */
PyObject *tensor_borrow(PyObject *module, PyObject *args);
PyObject *tensor_file(PyObject *module, PyObject *args);
PyObject *tensor_allocate(PyObject *object, PyObject *args);

/* _native.Batch: the rows that a loader delivered. */
#pragma once

#include "native.h"

extern PyType_Spec batch_spec;

/* Takes over the batch, on failure too. */
PyObject *batch_object_new(struct module_state *state, corelane_batch *batch, uint64_t pool_id);

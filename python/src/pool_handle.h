/* The life of a pool's handle. Another thread, or a signal's handler, may close it during a call.
 */
#pragma once

#include "native.h"

/* A new object of `type`, which is _native.Pool. It sets the options' interrupt. */
PyObject *pool_open(PyTypeObject *type, corelane_pool_options *options);
/* Closes the handle once no call uses it. It may be called again. */
void pool_end(struct pool_object *self);

/* Brackets a call that uses the handle without the GIL. Entering fails on a closed pool. */
corelane_pool *pool_enter(struct pool_object *self);
void pool_leave(struct pool_object *self);

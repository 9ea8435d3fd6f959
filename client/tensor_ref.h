/* A tensor as a task names it. */
#pragma once

#include "client/tensor.h"

/* Fills `ref`, which starts as zero. It is valid while `zone` lives and the tensor is held.
 *
 * Large data outside the pool's shared memory is copied there. For data that lies in that memory,
 * or will, `shared` receives a reference and `holder` the job that it keeps alive. The caller then
 * sets the ref's `dependency` for that job. For a file or a small tensor, both are NULL. */
corelane_status tensor_to_ref(corelane_pool *pool, corelane_tensor *tensor, msgpack_zone *zone,
                              struct ref *ref, corelane_tensor **shared, corelane_job **holder,
                              corelane_error *err);

/* What the worker needs to know of the BLAS library that it loaded. */
#pragma once

#include <jansson.h>

/* Called once before any job. Holds the library at one thread, and appends a string to `warnings`
 * for each thing that the user should hear once. Returns a new object that describes the library,
 * or NULL if memory ran out. */
json_t *blas_start(int thread_count, json_t *warnings);

/* What goes for any BLAS library, be it the workers' or Python's. */
#pragma once

#include <jansson.h>

/* "OpenBLAS 0.3.21, pthread build, Zen kernel". The caller frees it. */
char *blas_text(const json_t *blas);

/* `owner` names whose it is. */
void judge_kernel(const json_t *record, const json_t *blas, const char *owner, json_t *findings);
void judge_runtimes(const json_t *runtimes, const char *owner, json_t *findings);

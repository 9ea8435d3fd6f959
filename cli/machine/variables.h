/* The environment variables through which numerical libraries choose their threads. */
#pragma once

#include <stddef.h>

static const char *const thread_count_variables[] = {
    "OMP_NUM_THREADS",  "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS", "NUMEXPR_NUM_THREADS",  NULL,
};

static const char *const thread_binding_variables[] = {
    "OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY", NULL,
};

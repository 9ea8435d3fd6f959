/* Paths that other processes will open. */
#pragma once

#include <limits.h>

#include "corelane_types.h"

/* /dev/stdin, /dev/fd/N and /proc/self name something else in each process. This points `*path` at
 * a spelling of the caller's file in `buffer`, and leaves any other path as it is. */
corelane_status path_respell_own(const char **path, char buffer[PATH_MAX], corelane_error *err);

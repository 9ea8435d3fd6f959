/* The files of a loader's cache are used where they lie in the page cache, with no copy. */
#pragma once

#include "proto/view.h"
#include "proto/writer.h"

/* Points `view` at the elements of an npy file. `mapping` starts empty, and must be closed even
 * after a failure. */
corelane_status mapped_open(const char *path, corelane_view *view, struct span *mapping,
                            corelane_error *err);
void mapped_close(struct span mapping);

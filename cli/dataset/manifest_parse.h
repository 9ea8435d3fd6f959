/* Reads a manifest in whichever format it has: a table, or JSON. */
#pragma once

#include "manifest.h"

/* Adds the samples in `bytes`, whose content decides the format. Keys are put in lower case.
 * It touches no file itself. After a failure the dataset may only be freed. */
bool manifest_parse(const struct dataset_manifest *manifest, const char *bytes, size_t count,
                    corelane_error *err);

/* CSV and TSV manifests, as people and spreadsheets save them. A column is a key if some cell in
 * it names an image file. The header is above the first such cell. */
#pragma once

#include "manifest.h"

/* Adds the samples. `text` is UTF-8. */
bool table_parse(const struct dataset_manifest *manifest, const char *text, corelane_error *err);

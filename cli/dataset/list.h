/* JSON manifests: a list of samples, an object of such lists, or a sample on each line. */
#pragma once

#include "manifest.h"

/* Adds the samples. It changes `text`, which is UTF-8. */
bool list_parse(const struct dataset_manifest *manifest, char *text, corelane_error *err);

/* Python writes a missing number as NaN, which JSON lacks. This makes it, and the infinities, an
 * empty string of the same width, so that columns in messages stay right. */
void list_blank_non_numbers(char *text);

/* nnU-Net's raw folder. Its dataset.json lists no files: imagesTr/CASE_0000.EXT and so on are the
 * channels of a case, and labelsTr/CASE.EXT is its label. imagesTs and labelsTs hold the test set.
 */
#pragma once

#include "manifest.h"

/* The text as an object, if it is such a dataset.json; else NULL. */
json_t *nnunet_parse(const char *text, size_t bytes);

/* Adds the cases of the manifest's section, "training" or "test", or else of both. */
bool nnunet_add(const struct dataset_manifest *manifest, json_t *description, corelane_error *err);

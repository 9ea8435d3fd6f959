/* --input KEY=PATH: folders that pair by file name, and files that serve every sample. */
#pragma once

#include <jansson.h>

#include "dataset.h"
#include "folder.h"

/* Adds the samples. `sections` are the pipeline's, and `current` is the working folder. */
bool pairs_add(const struct arguments *arguments, const struct listing_rules *rules,
               const json_t *sections, const char *current, struct dataset *dataset,
               corelane_error *err);

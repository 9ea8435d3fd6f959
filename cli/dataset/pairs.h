/* --input KEY=PATH: folders that pair by file name, and files that serve every sample. */
#pragma once

#include "dataset.h"
#include "folder.h"

/* Adds the samples. `current` is the working folder. */
bool pairs_add(const struct arguments *arguments, const struct listing_rules *rules,
               const char *current, struct dataset *dataset, corelane_error *err);

/* From a study to the document that `corelane stats` prints. docs/datasets.md describes it. */
#pragma once

#include "study.h"

json_t *findings_make(const struct study *study);

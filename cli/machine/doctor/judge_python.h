/* Findings about the user's NumPy and PyTorch, if the record describes them. */
#pragma once

#include <jansson.h>

void judge_python(const json_t *record, json_t *findings);

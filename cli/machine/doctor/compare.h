/* The regression gate: what changed between two records. */
#pragma once

#include <jansson.h>

void judge_changes(const json_t *before, const json_t *record, json_t *findings);

/* `tolerance` is a fraction. */
void judge_timings(const json_t *before, const json_t *record, double tolerance, json_t *findings);

/* Findings about the machine and the workers, each with its remedy. */
#pragma once

#include <jansson.h>

void judge_machine(const json_t *record, json_t *findings);

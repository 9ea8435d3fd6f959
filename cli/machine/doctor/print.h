/* A record and its findings, for people. */
#pragma once

#include <jansson.h>

/* `before` may be NULL. */
void print_record(const json_t *record, const json_t *before, const json_t *findings);

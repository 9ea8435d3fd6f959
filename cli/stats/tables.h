/* The findings of `corelane stats`, for people. */
#pragma once

#include <jansson.h>

/* Prints the document of findings_make on stdout. */
void tables_print(const json_t *findings);

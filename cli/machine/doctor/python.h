/* `doctor --python`: runs probe.py in the user's interpreter. */
#pragma once

#include <jansson.h>

/* The modules that the probe describes, ending with NULL. */
extern const char *const python_libraries[];

/* Adds "python" to the record. A probe that crashes is a fact, not a failure. Returns an exit
 * status, having printed any failure. */
int record_python(const char *executable, json_t *record);

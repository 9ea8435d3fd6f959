/* What the doctor concludes. Findings are a JSON list, with the most severe first. */
#pragma once

#include <jansson.h>

/* Only a fault fails. A low figure is at most a warning, since the machine may be busy. */
enum severity { FAULT, WARNING, NOTE };

__attribute__((format(printf, 5, 6))) void finding_add(json_t *findings, enum severity severity,
                                                       const char *name, const char *remedy,
                                                       const char *format, ...);
size_t findings_count(const json_t *findings, enum severity severity);

/* What a job has to say although it succeeds. */
#pragma once

#include "proto/error.h"

#define MAX_JOB_WARNINGS 16

struct warnings {
    struct msgpack_zone *zone; /* holds the texts */
    const char *texts[MAX_JOB_WARNINGS];
    size_t count;
};

/* Adds "subject: text", or just the text if `subject` is NULL. A repeat of an earlier warning is
 * left out, and so is any warning for which there is no room. `warnings` may be NULL. */
__attribute__((format(printf, 3, 4))) void
warnings_add(struct warnings *warnings, const char *subject, const char *format, ...);

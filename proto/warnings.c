#include "proto/warnings.h"

#include <stdarg.h>
#include <stdio.h>

#include "proto/writer.h"

void warnings_add(struct warnings *warnings, const char *subject, const char *format, ...) {
    if (!warnings || warnings->count == MAX_JOB_WARNINGS)
        return;
    char text[CORELANE_MESSAGE_BYTES];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    corelane_error line;
    error_set(&line, CORELANE_OK, "%s", text);
    if (subject)
        error_prefix(&line, "%s", subject);
    for (size_t i = 0; i < warnings->count; i++)
        if (strcmp(warnings->texts[i], line.message) == 0)
            return;
    const char *kept = zone_text(warnings->zone, line.message, strlen(line.message));
    if (kept)
        warnings->texts[warnings->count++] = kept;
}

/* The calls that concern no object. */
#include <stdlib.h>

#include "corelane.h"
#include "proto/error.h"

const char *corelane_version(void) {
    return CORELANE_VERSION;
}

const char *corelane_status_name(corelane_status status) {
    static const char *const names[] = {"ok",        "invalid", "io",     "format", "data",
                                        "no_memory", "again",   "busy",   "empty",  "cancelled",
                                        "timeout",   "crashed", "closed", "system"};
    return (size_t)status < COUNT_OF(names) ? names[status] : "unknown";
}

void corelane_free(char *text) {
    free(text);
}

#include "finding.h"

#include <stdlib.h>

#include "member.h"
#include "output.h"
#include "text.h"

static const char *const severity_names[] = {"fault", "warning", "note"};

void finding_add(json_t *findings, enum severity severity, const char *name, const char *remedy,
                 const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *message = text_vformat(format, values);
    va_end(values);
    size_t place = 0;
    for (enum severity worse = FAULT; worse <= severity && worse <= NOTE; worse++)
        place += findings_count(findings, worse);
    json_array_insert_new(findings, place,
                          json_pack("{ss ss so ss}", "severity", severity_names[severity], "name",
                                    name, "message", json_from_text(message), "remedy", remedy));
    free(message);
}

size_t findings_count(const json_t *findings, enum severity severity) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(findings); i++)
        count += member_is(json_array_get(findings, i), "severity", severity_names[severity]);
    return count;
}

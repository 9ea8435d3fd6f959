#include "client/json.h"

#include <stdio.h>

#include "proto/error.h"

json_t *json_message(const char *message) {
    json_t *json = json_string(message);
    if (json)
        return json;
    char ascii[CORELANE_MESSAGE_BYTES];
    snprintf(ascii, sizeof ascii, "%s", message);
    for (char *at = ascii; *at; at++)
        if (*at & 0x80)
            *at = '?';
    return json_string(ascii);
}

corelane_status json_hand_over(json_t *json, char **text, corelane_error *err) {
    if (text)
        *text = json ? json_dumps(json, JSON_REAL_PRECISION(6)) : NULL;
    json_decref(json);
    if (!text)
        return fail(err, CORELANE_INVALID, "the place for the text is NULL");
    return *text ? CORELANE_OK : fail_memory(err);
}

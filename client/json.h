/* What the library's reports need beyond Jansson. */
#pragma once

#include <jansson.h>

#include "corelane_types.h"

/* A JSON string, even of text with a path that is not Unicode. */
json_t *json_message(const char *message);

/* Gives `json` as text, and releases it. A NULL `json` means that memory ran out. */
corelane_status json_hand_over(json_t *json, char **text, corelane_error *err);

/* The members of a JSON object. One that is missing, or of another type, reads as "" or 0. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <strings.h>

static inline const char *member_text(const json_t *object, const char *name) {
    return json_string_value(json_object_get(object, name)) ?: "";
}

static inline int64_t member_integer(const json_t *object, const char *name) {
    return json_integer_value(json_object_get(object, name));
}

static inline double member_number(const json_t *object, const char *name) {
    return json_number_value(json_object_get(object, name));
}

/* In any letter case. */
static inline bool member_is(const json_t *object, const char *name, const char *text) {
    return strcasecmp(member_text(object, name), text) == 0;
}

/* Runs the statement for each item of the array `name` in `object`, with its place in ITEM_index.
 */
#define foreach(item, object, name)                                                                \
    for (size_t item##_index = 0, item##_more = 1; item##_more; item##_more = 0)                   \
        for (json_t * item; /* NOLINT(bugprone-macro-parentheses) */                               \
             ((item) = json_array_get(json_object_get(object, name), item##_index));               \
             item##_index++)

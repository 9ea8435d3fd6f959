#include "sections.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "text.h"

/* A number that JSON lacks stands as text behind a zero byte, which no real text has. */
#define MARK "\"\\u0000"

/* Past the quoted text that starts here. */
static const char *skip_text(const char *at) {
    for (at++; *at && *at != '"'; at++)
        at += *at == '\\' && at[1];
    return *at ? at + 1 : at;
}

static size_t odd_number_length(const char *at) {
    size_t sign = *at == '-';
    return strncmp(at + sign, ".inf", 4) == 0 || strncmp(at + sign, ".nan", 4) == 0 ? sign + 4 : 0;
}

json_t *sections_parse(const char *pipeline_text) {
    char *text = allocate(3 * strlen(pipeline_text) + 1, 1), *end = text;
    for (const char *at = pipeline_text; *at;) {
        size_t odd = odd_number_length(at);
        size_t length = *at == '"' ? (size_t)(skip_text(at) - at) : odd ? odd : 1;
        end = stpcpy(mempcpy(stpcpy(end, odd ? MARK : ""), at, length), odd ? "\"" : "");
        at += length;
    }
    json_t *sections = json_loads(text, JSON_ALLOW_NUL, NULL);
    free(text);
    return sections;
}

char *sections_text(const json_t *sections) {
    char *dumped = json_dumps(sections, 0), *text = text_copy(dumped ? dumped : ""), *end = text;
    for (const char *at = dumped, *next; at && *at; at = next) {
        next = *at == '"' ? skip_text(at) : at + 1;
        size_t mark = strncmp(at, MARK, strlen(MARK)) == 0 ? strlen(MARK) : 0;
        end = mempcpy(end, at + mark, (size_t)(next - at) - (mark ? mark + 1 : 0));
    }
    *end = '\0';
    free(dumped);
    return text;
}

static const char *const followers[] = {"points", "boxes"};

static enum key_role find_role(const json_t *sections, const char *key,
                               int (*compare)(const char *, const char *), const char **spelling) {
    const json_t *plain = json_object_get(sections, "plain"), *image;
    for (size_t i = 0; i < json_array_size(plain); i++)
        if (compare(*spelling = json_string_value(json_array_get(plain, i)), key) == 0)
            return KEY_PLAIN;
    for (size_t i = 0; i < COUNT_OF(followers); i++) {
        json_object_foreach(json_object_get(sections, followers[i]), *spelling, image) {
            if (compare(*spelling, key) == 0)
                return KEY_FOLLOWER;
        }
    }
    return KEY_GRID;
}

enum key_role sections_role(const json_t *sections, const char *key) {
    const char *spelling;
    return find_role(sections, key, strcmp, &spelling);
}

enum key_role sections_role_of_title(const json_t *sections, const char *title,
                                     const char **spelling) {
    return find_role(sections, title, strcasecmp, spelling);
}

bool sections_has_follower(const json_t *sections, const char *key) {
    const char *follower;
    const json_t *image;
    for (size_t i = 0; i < COUNT_OF(followers); i++) {
        json_object_foreach(json_object_get(sections, followers[i]), follower, image) {
            if (strcmp(json_string_value(image), key) == 0)
                return true;
        }
    }
    return false;
}

#include "sections.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "text.h"

json_t *sections_parse(const char *pipeline_text) {
    static const char zero[] = {'0', '.', '0', '0'};
    char *text = text_copy(pipeline_text);
    bool is_quoted = false;
    for (char *at = text; *at; at++) {
        if (is_quoted && *at == '\\' && at[1])
            at++;
        else if (*at == '"')
            is_quoted = !is_quoted;
        else if (!is_quoted && (strncmp(at, ".inf", 4) == 0 || strncmp(at, ".nan", 4) == 0))
            memcpy(at, zero, sizeof zero);
    }
    json_t *sections = json_loads(text, 0, NULL);
    free(text);
    return sections;
}

static enum key_role find_role(const json_t *sections, const char *key,
                               int (*compare)(const char *, const char *), const char **spelling) {
    static const char *const followers[] = {"points", "boxes"};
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

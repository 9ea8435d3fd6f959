#include "parameters.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "member.h"
#include "output.h"
#include "text.h"

enum { MAX_NESTING = 4 };

char *parameter_describe(const json_t *parameter) {
    char *text = text_copy(member_text(parameter, "help"));
    const json_t *choices = json_object_get(parameter, "choices");
    for (size_t i = 0, count = json_array_size(choices); i < count; i++)
        text_append(&text, "%s%s%s",
                    i ? ", " : " One of: ", json_string_value(json_array_get(choices, i)),
                    i + 1 == count ? "." : "");
    const json_t *fallback = json_object_get(parameter, "default");
    if (json_is_true(json_object_get(parameter, "required"))) {
        text_append(&text, " Required.");
    } else if (fallback && !json_is_null(fallback)) {
        char *dump = json_dumps(fallback, JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
        text_append(&text, " Default: %s.",
                    json_is_string(fallback) ? json_string_value(fallback) : dump);
        free(dump);
    }
    return text;
}

void parameters_add(struct parameters *parameters, corelane_param value) {
    parameters->items = grow(parameters->items, parameters->count, sizeof value);
    parameters->items[parameters->count++] = value;
}

/* Whole numbers stay integers, which hold values that a double would round. */
static bool read_number(const char **cursor, corelane_param *value) {
    char *whole_end, *end;
    errno = 0;
    int64_t whole = strtoll(*cursor, &whole_end, 10);
    bool fits = errno == 0;
    double number = strtod(*cursor, &end);
    if (end == *cursor)
        return false;
    *value =
        fits && whole_end == end ? corelane_integer(NULL, whole) : corelane_number(NULL, number);
    *cursor = end;
    return true;
}

static bool take(const char **cursor, char mark) {
    *cursor += strspn(*cursor, " ");
    bool is_there = **cursor == mark;
    *cursor += is_there;
    return is_there;
}

/* Reads "1.5", "1,2,3" or "[1,2],[3]". Only at the top does one item stand for itself. */
static bool read_list(struct parameters *parameters, const char **cursor, int depth,
                      corelane_param *value) {
    corelane_param *items = NULL;
    size_t count = 0;
    bool is_valid;
    do {
        items = grow(items, count, sizeof *items);
        corelane_param *item = &items[count++];
        if (take(cursor, '['))
            is_valid = depth < MAX_NESTING && read_list(parameters, cursor, depth + 1, item) &&
                       take(cursor, ']');
        else
            is_valid = read_number(cursor, item);
    } while (is_valid && take(cursor, ','));
    parameters->blocks = grow(parameters->blocks, parameters->block_count, sizeof(void *));
    parameters->blocks[parameters->block_count++] = items;
    if (is_valid)
        *value = depth == 0 && count == 1 ? items[0] : corelane_list(NULL, items, count);
    return is_valid;
}

bool parameters_parse(struct parameters *parameters, const json_t *parameter,
                      const struct given_flag *given) {
    const char *type = member_text(parameter, "type"), *text = given->value, *cursor = text;
    const char *expected = NULL;
    corelane_param value = corelane_text(NULL, text);
    if (strcmp(text, "null") == 0) {
        value.kind = CORELANE_PARAM_NULL;
    } else if (strcmp(type, "bool") == 0) {
        value = corelane_bool(NULL, strcasecmp(text, "true") == 0);
        expected = value.integer || strcasecmp(text, "false") == 0 ? NULL : "true or false";
    } else if (strcmp(type, "integer") == 0 || strcmp(type, "number") == 0) {
        expected = read_number(&cursor, &value) && !*cursor ? NULL : "a number";
    } else if (!strcmp(type, "integers") || !strcmp(type, "numbers") || !strcmp(type, "nested")) {
        bool is_valid = read_list(parameters, &cursor, 0, &value) && !*cursor;
        expected = is_valid ? NULL : "a number, or a list such as 1,2,3";
    }
    if (expected) {
        print_error("--%s takes %s, not '%s'", given->flag->name, expected, text);
        return false;
    }
    value.name = member_text(parameter, "name");
    parameters_add(parameters, value);
    return true;
}

void parameters_free(struct parameters *parameters) {
    for (size_t i = 0; i < parameters->block_count; i++)
        free(parameters->blocks[i]);
    free(parameters->blocks);
    free(parameters->items);
}

#include "worker/arguments.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "kernels/box.h"
#include "proto/suggest.h"
#include "proto/view.h"

/* Beyond this, a double no longer holds every whole number. */
#define MAX_WHOLE 0x1p53
#define MAX_ARRAY_NUMBERS 262144

static corelane_status refuse(const corelane_arg_info *param, const char *wanted,
                              const struct literal *literal, corelane_error *err) {
    char found[96] = "null";
    if (literal->kind == LITERAL_BOOL)
        snprintf(found, sizeof found, "%s", literal->integer ? "true" : "false");
    else if (literal->kind == LITERAL_INTEGER)
        snprintf(found, sizeof found, "%" PRId64, literal->integer);
    else if (literal->kind == LITERAL_NUMBER)
        snprintf(found, sizeof found, "%g", literal->number);
    else if (literal->kind == LITERAL_TEXT)
        snprintf(found, sizeof found, "'%s'", excerpt(literal->text).text);
    else if (literal->kind == LITERAL_LIST)
        snprintf(found, sizeof found, "a list of %zu", literal->count);
    else if (literal->kind == LITERAL_STEP)
        snprintf(found, sizeof found, "a mapping");
    return fail(err, CORELANE_INVALID, "%s must be %s, not %s", param->name, wanted, found);
}

static corelane_status read_bool(const corelane_arg_info *param, const struct literal *literal,
                                 bool *flag, corelane_error *err) {
    static const char *const words[] = {"no", "yes", "off", "on", "false", "true"};
    *flag = literal->integer != 0;
    if (literal->kind == LITERAL_BOOL ||
        (literal->kind == LITERAL_INTEGER && (uint64_t)literal->integer <= 1))
        return CORELANE_OK;
    for (size_t i = 0; literal->kind == LITERAL_TEXT && i < COUNT_OF(words); i++) {
        *flag = i % 2;
        if (strcasecmp(literal->text, words[i]) == 0)
            return CORELANE_OK;
    }
    return refuse(param, "true or false", literal, err);
}

static corelane_status read_number(const corelane_arg_info *param, const struct literal *literal,
                                   double *number, corelane_error *err) {
    bool is_whole = param->type == CORELANE_ARG_INTEGER || param->type == CORELANE_ARG_INTEGERS;
    const char *wanted = is_whole ? "a whole number" : "a number";
    if (literal->kind != LITERAL_INTEGER && literal->kind != LITERAL_NUMBER)
        return refuse(param, wanted, literal, err);
    double value = literal->kind == LITERAL_INTEGER ? (double)literal->integer : literal->number;
    if (is_whole && value != floor(value))
        return refuse(param, wanted, literal, err);
    if (is_whole && fabs(value) > MAX_WHOLE)
        return refuse(param, "at most 2^53 in size", literal, err);
    if ((param->flags & CORELANE_ARG_POSITIVE) && !(isfinite(value) && value > 0))
        return refuse(param, "finite and above 0", literal, err);
    if (!isfinite(value) && !(param->flags & CORELANE_ARG_ANY_FLOAT))
        return refuse(param, "finite", literal, err);
    if ((param->flags & CORELANE_ARG_RANGE) && !(value >= param->min && value <= param->max)) {
        char range[96];
        if (param->max >= 1e18)
            snprintf(range, sizeof range, "at least %.15g", param->min);
        else
            snprintf(range, sizeof range, "from %.15g to %.15g", param->min, param->max);
        return refuse(param, range, literal, err);
    }
    *number = value;
    return CORELANE_OK;
}

static corelane_status read_numbers(const corelane_arg_info *param, const struct literal *literal,
                                    msgpack_zone *zone, corelane_arg *arg, corelane_error *err) {
    arg->is_list = literal->kind == LITERAL_LIST;
    arg->count = arg->is_list ? literal->count : 1;
    if (arg->count == 0)
        return fail(err, CORELANE_INVALID, "%s is an empty list", param->name);
    double *numbers = zone_alloc(zone, arg->count, sizeof *numbers);
    if (!numbers)
        return fail_memory(err);
    for (size_t i = 0; i < arg->count; i++)
        TRY(read_number(param, arg->is_list ? &literal->items[i] : literal, &numbers[i], err));
    arg->numbers = numbers;
    arg->number = numbers[0];
    if (fabs(arg->number) <= MAX_WHOLE)
        arg->integer = (int64_t)arg->number;
    return CORELANE_OK;
}

static corelane_status read_nested(const corelane_arg_info *param, const struct literal *literal,
                                   msgpack_zone *zone, corelane_arg *arg, corelane_error *err) {
    if (literal->kind != LITERAL_LIST)
        return read_numbers(param, literal, zone, arg, err);
    corelane_arg *items = zone_alloc(zone, literal->count, sizeof *items);
    const corelane_arg **list = zone_alloc(zone, literal->count, sizeof(corelane_arg *));
    if (!items || !list)
        return fail_memory(err);
    for (size_t i = 0; i < literal->count; i++) {
        list[i] = &items[i];
        items[i].is_set = literal->items[i].kind != LITERAL_NULL;
        if (items[i].is_set)
            TRY(read_numbers(param, &literal->items[i], zone, &items[i], err));
    }
    arg->is_list = true;
    arg->count = literal->count;
    arg->items = list;
    return CORELANE_OK;
}

static corelane_status read_text(const corelane_arg_info *param, const struct literal *literal,
                                 msgpack_zone *zone, corelane_arg *arg, corelane_error *err) {
    arg->text = literal->text;
    if (literal->kind == LITERAL_TEXT)
        return CORELANE_OK;
    if (literal->kind != LITERAL_INTEGER)
        return refuse(param, "a name", literal, err);
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, literal->integer);
    arg->text = zone_text(zone, digits, (size_t)length);
    return arg->text ? CORELANE_OK : fail_memory(err);
}

static corelane_status read_texts(const corelane_arg_info *param, const struct literal *literal,
                                  msgpack_zone *zone, corelane_arg *arg, corelane_error *err) {
    arg->is_list = literal->kind == LITERAL_LIST;
    arg->count = arg->is_list ? literal->count : 1;
    corelane_arg *items = zone_alloc(zone, arg->count, sizeof *items);
    const corelane_arg **list = zone_alloc(zone, arg->count, sizeof(corelane_arg *));
    if (!items || !list)
        return fail_memory(err);
    for (size_t i = 0; i < arg->count; i++) {
        list[i] = &items[i];
        items[i].is_set = true;
        TRY(read_text(param, arg->is_list ? &literal->items[i] : literal, zone, &items[i], err));
    }
    arg->items = list;
    return CORELANE_OK;
}

/* Fills the array from `*next` on with the part that one list on `axis` holds. */
static corelane_status fill_array(const corelane_arg_info *param, const struct literal *literal,
                                  const corelane_view *array, int axis, double **next,
                                  corelane_error *err) {
    if (axis == array->ndim)
        return read_number(param, literal, (*next)++, err);
    if (literal->kind != LITERAL_LIST || literal->count != (size_t)array->shape[axis])
        return fail(err, CORELANE_INVALID, "the lists in %s differ in length", param->name);
    for (size_t i = 0; i < literal->count; i++)
        TRY(fill_array(param, &literal->items[i], array, axis + 1, next, err));
    return CORELANE_OK;
}

static corelane_status read_array(const corelane_arg_info *param, const struct literal *literal,
                                  msgpack_zone *zone, corelane_arg *arg, corelane_error *err) {
    int64_t shape[MAX_LITERAL_DEPTH];
    double count = 1;
    int ndim = 0;
    for (const struct literal *list = literal;
         ndim < MAX_LITERAL_DEPTH && list->kind == LITERAL_LIST && list->count > 0;
         list = list->items) {
        shape[ndim++] = (int64_t)list->count;
        count *= (double)list->count;
    }
    if (count > MAX_ARRAY_NUMBERS)
        return fail(err, CORELANE_INVALID, "%s has over %d numbers; pass it as a key of the sample",
                    param->name, MAX_ARRAY_NUMBERS);
    corelane_view *array = zone_alloc(zone, 1, sizeof *array);
    double *numbers = zone_alloc(zone, (size_t)count, sizeof *numbers);
    if (!array || !numbers)
        return fail_memory(err);
    TRY(corelane_view_init(array, numbers, CORELANE_FLOAT64, ndim, shape, err));
    arg->tensor = array;
    return fill_array(param, literal, array, 0, &numbers, err);
}

static corelane_status find_choice(const corelane_arg_info *param, corelane_arg *arg,
                                   corelane_error *err) {
    struct suggestion suggestion = {.wrong = arg->text};
    char words[512] = "";
    size_t at = 0;
    for (const char *word = param->choices; *word; arg->integer++) {
        size_t length = strcspn(word, "|");
        if (strncmp(word, arg->text, length) == 0 && !arg->text[length])
            return CORELANE_OK;
        suggestion_offer(&suggestion, word, length);
        if (at < sizeof words)
            at += (size_t)snprintf(words + at, sizeof words - at, "%s%.*s", at ? ", " : "",
                                   (int)length, word);
        word += length + (word[length] == '|');
    }
    return fail(err, CORELANE_INVALID, "%s cannot be '%s' (it takes %s)%s", param->name,
                excerpt(arg->text).text, words, suggestion.hint);
}

static corelane_status find_dtype(const corelane_arg_info *param, corelane_arg *arg,
                                  corelane_error *err) {
    arg->integer = dtype_from_name(arg->text);
    if (arg->integer ||
        ((param->flags & CORELANE_ARG_MAY_BE_INPUT) && strcmp(arg->text, "input") == 0))
        return CORELANE_OK;
    struct suggestion suggestion = {.wrong = arg->text};
    for (corelane_dtype dtype = CORELANE_BOOL; dtype <= CORELANE_FLOAT64; dtype++)
        suggestion_offer(&suggestion, corelane_dtype_name(dtype),
                         strlen(corelane_dtype_name(dtype)));
    return fail(err, CORELANE_INVALID, "%s must be a type such as float32 or uint8, not '%s'%s",
                param->name, excerpt(arg->text).text, suggestion.hint);
}

corelane_status argument_from_literal(const corelane_arg_info *param, const struct literal *literal,
                                      msgpack_zone *zone, corelane_arg *arg, corelane_error *err) {
    *arg = (corelane_arg){.is_set = literal->kind != LITERAL_NULL, .is_given = true};
    if (!arg->is_set && param->fallback && strcmp(param->fallback, "null") == 0)
        return CORELANE_OK;
    switch (param->type) {
    case CORELANE_ARG_BOOL:
        return read_bool(param, literal, &arg->flag, err);
    case CORELANE_ARG_INTEGER:
    case CORELANE_ARG_NUMBER:
        if (literal->kind == LITERAL_LIST)
            return refuse(param, "one number", literal, err);
        return read_numbers(param, literal, zone, arg, err);
    case CORELANE_ARG_INTEGERS:
    case CORELANE_ARG_NUMBERS:
        return read_numbers(param, literal, zone, arg, err);
    case CORELANE_ARG_NESTED:
        return read_nested(param, literal, zone, arg, err);
    case CORELANE_ARG_CHOICE:
        TRY(read_text(param, literal, zone, arg, err));
        return find_choice(param, arg, err);
    case CORELANE_ARG_DTYPE:
        TRY(read_text(param, literal, zone, arg, err));
        return find_dtype(param, arg, err);
    case CORELANE_ARG_TEXTS:
        return read_texts(param, literal, zone, arg, err);
    case CORELANE_ARG_STEPS:
        arg->is_list = true;
        arg->count = literal->count;
        return literal->kind == LITERAL_LIST ? CORELANE_OK
                                             : refuse(param, "a list of steps", literal, err);
    case CORELANE_ARG_KEY:
        if (literal->kind == LITERAL_LIST && (param->flags & CORELANE_ARG_MAY_BE_ARRAY))
            return read_array(param, literal, zone, arg, err);
        break;
    case CORELANE_ARG_TEXT:
        break;
    }
    return read_text(param, literal, zone, arg, err);
}

static bool literal_from_json(const json_t *json, msgpack_zone *zone, struct literal *literal) {
    if (json_is_boolean(json))
        *literal = (struct literal){LITERAL_BOOL, .integer = json_is_true(json)};
    else if (json_is_integer(json))
        *literal = (struct literal){LITERAL_INTEGER, .integer = json_integer_value(json)};
    else if (json_is_real(json))
        *literal = (struct literal){LITERAL_NUMBER, .number = json_real_value(json)};
    if (json_is_string(json)) {
        literal->kind = LITERAL_TEXT;
        literal->text = zone_text(zone, json_string_value(json), json_string_length(json));
        return literal->text != NULL;
    }
    if (!json_is_array(json))
        return json != NULL;
    *literal = (struct literal){LITERAL_LIST, .count = json_array_size(json)};
    bool is_whole = (literal->items = zone_alloc(zone, literal->count, sizeof *literal)) != NULL;
    for (size_t i = 0; is_whole && i < literal->count; i++)
        is_whole = literal_from_json(json_array_get(json, i), zone, &literal->items[i]);
    return is_whole;
}

corelane_status argument_from_default(const corelane_arg_info *param, msgpack_zone *zone,
                                      corelane_arg *arg, corelane_error *err) {
    struct literal literal = {LITERAL_NULL};
    json_t *json = json_loads(param->fallback, JSON_DECODE_ANY, NULL);
    bool is_read = literal_from_json(json, zone, &literal);
    json_decref(json);
    if (!is_read)
        return fail_memory(err);
    TRY(argument_from_literal(param, &literal, zone, arg, err));
    arg->is_given = false;
    return CORELANE_OK;
}

#include "client/params.h"

static corelane_status copy_text(const char *text, msgpack_zone *zone, const char **copy,
                                 corelane_error *err) {
    *copy = zone_text(zone, text, strlen(text));
    return *copy ? CORELANE_OK : fail_memory(err);
}

static corelane_status to_literal(const corelane_param *param, int depth, msgpack_zone *zone,
                                  struct literal *literal, corelane_error *err);

static corelane_status to_list(const corelane_param *param, int depth, msgpack_zone *zone,
                               struct literal *list, corelane_error *err) {
    if (param->integer < 0 || param->integer > MAX_LITERAL_ITEMS || depth == MAX_LITERAL_DEPTH)
        return fail(err, CORELANE_INVALID, "a list has at most %d items and %d levels",
                    MAX_LITERAL_ITEMS, MAX_LITERAL_DEPTH);
    if (param->integer > 0 && !param->data)
        return fail(err, CORELANE_INVALID, "the list is NULL");
    *list = (struct literal){LITERAL_LIST, .count = (size_t)param->integer};
    if (!(list->items = zone_alloc(zone, list->count, sizeof *list->items)))
        return fail_memory(err);
    for (size_t i = 0; i < list->count; i++) {
        if (param->kind == CORELANE_PARAM_NUMBERS)
            list->items[i] =
                (struct literal){LITERAL_NUMBER, .number = ((const double *)param->data)[i]};
        else
            TRY(to_literal((const corelane_param *)param->data + i, depth + 1, zone,
                           &list->items[i], err));
    }
    return CORELANE_OK;
}

static corelane_status to_literal(const corelane_param *param, int depth, msgpack_zone *zone,
                                  struct literal *literal, corelane_error *err) {
    switch (param->kind) {
    case CORELANE_PARAM_NULL:
        return CORELANE_OK;
    case CORELANE_PARAM_BOOL:
        *literal = (struct literal){LITERAL_BOOL, .integer = param->integer != 0};
        return CORELANE_OK;
    case CORELANE_PARAM_INTEGER:
        *literal = (struct literal){LITERAL_INTEGER, .integer = param->integer};
        return CORELANE_OK;
    case CORELANE_PARAM_NUMBER:
        *literal = (struct literal){LITERAL_NUMBER, .number = param->number};
        return CORELANE_OK;
    case CORELANE_PARAM_TEXT:
        literal->kind = LITERAL_TEXT;
        if (!param->data)
            return fail(err, CORELANE_INVALID, "the text is NULL");
        return copy_text(param->data, zone, &literal->text, err);
    case CORELANE_PARAM_NUMBERS:
    case CORELANE_PARAM_LIST:
        return to_list(param, depth, zone, literal, err);
    }
    return fail(err, CORELANE_INVALID, "there is no parameter kind %d", (int)param->kind);
}

corelane_status params_to_step(const char *operation, const corelane_param *params, size_t count,
                               msgpack_zone *zone, struct step_text *step, corelane_error *err) {
    if (!operation)
        return fail(err, CORELANE_INVALID, "the operation's name is NULL");
    if (count > MAX_SETTINGS || (count > 0 && !params))
        return fail(err, CORELANE_INVALID, "%s: the parameters are NULL, or more than %d",
                    operation, MAX_SETTINGS);
    *step = (struct step_text){.setting_count = count};
    TRY(copy_text(operation, zone, &step->operation, err));
    if (!(step->settings = zone_alloc(zone, count, sizeof *step->settings)))
        return fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        if (!params[i].name && count > 1)
            return fail(err, CORELANE_INVALID, "%s: parameter %zu has no name", operation, i);
        if (params[i].name)
            TRY(copy_text(params[i].name, zone, &step->settings[i].name, err));
        corelane_status status = to_literal(&params[i], 0, zone, &step->settings[i].value, err);
        if (status != CORELANE_OK) {
            error_prefix(err, "%s: %s", operation, params[i].name ?: "its value");
            return status;
        }
    }
    return CORELANE_OK;
}

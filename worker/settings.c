#include "worker/settings.h"

#include "kernels/io/sink.h"
#include "kernels/io/source.h"
#include "kernels/step.h"
#include "proto/suggest.h"
#include "worker/arguments.h"

static bool is_file_op(const corelane_operation *op) {
    return op == &op_load || op == &op_save;
}

/* ---- Settings that choose keys ---- */

int names_find(const char *const *names, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return (int)i;
    return -1;
}

static corelane_status read_names(struct binder *binder, const struct setting *setting,
                                  struct names *names, corelane_error *err) {
    const corelane_arg_info param = {setting->name, CORELANE_ARG_KEY};
    bool is_list = setting->value.kind == LITERAL_LIST;
    *names = (struct names){.count = is_list ? setting->value.count : 1, .is_given = true};
    if (names->count > MAX_KEYS)
        return fail(err, CORELANE_INVALID, "%s lists more than %d keys", param.name, MAX_KEYS);
    if (!(names->items = zone_alloc(binder->zone, names->count, sizeof *names->items)))
        return fail_memory(err);
    for (size_t i = 0; i < names->count; i++) {
        corelane_arg arg;
        TRY(argument_from_literal(&param, is_list ? &setting->value.items[i] : &setting->value,
                                  binder->zone, &arg, err));
        names->items[i] = arg.text;
    }
    return CORELANE_OK;
}

/* An output's name takes the key to write, or for an optional one true or false. */
static corelane_status read_output(struct binder *binder, const struct setting *setting,
                                   struct step *step, int port, corelane_error *err) {
    bool is_flag = port > 0 && setting->value.kind != LITERAL_TEXT;
    const corelane_arg_info param = {setting->name, is_flag ? CORELANE_ARG_BOOL : CORELANE_ARG_KEY};
    corelane_arg arg;
    TRY(argument_from_literal(&param, &setting->value, binder->zone, &arg, err));
    step->output_keys[port] = !is_flag ? arg.text : arg.flag ? setting->name : NULL;
    return CORELANE_OK;
}

enum { ROUTE_KEYS, ROUTE_ALLOW_MISSING_KEYS, ROUTE_INPUTS, ROUTE_OUTPUT, ROUTE_COUNT };

/* The name of one of those settings, or NULL if this step does not take it. */
static const char *route_name(const struct binder *binder, const struct step *step, int route) {
    static const char *const names[] = {"keys", "allow_missing_keys", "inputs", "output"};
    bool is_taken = route >= ROUTE_INPUTS ? step->op->kind == CORELANE_OP_OPERANDS
                                          : step->input_count == 1 && step->output_count == 1;
    if (step->op->flags & CORELANE_OPERATION_MANY_INPUTS)
        is_taken = route != ROUTE_KEYS;
    if (is_file_op(step->op))
        is_taken = step->op == &op_load && route == ROUTE_KEYS;
    return is_taken && !binder->is_single ? names[route] : NULL;
}

static corelane_status read_route(struct binder *binder, const struct setting *setting,
                                  struct step *step, int route, corelane_error *err) {
    if (route == ROUTE_OUTPUT)
        return read_output(binder, setting, step, 0, err);
    if (route != ROUTE_ALLOW_MISSING_KEYS)
        return read_names(binder, setting, route == ROUTE_KEYS ? &step->keys : &step->inputs, err);
    corelane_arg arg;
    TRY(argument_from_literal(&(corelane_arg_info){setting->name, CORELANE_ARG_BOOL},
                              &setting->value, binder->zone, &arg, err));
    step->allows_missing_keys = arg.flag;
    return CORELANE_OK;
}

static corelane_status settle_routes(const struct binder *binder, struct step *step,
                                     corelane_error *err) {
    for (size_t i = 0; i < step->keys.count; i++)
        if (names_find(step->keys.items, i, step->keys.items[i]) >= 0)
            return fail(err, CORELANE_INVALID, "keys has '%s' twice",
                        excerpt(step->keys.items[i]).text);
    if (step->kind == CORELANE_OP_SAMPLE && binder->is_single)
        return fail(err, CORELANE_INVALID, "it is a step for a pipeline, and cannot run alone");
    if (step->kind != CORELANE_OP_OPERANDS || is_file_op(step->op))
        return CORELANE_OK;
    if ((step->op->flags & CORELANE_OPERATION_MANY_INPUTS) && !binder->is_single) {
        if (step->inputs.count == 0)
            return fail(err, CORELANE_INVALID, "`inputs` must name its keys");
        step->input_count = (int)step->inputs.count;
    }
    bool is_routed = step->inputs.is_given || step->output_keys[0];
    if (is_routed && step->keys.is_given)
        return fail(err, CORELANE_INVALID, "give either keys, or inputs and output");
    if (step->inputs.is_given && step->inputs.count != (size_t)step->input_count)
        return fail(err, CORELANE_INVALID, "inputs must name %d keys, not %zu", step->input_count,
                    step->inputs.count);
    bool is_in_place = route_name(binder, step, ROUTE_KEYS) != NULL;
    if (is_in_place && !is_routed)
        step->kind = CORELANE_OP_INTENSITY;
    else if (is_in_place && !step->output_keys[0])
        step->output_keys[0] = step->inputs.items[0];
    for (int port = 0; port < step->output_count; port++) {
        if (!step->output_keys[port] && !step->op->outputs[port].is_optional)
            step->output_keys[port] = step->op->outputs[port].name;
        for (int other = 0; other < port && step->output_keys[port]; other++)
            if (step->output_keys[other] &&
                strcmp(step->output_keys[other], step->output_keys[port]) == 0)
                return fail(err, CORELANE_INVALID, "two outputs have the key '%s'",
                            step->output_keys[port]);
    }
    return CORELANE_OK;
}

/* ---- Parameters ---- */

static corelane_status sort_setting(struct binder *binder, const struct setting *setting,
                                    struct step *step, const struct setting **given,
                                    corelane_error *err) {
    const corelane_operation *op = step->op;
    struct suggestion suggestion = {.wrong = setting->name};
    for (int i = 0; i < step->param_count; i++) {
        const corelane_arg_info *param = &op->params[i];
        if (setting->name ? strcmp(setting->name, param->name) != 0
                          : !(param->flags & CORELANE_ARG_BARE))
            continue;
        if (given[i])
            return fail(err, CORELANE_INVALID, "%s is given twice", param->name);
        given[i] = setting;
        return CORELANE_OK;
    }
    if (!setting->name && step->param_count == 0)
        return fail(err, CORELANE_INVALID, "it takes no value; write just `%s`", op->name);
    if (!setting->name)
        return fail(err, CORELANE_INVALID,
                    "name its parameters, as in `%s: {%s: VALUE}` (see `corelane ops %s`)",
                    op->name, op->params[0].name, op->name);
    for (int route = 0; route < ROUTE_COUNT; route++) {
        const char *name = route_name(binder, step, route);
        if (name && strcmp(setting->name, name) == 0)
            return read_route(binder, setting, step, route, err);
        if (name)
            suggestion_offer(&suggestion, name, strlen(name));
    }
    for (int port = 1; port < step->output_count; port++) {
        if (strcmp(setting->name, op->outputs[port].name) == 0)
            return read_output(binder, setting, step, port, err);
        suggestion_offer(&suggestion, op->outputs[port].name, strlen(op->outputs[port].name));
    }
    for (int i = 0; i < step->param_count; i++)
        suggestion_offer(&suggestion, op->params[i].name, strlen(op->params[i].name));
    if (suggestion.hint[0])
        return fail(err, CORELANE_INVALID, "unknown parameter '%s'%s", excerpt(setting->name).text,
                    suggestion.hint);
    return fail(err, CORELANE_INVALID, "unknown parameter '%s' (see `corelane ops %s`)",
                excerpt(setting->name).text, op->name);
}

static corelane_status pair_with_keys(struct binder *binder, const struct literal *list,
                                      struct step *step, int index, corelane_error *err) {
    const corelane_arg_info *param = &step->op->params[index];
    size_t count = binder->is_single ? 1 : step->keys.count;
    if (list->count != count || count == 0)
        return fail(err, CORELANE_INVALID,
                    "a list for %s pairs with `keys`, but it has %zu values for %zu keys",
                    param->name, list->count, count);
    corelane_arg *args = zone_alloc(binder->zone, count, sizeof *args);
    if (!args)
        return fail_memory(err);
    for (size_t i = 0; i < count; i++)
        TRY(argument_from_literal(param, &list->items[i], binder->zone, &args[i], err));
    step->paired_args[index] = args;
    step->args[index] = args[0];
    return CORELANE_OK;
}

/* Where one key's value is a list itself, only a list of lists has one for each key. */
static bool is_paired(const corelane_arg_info *param, const struct literal *value) {
    if (value->kind != LITERAL_LIST || !(param->flags & CORELANE_ARG_PER_KEY))
        return false;
    bool takes_list = param->type == CORELANE_ARG_INTEGERS || param->type == CORELANE_ARG_NUMBERS;
    return !takes_list || (value->count > 0 && value->items[0].kind == LITERAL_LIST);
}

static corelane_status bind_param(struct binder *binder, const struct setting *setting,
                                  struct step *step, int index, corelane_error *err) {
    const corelane_arg_info *param = &step->op->params[index];
    corelane_arg *arg = &step->args[index];
    if (param->type == CORELANE_ARG_STEPS)
        step->member_list = setting;
    if (setting && is_paired(param, &setting->value))
        return pair_with_keys(binder, &setting->value, step, index, err);
    if (setting)
        return argument_from_literal(param, &setting->value, binder->zone, arg, err);
    if (param->fallback)
        return argument_from_default(param, binder->zone, arg, err);
    if (binder->is_single && param->type == CORELANE_ARG_KEY)
        return CORELANE_OK; /* one of the job's inputs stands for it */
    return fail(err, CORELANE_INVALID, "the parameter %s is required", param->name);
}

static corelane_status check_step(const struct step *step, msgpack_zone *zone,
                                  corelane_error *err) {
    const corelane_arg *args[CORELANE_MAX_ARGS];
    for (size_t key = 0; step->op->check && (key == 0 || key < step->keys.count); key++) {
        for (int i = 0; i < step->param_count; i++)
            args[i] = step_arg(step, i, (int)key);
        struct step_call call = {
            {sizeof call.base, args, (const corelane_view *const[]){NULL}}, step->op, zone};
        err->message[0] = '\0';
        TRY(operation_outcome(step->op->check(&call.base, err), err));
    }
    return CORELANE_OK;
}

static corelane_status bind_settings(struct binder *binder, const struct step_text *text,
                                     struct step *step, corelane_error *err) {
    const struct setting *given[CORELANE_MAX_ARGS] = {0};
    for (size_t i = 0; i < text->setting_count; i++) {
        binder->position = text->settings[i].position;
        TRY(sort_setting(binder, &text->settings[i], step, given, err));
    }
    for (int i = 0; i < step->param_count; i++) {
        binder->position = given[i] ? given[i]->position : text->position;
        TRY(bind_param(binder, given[i], step, i, err));
        step->arg_list[i] = &step->args[i];
        step->is_given[i] = given[i];
    }
    binder->position = text->position;
    TRY(settle_routes(binder, step, err));
    return check_step(step, binder->zone, err);
}

corelane_status step_bind(struct binder *binder, const corelane_operation *op,
                          const struct step_text *text, struct step *step, corelane_error *err) {
    bool has_ports = op->kind == CORELANE_OP_OPERANDS, has_keys = op->kind != CORELANE_OP_SAMPLE;
    *step = (struct step){
        .op = op,
        .kind = op->kind,
        .param_count = op_param_count(op),
        .input_count = has_ports ? op_port_count(op->inputs) : has_keys,
        .output_count = has_ports ? op_port_count(op->outputs) : has_keys,
    };
    step->args = zone_alloc(binder->zone, (size_t)step->param_count, sizeof *step->args);
    step->arg_list = zone_alloc(binder->zone, (size_t)step->param_count, sizeof(corelane_arg *));
    if (!step->args || !step->arg_list)
        return fail_memory(err);
    corelane_status status = bind_settings(binder, text, step, err);
    if (status != CORELANE_OK)
        error_prefix(err, "%s", op->name);
    return status;
}

corelane_status step_bind_file(const corelane_operation *op, struct span settings,
                               msgpack_zone *zone, struct step *step, corelane_error *err) {
    struct step_text text = {0};
    TRY(codec_read(settings, zone, step_text_fields, &text, err));
    return step_bind(&(struct binder){zone, .is_single = true}, op, &text, step, err);
}

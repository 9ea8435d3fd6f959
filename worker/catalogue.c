#include "worker/catalogue.h"

#include <stdlib.h>
#include <string.h>

#include "builtin.h"
#include "kernels/io/format.h"
#include "kernels/io/sink.h"
#include "proto/suggest.h"

#define DECLARE_OP(name) extern const corelane_operation op_##name;
BUILTIN_OPS(DECLARE_OP)

void catalogue_init(struct catalogue *catalogue) {
    catalogue->count = 0;
#define ADD_OP(name) catalogue->ops[catalogue->count++] = &op_##name;
    BUILTIN_OPS(ADD_OP)
}

int op_port_count(const corelane_port *ports) {
    int count = 0;
    while (ports && ports[count].name)
        count++;
    return count;
}

int op_param_count(const corelane_operation *op) {
    int count = 0;
    while (op->params && op->params[count].name)
        count++;
    return count;
}

corelane_status catalogue_find(const struct catalogue *catalogue, const char *name,
                               const corelane_operation **op, corelane_error *err) {
    for (size_t i = 0; i < catalogue->count; i++) {
        *op = catalogue->ops[i];
        if (strcmp((*op)->name, name) == 0)
            return CORELANE_OK;
    }
    if (strcmp(name, op_load.name) == 0 || strcmp(name, op_save.name) == 0)
        return fail(err, CORELANE_INVALID,
                    "%s is not a step, because every job reads and writes its own files; its "
                    "parameters go in `%s:` beside `steps:`",
                    name, name);
    struct suggestion suggestion = {.wrong = name};
    for (size_t i = 0; i < catalogue->count; i++)
        suggestion_offer(&suggestion, catalogue->ops[i]->name, strlen(catalogue->ops[i]->name));
    return fail(err, CORELANE_INVALID, "unknown operation '%s'%s", excerpt(name).text,
                suggestion.hint[0] ? suggestion.hint : " (see `corelane ops`)");
}

/* ---- Adding ---- */

static const char *find_param_fault(const corelane_arg_info *param) {
    if (param->type < CORELANE_ARG_BOOL || param->type > CORELANE_ARG_STEPS)
        return "has a parameter of an unknown type";
    if (param->type == CORELANE_ARG_CHOICE && !param->choices)
        return "has a choice with no choices";
    json_t *fallback = json_loads(param->fallback ? param->fallback : "0", JSON_DECODE_ANY, NULL);
    bool is_json = fallback != NULL;
    json_decref(fallback);
    return is_json ? NULL : "has a default that is not JSON";
}

static const char *find_fault(const struct catalogue *catalogue, const corelane_operation *op) {
    const corelane_operation *twin;
    const char *dot = strchr(op->name, '.');
    if (!dot || dot == op->name || !dot[1] ||
        op->name[strspn(op->name, "abcdefghijklmnopqrstuvwxyz0123456789_.")])
        return "must be named vendor.op, in lower case";
    if (catalogue_find(catalogue, op->name, &twin, NULL) == CORELANE_OK)
        return "is defined twice";
    if (catalogue->count == MAX_OPERATIONS)
        return "is one more than a worker can hold";
    if (op->kind < CORELANE_OP_OPERANDS || op->kind > CORELANE_OP_SAMPLE || !op->plan)
        return "needs a kind and a plan";
    int inputs = op_port_count(op->inputs), outputs = op_port_count(op->outputs);
    if (op->kind == CORELANE_OP_OPERANDS && (outputs == 0 || op->outputs[0].is_optional))
        return "needs a first output that is not optional";
    if ((op->flags & CORELANE_OPERATION_MANY_INPUTS) &&
        (op->kind != CORELANE_OP_OPERANDS || inputs != 1))
        return "takes many inputs, and so needs exactly one input port";
    if (inputs > CORELANE_MAX_PORTS || outputs > CORELANE_MAX_PORTS ||
        op_param_count(op) > CORELANE_MAX_ARGS)
        return "has too many inputs, outputs or parameters";
    const char *fault = NULL;
    for (int i = 0; i < op_param_count(op) && !fault; i++)
        fault = find_param_fault(&op->params[i]);
    return fault;
}

corelane_status catalogue_add(struct catalogue *catalogue, const corelane_operation *op,
                              corelane_error *err) {
    const char *fault = op->name ? find_fault(catalogue, op) : "has no name";
    if (fault)
        return fail(err, CORELANE_INVALID, "operation '%s' %s", op->name ? op->name : "", fault);
    catalogue->ops[catalogue->count++] = op;
    return CORELANE_OK;
}

/* ---- The report ---- */

static const char *or_empty(const char *text) {
    return text ? text : "";
}

static json_t *report_choices(const corelane_arg_info *param) {
    json_t *choices = json_array();
    for (const char *word = param->choices; word && *word;) {
        size_t length = strcspn(word, "|");
        json_array_append_new(choices, json_stringn(word, length));
        word += length + (word[length] == '|');
    }
    return choices;
}

static json_t *report_params(const corelane_operation *op) {
    static const char *const types[] = {"",       "bool",  "integer", "number",   "text",
                                        "choice", "dtype", "key",     "integers", "numbers",
                                        "nested", "texts", "steps"};
    json_t *params = json_array();
    for (int i = 0; i < op_param_count(op); i++) {
        const corelane_arg_info *param = &op->params[i];
        json_t *fallback =
            param->fallback ? json_loads(param->fallback, JSON_DECODE_ANY, NULL) : json_null();
        json_array_append_new(
            params, json_pack("{ss ss sb so ss so sb sb}", "name", param->name, "type",
                              types[param->type], "required", !param->fallback, "default", fallback,
                              "help", or_empty(param->help), "choices", report_choices(param),
                              "bare", (param->flags & CORELANE_ARG_BARE) != 0, "per_key",
                              (param->flags & CORELANE_ARG_PER_KEY) != 0));
    }
    return params;
}

static json_t *report_ports(const corelane_port *ports, bool are_outputs) {
    json_t *list = json_array();
    for (int i = 0; i < op_port_count(ports); i++) {
        json_t *port = json_pack("{ss ss}", "name", ports[i].name, "help", or_empty(ports[i].help));
        if (are_outputs)
            json_object_set_new(port, "optional", json_boolean(ports[i].is_optional));
        json_array_append_new(list, port);
    }
    return list;
}

static json_t *report_op(const corelane_operation *op) {
    static const char *const kinds[] = {"", "operands", "spatial", "intensity", "labels", "sample"};
    static const corelane_port input[] = {{"input", "Channels first."}, {NULL}};
    static const corelane_port output[] = {{"output", "The result."}, {NULL}};
    bool has_ports = op->kind == CORELANE_OP_OPERANDS || op->kind == CORELANE_OP_SAMPLE;
    json_t *report = json_pack(
        "{ss ss ss sb so so so}", "name", op->name, "help", or_empty(op->help), "kind",
        op == &op_load || op == &op_save ? "file" : kinds[op->kind], "random",
        (op->flags & CORELANE_OPERATION_RANDOM) != 0, "inputs",
        report_ports(has_ports ? op->inputs : input, false), "outputs",
        report_ports(has_ports ? op->outputs : output, true), "parameters", report_params(op));
    if (op->flags & CORELANE_OPERATION_MANY_INPUTS)
        json_object_set_new(report, "many_inputs", json_true());
    if (op == &op_load || op == &op_save)
        json_object_set_new(report, "formats",
                            op == &op_load ? format_report_inputs() : format_report_outputs());
    return report;
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(const corelane_operation *const *)a)->name,
                  (*(const corelane_operation *const *)b)->name);
}

json_t *catalogue_report(const struct catalogue *catalogue) {
    const corelane_operation *ops[MAX_OPERATIONS + 2] = {&op_load, &op_save};
    for (size_t i = 0; i < catalogue->count; i++)
        ops[i + 2] = catalogue->ops[i];
    qsort(ops, catalogue->count + 2, sizeof(const corelane_operation *), compare_names);
    json_t *report = json_array();
    for (size_t i = 0; i < catalogue->count + 2; i++)
        json_array_append_new(report, report_op(ops[i]));
    return report;
}

#include "worker/catalogue.h"

#include <jansson.h>
#include <string.h>

#include "builtin.h"
#include "kernels/io/sink.h"
#include "kernels/io/source.h"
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

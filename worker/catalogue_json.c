/* Every pool waits for this text as it opens. Building it as a tree of JSON values first would take
 * a quarter of that wait. */
#include "worker/catalogue_json.h"

#include <stdlib.h>

#include "kernels/io/format.h"
#include "kernels/io/sink.h"
#include "proto/writer.h"

static void add_json(struct writer *out, const char *json) {
    writer_add(out, json, strlen(json));
}

/* Takes over `value`. NULL stands for a text that is no UTF-8. */
static void add_value(struct writer *out, json_t *value) {
    char *json = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    add_json(out, json ?: "\"\"");
    free(json);
    json_decref(value);
}

static bool needs_escapes(const char *text, size_t length) {
    bool needs = false;
    for (size_t i = 0; i < length; i++)
        needs |= text[i] < ' ' || text[i] > '~' || text[i] == '"' || text[i] == '\\';
    return needs;
}

static void add_string(struct writer *out, const char *text, size_t length) {
    if (needs_escapes(text, length)) {
        add_value(out, json_stringn(text, length));
        return;
    }
    add_json(out, "\"");
    writer_add(out, text, length);
    add_json(out, "\"");
}

/* Starts an item of an array or a member of an object. */
static void add_comma(struct writer *out) {
    if (out->size > 0 && !strchr("[{", out->data[out->size - 1]))
        add_json(out, ",");
}

static void add_member(struct writer *out, const char *name, const char *json) {
    add_comma(out);
    add_string(out, name, strlen(name));
    add_json(out, ":");
    add_json(out, json);
}

static void add_text(struct writer *out, const char *name, const char *text) {
    add_member(out, name, "");
    add_string(out, text ?: "", text ? strlen(text) : 0);
}

static void add_flag(struct writer *out, const char *name, bool flag) {
    add_member(out, name, flag ? "true" : "false");
}

static void start_named_object(struct writer *out, const char *name) {
    add_comma(out);
    add_json(out, "{");
    add_text(out, "name", name);
}

static void add_choices(struct writer *out, const char *choices) {
    add_member(out, "choices", "[");
    for (const char *word = choices; word && *word;) {
        size_t length = strcspn(word, "|");
        add_comma(out);
        add_string(out, word, length);
        word += length + (word[length] == '|');
    }
    add_json(out, "]");
}

/* Fractions are shown to 15 digits, however many the operation wrote. */
static void add_default(struct writer *out, const char *json) {
    add_member(out, "default", "");
    if (strchr(json, '.'))
        add_value(out, json_loads(json, JSON_DECODE_ANY, NULL));
    else
        add_json(out, json);
}

static void add_param(struct writer *out, const corelane_arg_info *param) {
    static const char *const types[] = {"",       "bool",  "integer", "number",   "text",
                                        "choice", "dtype", "key",     "integers", "numbers",
                                        "nested", "texts", "steps"};
    start_named_object(out, param->name);
    add_text(out, "type", types[param->type]);
    add_flag(out, "required", !param->fallback);
    add_default(out, param->fallback ?: "null");
    add_text(out, "help", param->help);
    add_choices(out, param->choices);
    add_flag(out, "bare", param->flags & CORELANE_ARG_BARE);
    add_flag(out, "per_key", param->flags & CORELANE_ARG_PER_KEY);
    add_json(out, "}");
}

static void add_ports(struct writer *out, const corelane_port *ports, bool are_outputs) {
    add_member(out, are_outputs ? "outputs" : "inputs", "[");
    for (int i = 0, count = op_port_count(ports); i < count; i++) {
        start_named_object(out, ports[i].name);
        add_text(out, "help", ports[i].help);
        if (are_outputs)
            add_flag(out, "optional", ports[i].is_optional);
        add_json(out, "}");
    }
    add_json(out, "]");
}

static void add_operation(struct writer *out, const corelane_operation *op) {
    static const char *const kinds[] = {"", "operands", "spatial", "intensity", "labels", "sample"};
    static const corelane_port input[] = {{"input", "Channels first."}, {NULL}};
    static const corelane_port output[] = {{"output", "The result."}, {NULL}};
    bool has_ports = op->kind == CORELANE_OP_OPERANDS || op->kind == CORELANE_OP_SAMPLE;
    bool is_file = op == &op_load || op == &op_save;
    start_named_object(out, op->name);
    add_text(out, "help", op->help);
    add_text(out, "kind", is_file ? "file" : kinds[op->kind]);
    add_flag(out, "random", op->flags & CORELANE_OPERATION_RANDOM);
    add_ports(out, has_ports ? op->inputs : input, false);
    add_ports(out, has_ports ? op->outputs : output, true);
    add_member(out, "parameters", "[");
    for (int i = 0, count = op_param_count(op); i < count; i++)
        add_param(out, &op->params[i]);
    add_json(out, "]");
    if (op->flags & CORELANE_OPERATION_MANY_INPUTS)
        add_flag(out, "many_inputs", true);
    if (is_file) {
        add_member(out, "formats", "");
        add_value(out, op == &op_load ? format_report_inputs() : format_report_outputs());
    }
    add_json(out, "}");
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(const corelane_operation *const *)a)->name,
                  (*(const corelane_operation *const *)b)->name);
}

char *catalogue_json(const struct catalogue *catalogue) {
    const corelane_operation *ops[MAX_OPERATIONS + 2] = {&op_load, &op_save};
    for (size_t i = 0; i < catalogue->count; i++)
        ops[i + 2] = catalogue->ops[i];
    qsort(ops, catalogue->count + 2, sizeof(const corelane_operation *), compare_names);
    struct writer out = {0};
    add_json(&out, "[");
    for (size_t i = 0; i < catalogue->count + 2; i++)
        add_operation(&out, ops[i]);
    writer_add(&out, "]", sizeof "]");
    if (!out.failed)
        return out.data;
    writer_free(&out);
    return NULL;
}

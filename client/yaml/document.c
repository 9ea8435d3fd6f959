#include "client/yaml/document.h"

#include <stdlib.h>
#include <strings.h>

#include "client/yaml/typing.h"

#define MAX_MERGE_DEPTH 16
#define MAX_NESTING (4 * MAX_STEP_DEPTH + 16)

corelane_status document_locate(const struct document *document, yaml_mark_t mark,
                                corelane_error *err) {
    error_prefix(err, "%s:%zu:%zu", document->name, mark.line + 1, mark.column + 1);
    return CORELANE_INVALID;
}

/* ---- Loading ---- */

static corelane_status fail_syntax(const struct document *document, const yaml_parser_t *parser,
                                   corelane_error *err) {
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
        return fail_memory(err);
    if (parser->error == YAML_READER_ERROR)
        return fail(err, CORELANE_INVALID, "%s is not a pipeline: %s at byte %zu", document->name,
                    parser->problem, parser->problem_offset);
    size_t last = parser->problem_mark.line;
    size_t first = parser->context ? parser->context_mark.line : last;
    error_set(err, CORELANE_INVALID, "this is not valid YAML: %s%s%s%s", parser->problem,
              parser->context ? " " : "", parser->context ?: "",
              typing_explain(document->text, first, last).text);
    return document_locate(document, parser->problem_mark, err);
}

/* libyaml takes quadratic time over deep nesting, and loads only the first document. */
static corelane_status check_outline(const struct document *document, yaml_parser_t *parser,
                                     corelane_error *err) {
    for (int depth = 0, roots = 0;;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return fail_syntax(document, parser, err);
        yaml_event_type_t type = event.type;
        yaml_mark_t mark = event.start_mark;
        yaml_event_delete(&event);
        bool opens = type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
        roots += opens && depth == 0;
        depth += opens - (type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT);
        if (type == YAML_STREAM_END_EVENT)
            return CORELANE_OK;
        if (depth > MAX_NESTING || roots > 1) {
            error_set(err, CORELANE_INVALID, "%s",
                      roots > 1 ? "a file holds one pipeline" : "this is nested too deeply");
            return document_locate(document, mark, err);
        }
    }
}

static corelane_status run_parser(struct document *document, bool loads, corelane_error *err) {
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return fail_memory(err);
    yaml_parser_set_input_string(&parser, (const unsigned char *)document->text.data,
                                 document->text.size);
    corelane_status status = CORELANE_OK;
    if (!loads)
        status = check_outline(document, &parser, err);
    else if (!yaml_parser_load(&parser, &document->tree))
        status = fail_syntax(document, &parser, err);
    yaml_parser_delete(&parser);
    return status;
}

corelane_status document_load(struct document *document, const char *name, struct span text,
                              corelane_error *err) {
    *document = (struct document){.name = name, .text = text};
    TRY(run_parser(document, false, err));
    return run_parser(document, true, err);
}

void document_free(struct document *document) {
    yaml_document_delete(&document->tree);
}

/* ---- Nodes ---- */

static const yaml_node_t *node_at(struct document *document, int index) {
    return yaml_document_get_node(&document->tree, index);
}

static size_t pair_count(const yaml_node_t *node) {
    return (size_t)(node->data.mapping.pairs.top - node->data.mapping.pairs.start);
}

size_t node_item_count(const yaml_node_t *list) {
    return (size_t)(list->data.sequence.items.top - list->data.sequence.items.start);
}

const yaml_node_t *node_item(struct document *document, const yaml_node_t *list, size_t index) {
    return node_at(document, list->data.sequence.items.start[index]);
}

bool node_is_null(const yaml_node_t *node) {
    if (node->type != YAML_SCALAR_NODE || node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return false;
    const char *text = (const char *)node->data.scalar.value;
    return !text[0] || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0;
}

/* ---- Mappings ---- */

static bool is_word(const yaml_node_t *node, const char *word) {
    return node->type == YAML_SCALAR_NODE && !strcmp((const char *)node->data.scalar.value, word);
}

static bool is_merge_key(const yaml_node_t *key) {
    return is_word(key, "<<") && key->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
}

/* The first `held` pairs outrank this one. */
static corelane_status add_pair(struct document *document, struct pairs *pairs, size_t held,
                                const yaml_node_pair_t *pair, corelane_error *err) {
    const yaml_node_t *key = node_at(document, pair->key);
    if (key->type != YAML_SCALAR_NODE)
        return fail_at(document, key, err, "a name belongs here");
    const char *name = (const char *)key->data.scalar.value;
    for (size_t i = 0; i < pairs->count; i++)
        if (is_word(pairs->keys[i], name))
            return i < held ? CORELANE_OK
                            : fail_at(document, key, err, "%s is given twice", excerpt(name).text);
    if (pairs->count == MAX_SETTINGS)
        return fail_at(document, key, err, "a mapping has at most %d names", MAX_SETTINGS);
    pairs->keys[pairs->count] = key;
    pairs->values[pairs->count++] = node_at(document, pair->value);
    return CORELANE_OK;
}

static corelane_status add_pairs(struct document *document, const yaml_node_t *node, int depth,
                                 struct pairs *pairs, corelane_error *err) {
    if (node->type != YAML_MAPPING_NODE)
        return fail_at(document, node, err, "<< merges a mapping, or a list of them");
    if (depth == MAX_MERGE_DEPTH ||
        (document->value_count += depth ? 1 + pair_count(node) : 0) > MAX_VALUES)
        return fail_at(document, node, err, "the merges go too deep, or repeat too much");
    const yaml_node_pair_t *own = node->data.mapping.pairs.start, *end = own + pair_count(node);
    size_t held = pairs->count;
    for (const yaml_node_pair_t *pair = own; pair < end; pair++)
        if (!is_merge_key(node_at(document, pair->key)))
            TRY(add_pair(document, pairs, held, pair, err));
    for (const yaml_node_pair_t *pair = own; pair < end; pair++) {
        if (!is_merge_key(node_at(document, pair->key)))
            continue;
        const yaml_node_t *value = node_at(document, pair->value);
        bool is_list = value->type == YAML_SEQUENCE_NODE;
        for (size_t i = 0; i < (is_list ? node_item_count(value) : 1); i++)
            TRY(add_pairs(document, is_list ? node_item(document, value, i) : value, depth + 1,
                          pairs, err));
    }
    return CORELANE_OK;
}

corelane_status document_read_pairs(struct document *document, const yaml_node_t *mapping,
                                    struct pairs *pairs, corelane_error *err) {
    return add_pairs(document, mapping, 0, pairs, err);
}

/* ---- Aliases ---- */

/* This ends, because without an alias the nodes are a tree. */
static bool is_aliased(struct document *document, const uint8_t *uses, const yaml_node_t *node) {
    bool is_found = uses[node - document->tree.nodes.start] > 1;
    for (size_t i = 0; !is_found && node->type == YAML_SEQUENCE_NODE && i < node_item_count(node);
         i++)
        is_found = is_aliased(document, uses, node_item(document, node, i));
    for (size_t i = 0; !is_found && node->type == YAML_MAPPING_NODE && i < pair_count(node); i++)
        is_found =
            is_aliased(document, uses, node_at(document, node->data.mapping.pairs.start[i].value));
    return is_found;
}

/* How often each node is used, up to twice. NULL without memory. */
static uint8_t *count_uses(struct document *document) {
    const yaml_node_t *nodes = document->tree.nodes.start, *end = document->tree.nodes.top;
    uint8_t *uses = calloc((size_t)(end - nodes), 1);
    for (const yaml_node_t *node = nodes; uses && node < end; node++) {
        bool is_list = node->type == YAML_SEQUENCE_NODE;
        size_t count = is_list                           ? node_item_count(node)
                       : node->type == YAML_MAPPING_NODE ? pair_count(node)
                                                         : 0;
        for (size_t i = 0; i < count; i++) {
            int child = is_list ? node->data.sequence.items.start[i]
                                : node->data.mapping.pairs.start[i].value;
            uses[child - 1] += uses[child - 1] < 2;
        }
    }
    if (uses)
        uses[0]++; /* the root, by the document */
    return uses;
}

corelane_status document_find_alias(struct document *document, const yaml_node_t *node,
                                    bool *is_found, corelane_error *err) {
    uint8_t *uses = count_uses(document);
    if (!uses)
        return fail_memory(err);
    *is_found = is_aliased(document, uses, node);
    free(uses);
    return CORELANE_OK;
}

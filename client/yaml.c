/* Reads a pipeline's YAML into a program, keeping where each step and parameter was written. */
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>
#include <yaml.h>

#include "client/pipeline.h"
#include "client/roles.h"
#include "client/typing.h"
#include "proto/suggest.h"

#define MAX_MERGE_DEPTH 16
#define MAX_NESTING (4 * MAX_STEP_DEPTH + 16)
/* Aliases can repeat a value, so a small file could otherwise expand without bound. */
#define MAX_VALUES 262144

struct reader {
    yaml_document_t document;
    msgpack_zone *zone;
    const char *name;
    struct span text;
    locale_t locale;
    size_t value_count, text_bytes;
    int step_depth;
};

static struct position position_of(const yaml_node_t *node) {
    return (struct position){(uint32_t)node->start_mark.line + 1,
                             (uint32_t)node->start_mark.column + 1};
}

static corelane_status locate(const struct reader *reader, yaml_mark_t mark, corelane_error *err) {
    error_prefix(err, "%s:%zu:%zu", reader->name, mark.line + 1, mark.column + 1);
    return CORELANE_INVALID;
}

#define fail_at(reader, node, err, ...)                                                            \
    (error_set(err, CORELANE_INVALID, __VA_ARGS__), locate(reader, (node)->start_mark, err),       \
     CORELANE_INVALID)

static yaml_node_t *node_at(struct reader *reader, int index) {
    return yaml_document_get_node(&reader->document, index);
}

static size_t item_count(const yaml_node_t *node) {
    return (size_t)(node->data.sequence.items.top - node->data.sequence.items.start);
}

static size_t pair_count(const yaml_node_t *node) {
    return (size_t)(node->data.mapping.pairs.top - node->data.mapping.pairs.start);
}

/* ---- Mappings ---- */

/* A mapping's own pairs, and then those that its merge keys (`<<: *name`) add. */
struct pairs {
    const yaml_node_t *keys[MAX_SETTINGS], *values[MAX_SETTINGS];
    size_t count;
};

static bool is_word(const yaml_node_t *node, const char *word) {
    return node->type == YAML_SCALAR_NODE && !strcmp((const char *)node->data.scalar.value, word);
}

static bool is_merge_key(const yaml_node_t *key) {
    return is_word(key, "<<") && key->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
}

/* The first `held` pairs outrank this one. */
static corelane_status add_pair(struct reader *reader, struct pairs *pairs, size_t held,
                                const yaml_node_pair_t *pair, corelane_error *err) {
    const yaml_node_t *key = node_at(reader, pair->key);
    if (key->type != YAML_SCALAR_NODE)
        return fail_at(reader, key, err, "a name belongs here");
    const char *name = (const char *)key->data.scalar.value;
    for (size_t i = 0; i < pairs->count; i++)
        if (is_word(pairs->keys[i], name))
            return i < held ? CORELANE_OK
                            : fail_at(reader, key, err, "%s is given twice", excerpt(name).text);
    if (pairs->count == MAX_SETTINGS)
        return fail_at(reader, key, err, "a mapping has at most %d names", MAX_SETTINGS);
    pairs->keys[pairs->count] = key;
    pairs->values[pairs->count++] = node_at(reader, pair->value);
    return CORELANE_OK;
}

static corelane_status read_pairs(struct reader *reader, const yaml_node_t *node, int depth,
                                  struct pairs *pairs, corelane_error *err) {
    if (node->type != YAML_MAPPING_NODE)
        return fail_at(reader, node, err, "<< merges a mapping, or a list of them");
    if (depth == MAX_MERGE_DEPTH ||
        (reader->value_count += depth ? 1 + pair_count(node) : 0) > MAX_VALUES)
        return fail_at(reader, node, err, "the merges go too deep, or repeat too much");
    const yaml_node_pair_t *own = node->data.mapping.pairs.start, *end = own + pair_count(node);
    size_t held = pairs->count;
    for (const yaml_node_pair_t *pair = own; pair < end; pair++)
        if (!is_merge_key(node_at(reader, pair->key)))
            TRY(add_pair(reader, pairs, held, pair, err));
    for (const yaml_node_pair_t *pair = own; pair < end; pair++) {
        if (!is_merge_key(node_at(reader, pair->key)))
            continue;
        const yaml_node_t *value = node_at(reader, pair->value);
        bool is_list = value->type == YAML_SEQUENCE_NODE;
        for (size_t i = 0; i < (is_list ? item_count(value) : 1); i++)
            TRY(read_pairs(reader,
                           is_list ? node_at(reader, value->data.sequence.items.start[i]) : value,
                           depth + 1, pairs, err));
    }
    return CORELANE_OK;
}

/* ---- Values ---- */

static bool is_null(const yaml_node_t *node) {
    if (node->type != YAML_SCALAR_NODE || node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return false;
    const char *text = (const char *)node->data.scalar.value;
    return !text[0] || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0;
}

static corelane_status read_name(struct reader *reader, const yaml_node_t *node, const char **name,
                                 corelane_error *err) {
    if (node->type != YAML_SCALAR_NODE)
        return fail_at(reader, node, err, "a name belongs here");
    const char *text = (const char *)node->data.scalar.value;
    if (strlen(text) != node->data.scalar.length)
        return fail_at(reader, node, err, "the text has a NUL character");
    const char *slip =
        node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE ? typing_check_word(text) : NULL;
    if (slip)
        return fail_at(reader, node, err, "this has %s", slip);
    if ((reader->text_bytes += node->data.scalar.length) > 2 * PIPELINE_MAX_BYTES)
        return fail_at(reader, node, err, "the pipeline's aliases repeat too much text");
    *name = zone_text(reader->zone, text, node->data.scalar.length);
    return *name ? CORELANE_OK : fail_memory(err);
}

/* YAML 1.2's rules, so 1e-3 is a number and `no` is a word. Python's json module adds
 * Infinity and NaN. */
static bool read_plain(const struct reader *reader, const char *text, struct literal *literal) {
    const char *digits = text + (text[0] == '-' || text[0] == '+');
    char *end;
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0) {
        *literal = (struct literal){LITERAL_BOOL, .integer = strcasecmp(text, "true") == 0};
        return true;
    }
    bool is_nan = strcasecmp(text, ".nan") == 0 || strcmp(text, "NaN") == 0;
    if (is_nan || strcasecmp(digits, ".inf") == 0 || strcmp(digits, "Infinity") == 0) {
        double size = is_nan ? NAN : INFINITY;
        *literal = (struct literal){LITERAL_NUMBER, .number = text[0] == '-' ? -size : size};
        return true;
    }
    if (text[strspn(text, "0123456789+-.eE")])
        return false;
    errno = 0;
    *literal = (struct literal){LITERAL_INTEGER, .integer = strtoll(text, &end, 10)};
    if (!*end && errno == 0)
        return true;
    *literal = (struct literal){LITERAL_NUMBER, .number = strtod_l(text, &end, reader->locale)};
    return !*end;
}

static corelane_status read_step(struct reader *reader, const yaml_node_t *node,
                                 struct step_text *step, corelane_error *err);

static corelane_status read_inner_step(struct reader *reader, const yaml_node_t *node,
                                       struct literal *literal, corelane_error *err) {
    if (++reader->step_depth > MAX_STEP_DEPTH)
        return fail_at(reader, node, err, "steps lie at most %d deep in others", MAX_STEP_DEPTH);
    *literal = (struct literal){LITERAL_STEP, .count = 1};
    if (!(literal->step = zone_alloc(reader->zone, 1, sizeof *literal->step)))
        return fail_memory(err);
    TRY(read_step(reader, node, literal->step, err));
    reader->step_depth--;
    return CORELANE_OK;
}

static corelane_status read_literal(struct reader *reader, const yaml_node_t *node, int depth,
                                    struct literal *literal, corelane_error *err) {
    if (++reader->value_count > MAX_VALUES)
        return fail_at(reader, node, err, "the pipeline has more than %d values", MAX_VALUES);
    if (node->type == YAML_MAPPING_NODE && depth > 0)
        return read_inner_step(reader, node, literal, err);
    if (node->type == YAML_MAPPING_NODE)
        return fail_at(reader, node, err, "a value is a number, a word or a list, not a mapping");
    if (is_null(node))
        return CORELANE_OK;
    if (node->type == YAML_SCALAR_NODE) {
        const char *text;
        TRY(read_name(reader, node, &text, err));
        bool is_plain = node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
        if (is_plain && text[0] == '(')
            return fail_at(reader, node, err,
                           "write a list in square brackets, such as [1, 2], or quote this text");
        if (!is_plain || !read_plain(reader, text, literal))
            *literal = (struct literal){LITERAL_TEXT, .text = text};
        return CORELANE_OK;
    }
    *literal = (struct literal){LITERAL_LIST, .count = item_count(node)};
    if (depth == MAX_LITERAL_DEPTH || literal->count > MAX_LITERAL_ITEMS)
        return fail_at(reader, node, err, "a list has at most %d items and %d levels",
                       MAX_LITERAL_ITEMS, MAX_LITERAL_DEPTH);
    if (!(literal->items = zone_alloc(reader->zone, literal->count, sizeof *literal)))
        return fail_memory(err);
    for (size_t i = 0; i < literal->count; i++)
        TRY(read_literal(reader, node_at(reader, node->data.sequence.items.start[i]), depth + 1,
                         &literal->items[i], err));
    return CORELANE_OK;
}

/* ---- Steps ---- */

static corelane_status read_settings(struct reader *reader, const yaml_node_t *node,
                                     struct step_text *step, corelane_error *err) {
    if (is_null(node))
        return CORELANE_OK;
    struct pairs pairs = {0};
    if (node->type == YAML_MAPPING_NODE)
        TRY(read_pairs(reader, node, 0, &pairs, err));
    size_t count = node->type == YAML_MAPPING_NODE ? pairs.count : 1;
    if (!(step->settings = zone_alloc(reader->zone, count, sizeof *step->settings)))
        return fail_memory(err);
    step->setting_count = count;
    if (node->type != YAML_MAPPING_NODE) {
        step->settings[0].position = position_of(node);
        return read_literal(reader, node, 0, &step->settings[0].value, err);
    }
    for (size_t i = 0; i < count; i++) {
        struct setting *setting = &step->settings[i];
        setting->position = position_of(pairs.keys[i]);
        TRY(read_name(reader, pairs.keys[i], &setting->name, err));
        TRY(read_literal(reader, pairs.values[i], 0, &setting->value, err));
    }
    return CORELANE_OK;
}

static corelane_status read_step(struct reader *reader, const yaml_node_t *node,
                                 struct step_text *step, corelane_error *err) {
    step->position = position_of(node);
    if (node->type == YAML_SCALAR_NODE && !is_null(node))
        return read_name(reader, node, &step->operation, err);
    struct pairs pairs = {0};
    if (node->type == YAML_MAPPING_NODE)
        TRY(read_pairs(reader, node, 0, &pairs, err));
    if (pairs.count == 0)
        return fail_at(reader, node, err, "a step looks like `- zoom: {zoom: 1.5}`");
    step->position = position_of(pairs.keys[0]);
    TRY(read_name(reader, pairs.keys[0], &step->operation, err));
    if (pairs.count > 1) {
        const char *second;
        TRY(read_name(reader, pairs.keys[1], &second, err));
        return fail_at(reader, pairs.keys[1], err,
                       "a step has one name. If this is a parameter of %s, indent it further; if "
                       "it is another step, start it with '- '",
                       excerpt(step->operation).text);
    }
    return read_settings(reader, pairs.values[0], step, err);
}

static corelane_status read_steps(struct reader *reader, const yaml_node_t *node,
                                  struct program_text *program, corelane_error *err) {
    if (is_null(node))
        return CORELANE_OK;
    if (node->type != YAML_SEQUENCE_NODE)
        return fail_at(
            reader, node, err, "steps are a list: start each with '- '%s",
            typing_explain(reader->text, node->start_mark.line, node->end_mark.line).text);
    size_t count = item_count(node);
    if (count > MAX_STEPS)
        return fail_at(reader, node, err, "a pipeline has at most %d steps", MAX_STEPS);
    if (!(program->steps = zone_alloc(reader->zone, count, sizeof *program->steps)))
        return fail_memory(err);
    program->step_count = count;
    for (size_t i = 0; i < count; i++)
        TRY(read_step(reader, node_at(reader, node->data.sequence.items.start[i]),
                      &program->steps[i], err));
    return CORELANE_OK;
}

/* ---- Keys ---- */

static corelane_status read_keys(struct reader *reader, const yaml_node_t *node, const char ***keys,
                                 size_t *count, corelane_error *err) {
    bool is_list = node->type == YAML_SEQUENCE_NODE;
    *count = is_list ? item_count(node) : !is_null(node);
    if (*count > MAX_KEYS)
        return fail_at(reader, node, err, "a section lists at most %d keys", MAX_KEYS);
    if (!(*keys = zone_alloc(reader->zone, *count, sizeof **keys)))
        return fail_memory(err);
    for (size_t i = 0; i < *count; i++)
        TRY(read_name(reader, is_list ? node_at(reader, node->data.sequence.items.start[i]) : node,
                      &(*keys)[i], err));
    if (!is_list && *count && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
        strchr((*keys)[0], ','))
        return fail_at(reader, node, err,
                       "write a list in square brackets, such as [label, organ]");
    return CORELANE_OK;
}

static corelane_status read_followers(struct reader *reader, const yaml_node_t *node,
                                      struct follower **followers, size_t *count,
                                      corelane_error *err) {
    static const char advice[] = "give each key the image that it follows, as in {box: image}";
    if (is_null(node))
        return CORELANE_OK;
    if (node->type != YAML_MAPPING_NODE)
        return fail_at(reader, node, err, "%s", advice);
    struct pairs pairs = {0};
    TRY(read_pairs(reader, node, 0, &pairs, err));
    if (!(*followers = zone_alloc(reader->zone, pairs.count, sizeof **followers)))
        return fail_memory(err);
    *count = pairs.count;
    for (size_t i = 0; i < pairs.count; i++) {
        if (is_null(pairs.values[i]) || pairs.values[i]->type != YAML_SCALAR_NODE)
            return fail_at(reader, pairs.keys[i], err, "%s", advice);
        TRY(read_name(reader, pairs.keys[i], &(*followers)[i].key, err));
        TRY(read_name(reader, pairs.values[i], &(*followers)[i].image, err));
    }
    return CORELANE_OK;
}

/* ---- The document ---- */

enum section {
    SECTION_STEPS,
    SECTION_LABELS,
    SECTION_PLAIN,
    SECTION_POINTS,
    SECTION_BOXES,
    SECTION_LAZY,
    SECTION_LOAD,
    SECTION_SAVE,
    SECTION_ANCHORS /* of any other name, with anchors that later lines use */
};

/* Whether an alias stands for the node or for one inside it. Without one, the nodes are a tree. */
static bool is_aliased(struct reader *reader, const uint8_t *uses, const yaml_node_t *node) {
    bool is_found = uses[node - reader->document.nodes.start] > 1;
    for (size_t i = 0; !is_found && node->type == YAML_SEQUENCE_NODE && i < item_count(node); i++)
        is_found = is_aliased(reader, uses, node_at(reader, node->data.sequence.items.start[i]));
    for (size_t i = 0; !is_found && node->type == YAML_MAPPING_NODE && i < pair_count(node); i++)
        is_found =
            is_aliased(reader, uses, node_at(reader, node->data.mapping.pairs.start[i].value));
    return is_found;
}

/* How often each node is used, up to twice. NULL without memory. */
static uint8_t *count_uses(struct reader *reader) {
    const yaml_node_t *nodes = reader->document.nodes.start, *end = reader->document.nodes.top;
    uint8_t *uses = calloc((size_t)(end - nodes), 1);
    for (const yaml_node_t *node = nodes; uses && node < end; node++) {
        bool is_list = node->type == YAML_SEQUENCE_NODE;
        size_t count = is_list                           ? item_count(node)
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

static corelane_status find_section(struct reader *reader, const yaml_node_t *key,
                                    const yaml_node_t *value, enum section *section,
                                    corelane_error *err) {
    static const char *const names[] = {"steps", "labels", "plain", "points",
                                        "boxes", "lazy",   "load",  "save"};
    const char *name;
    TRY(read_name(reader, key, &name, err));
    struct suggestion suggestion = {.wrong = name};
    for (*section = 0; *section < SECTION_ANCHORS; ++*section) {
        if (strcmp(name, names[*section]) == 0)
            return CORELANE_OK;
        suggestion_offer(&suggestion, names[*section], strlen(names[*section]));
    }
    uint8_t *uses = count_uses(reader);
    if (!uses)
        return fail_memory(err);
    bool holds_anchors = !suggestion.hint[0] && is_aliased(reader, uses, value);
    free(uses);
    return holds_anchors
               ? CORELANE_OK
               : fail_at(reader, key, err,
                         "unknown section '%s' (a pipeline has steps, labels, plain, points, "
                         "boxes, lazy, load and save)%s",
                         excerpt(name).text, suggestion.hint);
}

static corelane_status read_lazy(struct reader *reader, const yaml_node_t *node, bool *is_lazy,
                                 corelane_error *err) {
    struct literal value = {0};
    if (node->type == YAML_SCALAR_NODE)
        TRY(read_literal(reader, node, 0, &value, err));
    if (value.kind != LITERAL_BOOL)
        return fail_at(reader, node, err, "lazy must be true or false");
    *is_lazy = value.integer;
    return CORELANE_OK;
}

static corelane_status read_section(struct reader *reader, enum section section,
                                    const yaml_node_t *node, struct program_text *program,
                                    corelane_error *err) {
    switch (section) {
    case SECTION_STEPS:
        return read_steps(reader, node, program, err);
    case SECTION_LABELS:
        return read_keys(reader, node, &program->labels, &program->label_count, err);
    case SECTION_PLAIN:
        return read_keys(reader, node, &program->plain, &program->plain_count, err);
    case SECTION_POINTS:
        return read_followers(reader, node, &program->points, &program->points_count, err);
    case SECTION_BOXES:
        return read_followers(reader, node, &program->boxes, &program->boxes_count, err);
    case SECTION_LAZY:
        return read_lazy(reader, node, &program->is_lazy, err);
    case SECTION_LOAD:
        return read_settings(reader, node, &program->load, err);
    case SECTION_SAVE:
        return read_settings(reader, node, &program->save, err);
    case SECTION_ANCHORS:
        break;
    }
    return CORELANE_OK;
}

static corelane_status read_root(struct reader *reader, struct program_text *program,
                                 corelane_error *err) {
    const yaml_node_t *root = yaml_document_get_root_node(&reader->document);
    if (!root || root->type == YAML_SCALAR_NODE)
        return fail(err, CORELANE_INVALID, "%s is not a pipeline: it has no list of steps%s",
                    reader->name, typing_explain(reader->text, 0, SIZE_MAX).text);
    if (root->type == YAML_SEQUENCE_NODE)
        return read_steps(reader, root, program, err);
    struct pairs pairs = {0};
    TRY(read_pairs(reader, root, 0, &pairs, err));
    bool has_section[SECTION_ANCHORS + 1] = {false};
    for (size_t i = 0; i < pairs.count; i++) {
        enum section section;
        TRY(find_section(reader, pairs.keys[i], pairs.values[i], &section, err));
        TRY(read_section(reader, section, pairs.values[i], program, err));
        has_section[section] = true;
    }
    if (!has_section[SECTION_STEPS])
        return fail_at(reader, root, err, "the pipeline has no `steps:`");
    if (!has_section[SECTION_LABELS])
        TRY(roles_narrow_labels(program, reader->zone, err));
    return roles_check(program, err);
}

static corelane_status fail_syntax(const struct reader *reader, const yaml_parser_t *parser,
                                   corelane_error *err) {
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
        return fail_memory(err);
    if (parser->error == YAML_READER_ERROR)
        return fail(err, CORELANE_INVALID, "%s is not a pipeline: %s at byte %zu", reader->name,
                    parser->problem, parser->problem_offset);
    size_t last = parser->problem_mark.line;
    size_t first = parser->context ? parser->context_mark.line : last;
    error_set(err, CORELANE_INVALID, "this is not valid YAML: %s%s%s%s", parser->problem,
              parser->context ? " " : "", parser->context ?: "",
              typing_explain(reader->text, first, last).text);
    return locate(reader, parser->problem_mark, err);
}

/* libyaml takes quadratic time over deep nesting, and loads only the first document. */
static corelane_status check_outline(const struct reader *reader, yaml_parser_t *parser,
                                     corelane_error *err) {
    for (int depth = 0, roots = 0;;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return fail_syntax(reader, parser, err);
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
            return locate(reader, mark, err);
        }
    }
}

static corelane_status run_parser(struct reader *reader, bool loads, corelane_error *err) {
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return fail_memory(err);
    yaml_parser_set_input_string(&parser, (const unsigned char *)reader->text.data,
                                 reader->text.size);
    corelane_status status = CORELANE_OK;
    if (!loads)
        status = check_outline(reader, &parser, err);
    else if (!yaml_parser_load(&parser, &reader->document))
        status = fail_syntax(reader, &parser, err);
    yaml_parser_delete(&parser);
    return status;
}

corelane_status program_read_yaml(struct span text, msgpack_zone *zone,
                                  struct program_text *program, corelane_error *err) {
    struct reader reader = {.zone = zone, .name = program->name, .text = text};
    TRY(run_parser(&reader, false, err));
    TRY(run_parser(&reader, true, err));
    reader.locale = newlocale(LC_ALL_MASK, "C", NULL);
    corelane_status status = reader.locale ? read_root(&reader, program, err) : fail_memory(err);
    if (reader.locale)
        freelocale(reader.locale);
    yaml_document_delete(&reader.document);
    return status;
}

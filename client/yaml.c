/* Reads a pipeline's YAML into a program, keeping where each step and parameter was written. */
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>
#include <yaml.h>

#include "client/pipeline.h"
#include "proto/suggest.h"

#define MAX_NESTING 16
/* Aliases can repeat a value, so a small file could otherwise expand without bound. */
#define MAX_VALUES 262144

struct reader {
    yaml_document_t document;
    msgpack_zone *zone;
    const char *name;
    struct span text;
    locale_t locale;
    size_t value_count, text_bytes;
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
    if ((reader->text_bytes += node->data.scalar.length) > 2 * PIPELINE_MAX_BYTES)
        return fail_at(reader, node, err, "the pipeline's aliases repeat too much text");
    *name = zone_text(reader->zone, text, node->data.scalar.length);
    return *name ? CORELANE_OK : fail_memory(err);
}

/* YAML 1.2's rules, so 1e-3 is a number and `no` is a word. */
static bool read_plain(const struct reader *reader, const char *text, struct literal *literal) {
    const char *digits = text + (text[0] == '-' || text[0] == '+');
    char *end;
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0) {
        *literal = (struct literal){LITERAL_BOOL, .integer = strcasecmp(text, "true") == 0};
        return true;
    }
    if (strcasecmp(digits, ".inf") == 0 || strcasecmp(text, ".nan") == 0) {
        double size = strcasecmp(text, ".nan") == 0 ? NAN : INFINITY;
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

static corelane_status read_literal(struct reader *reader, const yaml_node_t *node, int depth,
                                    struct literal *literal, corelane_error *err) {
    if (++reader->value_count > MAX_VALUES)
        return fail_at(reader, node, err, "the pipeline has more than %d values", MAX_VALUES);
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
    size_t count = node->type == YAML_MAPPING_NODE ? pair_count(node) : 1;
    if (count > MAX_SETTINGS)
        return fail_at(reader, node, err, "a step has at most %d parameters", MAX_SETTINGS);
    if (!(step->settings = zone_alloc(reader->zone, count, sizeof *step->settings)))
        return fail_memory(err);
    step->setting_count = count;
    if (node->type != YAML_MAPPING_NODE) {
        step->settings[0].position = position_of(node);
        return read_literal(reader, node, 0, &step->settings[0].value, err);
    }
    for (size_t i = 0; i < count; i++) {
        struct setting *setting = &step->settings[i];
        const yaml_node_pair_t *pair = &node->data.mapping.pairs.start[i];
        const yaml_node_t *key = node_at(reader, pair->key);
        setting->position = position_of(key);
        TRY(read_name(reader, key, &setting->name, err));
        for (size_t j = 0; j < i; j++)
            if (strcmp(setting->name, step->settings[j].name) == 0)
                return fail_at(reader, key, err, "%s is given twice", setting->name);
        TRY(read_literal(reader, node_at(reader, pair->value), 0, &setting->value, err));
    }
    return CORELANE_OK;
}

static corelane_status read_step(struct reader *reader, const yaml_node_t *node,
                                 struct step_text *step, corelane_error *err) {
    step->position = position_of(node);
    if (node->type == YAML_SCALAR_NODE && !is_null(node))
        return read_name(reader, node, &step->operation, err);
    if (node->type != YAML_MAPPING_NODE || pair_count(node) == 0)
        return fail_at(reader, node, err, "a step looks like `- zoom: {zoom: 1.5}`");
    const yaml_node_pair_t *pairs = node->data.mapping.pairs.start;
    step->position = position_of(node_at(reader, pairs[0].key));
    TRY(read_name(reader, node_at(reader, pairs[0].key), &step->operation, err));
    if (pair_count(node) > 1)
        return fail_at(reader, node_at(reader, pairs[1].key), err,
                       "a step has one name. If this is a parameter of %s, indent it further; if "
                       "it is another step, start it with '- '",
                       step->operation);
    return read_settings(reader, node_at(reader, pairs[0].value), step, err);
}

static corelane_status read_steps(struct reader *reader, const yaml_node_t *node,
                                  struct program_text *program, corelane_error *err) {
    if (is_null(node))
        return CORELANE_OK;
    if (node->type != YAML_SEQUENCE_NODE)
        return fail_at(reader, node, err, "steps are a list: start each with '- '");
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

static corelane_status read_labels(struct reader *reader, const yaml_node_t *node,
                                   struct program_text *program, corelane_error *err) {
    bool is_list = node->type == YAML_SEQUENCE_NODE;
    program->label_count = is_list ? item_count(node) : !is_null(node);
    if (program->label_count > MAX_KEYS)
        return fail_at(reader, node, err, "labels lists more than %d keys", MAX_KEYS);
    if (!(program->labels = zone_alloc(reader->zone, program->label_count, sizeof(char *))))
        return fail_memory(err);
    for (size_t i = 0; i < program->label_count; i++)
        TRY(read_name(reader, is_list ? node_at(reader, node->data.sequence.items.start[i]) : node,
                      &program->labels[i], err));
    return CORELANE_OK;
}

/* ---- The document ---- */

enum { SECTION_STEPS, SECTION_LABELS, SECTION_LOAD, SECTION_SAVE, SECTION_COUNT };

static corelane_status find_section(struct reader *reader, const yaml_node_t *key, int *section,
                                    corelane_error *err) {
    static const char *const names[] = {"steps", "labels", "load", "save"};
    const char *name;
    TRY(read_name(reader, key, &name, err));
    struct suggestion suggestion = {.wrong = name};
    for (*section = 0; *section < SECTION_COUNT; ++*section) {
        if (strcmp(name, names[*section]) == 0)
            return CORELANE_OK;
        suggestion_offer(&suggestion, names[*section], strlen(names[*section]));
    }
    return fail_at(reader, key, err,
                   "unknown section '%s' (a pipeline has steps, labels, load and save)%s", name,
                   suggestion.hint);
}

static corelane_status read_root(struct reader *reader, struct program_text *program,
                                 corelane_error *err) {
    const yaml_node_t *root = yaml_document_get_root_node(&reader->document);
    if (!root || root->type == YAML_SCALAR_NODE)
        return fail(err, CORELANE_INVALID, "%s is not a pipeline: it has no list of steps",
                    reader->name);
    if (root->type == YAML_SEQUENCE_NODE)
        return read_steps(reader, root, program, err);
    bool is_seen[SECTION_COUNT] = {0};
    for (size_t i = 0; i < pair_count(root); i++) {
        const yaml_node_t *key = node_at(reader, root->data.mapping.pairs.start[i].key);
        const yaml_node_t *value = node_at(reader, root->data.mapping.pairs.start[i].value);
        int section;
        TRY(find_section(reader, key, &section, err));
        if (is_seen[section])
            return fail_at(reader, key, err, "%s is given twice", key->data.scalar.value);
        is_seen[section] = true;
        if (section == SECTION_STEPS)
            TRY(read_steps(reader, value, program, err));
        else if (section == SECTION_LABELS)
            TRY(read_labels(reader, value, program, err));
        else
            TRY(read_settings(reader, value,
                              section == SECTION_LOAD ? &program->load : &program->save, err));
    }
    return is_seen[SECTION_STEPS] ? CORELANE_OK
                                  : fail_at(reader, root, err, "the pipeline has no `steps:`");
}

static bool line_holds(struct span text, size_t line, const char *part) {
    const char *start = (const char *)text.data, *end = start + text.size, *stop;
    for (; (stop = memchr(start, '\n', (size_t)(end - start))) && line > 0; line--)
        start = stop + 1;
    return memmem(start, (size_t)((stop ?: end) - start), part, strlen(part)) != NULL;
}

/* libyaml words a fault by its grammar. These are the usual causes, most of them hard to see. */
static const char *syntax_hint(const struct reader *reader, const yaml_parser_t *parser) {
    static const char *const hints[][2] = {
        {"```", "; remove the lines with ```"},
        {"\xc2\xa0", "; replace the no-break space with a plain one"},
        {"\t", "; indent with spaces, not tabs"},
        {":[", "; put a space after the colon"},
        {":{", "; put a space after the colon"},
    };
    for (size_t i = 0; i < sizeof hints / sizeof hints[0]; i++)
        if (line_holds(reader->text, parser->problem_mark.line, hints[i][0]) ||
            (parser->context && line_holds(reader->text, parser->context_mark.line, hints[i][0])))
            return hints[i][1];
    return "";
}

static corelane_status fail_syntax(const struct reader *reader, const yaml_parser_t *parser,
                                   corelane_error *err) {
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
        return fail_memory(err);
    if (parser->error == YAML_READER_ERROR)
        return fail(err, CORELANE_INVALID, "%s is not a pipeline: %s at byte %zu", reader->name,
                    parser->problem, parser->problem_offset);
    error_set(err, CORELANE_INVALID, "this is not valid YAML: %s%s%s%s", parser->problem,
              parser->context ? " " : "", parser->context ?: "", syntax_hint(reader, parser));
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

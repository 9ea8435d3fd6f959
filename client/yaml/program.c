#include "client/yaml/program.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "client/yaml/document.h"
#include "client/yaml/roles.h"
#include "client/yaml/typing.h"
#include "proto/suggest.h"

struct program_reader {
    struct document *document;
    msgpack_zone *zone;
    locale_t locale;
    size_t text_bytes; /* copied so far */
    int step_depth;
};

static struct position position_of(const yaml_node_t *node) {
    return (struct position){(uint32_t)node->start_mark.line + 1,
                             (uint32_t)node->start_mark.column + 1};
}

/* ---- Values ---- */

static corelane_status read_name(struct program_reader *reader, const yaml_node_t *node,
                                 const char **name, corelane_error *err) {
    if (node->type != YAML_SCALAR_NODE)
        return fail_at(reader->document, node, err, "a name belongs here");
    const char *text = (const char *)node->data.scalar.value;
    if (strlen(text) != node->data.scalar.length)
        return fail_at(reader->document, node, err, "the text has a NUL character");
    const char *mistake =
        node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE ? typing_check_word(text) : NULL;
    if (mistake)
        return fail_at(reader->document, node, err, "this has %s", mistake);
    if ((reader->text_bytes += node->data.scalar.length) > 2 * PIPELINE_MAX_BYTES)
        return fail_at(reader->document, node, err, "the pipeline's aliases repeat too much text");
    *name = zone_text(reader->zone, text, node->data.scalar.length);
    return *name ? CORELANE_OK : fail_memory(err);
}

/* YAML 1.2's rules, so 1e-3 is a number and `no` is a word. Python's json module adds
 * Infinity and NaN. */
static bool read_plain(const struct program_reader *reader, const char *text,
                       struct literal *literal) {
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

static corelane_status read_step(struct program_reader *reader, const yaml_node_t *node,
                                 struct step_text *step, corelane_error *err);

static corelane_status read_inner_step(struct program_reader *reader, const yaml_node_t *node,
                                       struct literal *literal, corelane_error *err) {
    if (++reader->step_depth > MAX_STEP_DEPTH)
        return fail_at(reader->document, node, err, "steps lie at most %d deep in others",
                       MAX_STEP_DEPTH);
    *literal = (struct literal){LITERAL_STEP, .count = 1};
    if (!(literal->step = zone_alloc(reader->zone, 1, sizeof *literal->step)))
        return fail_memory(err);
    TRY(read_step(reader, node, literal->step, err));
    reader->step_depth--;
    return CORELANE_OK;
}

static corelane_status read_literal(struct program_reader *reader, const yaml_node_t *node,
                                    int depth, struct literal *literal, corelane_error *err) {
    if (++reader->document->value_count > MAX_VALUES)
        return fail_at(reader->document, node, err, "the pipeline has more than %d values",
                       MAX_VALUES);
    if (node->type == YAML_MAPPING_NODE && depth > 0)
        return read_inner_step(reader, node, literal, err);
    if (node->type == YAML_MAPPING_NODE)
        return fail_at(reader->document, node, err,
                       "a value is a number, a word or a list, not a mapping");
    if (node_is_null(node))
        return CORELANE_OK;
    if (node->type == YAML_SCALAR_NODE) {
        const char *text;
        TRY(read_name(reader, node, &text, err));
        bool is_plain = node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
        if (is_plain && text[0] == '(')
            return fail_at(reader->document, node, err,
                           "write a list in square brackets, such as [1, 2], or quote this text");
        if (!is_plain || !read_plain(reader, text, literal))
            *literal = (struct literal){LITERAL_TEXT, .text = text};
        return CORELANE_OK;
    }
    *literal = (struct literal){LITERAL_LIST, .count = node_item_count(node)};
    if (depth == MAX_LITERAL_DEPTH || literal->count > MAX_LITERAL_ITEMS)
        return fail_at(reader->document, node, err, "a list has at most %d items and %d levels",
                       MAX_LITERAL_ITEMS, MAX_LITERAL_DEPTH);
    if (!(literal->items = zone_alloc(reader->zone, literal->count, sizeof *literal)))
        return fail_memory(err);
    for (size_t i = 0; i < literal->count; i++)
        TRY(read_literal(reader, node_item(reader->document, node, i), depth + 1,
                         &literal->items[i], err));
    return CORELANE_OK;
}

/* ---- Steps ---- */

static corelane_status read_settings(struct program_reader *reader, const yaml_node_t *node,
                                     struct step_text *step, corelane_error *err) {
    if (node_is_null(node))
        return CORELANE_OK;
    struct pairs pairs = {0};
    if (node->type == YAML_MAPPING_NODE)
        TRY(document_read_pairs(reader->document, node, &pairs, err));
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

static corelane_status read_step(struct program_reader *reader, const yaml_node_t *node,
                                 struct step_text *step, corelane_error *err) {
    step->position = position_of(node);
    if (node->type == YAML_SCALAR_NODE && !node_is_null(node))
        return read_name(reader, node, &step->operation, err);
    struct pairs pairs = {0};
    if (node->type == YAML_MAPPING_NODE)
        TRY(document_read_pairs(reader->document, node, &pairs, err));
    if (pairs.count == 0)
        return fail_at(reader->document, node, err, "a step looks like `- zoom: {zoom: 1.5}`");
    step->position = position_of(pairs.keys[0]);
    TRY(read_name(reader, pairs.keys[0], &step->operation, err));
    if (pairs.count > 1) {
        const char *second;
        TRY(read_name(reader, pairs.keys[1], &second, err));
        return fail_at(reader->document, pairs.keys[1], err,
                       "a step has one name. If this is a parameter of %s, indent it further; if "
                       "it is another step, start it with '- '",
                       excerpt(step->operation).text);
    }
    return read_settings(reader, pairs.values[0], step, err);
}

static corelane_status read_steps(struct program_reader *reader, const yaml_node_t *node,
                                  struct program_text *program, corelane_error *err) {
    if (node_is_null(node))
        return CORELANE_OK;
    if (node->type != YAML_SEQUENCE_NODE)
        return fail_at(
            reader->document, node, err, "steps are a list: start each with '- '%s",
            typing_explain(reader->document->text, node->start_mark.line, node->end_mark.line)
                .text);
    size_t count = node_item_count(node);
    if (count > MAX_STEPS)
        return fail_at(reader->document, node, err, "a pipeline has at most %d steps", MAX_STEPS);
    if (!(program->steps = zone_alloc(reader->zone, count, sizeof *program->steps)))
        return fail_memory(err);
    program->step_count = count;
    for (size_t i = 0; i < count; i++)
        TRY(read_step(reader, node_item(reader->document, node, i), &program->steps[i], err));
    return CORELANE_OK;
}

/* ---- Keys ---- */

static corelane_status read_keys(struct program_reader *reader, const yaml_node_t *node,
                                 const char ***keys, size_t *count, corelane_error *err) {
    bool is_list = node->type == YAML_SEQUENCE_NODE;
    *count = is_list ? node_item_count(node) : !node_is_null(node);
    if (*count > MAX_KEYS)
        return fail_at(reader->document, node, err, "a section lists at most %d keys", MAX_KEYS);
    if (!(*keys = zone_alloc(reader->zone, *count, sizeof **keys)))
        return fail_memory(err);
    for (size_t i = 0; i < *count; i++)
        TRY(read_name(reader, is_list ? node_item(reader->document, node, i) : node, &(*keys)[i],
                      err));
    if (!is_list && *count && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
        strchr((*keys)[0], ','))
        return fail_at(reader->document, node, err,
                       "write a list in square brackets, such as [label, organ]");
    return CORELANE_OK;
}

static corelane_status read_followers(struct program_reader *reader, const yaml_node_t *node,
                                      struct follower **followers, size_t *count,
                                      corelane_error *err) {
    static const char advice[] = "give each key the image that it follows, as in {box: image}";
    if (node_is_null(node))
        return CORELANE_OK;
    if (node->type != YAML_MAPPING_NODE)
        return fail_at(reader->document, node, err, "%s", advice);
    struct pairs pairs = {0};
    TRY(document_read_pairs(reader->document, node, &pairs, err));
    if (!(*followers = zone_alloc(reader->zone, pairs.count, sizeof **followers)))
        return fail_memory(err);
    *count = pairs.count;
    for (size_t i = 0; i < pairs.count; i++) {
        if (node_is_null(pairs.values[i]) || pairs.values[i]->type != YAML_SCALAR_NODE)
            return fail_at(reader->document, pairs.keys[i], err, "%s", advice);
        TRY(read_name(reader, pairs.keys[i], &(*followers)[i].key, err));
        TRY(read_name(reader, pairs.values[i], &(*followers)[i].image, err));
    }
    return CORELANE_OK;
}

/* ---- Sections ---- */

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

static corelane_status find_section(struct program_reader *reader, const yaml_node_t *key,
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
    bool holds_anchors = false;
    if (!suggestion.hint[0])
        TRY(document_find_alias(reader->document, value, &holds_anchors, err));
    return holds_anchors
               ? CORELANE_OK
               : fail_at(reader->document, key, err,
                         "unknown section '%s' (a pipeline has steps, labels, plain, points, "
                         "boxes, lazy, load and save)%s",
                         excerpt(name).text, suggestion.hint);
}

static corelane_status read_lazy(struct program_reader *reader, const yaml_node_t *node,
                                 bool *is_lazy, corelane_error *err) {
    struct literal value = {0};
    if (node->type == YAML_SCALAR_NODE)
        TRY(read_literal(reader, node, 0, &value, err));
    if (value.kind != LITERAL_BOOL)
        return fail_at(reader->document, node, err, "lazy must be true or false");
    *is_lazy = value.integer;
    return CORELANE_OK;
}

static corelane_status read_section(struct program_reader *reader, enum section section,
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

static corelane_status read_root(struct program_reader *reader, struct program_text *program,
                                 corelane_error *err) {
    const yaml_node_t *root = yaml_document_get_root_node(&reader->document->tree);
    if (!root || root->type == YAML_SCALAR_NODE)
        return fail(err, CORELANE_INVALID, "%s is not a pipeline: it has no list of steps%s",
                    reader->document->name,
                    typing_explain(reader->document->text, 0, SIZE_MAX).text);
    if (root->type == YAML_SEQUENCE_NODE)
        return read_steps(reader, root, program, err);
    struct pairs pairs = {0};
    TRY(document_read_pairs(reader->document, root, &pairs, err));
    bool has_section[SECTION_ANCHORS + 1] = {false};
    for (size_t i = 0; i < pairs.count; i++) {
        enum section section;
        TRY(find_section(reader, pairs.keys[i], pairs.values[i], &section, err));
        TRY(read_section(reader, section, pairs.values[i], program, err));
        has_section[section] = true;
    }
    if (!has_section[SECTION_STEPS])
        return fail_at(reader->document, root, err, "the pipeline has no `steps:`");
    if (!has_section[SECTION_LABELS])
        TRY(roles_narrow_labels(program, reader->zone, err));
    return roles_check(program, err);
}

corelane_status program_read_yaml(struct span text, msgpack_zone *zone,
                                  struct program_text *program, corelane_error *err) {
    struct document document;
    TRY(document_load(&document, program->name, text, err));
    struct program_reader reader = {&document, zone, newlocale(LC_ALL_MASK, "C", NULL)};
    corelane_status status = reader.locale ? read_root(&reader, program, err) : fail_memory(err);
    if (reader.locale)
        freelocale(reader.locale);
    document_free(&document);
    return status;
}

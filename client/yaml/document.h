/* A YAML document as libyaml's nodes, with merge keys followed and mistakes located in its text. */
#pragma once

#include <yaml.h>

#include "proto/program.h"

/* Aliases can repeat a value, so a small file could otherwise expand without bound. */
#define MAX_VALUES 262144

struct document {
    yaml_document_t tree;
    const char *name; /* stands for the file in messages */
    struct span text;
    size_t value_count; /* read so far, each time that an alias or a merge repeats one */
};

/* It borrows the name and the text. Free it only if this succeeds. */
corelane_status document_load(struct document *document, const char *name, struct span text,
                              corelane_error *err);
void document_free(struct document *document);

/* Puts the name, line and column before the error's message, and returns CORELANE_INVALID. */
corelane_status document_locate(const struct document *document, yaml_mark_t mark,
                                corelane_error *err);

#define fail_at(document, node, err, ...)                                                          \
    (error_set(err, CORELANE_INVALID, __VA_ARGS__),                                                \
     document_locate(document, (node)->start_mark, err), CORELANE_INVALID)

bool node_is_null(const yaml_node_t *node);
size_t node_item_count(const yaml_node_t *list);
const yaml_node_t *node_item(struct document *document, const yaml_node_t *list, size_t index);

/* A mapping's own pairs, and then those that its merge keys (`<<: *name`) add. Starts as zero. */
struct pairs {
    const yaml_node_t *keys[MAX_SETTINGS], *values[MAX_SETTINGS];
    size_t count;
};

corelane_status document_read_pairs(struct document *document, const yaml_node_t *mapping,
                                    struct pairs *pairs, corelane_error *err);

/* Finds whether an alias stands for the node, or for one inside it. */
corelane_status document_find_alias(struct document *document, const yaml_node_t *node,
                                    bool *is_found, corelane_error *err);

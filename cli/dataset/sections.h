/* A pipeline as a JSON object, for what the command must know of its sections. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* From corelane_pipeline_text's line, and back to a text that parses, for the caller to free. A
 * number that JSON lacks, such as .inf, survives the two. */
json_t *sections_parse(const char *pipeline_text);
char *sections_text(const json_t *sections);

enum key_role {
    KEY_GRID,     /* an image or a label */
    KEY_PLAIN,    /* passed on untouched */
    KEY_FOLLOWER, /* points or boxes */
};

/* What the pipeline says that `key` holds. `sections` may be NULL. */
enum key_role sections_role(const json_t *sections, const char *key);

/* The same for a manifest's title, which is in any letter case. Unless it is KEY_GRID, `spelling`
 * receives the key as the pipeline has it. */
enum key_role sections_role_of_title(const json_t *sections, const char *title,
                                     const char **spelling);

/* Whether points or boxes follow the image under `key`. */
bool sections_has_follower(const json_t *sections, const char *key);

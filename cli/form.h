/* The command line of one operation, made from its entry in the catalogue. */
#pragma once

#include <jansson.h>

#include "command.h"

#define FORM_MAX_INPUTS 15 /* of an operation that takes any number */

enum flag_role { ROLE_STEP, ROLE_LOAD, ROLE_SAVE, ROLE_OUTPUT, ROLE_LIKE };

struct flag_use {
    enum flag_role role;
    const json_t *entry; /* the parameter or the output; NULL for -o and --like */
};

struct form {
    struct command command;
    const json_t *operation; /* NULL for convert */
    struct flag *flags;
    struct flag_use *uses; /* one for each of `flags` */
    size_t flag_count;
    size_t min_inputs, max_inputs;
    json_t *texts; /* keeps the strings that were made for the above */
};

/* What form_make starts from when there is no operation. Its `run` is NULL; see operate.h. */
extern const struct command command_convert;

/* `catalogue` outlives the form. */
void form_make(const json_t *catalogue, const json_t *operation, struct form *form);
void form_free(struct form *form);

/* The command's own flags, and those of the form that it takes: an operation's parameters, and
 * those of `load` and `save` as its `takes` says. The caller frees the list. */
struct flag *form_join_flags(const struct form *form, const struct command *command);

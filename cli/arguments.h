/* One command line, parsed. Its strings point into argv. */
#pragma once

#include "command.h"

#define MAX_PLUGINS 64

struct given_flag {
    const struct flag *flag;
    const char *value; /* NULL for a flag that takes none; "true" for a bare boolean */
};

struct form;

struct arguments {
    const struct command *command;
    corelane_pool_options pool; /* filled from the reserved options */
    uint64_t seed;
    bool json, quiet, label, help;

    const char **operands; /* ends with NULL */
    size_t operand_count;
    size_t trailing_count;    /* how many of them follow "--" */
    struct given_flag *given; /* every flag in order, reserved ones too */
    size_t given_count;
    bool has_skipped;        /* the command skips unknown flags, and there was one */
    const struct form *form; /* that the flags of `load` and `save` came from, or NULL */
    const char *plugins[MAX_PLUGINS];
    char **kept; /* words that are not in argv */
    size_t kept_count;
};

/* argv[0] is the command's name. Returns EXIT_DONE, or prints why not and returns EXIT_USAGE.
 * Free `arguments` either way. */
int arguments_parse(const struct command *command, int argc, char **argv,
                    struct arguments *arguments);
void arguments_free(struct arguments *arguments);

/* The copy's words may be changed. Free it before the original. */
void arguments_copy(const struct arguments *arguments, struct arguments *copy);

/* Takes a word, which then lives as long as `arguments`, and returns it. */
const char *arguments_keep(struct arguments *arguments, char *word);

bool arguments_has(const struct arguments *arguments, const char *name);

/* The last value given for a flag, or NULL. */
const char *arguments_value(const struct arguments *arguments, const char *name);

/* Each reads the value of the flag `name`, or prints what is wrong with it and returns false. */
bool parse_integer(const char *name, const char *text, int64_t min, int64_t max, int64_t *value);
bool parse_number(const char *name, const char *text, double min, double max, double *value);
bool parse_part(const char *name, const char *text, int32_t *index, int32_t *count); /* I/N */

/* Prints the message and where to find help, and returns EXIT_USAGE. */
__attribute__((format(printf, 2, 3))) int usage_error(const struct command *command,
                                                      const char *format, ...);

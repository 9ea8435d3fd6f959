/* Commands described as data, which the parser, --help, the man page and completion all read. */
#pragma once

#include <corelane.h>
#include <stdio.h>

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_INTERRUPTED = 130 };

/* The groups of reserved options that a command takes. */
enum {
    TAKES_CORES = 1 << 0,   /* --workers, --threads, --cores, --cpus, --share, --oversubscribe */
    TAKES_MEMORY = 1 << 1,  /* --memory */
    TAKES_PLUGINS = 1 << 2, /* --plugin */
    TAKES_TRACE = 1 << 3,   /* --trace */
    TAKES_SEED = 1 << 4,    /* --seed */
    TAKES_LABEL = 1 << 5,   /* --label */
    TAKES_JSON = 1 << 6,    /* --json */
    TAKES_ALWAYS = 1 << 7,  /* --quiet and --help, which need not be asked for */
    /* The parameters of `load` and `save`, which only workers know (see form.h). */
    TAKES_LOAD = 1 << 8,
    TAKES_SAVE = 1 << 9,
    TAKES_POOL = TAKES_CORES | TAKES_MEMORY | TAKES_PLUGINS | TAKES_TRACE,
};

struct flag {
    const char *name;  /* without the dashes */
    const char *value; /* what the help calls its value; NULL if it takes none */
    const char *help;
    char letter;     /* a short form, or 0 */
    bool is_boolean; /* its value is an optional "true" or "false" */
    unsigned group;  /* reserved options only */
};

struct arguments;

struct command {
    const char *name;
    const char *synopsis; /* what follows the name; one form on each line */
    const char *summary;  /* one line with no full stop */
    const char *details;  /* paragraphs, which the help wraps; indented lines stay as they are */
    unsigned takes;       /* TAKES_ groups */
    const struct flag *flags; /* its own, ending with a NULL name; may be NULL */
    bool ends_at_operand;     /* the first operand and all that follows are operands */
    bool skips_unknown;       /* unknown flags are ignored, for a first look at a command line */
    int (*run)(const struct arguments *arguments); /* returns the exit status */
};

/* Ends with a NULL name. */
extern const struct flag reserved_flags[];

/* The command's own flags and then the reserved ones that it takes; NULL past the last. */
const struct flag *command_flag_at(const struct command *command, size_t index);

void command_print_help(const struct command *command, FILE *stream);

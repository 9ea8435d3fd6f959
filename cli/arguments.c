#include "arguments.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "nearest.h"
#include "output.h"
#include "text.h"

enum { FIRST_LONG_FLAG = 256, MAX_COUNT = 1 << 20 };

int usage_error(const struct command *command, const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *text = text_vformat(format, values);
    va_end(values);
    print_error("%s (see `corelane %s --help`)", text, command->name);
    free(text);
    return EXIT_USAGE;
}

bool parse_integer(const char *name, const char *text, int64_t min, int64_t max, int64_t *value) {
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (end != text && !*end && !errno && *value >= min && *value <= max)
        return true;
    print_error("--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'", name, min,
                max, text);
    return false;
}

bool parse_number(const char *name, const char *text, double min, double max, double *value) {
    char *end;
    *value = strtod(text, &end);
    if (end != text && !*end && *value >= min && *value <= max)
        return true;
    print_error("--%s takes a number from %g to %g, not '%s'", name, min, max, text);
    return false;
}

bool parse_part(const char *name, const char *text, int32_t *index, int32_t *count) {
    char *slash, *end;
    long first = strtol(text, &slash, 10);
    if (slash != text && *slash == '/') {
        long second = strtol(slash + 1, &end, 10);
        if (!*end && first >= 0 && first < second && second <= MAX_COUNT) {
            *index = (int32_t)first;
            *count = (int32_t)second;
            return true;
        }
    }
    print_error("--%s takes I/N with I from 0 to N-1, such as 0/4, not '%s'", name, text);
    return false;
}

/* K, M, G and T are powers of 1024, with or without "B" or "iB", as in Slurm and Docker. */
static bool parse_size(const char *name, const char *text, uint64_t *bytes) {
    static const char units[] = "KMGT";
    char *end;
    double size = strtod(text, &end);
    end += strspn(end, " ");
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        size = ldexp(size, 10 * (int)(unit - units + 1));
        end += strcasecmp(end + 1, "iB") == 0 ? 2 : 1;
    }
    if ((!*end || strcasecmp(end, "B") == 0) && size >= 1 && size < 0x1p63) {
        *bytes = (uint64_t)size;
        return true;
    }
    print_error("--%s takes a size such as 512M or 8G, not '%s'", name, text);
    return false;
}

static bool parse_count(const char *name, const char *text, int32_t *count) {
    int64_t value;
    bool is_valid = parse_integer(name, text, 1, MAX_COUNT, &value);
    *count = (int32_t)value;
    return is_valid;
}

static bool parse_seed(const char *text, uint64_t *seed) {
    char *end;
    errno = 0;
    *seed = strtoull(text, &end, 10);
    if (isdigit((unsigned char)*text) && !*end && !errno)
        return true;
    print_error("--seed takes a whole number from 0 to %" PRIu64 ", not '%s'", UINT64_MAX, text);
    return false;
}

static bool apply_reserved(struct arguments *arguments, const char *name, const char *value) {
    corelane_pool_options *pool = &arguments->pool;
    if (strcmp(name, "workers") == 0)
        return parse_count(name, value, &pool->workers);
    if (strcmp(name, "threads") == 0)
        return parse_count(name, value, &pool->threads_per_worker);
    if (strcmp(name, "cores") == 0)
        return parse_count(name, value, &pool->cores);
    if (strcmp(name, "share") == 0)
        return parse_part(name, value, &pool->share_index, &pool->share_count);
    if (strcmp(name, "memory") == 0)
        return parse_size(name, value, &pool->memory_bytes);
    if (strcmp(name, "seed") == 0)
        return parse_seed(value, &arguments->seed);
    if (strcmp(name, "plugin") == 0) {
        if (pool->plugin_count == MAX_PLUGINS) {
            print_error("at most %d plug-ins can be loaded", MAX_PLUGINS);
            return false;
        }
        arguments->plugins[pool->plugin_count++] = value;
    }
    return true;
}

static void read_plain_reserved(struct arguments *arguments) {
    arguments->pool.cpus = arguments_value(arguments, "cpus");
    arguments->pool.trace_path = arguments_value(arguments, "trace");
    arguments->pool.oversubscribe = arguments_has(arguments, "oversubscribe");
    arguments->json = arguments_has(arguments, "json");
    arguments->quiet = arguments_has(arguments, "quiet");
    arguments->label = arguments_has(arguments, "label");
    arguments->help = arguments_has(arguments, "help");
}

static int refuse_flag(const struct command *command, const char *word) {
    char *name = text_format("%.*s", (int)strcspn(word, "="), word);
    const char *bare = name + strspn(name, "-");
    struct nearest nearest = {.word = bare, .may_be_short = true};
    const struct flag *flag;
    for (size_t i = 0; (flag = command_flag_at(command, i)); i++)
        nearest_offer(&nearest, flag->name);
    bool is_reserved = false;
    for (flag = reserved_flags; flag->name; flag++)
        is_reserved |= strcmp(flag->name, bare) == 0;

    if (nearest.best && strcmp(nearest.best, bare) == 0 && word[1] == '-')
        usage_error(command, "%s takes no value", name);
    else if (is_reserved && word[1] == '-')
        usage_error(command, "%s does not apply to %s", name, command->name);
    else if (nearest.best)
        usage_error(command, "unknown option %s; did you mean --%s?", name, nearest.best);
    else
        usage_error(command, "unknown option %s", name);
    free(name);
    return EXIT_USAGE;
}

/* getopt_long's tables for a command. */
struct getopt_tables {
    struct option *options;
    char *letters;
};

static struct getopt_tables tables_make(const struct command *command) {
    size_t count = 0, length = 2;
    while (command_flag_at(command, count))
        count++;
    struct getopt_tables tables = {allocate(count + 1, sizeof(struct option)),
                                   allocate(count + 2, 2)};
    tables.letters[0] = command->ends_at_operand ? '+' : '-';
    tables.letters[1] = ':';
    for (size_t i = 0; i < count; i++) {
        const struct flag *flag = command_flag_at(command, i);
        int has_arg = flag->value ? required_argument : no_argument;
        tables.options[i] =
            (struct option){flag->name, flag->is_boolean ? optional_argument : has_arg, NULL,
                            FIRST_LONG_FLAG + (int)i};
        if (flag->letter)
            tables.letters[length++] = flag->letter;
        if (flag->letter && flag->value)
            tables.letters[length++] = ':';
    }
    return tables;
}

/* NULL for an abbreviation, which getopt_long accepts: a later flag would make it ambiguous. */
static const struct flag *flag_for_code(const struct command *command, int code, const char *word) {
    const struct flag *flag;
    if (code >= FIRST_LONG_FLAG) {
        flag = command_flag_at(command, (size_t)code - FIRST_LONG_FLAG);
        return strcspn(word + 2, "=") == strlen(flag->name) ? flag : NULL;
    }
    for (size_t i = 0; (flag = command_flag_at(command, i)); i++)
        if (flag->letter == code)
            break;
    return flag;
}

static bool is_truth_value(const char *word) {
    return word && (strcasecmp(word, "true") == 0 || strcasecmp(word, "false") == 0);
}

static int read_words(struct arguments *arguments, struct getopt_tables tables, int argc,
                      char **argv) {
    const struct command *command = arguments->command;
    optind = 0;
    for (;;) {
        const char *word = argv[optind ? optind : 1];
        int code = getopt_long(argc, argv, tables.letters, tables.options, NULL);
        if (code == -1)
            break;
        if (code == 1) {
            arguments->operands[arguments->operand_count++] = optarg;
            continue;
        }
        const struct flag *flag = flag_for_code(command, code == ':' ? optopt : code, word);
        if (!flag && command->skips_unknown) {
            arguments->has_skipped = true;
            continue;
        }
        if (!flag)
            return refuse_flag(command, word);
        if (code == ':')
            return usage_error(command, "%s needs a value", word);
        const char *value = optarg;
        if (flag->is_boolean && !value)
            value = is_truth_value(argv[optind]) ? argv[optind++] : "true";
        arguments->given = grow(arguments->given, arguments->given_count, sizeof *arguments->given);
        arguments->given[arguments->given_count++] = (struct given_flag){flag, value};
        if (flag->group && value && !apply_reserved(arguments, flag->name, value))
            return EXIT_USAGE;
    }
    arguments->trailing_count = (size_t)(argc - optind);
    while (optind < argc)
        arguments->operands[arguments->operand_count++] = argv[optind++];
    return EXIT_DONE;
}

int arguments_parse(const struct command *command, int argc, char **argv,
                    struct arguments *arguments) {
    *arguments = (struct arguments){
        .command = command,
        .pool = {.size = sizeof arguments->pool, .plugins = arguments->plugins},
        .operands = allocate((size_t)argc, sizeof *arguments->operands),
    };
    struct getopt_tables tables = tables_make(command);
    int status = read_words(arguments, tables, argc, argv);
    read_plain_reserved(arguments);
    free(tables.options);
    free(tables.letters);
    return status;
}

void arguments_copy(const struct arguments *arguments, struct arguments *copy) {
    *copy = *arguments;
    copy->operands = allocate(arguments->operand_count + 1, sizeof *copy->operands);
    copy->given = allocate(arguments->given_count, sizeof *copy->given);
    copy->kept = NULL;
    copy->kept_count = 0;
    for (size_t i = 0; i < arguments->operand_count; i++)
        copy->operands[i] = arguments->operands[i];
    for (size_t i = 0; i < arguments->given_count; i++)
        copy->given[i] = arguments->given[i];
}

const char *arguments_keep(struct arguments *arguments, char *word) {
    arguments->kept = grow(arguments->kept, arguments->kept_count, sizeof *arguments->kept);
    return arguments->kept[arguments->kept_count++] = word;
}

void arguments_free(struct arguments *arguments) {
    for (size_t i = 0; i < arguments->kept_count; i++)
        free(arguments->kept[i]);
    free(arguments->kept);
    free(arguments->operands);
    free(arguments->given);
}

static const struct given_flag *find_given(const struct arguments *arguments, const char *name) {
    for (size_t i = arguments->given_count; i-- > 0;)
        if (strcmp(arguments->given[i].flag->name, name) == 0)
            return &arguments->given[i];
    return NULL;
}

bool arguments_has(const struct arguments *arguments, const char *name) {
    return find_given(arguments, name) != NULL;
}

const char *arguments_value(const struct arguments *arguments, const char *name) {
    const struct given_flag *given = find_given(arguments, name);
    return given ? given->value : NULL;
}

/* `corelane tune`: the command line, and the profile that it saves. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "catalogue.h"
#include "machine/files.h"
#include "member.h"
#include "output.h"
#include "path.h"
#include "plot.h"
#include "pool.h"
#include "sweep.h"
#include "text.h"

#define PROFILE_FORMAT "corelane-profile"

enum { MAX_JOBS = 1 << 24, MAX_ROUNDS = 1000 };

static bool save_profile(const char *path, const json_t *result) {
    const json_t *chosen =
        json_array_get(json_object_get(result, "layouts"), member_integer(result, "chosen"));
    json_t *profile = json_pack("{ss si sO}", "format", PROFILE_FORMAT, "version", 1, "workload",
                                json_object_get(result, "workload"));
    json_object_update(profile, json_object_get(chosen, "options"));
    /* The default depends on the number of jobs, so the profile must say what it was. */
    if (!json_object_get(profile, "workers") && !json_object_get(profile, "threads_per_worker")) {
        bool is_narrow = member_integer(chosen, "workers") == member_integer(chosen, "cores");
        json_object_set_new(profile, is_narrow ? "threads_per_worker" : "workers",
                            json_integer(is_narrow ? 1 : member_integer(chosen, "workers")));
    }
    bool is_saved = file_save_json(path, profile);
    json_decref(profile);
    return is_saved;
}

static int conclude(const struct arguments *arguments, const json_t *result) {
    const char *profile = arguments_value(arguments, "save");
    const char *plot = arguments_value(arguments, "plot");
    if (arguments->json)
        print_json(result);
    else
        plot_print(result);
    char *svg = plot_svg(result);
    bool is_saved = (!profile || save_profile(profile, result)) && (!plot || file_save(plot, svg));
    free(svg);
    return is_saved ? EXIT_DONE : EXIT_FAILED;
}

static bool read_options(const struct arguments *arguments, struct sweep_options *options) {
    const char *jobs = arguments_value(arguments, "jobs");
    const char *rounds = arguments_value(arguments, "rounds");
    const char *seconds = arguments_value(arguments, "seconds");
    const char *profile = arguments_value(arguments, "save");
    const char *plot = arguments_value(arguments, "plot");
    if (profile && plot && path_is_same(profile, plot)) {
        print_error("--save and --plot both name %s", plot);
        return false;
    }
    *options = (struct sweep_options){.rounds = 3, .seconds = 1};
    return (!jobs || parse_integer("jobs", jobs, 1, MAX_JOBS, &options->jobs)) &&
           (!rounds || parse_integer("rounds", rounds, 1, MAX_ROUNDS, &options->rounds)) &&
           (!seconds || parse_number("seconds", seconds, 0.001, 3600, &options->seconds)) &&
           (!profile || file_can_save(profile, PROFILE_FORMAT)) &&
           (!plot || file_can_save(plot, "<svg"));
}

/* Closes `pool`, which has served for the checks, before it measures. */
static int tune(const struct arguments *arguments, const struct form *form, corelane_pool *pool) {
    struct sweep_options options;
    struct workload workload = {0};
    json_t *result = NULL;
    int status = read_options(arguments, &options) ? workload_make(arguments, form, pool, &workload)
                                                   : EXIT_USAGE;
    corelane_pool_close(pool);
    if (status == EXIT_DONE)
        status = sweep_run(&workload, options, &result);
    if (status == EXIT_DONE)
        status = conclude(arguments, result);
    json_decref(result);
    workload_free(&workload);
    return status;
}

/* `first` is a look at the words that skipped an operation's flags, which only workers know. */
static int tune_words(const struct arguments *first, int word_count, char **words) {
    corelane_pool_options options = first->pool;
    options.socket_path = "";
    corelane_pool *pool = NULL;
    int status = catalogue_open_pool(&options, &pool);
    if (status != EXIT_DONE)
        return status;
    json_t *catalogue = pool_report(pool, CORELANE_REPORT_OPERATIONS);
    const char *name = first->operands[0];
    const json_t *operation = catalogue_find(catalogue, name);
    struct form form;
    struct stat info;
    form_make(catalogue, operation, &form);
    catalogue_learn_formats(catalogue);
    if (!catalogue)
        status = EXIT_FAILED;
    else if (!operation && !strpbrk(name, "./") && stat(name, &info) != 0)
        status = catalogue_refuse(catalogue, name, NULL);

    struct command command = *first->command;
    struct flag *flags = form_join_flags(&form, &command);
    command.flags = flags;
    command.skips_unknown = false;
    struct arguments arguments = {0};
    if (status == EXIT_DONE)
        status = arguments_parse(&command, word_count, words, &arguments);
    arguments.form = &form;
    if (status == EXIT_DONE)
        status = tune(&arguments, operation ? &form : NULL, pool);
    else
        corelane_pool_close(pool);
    arguments_free(&arguments);
    free(flags);
    form_free(&form);
    json_decref(catalogue);
    return status;
}

/* Parsing stopped at the first operand. The line is put together again, to be read as a whole. */
static int run_tune(const struct arguments *start) {
    if (start->operand_count == 0)
        return usage_error(start->command,
                           "tune needs a pipeline file or an operation, and inputs");
    char **words = allocate(start->given_count + start->operand_count + 2, sizeof *words);
    int count = 0;
    words[count++] = text_copy(start->command->name);
    for (const struct given_flag *given = start->given; (size_t)count <= start->given_count;
         given++)
        words[count++] = given->value ? text_format("--%s=%s", given->flag->name, given->value)
                                      : text_format("--%s", given->flag->name);
    for (size_t i = 0; i < start->operand_count; i++)
        words[count++] = text_copy(start->operands[i]);

    struct command command = *start->command;
    command.ends_at_operand = false;
    command.skips_unknown = true;
    struct arguments first;
    int status = arguments_parse(&command, count, words, &first);
    output_set_quiet(first.quiet);
    if (status == EXIT_DONE && first.help)
        command_print_help(&command, stdout);
    else if (status == EXIT_DONE && first.operand_count == 0)
        status = usage_error(&command, "'%s' is not a pipeline file", start->operands[0]);
    else if (status == EXIT_DONE)
        status = tune_words(&first, count, words);
    arguments_free(&first);
    while (count > 0)
        free(words[--count]);
    free(words);
    return status;
}

const struct command command_tune = {
    .name = "tune",
    .synopsis = "PIPELINE INPUT... [--save PROFILE]\n"
                "OP INPUT... [--PARAMETER VALUE]... [--save PROFILE]",
    .summary = "Try a pipeline or an operation on each layout of workers and threads",
    .details = "Runs the work on 1, 2, 4 and up to all cores, with narrow and wide workers, and "
               "shows the throughput, a job's median time on a worker, the CPU use and the memory "
               "of each. It chooses the layout with the fewest cores that is within 3% of the "
               "fastest. --workers or --threads holds that number fixed.\n\n"
               "A pipeline takes its inputs as `run` does and reads them for every job. An "
               "operation's inputs are read once. Results stay in memory unless --format is "
               "given.\n\n"
               "  corelane tune ct.yaml imagesTr --format nii.gz --save ct.profile.json\n"
               "  corelane run ct.yaml imagesTr -o prepared --profile ct.profile.json\n"
               "  corelane tune zoom ct.nii.gz --zoom 1.5 --plot zoom.svg",
    .takes = TAKES_CORES | TAKES_MEMORY | TAKES_PLUGINS | TAKES_SEED | TAKES_LABEL | TAKES_JSON |
             TAKES_LOAD,
    .flags =
        (const struct flag[]){
            {"save", "PROFILE", "Write the chosen layout, for `run --profile` and the loader."},
            {"plot", "FILE", "Draw the four measures as an SVG picture."},
            GATHER_FLAGS,
            {"format", "FORMAT", "Also write a pipeline's results, to a temporary folder."},
            {"jobs", "N",
             "Time passes of N jobs. Default: one for each sample, up to 16 for each core."},
            {"seconds", "S", "Measure each layout for at least this long. Default: 1."},
            {"rounds", "N", "Give each layout N turns, and take the median. Default: 3."},
            {NULL},
        },
    .ends_at_operand = true,
    .run = run_tune,
};

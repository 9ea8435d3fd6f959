/* `corelane doctor`: the command line, and saved records. */
#include <inttypes.h>

#include "arguments.h"
#include "compare.h"
#include "facts.h"
#include "finding.h"
#include "judge.h"
#include "judge_python.h"
#include "machine/files.h"
#include "member.h"
#include "output.h"
#include "path.h"
#include "pool.h"
#include "print.h"
#include "python.h"

#define RECORD_FORMAT "corelane-doctor"
#define RECORD_VERSION 1
#define DEFAULT_TOLERANCE_PERCENT 15
#define TIMING_ATTEMPTS 3

static int load_record(const char *path, bool needs_timings, json_t **record) {
    json_error_t problem;
    *record = json_load_file(path, 0, &problem);
    int64_t version = member_integer(*record, "version");
    if (!*record)
        print_error("cannot read the record %s: %s", path, problem.text);
    else if (!member_is(*record, "format", RECORD_FORMAT) || !json_object_get(*record, "worker"))
        print_error("%s is not a record that `corelane doctor --save` wrote", path);
    else if (version != RECORD_VERSION)
        print_error("%s has format version %" PRId64 ", but this release reads version %d", path,
                    version, RECORD_VERSION);
    else if (needs_timings && json_object_size(json_object_get(*record, "timings")) == 0)
        print_error("%s has no timings to compare; `corelane doctor --save` writes them", path);
    else
        return EXIT_DONE;
    return EXIT_USAGE;
}

/* A slowdown that is real shows every time; one that another program caused rarely does. */
static int time_against(const corelane_pool_options *options, const json_t *before,
                        double tolerance, json_t *record) {
    int status = EXIT_DONE;
    bool is_slower = true;
    for (int i = 0; status == EXIT_DONE && is_slower && i < TIMING_ATTEMPTS; i++) {
        status = record_timings(options, record);
        json_t *findings = json_array();
        judge_timings(before, record, tolerance, findings);
        is_slower = json_array_size(findings) > 0;
        json_decref(findings);
    }
    return status;
}

static int examine(const struct arguments *arguments, const json_t *before, double tolerance,
                   json_t **record) {
    *record = json_pack("{ss si ss}", "format", RECORD_FORMAT, "version", RECORD_VERSION,
                        "corelane", corelane_version());
    const char *python = arguments_value(arguments, "python");
    interrupt_watch();
    int status = record_machine(&arguments->pool, *record);
    if (status == EXIT_DONE && python)
        status = record_python(python, *record);
    /* The findings say what the pools would warn of, and say it once. */
    output_set_quiet(true);
    if (status == EXIT_DONE)
        status = record_workers(&arguments->pool, *record);
    if (status == EXIT_DONE && (before || arguments_has(arguments, "save")))
        status = time_against(&arguments->pool, before, tolerance, *record);
    output_set_quiet(arguments->quiet);
    return status;
}

static int conclude(const struct arguments *arguments, const json_t *before, double tolerance,
                    json_t *record) {
    json_t *findings = json_array();
    json_object_set_new(record, "findings", findings);
    judge_machine(record, findings);
    judge_python(record, findings);
    if (before) {
        judge_changes(before, record, findings);
        judge_timings(before, record, tolerance, findings);
    }
    if (arguments->json)
        print_json(record);
    else
        print_record(record, before, findings);
    const char *path = arguments_value(arguments, "save");
    bool has_fault = findings_count(findings, FAULT) > 0;
    /* Or the gate that has just failed would pass when it is run again. */
    if (path && before && has_fault && path_is_same(path, arguments_value(arguments, "compare")))
        print_warning("%s keeps the earlier record, since this one has a fault", path);
    else if (path && !file_save_json(path, record))
        return EXIT_FAILED;
    return has_fault ? EXIT_FAILED : EXIT_DONE;
}

static int run_doctor(const struct arguments *arguments) {
    const char *compare = arguments_value(arguments, "compare");
    const char *replay = arguments_value(arguments, "replay");
    const char *tolerance = arguments_value(arguments, "tolerance");
    double percent = DEFAULT_TOLERANCE_PERCENT;
    if (arguments->operand_count)
        return usage_error(arguments->command, "unexpected argument '%s'", arguments->operands[0]);
    if (replay && arguments_has(arguments, "python"))
        return usage_error(arguments->command,
                           "--replay measures nothing, so it takes no --python");
    if (tolerance && !parse_number("tolerance", tolerance, 0, 1e6, &percent))
        return EXIT_USAGE;
    if (arguments_has(arguments, "save") &&
        !file_can_save(arguments_value(arguments, "save"), RECORD_FORMAT))
        return EXIT_USAGE;
    json_t *before = NULL, *record = NULL;
    int status = compare ? load_record(compare, true, &before) : EXIT_DONE;
    if (status == EXIT_DONE)
        status = replay ? load_record(replay, compare != NULL, &record)
                        : examine(arguments, before, percent / 100, &record);
    if (status == EXIT_DONE)
        status = conclude(arguments, before, percent / 100, record);
    json_decref(before);
    json_decref(record);
    return status;
}

const struct command command_doctor = {
    .name = "doctor",
    .synopsis = "[--python EXE] [--save FILE] [--compare FILE]",
    .summary = "Check this machine's cores, BLAS and speed, and say how to mend what is wrong",
    .details = "Reports the usable cores, the instruction set, the BLAS library that a worker "
               "really loads, OpenMP runtimes, thread variables and quota throttling. It checks "
               "results, and measures a matrix product against the core's peak and from one core "
               "to all. The status is 1 if there is a fault; warnings and notes leave it 0.\n\n"
               "--save and --compare also time bmm, solve, zoom, sigmoid and a 30-step loader "
               "run. A changed BLAS, or a slowdown beyond the noise, is a fault.\n\n"
               "  corelane doctor --python .venv/bin/python\n"
               "  corelane doctor --save good.json\n"
               "  corelane doctor --compare good.json",
    .takes = TAKES_CORES | TAKES_MEMORY | TAKES_PLUGINS | TAKES_JSON,
    .flags =
        (const struct flag[]){
            {"python", "EXE", "Also examine this interpreter's NumPy and PyTorch."},
            {"save", "FILE", "Write the facts and timings as a record."},
            {"compare", "FILE",
             "Fail if the BLAS differs from this record's, or a timing is worse."},
            {"tolerance", "PERCENT", "The slowdown to accept on top of the noise. Default: 15."},
            {"replay", "FILE", "Judge a saved record instead of this machine."},
            {NULL},
        },
    .run = run_doctor,
};

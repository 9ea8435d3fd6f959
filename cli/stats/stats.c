/* `corelane stats`: what a dataset holds. */
#include <stdlib.h>
#include <string.h>

#include "findings.h"
#include "output.h"
#include "pool.h"
#include "tables.h"
#include "text.h"

#define USUAL_PERCENTILES "0.5,10,50,90,99.5"

static bool parse_percents(const char *list, struct study *study) {
    char *copy = text_copy(list), *rest = copy;
    bool is_valid = true;
    for (const char *word; is_valid && (word = strsep(&rest, ","));) {
        if (!(is_valid = study->percent_count < MAX_PERCENTILES))
            print_error("--percentiles takes at most %d numbers", MAX_PERCENTILES);
        else
            is_valid =
                parse_number("percentiles", word, 0, 100, &study->percents[study->percent_count++]);
    }
    free(copy);
    return is_valid;
}

static int report(const struct study *study, bool is_json) {
    json_t *findings = findings_make(study);
    if (is_json)
        print_json(findings);
    else
        tables_print(findings);
    size_t failed = json_array_size(json_object_get(findings, "failed"));
    if (failed > 0)
        print_error("%zu sample%s could not be read", failed, plural(failed));
    json_decref(findings);
    return failed > 0 ? EXIT_FAILED : EXIT_DONE;
}

static int run_stats(const struct arguments *arguments) {
    struct study study = {0};
    if (!parse_percents(arguments_value(arguments, "percentiles") ?: USUAL_PERCENTILES, &study))
        return EXIT_USAGE;
    int status = pool_open(&arguments->pool, &study.pool);
    if (status == EXIT_DONE)
        status = work_gather_inputs(arguments, study.pool, &study.work);
    if (status == EXIT_DONE)
        status = study_measure(&study);
    pool_close(study.pool);
    if (status == EXIT_DONE)
        status = report(&study, arguments->json);
    study_free(&study);
    return status;
}

static const struct flag flags[] = {
    SELECTION_FLAGS,
    {"percentiles", "LIST", "Give these percentiles. Default: " USUAL_PERCENTILES "."},
    {NULL},
};

const struct command command_stats = {
    .name = "stats",
    .synopsis = "INPUT...\n"
                "--input KEY=PATH...",
    .summary = "Show a dataset's shapes, spacings, intensities and classes",
    .details = "Takes the same inputs as run. For each key it shows the spread of shapes, spacings "
               "and orientations. For images it adds the percentiles of the foreground, and for "
               "labels the voxels of each class. It names the outliers, and each label that is not "
               "on its image's grid.\n\n"
               "A key whose name has label, seg or mask in it is a label. The foreground is where "
               "the label is not 0, or in a dataset with no labels, where the image is not 0.\n\n"
               "  corelane stats --input image=imagesTr --input label=labelsTr",
    .takes = TAKES_POOL | TAKES_LABEL | TAKES_JSON | TAKES_LOAD,
    .flags = flags,
    .run = run_stats,
};

/* `corelane run` and `corelane invert`: a pipeline over a dataset. Everything that can be checked
 * is, before any work. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "catalogue.h"
#include "dataset/parts.h"
#include "descriptor.h"
#include "discover.h"
#include "execute.h"
#include "invert.h"
#include "output.h"
#include "outputs.h"
#include "path.h"
#include "pool.h"
#include "report.h"
#include "resume.h"
#include "shard.h"
#include "slurm.h"
#include "text.h"

enum { MAX_TASKS = 100000 };

/* How the samples are spread over processes. */
struct sharding {
    int32_t shard_index, shard_count; /* by --shard */
    int64_t task_count;               /* by --slurm */
};

static int read_flags(const struct arguments *arguments, struct batch *batch,
                      struct sharding *spread) {
    const char *timeout = arguments_value(arguments, "timeout");
    const char *shard = arguments_value(arguments, "shard"),
               *slurm = arguments_value(arguments, "slurm");
    double timeout_s = 0;
    batch->folder = arguments_value(arguments, "output");
    batch->is_dry_run = arguments_has(arguments, "dry-run");
    batch->is_forced = arguments_has(arguments, "force");
    batch->fails_fast = arguments_has(arguments, "fail-fast");
    batch->postfix = arguments_value(arguments, "postfix");
    batch->has_own_folders = arguments_has(arguments, "separate-folder");
    if (!batch->folder || !*batch->folder)
        return usage_error(arguments->command, "%s needs a folder for its outputs: -o DIR",
                           arguments->command->name);
    if (batch->postfix && strchr(batch->postfix, '/'))
        return usage_error(arguments->command,
                           "--postfix is part of a file's name, so it has no /");
    if (slurm && (shard || arguments->pool.trace_path))
        return usage_error(arguments->command, "--slurm does not go with --%s",
                           shard ? "shard" : "trace");
    if ((timeout && !parse_number("timeout", timeout, 0.001, 1e6, &timeout_s)) ||
        (shard && !parse_part("shard", shard, &spread->shard_index, &spread->shard_count)) ||
        (slurm && !parse_integer("slurm", slurm, 1, MAX_TASKS, &spread->task_count)))
        return EXIT_USAGE;
    batch->timeout_ms = (uint32_t)(timeout_s * 1000);
    const char *profile = arguments_value(arguments, "profile");
    corelane_error err;
    batch->pool_options = arguments->pool;
    if (profile && corelane_profile_apply(profile, &batch->pool_options, &err) != CORELANE_OK) {
        print_error("%s", err.message);
        return EXIT_USAGE;
    }
    return EXIT_DONE;
}

/* These checks wait until the formats are known. */
static int check_output_flags(struct batch *batch) {
    struct stat status;
    bool exists = stat(batch->folder, &status) == 0;
    if (exists ? !S_ISDIR(status.st_mode) : path_kind(batch->folder) == FILE_TENSOR)
        return usage_error(batch->arguments->command, "-o takes a folder, and %s names a file",
                           batch->folder);
    const char *format = arguments_value(batch->arguments, "format");
    batch->suffix = format ? suffix_parse_format(format) : NULL;
    return format && !batch->suffix ? EXIT_USAGE : EXIT_DONE;
}

/* The working pool's layout depends on what is left to do, so the checks have a small one. */
static int check_work(struct batch *batch, size_t operand_count) {
    corelane_pool *pool;
    int status = catalogue_open_pool(&batch->arguments->pool, &pool);
    if (status == EXIT_DONE)
        status = catalogue_ask_formats(pool);
    if (status == EXIT_DONE)
        status = check_output_flags(batch);
    if (status == EXIT_DONE)
        status = work_gather(batch->arguments, operand_count, batch->folder, pool, &batch->work);
    if (status == EXIT_DONE && batch->work.dataset.prediction_key)
        status = invert_join_pipelines(&batch->work, pool);
    if (status == EXIT_DONE)
        status = batch_discover(batch, pool);
    if (status == EXIT_DONE)
        status = parts_learn(&batch->work.dataset, batch->work.current, pool);
    corelane_pool_close(pool);
    return status == EXIT_DONE ? outputs_check(batch) : status;
}

static void find_pending(struct batch *batch, struct sharding spread) {
    const struct dataset *dataset = &batch->work.dataset;
    uint32_t *shards = spread.shard_count
                           ? shard_assign(dataset, (uint32_t)spread.shard_count, batch->folder)
                           : NULL;
    for (size_t sample = 0; sample < dataset->sample_count && !is_interrupted(); sample++) {
        if (shards && shards[sample] != (uint32_t)spread.shard_index)
            batch_settle(batch, sample, OUTCOME_ELSEWHERE, NULL);
        else if (!batch->is_forced && resume_is_current(batch->resume, sample))
            batch_settle(batch, sample, OUTCOME_UP_TO_DATE, NULL);
    }
    free(shards);
}

/* The tasks repeat our command line, but have none of our descriptors. */
static int run_on_slurm(struct batch *batch, uint32_t task_count) {
    char *folder = path_join(batch->folder, ".corelane/slurm");
    corelane_error err;
    bool is_ready = !batch->counts[OUTCOME_PENDING] ||
                    descriptors_respell(&batch->work.arguments, folder, &err);
    free(folder);
    batch->arguments = &batch->work.arguments;
    return is_ready ? slurm_execute(batch, task_count) : pool_failure(&err);
}

static int run_batch(struct batch *batch, struct sharding spread) {
    find_pending(batch, spread);
    int status = resume_check(batch->resume);
    if (status == EXIT_DONE)
        status = spread.task_count && !batch->is_dry_run
                     ? run_on_slurm(batch, (uint32_t)spread.task_count)
                     : batch_execute(batch);
    if (status != EXIT_USAGE)
        report_print(batch);
    if (is_interrupted())
        return EXIT_INTERRUPTED;
    bool is_whole = !batch->counts[OUTCOME_FAILED] && !batch->counts[OUTCOME_PENDING];
    return status == EXIT_DONE && !is_whole ? EXIT_FAILED : status;
}

static int run_dataset(const struct arguments *arguments, const char *prediction_key) {
    struct batch batch = {arguments, .work.dataset.prediction_key = prediction_key,
                          .start_seconds = now_seconds()};
    struct sharding spread = {0};
    int status = read_flags(arguments, &batch, &spread);
    if (status == EXIT_DONE)
        status = check_work(&batch, arguments->operand_count -
                                        (spread.task_count ? arguments->trailing_count : 0));
    if (status == EXIT_DONE)
        status = resume_open(&batch, &batch.resume);
    if (status == EXIT_DONE)
        status = run_batch(&batch, spread);
    resume_close(batch.resume);
    batch_free(&batch);
    return status;
}

/* clang-format off */
#define RUN_FLAGS                                                                                  \
    {"output", "DIR", "The folder for the outputs.", 'o'},                                         \
    GATHER_FLAGS,                                                                                  \
    {"format", "FORMAT",                                                                           \
     "Write files with this suffix, such as nii.gz or png; `corelane ops save` lists them all. "   \
     "Default: each input's format."},                                                             \
    {"postfix", "TEXT", "Add _TEXT to each output's name, before its suffix."},                    \
    {"separate-folder", NULL, "Put each output in a folder of its input's name, as MONAI does."},  \
    {"dry-run", NULL,                                                                              \
     "List the outputs, the passes over the data, the layout and the memory needed, and write "    \
     "nothing."},                                                                                  \
    {"force", NULL, "Redo outputs that are up to date, and replace those of other inputs."},       \
    {"fail-fast", NULL, "Stop at the first sample that fails."},                                   \
    {"timeout", "SECONDS", "Stop an attempt at a sample after this long."},                        \
    {"profile", "FILE", "Use the layout that `corelane tune --save` chose."},                      \
    {"shard", "I/N", "Do part I (from 0) of N parts of about equal size."},                        \
    {"slurm", "N", "Run N shards as a Slurm job array, and wait. Words after -- go to sbatch."}
/* clang-format on */

static int run_run(const struct arguments *arguments) {
    return run_dataset(arguments, NULL);
}

static const struct flag flags[] = {
    RUN_FLAGS,
    {"keys", "KEY,...", "Write only these keys. Default: all."},
    {NULL},
};

const struct command command_run = {
    .name = "run",
    .synopsis = "PIPELINE INPUT... -o DIR\n"
                "PIPELINE --input KEY=PATH... -o DIR\n"
                "PIPELINE --files-from FILE -o DIR\n"
                "PIPELINE INPUT... -o DIR --slurm N [-- SBATCH_OPTION...]",
    .summary = "Run a pipeline over files, folders or a manifest",
    .details =
        "PIPELINE is a YAML file of steps. An INPUT is an image, a folder of them, or a "
        "manifest: CSV or TSV with a column for each key, a JSON list, or the dataset.json of "
        "a Decathlon task or of nnU-Net. Each output is written under DIR at its input's path "
        "below the inputs' common folder, or below --root. A run that would replace the output "
        "of another input is refused.\n\n"
        "A sample that fails does not stop the rest. The same command again does only what "
        "is missing or outdated.\n\n"
        "The parameters of `corelane ops load` and `corelane ops save` are flags too, and "
        "replace those in the pipeline.\n\n"
        "  corelane run ct.yaml --input image=imagesTr --input label=labelsTr -o prepared",
    .takes = TAKES_POOL | TAKES_SEED | TAKES_LABEL | TAKES_JSON | TAKES_LOAD | TAKES_SAVE,
    .flags = flags,
    .run = run_run,
};

static int run_invert(const struct arguments *arguments) {
    return run_dataset(arguments, PREDICTION_KEY);
}

static const struct flag invert_flags[] = {
    {"steps", "FILE",
     "A pipeline for each prediction, with `invert` among its steps. Default: only that, by the "
     "nearest voxel."},
    RUN_FLAGS,
    {"keys", "KEY,...", "Write these keys. Default: pred."},
    {NULL},
};

const struct command command_invert = {
    .name = "invert",
    .synopsis = "PIPELINE --input image=PATH --input pred=PATH -o DIR [--steps FILE]\n"
                "PIPELINE MANIFEST -o DIR [--steps FILE]",
    .summary = "Take predictions back to the grids of their scans",
    .details = "PIPELINE is the one that made the network's inputs from the scans, and has no "
               "random step. It is planned again for each scan, to learn the way back. Each "
               "output has its scan's name, grid and header. Further keys that start with pred are "
               "predictions too, for the steps to combine. Everything else is as for `corelane "
               "run`, and the parameters of `corelane ops load` are for the scans.\n\n"
               "  corelane invert ct.yaml --input image=imagesTs --input pred=predicted -o labels",
    .takes = TAKES_POOL | TAKES_JSON | TAKES_LOAD | TAKES_SAVE,
    .flags = invert_flags,
    .run = run_invert,
};

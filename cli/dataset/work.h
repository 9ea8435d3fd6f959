/* A checked pipeline and its samples, from a command line. Every command that takes a
 * dataset starts here. */
#pragma once

#include <jansson.h>

#include "arguments.h"
#include "dataset.h"

/* clang-format off */
#define SELECTION_FLAGS                                                                            \
    {"input", "KEY=PATH",                                                                          \
     "A folder or file for one key. Repeat it to pair folders by file name. "                      \
     "KEY.0, KEY.1 and so on stack as channels."},                                                 \
    {"files-from", "FILE",                                                                         \
     "Read more INPUTs from FILE, or from standard input for -. They are on one line each, or "    \
     "between zero bytes as `find -print0` writes them."},                                         \
    {"section", "NAME", "Read only this list of a JSON manifest, such as training."},              \
    {"include", "GLOB",                                                                            \
     "Take only the samples with a file or folder that matches, such as '*_T1w.nii.gz'. "          \
     "May be repeated."},                                                                          \
    {"exclude", "GLOB",                                                                            \
     "Leave out the samples with a file or folder that matches, even if they are included. "       \
     "May be repeated."}
#define GATHER_FLAGS                                                                               \
    SELECTION_FLAGS,                                                                               \
    {"root", "DIR",                                                                                \
     "Name each sample by its path below DIR, so that adding inputs changes no output's place "    \
     "or draws. Default: the inputs' common folder."}
/* clang-format on */

struct work {
    struct arguments arguments; /* as descriptors_respell leaves them */
    corelane_pipeline *pipeline;
    char *pipeline_text;
    json_t *sections; /* that text, parsed */
    struct dataset dataset;
    char *current; /* the working folder */
};

/* The first `operand_count` operands are the pipeline and the inputs. Folders are listed without
 * `skip`. Returns an exit status; free the work either way. */
int work_gather(const struct arguments *given, size_t operand_count, const char *skip,
                corelane_pool *pool, struct work *work);
/* The same for a command whose operands are all inputs. The pipeline has no steps. */
int work_gather_inputs(const struct arguments *given, corelane_pool *pool, struct work *work);
void work_free(struct work *work);

/* Whether the user's pipeline has a step of this operation, inside a group or not. */
bool work_has_step(const struct work *work, const char *operation);

/* Submits one sample. Its random draws follow from its name, so they stay the same however the
 * dataset is ordered, sharded or resumed. */
corelane_status work_submit(const struct work *work, const corelane_pipeline *pipeline,
                            size_t sample, corelane_pool *pool, corelane_job_options *options,
                            corelane_job **job, corelane_error *err);

/* The same with only the keys whose bits are set, by their places in the dataset. */
corelane_status work_submit_keys(const struct work *work, const corelane_pipeline *pipeline,
                                 size_t sample, uint64_t wanted, corelane_pool *pool,
                                 corelane_job_options *options, corelane_job **job,
                                 corelane_error *err);

/* Plans one sample and waits for that. The caller releases `*job` either way. */
bool work_plan(const struct work *work, const corelane_pipeline *pipeline, size_t sample,
               corelane_pool *pool, corelane_job **job, corelane_error *err);

/* Spells the sample's files in a message as the user did. */
void work_respell(const struct work *work, size_t sample, char *message);

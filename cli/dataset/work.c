#include "work.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "catalogue.h"
#include "descriptor.h"
#include "form.h"
#include "gather.h"
#include "manifest.h"
#include "output.h"
#include "parameters.h"
#include "path.h"
#include "pool.h"
#include "sections.h"
#include "text.h"

/* Whether the pipeline's `load` is only for some keys. */
static bool narrows_load(const corelane_pipeline *pipeline) {
    char *text = NULL;
    corelane_pipeline_text(pipeline, &text, NULL);
    json_t *sections = text ? sections_parse(text) : NULL;
    bool has_keys = json_object_get(json_object_get(sections, "load"), "keys");
    json_decref(sections);
    corelane_free(text);
    return has_keys;
}

/* The flags of `load` and `save` become part of the pipeline, so resume records follow them too. */
static bool apply_file_flags(const struct arguments *arguments, corelane_pipeline *pipeline) {
    const struct form *form = arguments->form;
    bool is_valid = true;
    for (size_t i = 0; is_valid && form && form->flags[i].name; i++) {
        struct given_flag given = {&form->flags[i],
                                   arguments_value(arguments, form->flags[i].name)};
        enum flag_role role = form->uses[i].role;
        if (!given.value || (role != ROLE_LOAD && role != ROLE_SAVE))
            continue;
        if (role == ROLE_LOAD && narrows_load(pipeline)) {
            print_error("--%s is for every input, but the pipeline's `load:` names its keys; put "
                        "the parameter there instead",
                        given.flag->name);
            return false;
        }
        struct parameters value = {0};
        corelane_error err;
        is_valid = parameters_parse(&value, form->uses[i].entry, &given);
        if (is_valid && corelane_pipeline_append(pipeline, role == ROLE_LOAD ? "load" : "save",
                                                 value.items, value.count, &err) != CORELANE_OK) {
            print_error("%s", err.message);
            is_valid = false;
        }
        parameters_free(&value);
    }
    return is_valid;
}

static int read_pipeline(struct work *work, bool has_file, corelane_pool *pool) {
    corelane_error err;
    bool is_valid =
        descriptors_respell(&work->arguments, NULL, &err) &&
        (has_file ? corelane_pipeline_load(work->arguments.operands[0], &work->pipeline, &err)
                  : corelane_pipeline_create(&work->pipeline, &err)) == CORELANE_OK;
    if (is_valid && !apply_file_flags(&work->arguments, work->pipeline))
        return EXIT_USAGE;
    if (is_valid && corelane_pipeline_check(work->pipeline, pool, &err) == CORELANE_OK &&
        corelane_pipeline_text(work->pipeline, &work->pipeline_text, &err) == CORELANE_OK)
        return EXIT_DONE;
    if (is_interrupted())
        return EXIT_INTERRUPTED;
    print_error("%s", err.message);
    return EXIT_USAGE;
}

static int gather_work(const struct arguments *given, bool has_pipeline, size_t operand_count,
                       const char *skip, corelane_pool *pool, struct work *work) {
    const struct command *command = given->command;
    bool has_keyed = arguments_has(given, "input");
    bool has_unkeyed = operand_count > has_pipeline || arguments_has(given, "files-from");
    if (operand_count < has_pipeline || (!has_keyed && !has_unkeyed))
        return usage_error(command, "%s needs %sinputs", command->name,
                           has_pipeline ? "a pipeline file and " : "");
    if (has_keyed && has_unkeyed)
        return usage_error(command,
                           "give the inputs either with --input or without it, not both ways");
    int status = catalogue_ask_formats(pool);
    if (status != EXIT_DONE)
        return status;
    if (has_pipeline && manifest_is_file(given->operands[0]))
        return usage_error(command, "the pipeline file comes first, but %s is an image",
                           given->operands[0]);

    work->current = path_current();
    arguments_copy(given, &work->arguments);
    if ((status = read_pipeline(work, has_pipeline, pool)) != EXIT_DONE)
        return status;
    work->sections = sections_parse(work->pipeline_text);
    struct gather_request request = {.arguments = &work->arguments,
                                     .operands = work->arguments.operands + has_pipeline,
                                     .operand_count = operand_count - has_pipeline,
                                     .pipeline_text = work->pipeline_text,
                                     .sections = work->sections,
                                     .current = work->current,
                                     .skip = skip,
                                     .pool = pool};
    corelane_error err;
    bool is_valid = gather_samples(&request, &work->dataset, &err);
    if (is_interrupted())
        return EXIT_INTERRUPTED;
    if (!is_valid)
        print_error("%s", err.message);
    return is_valid ? EXIT_DONE : EXIT_USAGE;
}

int work_gather(const struct arguments *given, size_t operand_count, const char *skip,
                corelane_pool *pool, struct work *work) {
    return gather_work(given, true, operand_count, skip, pool, work);
}

int work_gather_inputs(const struct arguments *given, corelane_pool *pool, struct work *work) {
    return gather_work(given, false, given->operand_count, NULL, pool, work);
}

void work_free(struct work *work) {
    corelane_pipeline_release(work->pipeline);
    corelane_free(work->pipeline_text);
    json_decref(work->sections);
    dataset_free(&work->dataset);
    arguments_free(&work->arguments);
    free(work->current);
}

/* In the pipeline's text, a step is an object whose one member is named after its operation. */
bool work_has_step(const struct work *work, const char *operation) {
    char *opening = text_format("{\"%s\": ", operation);
    bool is_found = strstr(work->pipeline_text, opening) != NULL;
    free(opening);
    return is_found;
}

corelane_status work_submit(const struct work *work, const corelane_pipeline *pipeline,
                            size_t sample, corelane_pool *pool, corelane_job_options *options,
                            corelane_job **job, corelane_error *err) {
    return work_submit_keys(work, pipeline, sample, UINT64_MAX, pool, options, job, err);
}

corelane_status work_submit_keys(const struct work *work, const corelane_pipeline *pipeline,
                                 size_t sample, uint64_t wanted, corelane_pool *pool,
                                 corelane_job_options *options, corelane_job **job,
                                 corelane_error *err) {
    const struct dataset *dataset = &work->dataset;
    const struct sample_input *input = dataset->inputs + dataset->samples[sample].first;
    const struct sample_input *end = input + dataset->samples[sample].count;
    corelane_named keys[DATASET_MAX_KEYS];
    size_t key_count = 0;
    corelane_status status = CORELANE_OK;
    while (status == CORELANE_OK && input < end) {
        const char *paths[DATASET_MAX_SAMPLE_FILES];
        size_t path_count = 0;
        int32_t key = input->slot.key;
        for (; input < end && input->slot.key == key; input++)
            paths[path_count++] = input->path;
        if (!(wanted >> key & 1))
            continue;
        keys[key_count].key = dataset->keys[key].name;
        status = corelane_tensor_file(paths, path_count, NULL, 0, &keys[key_count].tensor, err);
        if (status == CORELANE_OK && dataset->keys[key].is_label)
            corelane_tensor_set_label(keys[key_count].tensor, true);
        key_count++;
    }
    char *name = dataset_relative(dataset, work->current, dataset_lead(dataset, sample)->path);
    options->sample = XXH3_64bits(name, strlen(name));
    free(name);
    if (status == CORELANE_OK)
        status = corelane_submit_pipeline(pool, pipeline, keys, key_count, options, job, err);
    while (key_count > 0)
        corelane_tensor_release(keys[--key_count].tensor);
    return status;
}

bool work_plan(const struct work *work, const corelane_pipeline *pipeline, size_t sample,
               corelane_pool *pool, corelane_job **job, corelane_error *err) {
    corelane_job_options options = {.size = sizeof options, .dry_run = true};
    return work_submit(work, pipeline, sample, pool, &options, job, err) == CORELANE_OK &&
           pool_wait_silently(pool, *job, err) == CORELANE_OK;
}

void work_respell(const struct work *work, size_t sample, char *message) {
    struct dataset_sample files = work->dataset.samples[sample];
    for (size_t i = files.first; i < files.first + files.count; i++)
        path_respell(message, work->dataset.inputs[i].path);
}

#include "workload.h"

#include <stdlib.h>
#include <string.h>

#include "machine/files.h"
#include "output.h"
#include "path.h"
#include "pool.h"
#include "text.h"

static int read_operation(struct workload *workload) {
    const struct form *form = workload->form;
    const struct arguments *arguments = workload->arguments;
    size_t count = arguments->operand_count - 1;
    if (count < form->min_inputs || count > form->max_inputs || count > WORKLOAD_MAX_INPUTS)
        return usage_error(arguments->command, "%s takes %zu input%s, not %zu", form->command.name,
                           form->min_inputs, plural(form->min_inputs), count);
    static const char *const for_pipelines[] = {"input",   "files-from", "section", "include",
                                                "exclude", "root",       "format"};
    for (size_t i = 0; i < COUNT_OF(for_pipelines); i++)
        if (arguments_has(arguments, for_pipelines[i]))
            return usage_error(arguments->command, "--%s goes with a pipeline", for_pipelines[i]);
    for (size_t i = 0; form->flags[i].name; i++) {
        struct given_flag given = {&form->flags[i],
                                   arguments_value(arguments, form->flags[i].name)};
        if (given.value &&
            !parameters_parse(form->uses[i].role == ROLE_LOAD ? &workload->load : &workload->step,
                              form->uses[i].entry, &given))
            return EXIT_USAGE;
    }
    return EXIT_DONE;
}

/* Plans the first sample, to learn which keys the pipeline leaves. */
static int find_written_keys(struct workload *workload, corelane_pool *pool) {
    const struct dataset *dataset = &workload->work.dataset;
    corelane_job_options options = {.size = sizeof options, .dry_run = true};
    corelane_job *job = NULL;
    corelane_error err;
    int status = work_submit(&workload->work, workload->work.pipeline, 0, pool, &options, &job,
                             &err) == CORELANE_OK
                     ? pool_wait(pool, job)
                     : print_failure(&err);
    workload->written_keys = json_array();
    for (size_t i = 0; status == EXIT_DONE && i < corelane_job_output_count(job); i++) {
        const char *key;
        int patch;
        corelane_job_output_at(job, i, &key, &patch, NULL, NULL);
        int known = dataset_find_key(dataset, key);
        if (patch <= 0 && (known < 0 || !dataset->keys[known].is_shared))
            json_array_append_new(workload->written_keys, json_from_text(key));
    }
    corelane_job_release(job);
    return status;
}

static int read_pipeline(struct workload *workload, corelane_pool *pool) {
    const struct arguments *arguments = workload->arguments;
    int status = work_gather(arguments, arguments->operand_count, NULL, pool, &workload->work);
    const char *format = arguments_value(arguments, "format");
    if (status != EXIT_DONE || !format)
        return status;
    const char *suffix = suffix_parse_format(format);
    if (!suffix)
        return EXIT_USAGE;
    workload->format = suffix + 1;
    workload->folder = scratch_make();
    return workload->folder ? find_written_keys(workload, pool) : EXIT_FAILED;
}

int workload_make(const struct arguments *arguments, const struct form *form, corelane_pool *pool,
                  struct workload *workload) {
    *workload = (struct workload){.arguments = arguments, .form = form};
    return form ? read_operation(workload) : read_pipeline(workload, pool);
}

static void release_inputs(struct workload *workload) {
    for (size_t i = 0; i < WORKLOAD_MAX_INPUTS; i++) {
        corelane_tensor_release(workload->inputs[i]);
        workload->inputs[i] = NULL;
    }
}

void workload_free(struct workload *workload) {
    release_inputs(workload);
    parameters_free(&workload->step);
    parameters_free(&workload->load);
    json_decref(workload->written_keys);
    scratch_remove(workload->folder);
    work_free(&workload->work);
}

static int load_input(struct workload *workload, corelane_pool *pool, size_t index) {
    corelane_named file = {"image"};
    corelane_job *job = NULL;
    corelane_error err;
    bool is_sent =
        corelane_tensor_file(&workload->arguments->operands[index + 1], 1, workload->load.items,
                             workload->load.count, &file.tensor, &err) == CORELANE_OK &&
        corelane_submit_pipeline(pool, NULL, &file, 1, NULL, &job, &err) == CORELANE_OK &&
        corelane_job_output(job, NULL, &workload->inputs[index], &err) == CORELANE_OK;
    int status = is_sent ? pool_wait(pool, job) : print_failure(&err);
    if (status == EXIT_DONE)
        corelane_tensor_set_label(workload->inputs[index], workload->arguments->label);
    corelane_job_release(job);
    corelane_tensor_release(file.tensor);
    return status;
}

int workload_attach(struct workload *workload, corelane_pool *pool) {
    release_inputs(workload);
    int status = EXIT_DONE;
    for (size_t i = 0;
         status == EXIT_DONE && workload->form && i + 1 < workload->arguments->operand_count; i++)
        status = load_input(workload, pool, i);
    return status;
}

static corelane_status submit_sample(const struct workload *workload, corelane_pool *pool,
                                     size_t number, size_t count, corelane_job_options *options,
                                     corelane_job **job, corelane_error *err) {
    /* A pass that is shorter than the dataset takes samples from all over it. */
    size_t samples = workload->work.dataset.sample_count;
    size_t sample = count < samples ? number * samples / count : number % samples;
    size_t key_count = json_array_size(workload->written_keys);
    corelane_named *files = allocate(key_count + 1, sizeof *files);
    corelane_status status = CORELANE_OK;
    for (size_t i = 0; status == CORELANE_OK && i < key_count; i++) {
        char *path = text_format("%s/%zu-%zu.%s", workload->folder, number, i, workload->format);
        files[i].key = json_string_value(json_array_get(workload->written_keys, i));
        status =
            corelane_tensor_file((const char *const *)&path, 1, NULL, 0, &files[i].tensor, err);
        free(path);
    }
    options->destinations = files;
    options->destination_count = key_count;
    options->only_destinations = key_count > 0;
    if (status == CORELANE_OK)
        status =
            work_submit(&workload->work, workload->work.pipeline, sample, pool, options, job, err);
    for (size_t i = 0; i < key_count; i++)
        corelane_tensor_release(files[i].tensor);
    free(files);
    return status;
}

int workload_submit(const struct workload *workload, corelane_pool *pool, size_t number,
                    size_t count, corelane_job **job) {
    corelane_job_options options = {.size = sizeof options,
                                    .seed = workload->arguments->seed,
                                    .sample = number,
                                    .context = job,
                                    .more = true};
    corelane_error err;
    corelane_status status =
        workload->form
            ? corelane_submit(pool, workload->form->command.name, workload->inputs,
                              workload->arguments->operand_count - 1, workload->step.items,
                              workload->step.count, &options, job, &err)
            : submit_sample(workload, pool, number, count, &options, job, &err);
    return status == CORELANE_OK ? EXIT_DONE : print_failure(&err);
}

#include "operate.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "catalogue.h"
#include "commands.h"
#include "dataset/folder.h"
#include "dataset/series.h"
#include "describe.h"
#include "descriptor.h"
#include "form.h"
#include "member.h"
#include "output.h"
#include "parameters.h"
#include "path.h"
#include "pool.h"
#include "text.h"

enum { MAX_FILES = FORM_MAX_INPUTS + 1 }; /* above the most inputs, or outputs, that a form has */

struct operation_request {
    struct parameters parameters[ROLE_SAVE + 1];
    const char *input_paths[MAX_FILES + 1], *output_paths[MAX_FILES];
    size_t input_count, output_count;
    corelane_tensor *inputs[MAX_FILES];
    corelane_named outputs[MAX_FILES];
};

static int read_flags(const struct form *form, const struct arguments *arguments,
                      struct operation_request *request) {
    for (; request->input_count < arguments->operand_count && request->input_count < MAX_FILES;
         request->input_count++)
        request->input_paths[request->input_count] = arguments->operands[request->input_count];
    size_t left_over = arguments->operand_count - request->input_count;
    for (size_t i = 0; form->flags[i].name; i++) {
        const struct flag_use *use = &form->uses[i];
        struct given_flag given = {&form->flags[i],
                                   arguments_value(arguments, form->flags[i].name)};
        if (!given.value && (i == 0 || json_is_true(json_object_get(use->entry, "required"))))
            return usage_error(&form->command, "%s needs --%s; its form is: corelane %s %s",
                               form->command.name, given.flag->name, form->command.name,
                               form->command.synopsis);
        if (!given.value)
            continue;
        if (use->role == ROLE_LIKE) {
            request->input_paths[request->input_count++] = given.value;
        } else if (use->role == ROLE_OUTPUT) {
            const char *key = use->entry ? member_text(use->entry, "name") : NULL;
            if (json_is_true(json_object_get(use->entry, "optional")))
                parameters_add(&request->parameters[ROLE_STEP], corelane_bool(key, true));
            request->outputs[request->output_count].key = key;
            request->output_paths[request->output_count++] = given.value;
        } else if (!parameters_parse(&request->parameters[use->role], use->entry, &given)) {
            return EXIT_USAGE;
        }
    }
    size_t count = request->input_count + left_over;
    if (count > form->max_inputs && form->max_inputs == FORM_MAX_INPUTS)
        return usage_error(&form->command, "%s was given %zu inputs, but takes at most %zu",
                           form->command.name, count, form->max_inputs);
    if (count < form->min_inputs || count > form->max_inputs)
        return usage_error(
            &form->command, "%s was given %zu input%s, but its form is: corelane %s %s",
            form->command.name, count, plural(count), form->command.name, form->command.synopsis);
    return EXIT_DONE;
}

static int check_outputs(const struct operation_request *request) {
    for (size_t i = 0; i < request->output_count; i++) {
        for (size_t j = 0; j < i; j++) {
            if (path_is_same(request->output_paths[i], request->output_paths[j])) {
                print_error("two outputs would both be written to %s", request->output_paths[i]);
                return EXIT_USAGE;
            }
        }
    }
    return EXIT_DONE;
}

/* Slices that have neither a suffix nor a signature are known only to a worker. */
static bool has_series(corelane_pool *pool, const char *folder) {
    corelane_error ignored;
    json_t *entries = series_ask(pool, folder, &ignored);
    bool has_any = json_array_size(entries) > 0;
    json_decref(entries);
    return has_any;
}

static bool has_series_below(corelane_pool *pool, const char *path) {
    struct listing folders;
    corelane_error ignored;
    bool has_any = false;
    folder_find_slices(path, &folders, &ignored);
    for (size_t i = 0; i < folders.count && !has_any; i++) {
        char *folder = listing_path(path, folders.names[i]);
        has_any = has_series(pool, folder);
        free(folder);
    }
    listing_free(&folders);
    return has_any;
}

static int check_inputs(corelane_pool *pool, const struct form *form,
                        const struct operation_request *request) {
    for (size_t i = 0; i < request->input_count; i++) {
        const char *path = request->input_paths[i];
        corelane_error err;
        if (!descriptor_settle(path, &err)) {
            pool_failure(&err);
            return is_interrupted() ? EXIT_INTERRUPTED : EXIT_FAILED;
        }
        if (!path_is_folder(path) || folder_is_source(path) || has_series(pool, path))
            continue;
        char *word = text_quote_if_needed(path);
        if (has_series_below(pool, path))
            print_error("%s has DICOM series in its subfolders; `corelane info %s` lists their "
                        "paths, and `corelane run` takes them all",
                        path, word);
        else if (form->operation)
            print_error("%s is a folder; for all its files, make %s a step of a pipeline and use "
                        "`corelane run PIPELINE %s -o DIR`",
                        path, form->command.name, word);
        else
            print_error("%s is a folder; for all its files, write `steps: []` in a pipeline and "
                        "use `corelane run PIPELINE %s -o DIR --format FORMAT`",
                        path, word);
        free(word);
        return EXIT_FAILED;
    }
    return EXIT_DONE;
}

static bool open_files(struct operation_request *request, bool is_label, corelane_error *err) {
    const struct parameters *load = &request->parameters[ROLE_LOAD];
    const struct parameters *save = &request->parameters[ROLE_SAVE];
    for (size_t i = 0; i < request->input_count; i++) {
        if (corelane_tensor_file(&request->input_paths[i], 1, load->items, load->count,
                                 &request->inputs[i], err) != CORELANE_OK)
            return false;
        corelane_tensor_set_label(request->inputs[i], is_label);
    }
    for (size_t i = 0; i < request->output_count; i++)
        if (corelane_tensor_file(&request->output_paths[i], 1, save->items, save->count,
                                 &request->outputs[i].tensor, err) != CORELANE_OK)
            return false;
    return true;
}

static void respell(const struct operation_request *request, char *message) {
    for (size_t i = 0; i < request->input_count; i++)
        path_respell(message, request->input_paths[i]);
    for (size_t i = 0; i < request->output_count; i++)
        path_respell(message, request->output_paths[i]);
}

static int run_job(corelane_pool *pool, const struct form *form,
                   const struct operation_request *request, corelane_job_options options,
                   corelane_job **job) {
    const struct parameters *step = &request->parameters[ROLE_STEP];
    corelane_named sample = {"image", request->inputs[0]};
    corelane_error err;
    options.size = sizeof options;
    options.destinations = request->outputs;
    options.destination_count = request->output_count;
    options.only_destinations = true;
    corelane_status status =
        form->operation
            ? corelane_submit(pool, form->command.name, request->inputs, request->input_count,
                              step->items, step->count, &options, job, &err)
            : corelane_submit_pipeline(pool, NULL, &sample, 1, &options, job, &err);
    if (status != CORELANE_OK || pool_wait_silently(pool, *job, &err) != CORELANE_OK) {
        respell(request, err.message);
        return pool_failure(&err);
    }
    for (size_t i = 0; !options.dry_run && pool_job_warning(*job, i, &err); i++) {
        respell(request, err.message);
        print_warning("%s", err.message);
    }
    return EXIT_DONE;
}

/* Resampling gives float32 by default, which no picture format holds. From one picture to another
 * it keeps the input's type instead. */
static void keep_picture_type(corelane_pool *pool, const struct form *form,
                              const struct arguments *arguments,
                              struct operation_request *request) {
    if (strcmp(member_text(form->operation, "kind"), "spatial") != 0 ||
        !catalogue_find(json_object_get(form->operation, "parameters"), "dtype") ||
        arguments_has(arguments, "dtype") || !path_is_picture(request->output_paths[0]) ||
        !(path_is_picture(request->input_paths[0]) ||
          path_descriptor(request->input_paths[0]) >= 0))
        return;
    corelane_view view;
    corelane_error err;
    corelane_job *job = NULL;
    if (pool_describe(pool, request->inputs[0], &view, &job, &err))
        parameters_add(&request->parameters[ROLE_STEP],
                       corelane_text("dtype", corelane_dtype_name(view.dtype)));
    corelane_job_release(job);
}

/* The file that one of a job's outputs goes to, for the caller to free. */
static char *output_file(const struct operation_request *request, corelane_job *job, size_t index) {
    const char *key = "", *path = request->output_paths[0];
    int patch = -1;
    corelane_job_output_at(job, index, &key, &patch, NULL, NULL);
    for (size_t i = 1; i < request->output_count; i++)
        if (strcmp(request->outputs[i].key, key) == 0)
            path = request->output_paths[i];
    return path_of_patch(path, patch);
}

/* Only a plan tells whether the files will be numbered patches. */
static int protect_inputs(const struct operation_request *request, corelane_job *plan) {
    int status = EXIT_DONE;
    for (size_t i = 0; i < corelane_job_output_count(plan); i++) {
        char *file = output_file(request, plan, i);
        for (size_t j = 0; status == EXIT_DONE && j < request->input_count; j++) {
            if (path_is_within(request->input_paths[j], file)) {
                print_error("%s %s an input, and inputs are never overwritten", file,
                            path_is_same(file, request->input_paths[j]) ? "is" : "holds");
                status = EXIT_USAGE;
            }
        }
        free(file);
    }
    return status;
}

/* The user named these files, so they are replaced, but not without a word. */
static void note_replaced(const struct operation_request *request, corelane_job *plan) {
    for (size_t i = 0; i < corelane_job_output_count(plan); i++) {
        char *file = output_file(request, plan, i);
        if (access(file, F_OK) == 0)
            print_note("note: replacing %s", file);
        free(file);
    }
}

static void print_outputs(const struct operation_request *request, const corelane_job *plan,
                          corelane_job *job) {
    json_t *outputs = json_array();
    for (size_t i = 0; i < corelane_job_output_count(job); i++) {
        const char *key;
        corelane_tensor *tensor;
        if (corelane_job_output_at(job, i, &key, NULL, &tensor, NULL) != CORELANE_OK)
            continue;
        char *file = output_file(request, job, i);
        struct description output = {*corelane_tensor_view(tensor),
                                     describe_millimetres(plan, key)};
        json_array_append_new(outputs, describe_file(file, &output));
        free(file);
        corelane_tensor_release(tensor);
    }
    json_t *result = json_pack("{so}", "outputs", outputs);
    print_json(result);
    json_decref(result);
}

static int run_form(corelane_pool *pool, const struct form *form,
                    const struct arguments *arguments) {
    struct operation_request request = {0};
    corelane_job *plan = NULL, *job = NULL;
    corelane_error err;
    int status = read_flags(form, arguments, &request);
    if (status == EXIT_DONE)
        status = check_outputs(&request);
    if (status == EXIT_DONE)
        status = check_inputs(pool, form, &request);
    if (status == EXIT_DONE && !open_files(&request, arguments->label, &err))
        status = print_failure(&err);
    if (status == EXIT_DONE)
        keep_picture_type(pool, form, arguments, &request);
    if (status == EXIT_DONE)
        status = run_job(pool, form, &request,
                         (corelane_job_options){.seed = arguments->seed, .dry_run = true}, &plan);
    if (status == EXIT_DONE)
        status = protect_inputs(&request, plan);
    if (status == EXIT_DONE)
        note_replaced(&request, plan);
    if (status == EXIT_DONE)
        status =
            run_job(pool, form, &request, (corelane_job_options){.seed = arguments->seed}, &job);
    if (status == EXIT_DONE && arguments->json)
        print_outputs(&request, plan, job);
    if (status == EXIT_DONE && strcmp(form->command.name, "zoom") == 0 &&
        !arguments_has(arguments, "keep-size"))
        print_note("note: by default zoom crops or pads back to the input's size; "
                   "--keep-size false gives the zoomed size");
    corelane_job_release(plan);
    corelane_job_release(job);
    for (size_t i = 0; i < MAX_FILES; i++) {
        corelane_tensor_release(request.inputs[i]);
        corelane_tensor_release(request.outputs[i].tensor);
    }
    for (size_t i = 0; i < COUNT_OF(request.parameters); i++)
        parameters_free(&request.parameters[i]);
    return status;
}

static int run_named(corelane_pool *pool, const json_t *catalogue, int argc, char **argv) {
    const json_t *operation = catalogue_find(catalogue, argv[0]);
    if (!operation && strcmp(argv[0], command_convert.name) != 0)
        return catalogue_refuse(catalogue, argv[0], commands);
    if (strcmp(member_text(operation, "kind"), "file") == 0)
        return usage_error(&command_convert,
                           "%s is part of every operation; to do nothing else, use convert",
                           argv[0]);
    catalogue_learn_formats(catalogue);
    struct form form;
    struct arguments arguments;
    form_make(catalogue, operation, &form);
    int status = arguments_parse(&form.command, argc, argv, &arguments);
    if (status == EXIT_DONE && arguments.help)
        command_print_help(&form.command, stdout);
    else if (status == EXIT_DONE)
        status = run_form(pool, &form, &arguments);
    arguments_free(&arguments);
    form_free(&form);
    return status;
}

/* Only workers know an operation's flags, so the line is read twice: first for the pool's. */
int operate(int argc, char **argv) {
    static const struct flag output[] = {{"output", "FILE", .letter = 'o'}, {NULL}};
    struct command first_look = {argv[0], .takes = TAKES_POOL, .flags = output,
                                 .skips_unknown = true};
    struct arguments arguments;
    corelane_pool *pool = NULL;
    int status = arguments_parse(&first_look, argc, argv, &arguments);
    output_set_quiet(arguments.quiet);
    arguments.pool.expected_jobs = 1;
    if (status == EXIT_DONE)
        status = pool_open(&arguments.pool, &pool);
    if (status == EXIT_DONE) {
        json_t *catalogue = pool_report(pool, CORELANE_REPORT_OPERATIONS);
        status = catalogue ? run_named(pool, catalogue, argc, argv) : EXIT_FAILED;
        json_decref(catalogue);
    }
    pool_close(pool);
    arguments_free(&arguments);
    return status;
}

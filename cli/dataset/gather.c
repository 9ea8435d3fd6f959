#include "gather.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "folder.h"
#include "manifest.h"
#include "output.h"
#include "path.h"
#include "text.h"

enum { MAX_UNPAIRED_SHOWN = 10 };

struct gather {
    const struct arguments *arguments;
    const char *skip, *pipeline_text;
    const char *current;
    struct dataset *dataset;
    bool has_manifest;
    corelane_error err;
};

static void cover(struct gather *gather, const char *path, bool is_folder) {
    char *normal = path_normal(gather->current, path);
    char *folder = is_folder ? text_copy(normal) : path_folder(normal);
    dataset_cover(gather->dataset, folder);
    free(folder);
    free(normal);
}

/* ---- Manifests ---- */

static char *read_file(const char *path, size_t *bytes) {
    FILE *file = fopen(path, "rbe");
    struct stat status;
    char *text = NULL;
    if (file && fstat(fileno(file), &status) == 0) {
        *bytes = (size_t)status.st_size;
        errno = EFBIG;
        if (*bytes <= MANIFEST_MAX_BYTES) {
            text = allocate(*bytes, 1);
            *bytes = fread(text, 1, *bytes, file);
        }
    }
    if (file && ferror(file)) {
        free(text);
        text = NULL;
    }
    if (file)
        fclose(file);
    return text;
}

/* A manifest written on Windows separates folders by backslashes. */
static void turn_backslashes(char *path, size_t folder_length) {
    if (strchr(path, '\\') && access(path, F_OK) != 0)
        for (char *letter = path + strnlen(path, folder_length); *letter; letter++)
            *letter = *letter == '\\' ? '/' : *letter;
}

static bool add_manifest(struct gather *gather, const char *path) {
    size_t bytes, first = gather->dataset->input_count;
    char *text = read_file(path, &bytes);
    if (!text)
        return refuse(&gather->err, "cannot read %s: %s", path, strerror(errno));
    char *folder = path_folder(path);
    struct manifest manifest = {path, folder, arguments_value(gather->arguments, "section"),
                                gather->dataset};
    bool is_valid = manifest_parse(&manifest, text, bytes, &gather->err);
    for (size_t i = first; is_valid && i < gather->dataset->input_count; i++) {
        turn_backslashes(gather->dataset->inputs[i].path, strlen(folder));
        cover(gather, gather->dataset->inputs[i].path, false);
    }
    gather->has_manifest = true;
    free(folder);
    free(text);
    return is_valid;
}

/* A manifest's keys were put in lower case. Each now takes the spelling that the pipeline has for
 * it, and a lone key that means nothing to the pipeline becomes "image", like a lone file. */
static void respell_keys(struct dataset *dataset, const char *pipeline_text) {
    for (size_t i = 0; i < dataset->key_count; i++) {
        char *name = dataset->keys[i].name, *quoted = text_format("\"%s\"", name);
        const char *found = strstr(pipeline_text, quoted);
        found = found ? found : strcasestr(pipeline_text, quoted);
        if (found)
            memcpy(name, found + 1, strlen(name));
        else if (dataset->key_count == 1 && !dataset_sounds_like_label(name))
            memcpy(name, "image", sizeof "image");
        free(quoted);
    }
}

/* ---- Files and folders ---- */

static bool add_lone_file(struct gather *gather, char *path) {
    struct slot slot = {0};
    bool is_valid = dataset_slot(gather->dataset, "image", &slot, &gather->err);
    dataset_add(gather->dataset, slot, path);
    return is_valid && dataset_end_sample(gather->dataset, &gather->err);
}

static bool add_operand(struct gather *gather, const char *path) {
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode)) {
        struct listing listing;
        bool is_valid = listing_read(path, gather->skip, &listing, &gather->err);
        for (size_t i = 0; is_valid && i < listing.count; i++)
            is_valid = add_lone_file(gather, path_join(path, listing.names[i]));
        cover(gather, path, true);
        listing_free(&listing);
        return is_valid;
    }
    if (!exists && !manifest_is_file(path))
        return refuse(&gather->err, "cannot read %s: %s", path, strerror(errno));
    if (path_kind(path) == FILE_MANIFEST)
        return add_manifest(gather, path);
    cover(gather, path, false);
    return add_lone_file(gather, text_copy(path));
}

/* Labels that come in as images would be blended and windowed without a word. */
static void warn_of_unmarked_labels(const struct dataset *dataset) {
    for (size_t i = 0; i < dataset->input_count; i++) {
        const char *path = dataset->inputs[i].path, *tail = path + strlen(path);
        for (int slashes = 0; tail > path && (slashes += tail[-1] == '/') < 2;)
            tail--;
        if (dataset_sounds_like_label(tail)) {
            print_warning("%s is treated as an image; if it holds categories, add --label, or pair "
                          "it with --input image=DIR --input label=DIR",
                          path);
            return;
        }
    }
}

/* ---- Paired folders ---- */

struct source {
    const char *path;
    struct slot slot;
    struct listing listing; /* empty for a file */
    size_t next;
};

static bool open_source(struct gather *gather, const char *value, struct source *source) {
    const char *equals = strchr(value, '=');
    if (!equals)
        return refuse(&gather->err, "--input takes KEY=PATH, such as image=imagesTr, not '%s'",
                      value);
    char *key = text_format("%.*s", (int)(equals - value), value);
    bool is_valid = dataset_slot(gather->dataset, key, &source->slot, &gather->err);
    free(key);
    source->path = equals + 1;
    struct stat status;
    if (is_valid && stat(source->path, &status) != 0)
        return refuse(&gather->err, "cannot read %s: %s", source->path, strerror(errno));
    return is_valid && (!S_ISDIR(status.st_mode) ||
                        listing_read(source->path, gather->skip, &source->listing, &gather->err));
}

static const char *next_name(const struct source *source) {
    return source->next < source->listing.count ? source->listing.names[source->next] : NULL;
}

static bool has_next(const struct source *source, const char *name) {
    return next_name(source) && listing_compare(next_name(source), name) == 0;
}

/* The listings are sorted, so one walk through all of them finds the pairs. */
static bool pair_sources(struct gather *gather, struct source *sources, size_t count) {
    for (size_t unpaired = 0;;) {
        const struct source *least = NULL, *lacking = NULL;
        for (const struct source *source = sources; source < sources + count; source++)
            if (next_name(source) &&
                (!least || listing_compare(next_name(source), next_name(least)) < 0))
                least = source;
        if (!least)
            return !unpaired || refuse(&gather->err,
                                       "%zu unpaired file%s; folders pair by name, and a manifest "
                                       "can pair any files",
                                       unpaired, plural(unpaired));
        const char *name = next_name(least);
        for (const struct source *source = sources; source < sources + count; source++)
            if (source->listing.count && !has_next(source, name))
                lacking = source;
        if (lacking && unpaired++ < MAX_UNPAIRED_SHOWN)
            print_error("%s in %s has no partner in %s", name, least->path, lacking->path);
        for (struct source *source = sources; source < sources + count; source++) {
            if (!lacking)
                dataset_add(gather->dataset, source->slot,
                            source->listing.count ? path_join(source->path, next_name(source))
                                                  : text_copy(source->path));
            source->next += has_next(source, name);
        }
        if (!lacking && !dataset_end_sample(gather->dataset, &gather->err))
            return false;
    }
}

static bool add_keyed_inputs(struct gather *gather) {
    const struct arguments *arguments = gather->arguments;
    struct source *sources = allocate(arguments->given_count, sizeof *sources);
    size_t count = 0;
    bool is_valid = true, has_folder = false;
    for (size_t i = 0; is_valid && i < arguments->given_count; i++) {
        if (strcmp(arguments->given[i].flag->name, "input") != 0)
            continue;
        is_valid = open_source(gather, arguments->given[i].value, &sources[count]);
        has_folder |= sources[count++].listing.count > 0;
    }
    for (const struct source *source = sources; is_valid && source < sources + count; source++) {
        if (!has_folder)
            dataset_add(gather->dataset, source->slot, text_copy(source->path));
        if (!has_folder || source->listing.count)
            cover(gather, source->path, has_folder);
        else if (source->slot.channel < 0)
            gather->dataset->keys[source->slot.key].is_shared = true;
        else
            is_valid =
                refuse(&gather->err, "%s is a file, so it cannot stack with folders", source->path);
    }
    if (is_valid)
        is_valid = has_folder ? pair_sources(gather, sources, count)
                              : dataset_end_sample(gather->dataset, &gather->err);
    while (count > 0)
        listing_free(&sources[--count].listing);
    free(sources);
    return is_valid;
}

/* ---- The whole ---- */

static bool add_inputs(struct gather *gather, size_t operand_count) {
    const struct arguments *arguments = gather->arguments;
    if (operand_count == 1 && !add_keyed_inputs(gather))
        return false;
    for (size_t i = 1; i < operand_count; i++)
        if (!add_operand(gather, arguments->operands[i]))
            return false;
    if (arguments_has(arguments, "section") && !gather->has_manifest)
        return refuse(&gather->err, "--section needs a JSON manifest");
    if (gather->has_manifest)
        respell_keys(gather->dataset, gather->pipeline_text);
    else if (operand_count > 1 && !arguments->label)
        warn_of_unmarked_labels(gather->dataset);
    if (arguments->label && (operand_count == 1 || gather->dataset->key_count > 1))
        return refuse(
            &gather->err,
            "--label is for inputs without keys; name the keys under `labels:` in the pipeline");
    gather->dataset->keys[0].is_label = arguments->label;
    return true;
}

int work_gather(const struct arguments *arguments, size_t operand_count, const char *skip,
                corelane_pool *pool, struct work *work) {
    const struct command *command = arguments->command;
    bool has_keyed = arguments_has(arguments, "input");
    if (operand_count == 0 || (operand_count == 1 && !has_keyed))
        return usage_error(command, "%s needs a pipeline file and inputs", command->name);
    if (operand_count > 1 && has_keyed)
        return usage_error(command,
                           "give the inputs either with --input or without it, not both ways");
    if (manifest_is_file(arguments->operands[0]))
        return usage_error(command, "the pipeline file comes first, but %s is an image",
                           arguments->operands[0]);

    work->current = path_current();
    struct gather gather = {arguments, skip, .current = work->current, .dataset = &work->dataset};
    bool is_valid =
        corelane_pipeline_load(arguments->operands[0], &work->pipeline, &gather.err) ==
            CORELANE_OK &&
        corelane_pipeline_check(work->pipeline, pool, &gather.err) == CORELANE_OK &&
        corelane_pipeline_text(work->pipeline, &work->pipeline_text, &gather.err) == CORELANE_OK;
    gather.pipeline_text = work->pipeline_text;
    is_valid = is_valid && add_inputs(&gather, operand_count);
    if (!is_valid)
        print_error("%s", gather.err.message);
    return is_valid ? EXIT_DONE : EXIT_USAGE;
}

void work_free(struct work *work) {
    corelane_pipeline_release(work->pipeline);
    corelane_free(work->pipeline_text);
    dataset_free(&work->dataset);
    free(work->current);
}

corelane_status work_submit(const struct work *work, const corelane_pipeline *pipeline,
                            size_t sample, corelane_pool *pool, corelane_job_options *options,
                            corelane_job **job, corelane_error *err) {
    const struct dataset *dataset = &work->dataset;
    const struct input *input = dataset->inputs + dataset->samples[sample].first;
    const struct input *end = input + dataset->samples[sample].count;
    corelane_named keys[DATASET_MAX_KEYS];
    size_t key_count = 0;
    corelane_status status = CORELANE_OK;
    for (; status == CORELANE_OK && input < end; key_count++) {
        const char *paths[DATASET_MAX_SAMPLE_FILES];
        size_t path_count = 0;
        int32_t key = input->slot.key;
        for (; input < end && input->slot.key == key; input++)
            paths[path_count++] = input->path;
        keys[key_count].key = dataset->keys[key].name;
        status = corelane_tensor_file(paths, path_count, NULL, 0, &keys[key_count].tensor, err);
        if (status == CORELANE_OK && dataset->keys[key].is_label)
            corelane_tensor_set_label(keys[key_count].tensor, true);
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

void work_respell(const struct work *work, size_t sample, char *message) {
    struct sample files = work->dataset.samples[sample];
    for (size_t i = files.first; i < files.first + files.count; i++)
        path_respell(message, work->dataset.inputs[i].path);
}

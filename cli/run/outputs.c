#include "outputs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "dataset/folder.h"
#include "dataset/series.h"
#include "output.h"
#include "path.h"
#include "pool.h"
#include "text.h"

/* "study/#3" becomes "study/series_3". It takes `relative`. */
static char *name_series(char *relative) {
    const char *mark = strrchr(relative, '/') ? strrchr(relative, '/') + 1 : relative;
    char *name = text_format("%.*sseries_%s", (int)(mark - relative), relative, mark + 1);
    free(relative);
    return name;
}

/* An input's name below the common folder, with the suffix of its output. A key that a step makes
 * has its own name added. --format is for images and labels. */
static char *output_name(const struct batch *batch, const char *input,
                         const struct result_key *key) {
    const struct result_key *made = key >= batch->keys + batch->work.dataset.key_count ? key : NULL;
    char *relative = dataset_relative(&batch->work.dataset, batch->work.current, input);
    if (series_is_path(input))
        relative = name_series(relative);
    const char *old = path_suffix(relative), *suffix = key->role == KEY_GRID ? batch->suffix : NULL;
    if (!suffix && made && !made->is_spatial && strncasecmp(old, ".npy", 4) != 0)
        suffix = ".npy";
    if (!suffix && suffix_find(input)->is_written)
        suffix = old;
    else if (!suffix && path_is_picture(input))
        suffix = ".png";
    else if (!suffix)
        suffix = suffix_find(input)->partners && !strcasestr(old, ".gz") ? ".nii" : ".nii.gz";
    char *name = text_format("%.*s", (int)(old - relative), relative);
    const char *stem = strrchr(relative, '/') ? strrchr(relative, '/') + 1 : relative;
    if (batch->has_own_folders)
        text_append(&name, "/%.*s", (int)(old - stem), stem);
    if (made)
        text_append(&name, "_%s", made->name);
    if (batch->postfix && *batch->postfix)
        text_append(&name, "_%s", batch->postfix);
    text_append(&name, "%s", suffix);
    free(relative);
    return name;
}

static void add_output(const struct batch *batch, struct sample_outputs *outputs,
                       const struct result_key *key, const char *input, int patch_count) {
    char *name = output_name(batch, input, key);
    char *path = path_join(batch->folder, name);
    size_t folder_length = strlen(path) - strlen(name);
    for (int patch = patch_count ? 0 : -1; patch < patch_count; patch++) {
        char *file = path_of_patch(path, patch);
        outputs->files = grow(outputs->files, outputs->count, sizeof *outputs->files);
        outputs->files[outputs->count++] =
            (struct sample_output){key->name, patch, file, file + folder_length, input};
    }
    free(path);
    free(name);
}

struct sample_outputs outputs_for_patches(const struct batch *batch, size_t sample,
                                          int patch_count) {
    const struct dataset *dataset = &batch->work.dataset;
    const struct sample_input *inputs = dataset->inputs + dataset->samples[sample].first;
    const char *lead = dataset_lead(dataset, sample)->path;
    struct sample_outputs outputs = {0};
    for (size_t i = 0; i < dataset->samples[sample].count; i++) {
        const struct result_key *key = &batch->keys[inputs[i].slot.key];
        if (key->is_written && (i == 0 || inputs[i - 1].slot.key != inputs[i].slot.key))
            add_output(batch, &outputs, key,
                       dataset->keys[inputs[i].slot.key].is_prediction ? lead : inputs[i].path,
                       patch_count);
    }
    for (size_t i = dataset->key_count; i < batch->key_count; i++) {
        const struct result_key *key = &batch->keys[i];
        if (key->is_written)
            add_output(batch, &outputs, key, lead, patch_count);
    }
    for (size_t i = 0; i < outputs.count; i++)
        outputs.files[i].lead = lead;
    return outputs;
}

struct sample_outputs outputs_list(const struct batch *batch, size_t sample) {
    return outputs_for_patches(batch, sample, batch->items[sample].patch_count);
}

void outputs_free(struct sample_outputs *outputs) {
    for (size_t i = 0; i < outputs->count; i++)
        free(outputs->files[i].path);
    free(outputs->files);
}

/* ---- Clashes ---- */

/* Sorted hashes find candidates without keeping every name; the names then decide. */
struct output_mark {
    uint64_t hash;
    uint32_t owner, file;
};

struct marks {
    struct output_mark *items;
    size_t count;
};

static void marks_add(struct marks *marks, uint64_t hash, size_t owner, size_t file) {
    marks->items = grow(marks->items, marks->count, sizeof *marks->items);
    marks->items[marks->count++] = (struct output_mark){hash, (uint32_t)owner, (uint32_t)file};
}

static int compare_marks(const void *one, const void *other) {
    uint64_t first = ((const struct output_mark *)one)->hash,
             second = ((const struct output_mark *)other)->hash;
    return (first > second) - (first < second);
}

static void marks_sort(struct marks *marks) {
    if (marks->count)
        qsort(marks->items, marks->count, sizeof *marks->items, compare_marks);
}

static bool hash_identity(const char *path, uint64_t *hash) {
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    *hash = XXH3_64bits_withSeed(&status.st_ino, sizeof status.st_ino, status.st_dev);
    return true;
}

/* An output that is a folder would take with it the stores inside. */
static void mark_input(struct marks *marks, const struct dataset *dataset, size_t input) {
    uint64_t hash = 0;
    hash_identity(dataset->inputs[input].path, &hash);
    marks_add(marks, hash, input, 0);
    char *path = suffix_find(dataset->inputs[input].path)->is_self_contained
                     ? NULL
                     : realpath(dataset->inputs[input].path, NULL);
    for (char *slash; path && (slash = strrchr(path, '/')) > path;) {
        *slash = '\0';
        if (path_kind(path) == FILE_TENSOR && hash_identity(path, &hash))
            marks_add(marks, hash, input, 0);
    }
    free(path);
}

static bool overwrites_input(const struct dataset *dataset, struct marks *inputs,
                             const char *path) {
    struct output_mark wanted;
    if (!hash_identity(path, &wanted.hash))
        return false;
    /* A first run has no outputs yet, and so need not look at its inputs. */
    for (size_t i = inputs->items ? dataset->input_count : 0; i < dataset->input_count; i++) {
        mark_input(inputs, dataset, i);
        if (i + 1 == dataset->input_count)
            marks_sort(inputs);
    }
    const struct output_mark *found =
        inputs->items ? bsearch(&wanted, inputs->items, inputs->count, sizeof wanted, compare_marks)
                      : NULL;
    if (!found || !path_is_within(dataset->inputs[found->owner].path, path))
        return false;
    print_error("an output would overwrite the input %s; choose another folder with -o",
                dataset->inputs[found->owner].path);
    return true;
}

static bool collide(const struct batch *batch, struct output_mark one, struct output_mark other) {
    const struct dataset *dataset = &batch->work.dataset;
    struct sample_outputs first = outputs_list(batch, one.owner),
                          second = outputs_list(batch, other.owner);
    if (one.file >= first.count || other.file >= second.count)
        abort(); /* the marks were made from these same lists */
    const struct sample_output *a = &first.files[one.file], *b = &second.files[other.file];
    bool is_same = strcmp(a->name, b->name) == 0;
    if (is_same && one.owner != other.owner && a->key == b->key && !strcmp(a->lead, b->lead))
        print_error("two outputs would both be written to %s, since %s is among the inputs twice; "
                    "name it once, by itself or by its folder",
                    a->path, a->lead);
    else if (is_same)
        print_error("two outputs would both be written to %s: the %s of %s and the %s of %s",
                    a->path, a->key, dataset_lead(dataset, one.owner)->path, b->key,
                    dataset_lead(dataset, other.owner)->path);
    outputs_free(&first);
    outputs_free(&second);
    return is_same;
}

/* The path with its links followed, or else the nearest folder above it that exists. */
static char *find_existing(const char *current, const char *path) {
    char *normal = path_normal(current, path), *real = realpath(path, NULL);
    for (char *slash; !real && normal[1]; real = realpath(normal, NULL)) {
        slash = strrchr(normal, '/');
        slash[slash == normal] = '\0';
    }
    free(normal);
    return real;
}

/* Every file below a store is part of it, so an output there would change the input. */
static bool writes_into_store(const struct batch *batch) {
    const struct dataset *dataset = &batch->work.dataset;
    char *folder = find_existing(batch->work.current, batch->folder);
    const char *store = NULL;
    for (char *slash; !store && folder && (slash = strrchr(folder, '/')); *slash = '\0')
        for (size_t i = folder_is_store(folder) ? dataset->input_count : 0; !store && i-- > 0;)
            store = path_is_same(folder, dataset->inputs[i].path) ? dataset->inputs[i].path : NULL;
    free(folder);
    if (store)
        print_error("the outputs would lie inside the input %s; choose another folder with -o",
                    store);
    return store != NULL;
}

int outputs_check(const struct batch *batch) {
    const struct dataset *dataset = &batch->work.dataset;
    struct marks names = {0}, inputs = {0};
    bool is_clear = !writes_into_store(batch);
    for (size_t sample = 0; is_clear && sample < dataset->sample_count && !is_interrupted();
         sample++) {
        struct sample_outputs outputs = outputs_list(batch, sample);
        for (size_t i = 0; is_clear && i < outputs.count; i++) {
            const struct sample_output *file = &outputs.files[i];
            marks_add(&names, XXH3_64bits(file->name, strlen(file->name)), sample, i);
            is_clear = !overwrites_input(dataset, &inputs, file->path);
        }
        outputs_free(&outputs);
    }
    marks_sort(&names);
    for (size_t i = 1; is_clear && i < names.count; i++)
        is_clear = names.items[i - 1].hash != names.items[i].hash ||
                   !collide(batch, names.items[i - 1], names.items[i]);
    free(names.items);
    free(inputs.items);
    return is_interrupted() ? EXIT_INTERRUPTED : is_clear ? EXIT_DONE : EXIT_USAGE;
}

#include "discover.h"

#include <stdlib.h>
#include <string.h>

#include "nearest.h"
#include "output.h"
#include "path.h"
#include "pictures.h"
#include "pool.h"
#include "text.h"

static struct result_key *add_key(struct batch *batch, const char *name, bool is_written) {
    batch->keys = grow(batch->keys, batch->key_count, sizeof *batch->keys);
    batch->keys[batch->key_count] =
        (struct result_key){text_copy(name), is_written, sections_role(batch->work.sections, name)};
    return &batch->keys[batch->key_count++];
}

static void learn_keys(struct batch *batch, corelane_job *job) {
    for (size_t i = 0; i < corelane_job_output_count(job); i++) {
        const char *name;
        int patch;
        corelane_tensor *tensor;
        if (corelane_job_output_at(job, i, &name, &patch, &tensor, NULL) != CORELANE_OK)
            continue;
        struct result_key *key = batch_find_key(batch, name);
        key = key ? key : add_key(batch, name, true);
        const corelane_view *view = corelane_tensor_view(tensor);
        key->dtype = view->dtype;
        key->is_image = !view->is_label;
        key->is_spatial = view->has_affine ? view->ndim >= 2 && view->ndim <= 4
                                           : view->ndim == 3 && view->dtype == CORELANE_UINT8;
        batch->patch_count = patch >= batch->patch_count ? patch + 1 : batch->patch_count;
        corelane_tensor_release(tensor);
    }
}

static bool probe(struct batch *batch, corelane_pool *pool, size_t sample, corelane_error *err) {
    corelane_job *job = NULL;
    bool is_planned = work_plan(&batch->work, batch->work.pipeline, sample, pool, &job, err);
    if (is_planned)
        learn_keys(batch, job);
    else
        work_respell(&batch->work, sample, err->message);
    corelane_job_release(job);
    return is_planned;
}

/* The part of a message that speaks of the pipeline alone. NULL if a file is at fault. */
static const char *pipeline_fault(const struct dataset *dataset, size_t sample,
                                  const corelane_error *err) {
    const struct sample_input *inputs = dataset->inputs + dataset->samples[sample].first;
    const char *cause = err->message;
    for (size_t i = 0; i < dataset->samples[sample].count; i++) {
        size_t length = strlen(inputs[i].path);
        if (strncmp(err->message, inputs[i].path, length) == 0 && err->message[length] == ':')
            cause = err->message + length + strspn(err->message + length, ": ");
    }
    for (size_t i = 0; i < dataset->samples[sample].count; i++)
        if (strstr(cause, inputs[i].path))
            return NULL;
    return err->status == CORELANE_INVALID ? cause : NULL;
}

/* Finds the first sample that can be planned, or else the number of samples. One that cannot fails
 * in its turn, unless all of them meet one fault of the pipeline, such as a misspelt key. */
static int find_plan(struct batch *batch, corelane_pool *pool, size_t *sample) {
    const struct dataset *dataset = &batch->work.dataset;
    char *common = NULL;
    bool is_common = true;
    corelane_error err;
    for (*sample = 0; *sample < dataset->sample_count && !is_interrupted(); ++*sample) {
        if (probe(batch, pool, *sample, &err)) {
            is_common = false;
            break;
        }
        const char *fault = pipeline_fault(dataset, *sample, &err);
        common = fault && !common ? text_copy(fault) : common;
        is_common &= fault && strcmp(fault, common) == 0;
    }
    int status = is_interrupted() ? EXIT_INTERRUPTED : is_common ? EXIT_USAGE : EXIT_DONE;
    if (status == EXIT_USAGE)
        print_error("%s does not suit %s%s: %s", batch->arguments->operands[0],
                    dataset_lead(dataset, 0)->path,
                    dataset->sample_count > 1 ? " or any other sample" : "", common);
    free(common);
    return status;
}

static bool has_input(const struct dataset *dataset, size_t sample, size_t key) {
    const struct sample_input *inputs = dataset->inputs + dataset->samples[sample].first;
    for (size_t i = 0; i < dataset->samples[sample].count; i++)
        if ((size_t)inputs[i].slot.key == key)
            return true;
    return false;
}

/* Whether the first sample that has this input, and can be planned, ends without it. */
static bool is_dropped(const struct batch *batch, corelane_pool *pool, size_t key) {
    const struct dataset *dataset = &batch->work.dataset;
    bool is_planned = false, is_found = false;
    for (size_t at = 0; !is_planned && at < dataset->sample_count && !is_interrupted(); at++) {
        corelane_job *job = NULL;
        corelane_error err;
        is_planned = has_input(dataset, at, key) &&
                     work_plan(&batch->work, batch->work.pipeline, at, pool, &job, &err);
        for (size_t i = 0; is_planned && i < corelane_job_output_count(job); i++) {
            const char *name = "";
            corelane_job_output_at(job, i, &name, NULL, NULL, NULL);
            is_found |= strcmp(name, batch->keys[key].name) == 0;
        }
        corelane_job_release(job);
    }
    return is_planned && !is_found;
}

static int choose_keys(struct batch *batch, const char *list) {
    for (size_t i = 0; i < batch->key_count; i++)
        batch->keys[i].is_written = false;
    char *copy = text_copy(list), *rest = copy;
    int status = EXIT_DONE;
    for (const char *name; status == EXIT_DONE && (name = strsep(&rest, ","));) {
        struct result_key *key = batch_find_key(batch, name);
        int input = dataset_find_key(&batch->work.dataset, name);
        if (!key)
            status = usage_error(batch->arguments->command,
                                 "--keys names '%s', which is not an input's key and which the "
                                 "pipeline does not make",
                                 name);
        else if (input >= 0 && batch->work.dataset.keys[input].is_shared)
            status = usage_error(batch->arguments->command,
                                 "--keys names '%s', which is one file for all samples", name);
        else
            key->is_written = true;
    }
    free(copy);
    return status;
}

/* A job computes every key that it lists, and a shared file has no output. So a last step drops it,
 * unless points or boxes follow it or the pipeline is full. That only saves work. The pipeline's
 * text stays as the user wrote it, and with it the records for resuming. */
static void drop_shared_keys(struct batch *batch) {
    const struct dataset *dataset = &batch->work.dataset;
    for (size_t i = 0; i < dataset->key_count; i++) {
        corelane_param key = corelane_text("keys", dataset->keys[i].name);
        corelane_error ignored;
        if (dataset->keys[i].is_shared && batch->keys[i].dtype &&
            !sections_has_follower(batch->work.sections, dataset->keys[i].name))
            corelane_pipeline_append(batch->work.pipeline, DROPPING_STEP, &key, 1, &ignored);
    }
}

static bool is_misspelt_in(const struct batch *batch, const json_t *labels, const char *key) {
    struct nearest nearest = {.word = key};
    for (size_t i = 0; i < json_array_size(labels); i++) {
        const char *label = json_string_value(json_array_get(labels, i));
        if (!batch_find_key(batch, label))
            nearest_offer(&nearest, label);
    }
    return nearest.best != NULL;
}

static void warn_of_blended_labels(const struct batch *batch) {
    const json_t *labels = json_object_get(batch->work.sections, "labels");
    for (size_t i = 0; i < batch->work.dataset.key_count; i++) {
        const char *name = batch->keys[i].name;
        if (batch->keys[i].is_image && batch->keys[i].role == KEY_GRID &&
            (dataset_sounds_like_label(name) || is_misspelt_in(batch, labels, name)))
            print_warning("the key '%s' is treated as an image; if it holds categories, list it "
                          "under `labels:` in the pipeline",
                          name);
    }
}

static bool has_input_among_outputs(const struct batch *batch) {
    const struct dataset *dataset = &batch->work.dataset;
    char *folder = path_normal(batch->work.current, batch->folder);
    char *root = realpath(dataset->root, NULL), *real = realpath(folder, NULL);
    bool is_inside = root && real && path_below(real, root);
    for (size_t i = 0; real && !is_inside && i < dataset->input_count; i++) {
        char *input = path_normal(batch->work.current, dataset->inputs[i].path);
        is_inside = path_below(folder, input) != NULL;
        free(input);
    }
    free(real);
    free(root);
    free(folder);
    return is_inside;
}

/* A step may cut more patches from one sample than from another. Each job tells its own number, but
 * where a patch could take the name of an input, we must know before any work. */
static void count_patches(struct batch *batch, corelane_pool *pool) {
    size_t count = batch->work.dataset.sample_count;
    bool must_know = batch->patch_count > 0 && has_input_among_outputs(batch);
    for (size_t sample = 0; sample < count && !is_interrupted(); sample++) {
        corelane_job *job = NULL;
        corelane_error ignored;
        batch->items[sample].patch_count = batch->patch_count;
        if (must_know &&
            work_plan(&batch->work, batch->work.pipeline, sample, pool, &job, &ignored))
            batch_count_patches(batch, sample, job);
        corelane_job_release(job);
    }
}

int batch_discover(struct batch *batch, corelane_pool *pool) {
    const struct dataset *dataset = &batch->work.dataset;
    const char *only = dataset->prediction_key;
    for (const struct dataset_key *key = dataset->keys; key < dataset->keys + dataset->key_count;
         key++)
        add_key(batch, key->name, only ? strcmp(key->name, only) == 0 : !key->is_shared);
    batch->items = allocate(dataset->sample_count, sizeof *batch->items);
    batch->counts[OUTCOME_PENDING] = dataset->sample_count;
    size_t sample;
    int status = find_plan(batch, pool, &sample);
    if (status != EXIT_DONE || sample == dataset->sample_count)
        return status;
    for (size_t key = 0; key < dataset->key_count; key++)
        if (batch->keys[key].is_written && !batch->keys[key].dtype)
            batch->keys[key].is_written = !is_dropped(batch, pool, key);
    count_patches(batch, pool);
    warn_of_blended_labels(batch);
    const char *list = arguments_value(batch->arguments, "keys") ?: only;
    batch->wants_every_key = !list;
    if (list)
        status = choose_keys(batch, list);
    else
        drop_shared_keys(batch);
    return status == EXIT_DONE ? pictures_check(batch, pool, sample) : status;
}

#include "dataset.h"

#include <stdlib.h>
#include <string.h>

#include "path.h"
#include "text.h"

bool dataset_sounds_like_label(const char *name) {
    return strcasestr(name, "label") || strcasestr(name, "seg") || strcasestr(name, "mask");
}

int dataset_find_key(const struct dataset *dataset, const char *name) {
    for (size_t key = 0; key < dataset->key_count; key++)
        if (strcmp(dataset->keys[key].name, name) == 0)
            return (int)key;
    return -1;
}

static bool is_prediction(const struct dataset *dataset, const char *key) {
    const char *prefix = dataset->prediction_key;
    return prefix && strncmp(key, prefix, strlen(prefix)) == 0;
}

bool dataset_slot(struct dataset *dataset, const char *name, struct key_slot *slot,
                  corelane_error *err) {
    const char *dot = strrchr(name, '.');
    size_t digits = dot ? strspn(dot + 1, "0123456789") : 0;
    bool has_channel = digits > 0 && digits <= 6 && !dot[1 + digits];
    size_t length = has_channel ? (size_t)(dot - name) : strlen(name);
    if (length == 0 || length > DATASET_MAX_KEY_BYTES)
        return refuse(err, "'%s' cannot be a key: a key has 1 to %d bytes", text_excerpt(name).text,
                      DATASET_MAX_KEY_BYTES);
    struct dataset_key key = {0};
    memcpy(key.name, name, length);
    key.is_prediction = is_prediction(dataset, key.name);
    slot->channel = has_channel ? (int32_t)strtol(dot + 1, NULL, 10) : -1;
    slot->key = dataset_find_key(dataset, key.name);
    if (slot->key >= 0)
        return true;
    if (dataset->key_count == DATASET_MAX_KEYS)
        return refuse(err, "there are more than %d keys", DATASET_MAX_KEYS);
    slot->key = (int32_t)dataset->key_count;
    dataset->keys[dataset->key_count++] = key;
    return true;
}

void dataset_add(struct dataset *dataset, struct key_slot slot, char *path) {
    dataset->inputs = grow(dataset->inputs, dataset->input_count, sizeof *dataset->inputs);
    dataset->inputs[dataset->input_count++] = (struct sample_input){path_trim(path), slot};
}

static int compare_inputs(const void *one, const void *other) {
    struct key_slot a = ((const struct sample_input *)one)->slot,
                    b = ((const struct sample_input *)other)->slot;
    return a.key != b.key ? a.key - b.key : a.channel - b.channel;
}

bool dataset_end_sample(struct dataset *dataset, corelane_error *err) {
    const struct dataset_sample *last =
        dataset->sample_count ? &dataset->samples[dataset->sample_count - 1] : NULL;
    size_t first = last ? last->first + last->count : 0, count = dataset->input_count - first;
    if (count == 0)
        return refuse(err, "it names no image file");
    if (count > DATASET_MAX_SAMPLE_FILES)
        return refuse(err, "a sample has at most %d files", DATASET_MAX_SAMPLE_FILES);
    if (dataset->input_count > DATASET_MAX_FILES)
        return refuse(err, "a run has at most %d files", DATASET_MAX_FILES);
    struct sample_input *inputs = dataset->inputs + first;
    qsort(inputs, count, sizeof *inputs, compare_inputs);
    for (size_t i = 1; i < count; i++) {
        struct key_slot before = inputs[i - 1].slot, slot = inputs[i].slot;
        const char *name = dataset->keys[slot.key].name;
        if (before.key == slot.key && (before.channel < 0 || before.channel == slot.channel))
            return refuse(
                err,
                "the key '%s' is given twice; to stack files as channels, use %s.0, %s.1 and so on",
                name, name, name);
    }
    dataset->samples = grow(dataset->samples, dataset->sample_count, sizeof *dataset->samples);
    dataset->samples[dataset->sample_count++] =
        (struct dataset_sample){(uint32_t)first, (uint32_t)count};
    return true;
}

void dataset_cover(struct dataset *dataset, const char *key, const char *current, const char *path,
                   bool is_folder) {
    if (is_prediction(dataset, key))
        return;
    char *normal = path_normal(current, path);
    char *folder = is_folder ? text_copy(normal) : path_folder(normal);
    if (!dataset->root)
        dataset->root = text_copy(folder);
    path_widen(dataset->root, folder);
    free(folder);
    free(normal);
}

/* The inputs may reach the root through other links than the user did, as with --root "$PWD". */
static char *spell_like_input(const char *root, const char *input) {
    char *folder = text_copy(input);
    while (!path_below(root, input) && folder[1]) {
        char *slash = strrchr(folder, '/');
        slash[slash == folder] = '\0';
        if (path_is_same(folder, root))
            return folder;
    }
    free(folder);
    return text_copy(root);
}

static bool names_outputs(const struct dataset_key *key) {
    return !key->is_shared && !key->is_prediction;
}

bool dataset_set_root(struct dataset *dataset, const char *current, const char *folder,
                      corelane_error *err) {
    if (!*folder)
        return refuse(err, "--root is empty; give a folder that holds all inputs");
    char *root = path_normal(current, folder);
    char *first = path_normal(current, dataset_lead(dataset, 0)->path);
    free(dataset->root);
    dataset->root = spell_like_input(root, first);
    free(first);
    free(root);
    bool is_valid = true;
    for (size_t i = 0; is_valid && i < dataset->input_count; i++) {
        const struct sample_input *input = &dataset->inputs[i];
        char *normal = path_normal(current, input->path);
        const char *below = path_below(dataset->root, normal);
        if (names_outputs(&dataset->keys[input->slot.key]) && (!below || strcmp(below, ".") == 0))
            is_valid = refuse(err, "%s is not below --root %s; give a folder that holds all inputs",
                              input->path, folder);
        free(normal);
    }
    return is_valid;
}

const struct sample_input *dataset_lead(const struct dataset *dataset, size_t sample) {
    const struct sample_input *inputs = dataset->inputs + dataset->samples[sample].first,
                              *lead = NULL;
    for (size_t i = 0; i < dataset->samples[sample].count; i++) {
        const struct dataset_key *key = &dataset->keys[inputs[i].slot.key];
        if (!key->is_shared && strcmp(key->name, "image") == 0)
            return &inputs[i];
        if (names_outputs(key) && !lead)
            lead = &inputs[i];
    }
    return lead ? lead : inputs;
}

char *dataset_relative(const struct dataset *dataset, const char *current, const char *path) {
    char *normal = path_normal(current, path);
    const char *below = normal + strnlen(normal, strlen(dataset->root));
    below += *below == '/';
    return memmove(normal, below, strlen(below) + 1);
}

void dataset_free(struct dataset *dataset) {
    for (size_t i = 0; i < dataset->input_count; i++) {
        free(dataset->inputs[i].path);
        free(dataset->inputs[i].others);
    }
    for (size_t i = 0; i < dataset->sample_count; i++)
        free(dataset->samples[i].plain);
    free(dataset->inputs);
    free(dataset->samples);
    free(dataset->root);
}

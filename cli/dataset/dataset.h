/* The samples of a run: for each, the files of each key. It holds names only and reads no image. */
#pragma once

#include <corelane.h>

#define DATASET_MAX_KEYS 64
#define DATASET_MAX_KEY_BYTES 63
#define DATASET_MAX_SAMPLE_FILES 1024
#define DATASET_MAX_FILES 100000000

#define DATASET_NAMELESS "%s has no name for its output to take; save it to a file first"

struct dataset_key {
    char name[DATASET_MAX_KEY_BYTES + 1];
    bool is_label;      /* by --label; a pipeline's own `labels` count too */
    bool is_shared;     /* one file that serves every sample, and is not written */
    bool is_prediction; /* its output is named after the lead, so it may lie outside the root */
};

/* Where a file goes in a sample. "image.1" is channel 1 of the key "image". */
struct key_slot {
    int32_t key;
    int32_t channel; /* -1 for a key with one file */
};

struct sample_input {
    char *path;
    struct key_slot slot;
    char *others; /* NULL, or the files that it names, up to an empty string; see parts.h */
};

/* A run of inputs, in order of key and channel. */
struct dataset_sample {
    uint32_t first, count;
    char
        *plain; /* what a manifest has under the pipeline's plain keys, as a JSON object; or NULL */
};

struct dataset {
    /* NULL, or set before the first file is added. Every key that starts so is a prediction. */
    const char *prediction_key;
    struct dataset_key keys[DATASET_MAX_KEYS];
    size_t key_count;
    struct sample_input *inputs;
    size_t input_count;
    struct dataset_sample *samples;
    size_t sample_count;
    char *root; /* by default the inputs' common folder; absolute, and NULL until one is covered */
};

/* Building one: find each file's slot, add the files of a sample, and end it. */
bool dataset_slot(struct dataset *dataset, const char *name, struct key_slot *slot,
                  corelane_error *err);
void dataset_add(struct dataset *dataset, struct key_slot slot, char *path); /* takes `path` */
bool dataset_end_sample(struct dataset *dataset, corelane_error *err);

/* Widens the root to hold a file or folder of the key with this name. `current` is the working
 * folder. */
void dataset_cover(struct dataset *dataset, const char *key, const char *current, const char *path,
                   bool is_folder);

/* Makes `folder` the root, unless an input that has an output lies outside it. */
bool dataset_set_root(struct dataset *dataset, const char *current, const char *folder,
                      corelane_error *err);

/* Whether a key's name suggests categories. */
bool dataset_sounds_like_label(const char *name);

/* -1 if there is no such key. */
int dataset_find_key(const struct dataset *dataset, const char *name);

/* The sample's first file that is neither shared nor a prediction, and of the key "image" if it has
 * that. */
const struct sample_input *dataset_lead(const struct dataset *dataset, size_t sample);

/* An input's path below the root, for the caller to free. `current` is the working folder. */
char *dataset_relative(const struct dataset *dataset, const char *current, const char *path);

void dataset_free(struct dataset *dataset);

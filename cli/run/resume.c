#include "resume.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "dataset/parts.h"
#include "origins.h"
#include "output.h"
#include "path.h"
#include "text.h"

struct resume {
    struct batch *batch;
    XXH128_hash_t recipe;
    char *folder; /* for outputs; absolute and normal */
    struct records *records;
    struct origins origins;
    int lock;
};

/* ---- Hashing ---- */

/* Each piece is hashed with all that came before, so two pieces cannot run together. */
static void mix(XXH128_hash_t *hash, const void *bytes, size_t count) {
    XXH128_canonical_t both[2];
    XXH128_canonicalFromHash(&both[0], *hash);
    XXH128_canonicalFromHash(&both[1], XXH3_128bits(bytes, count));
    *hash = XXH3_128bits(both, sizeof both);
}

static void mix_text(XXH128_hash_t *hash, const char *text) {
    mix(hash, text, strlen(text));
}

struct files_seen {
    XXH128_hash_t *hash;
    XXH128_hash_t sum; /* of a folder's files, which come in no fixed order */
    time_t newest;
};

static void see_file(void *context, const char *name, const struct stat *status) {
    struct files_seen *seen = context;
    int64_t facts[] = {status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec};
    if (*name) {
        XXH128_hash_t hash = XXH3_128bits(name, strlen(name));
        mix(&hash, facts, sizeof facts);
        seen->sum.low64 += hash.low64;
        seen->sum.high64 += hash.high64;
    } else {
        mix(seen->hash, facts, sizeof facts);
    }
    time_t changed = status->st_mtim.tv_sec > 0 ? status->st_mtim.tv_sec : 0;
    seen->newest = changed > seen->newest ? changed : seen->newest;
}

/* Returns the time of the last change to any of its files, or -1 if it is missing. */
static time_t mix_parts(XXH128_hash_t *hash, const struct sample_input *input, const char *skip) {
    struct files_seen seen = {hash, .newest = -1};
    parts_visit(input, skip, see_file, &seen);
    if (seen.sum.low64 || seen.sum.high64)
        mix(hash, &seen.sum, sizeof seen.sum);
    return seen.newest;
}

static time_t mix_file(XXH128_hash_t *hash, const char *path) {
    return mix_parts(hash, &(struct sample_input){(char *)path}, NULL);
}

static XXH128_hash_t hash_recipe(const struct batch *batch) {
    const struct arguments *arguments = batch->arguments;
    XXH128_hash_t hash = {0};
    uint64_t settings[] = {arguments->seed, arguments->label};
    mix_text(&hash, batch->work.pipeline_text);
    mix(&hash, settings, sizeof settings);
    /* Which predictions are labels is not in the pipeline's text; see invert.h. */
    const struct dataset *dataset = &batch->work.dataset;
    for (const struct dataset_key *key = dataset->keys; key < dataset->keys + dataset->key_count;
         key++)
        if (key->is_prediction && key->is_label)
            mix_text(&hash, key->name);
    for (size_t i = 0; i < arguments->pool.plugin_count; i++)
        mix_file(&hash, arguments->plugins[i]);
    const char *inherited = getenv("CORELANE_PLUGINS");
    char *list = text_copy(inherited ? inherited : ""), *rest = list;
    for (const char *path; (path = strsep(&rest, ":"));)
        mix_file(&hash, path);
    free(list);
    return hash;
}

static XXH128_hash_t hash_inputs(const struct resume *resume, size_t sample) {
    const struct dataset *dataset = &resume->batch->work.dataset;
    const struct sample_input *inputs = dataset->inputs + dataset->samples[sample].first;
    XXH128_hash_t hash = resume->recipe;
    for (size_t i = 0; i < dataset->samples[sample].count; i++) {
        char *normal = path_normal(resume->batch->work.current, inputs[i].path);
        char *way = path_between(resume->folder, normal);
        mix_text(&hash, dataset->keys[inputs[i].slot.key].name);
        mix_text(&hash, way);
        mix_parts(&hash, &inputs[i], resume->batch->folder);
        free(way);
        free(normal);
    }
    return hash;
}

static void mix_data_files(XXH128_hash_t *hash, const char *output) {
    const json_t *suffixes = suffix_find(output)->data_files;
    for (size_t i = 0; i < json_array_size(suffixes); i++) {
        char *path = text_format("%.*s%s", (int)(path_suffix(output) - output), output,
                                 json_string_value(json_array_get(suffixes, i)));
        mix_file(hash, path);
        free(path);
    }
}

/* Returns when the newest output changed, or -1 if one is missing. */
static time_t hash_outputs(const struct sample_outputs *outputs, XXH128_hash_t *hash) {
    time_t newest = 0;
    *hash = (XXH128_hash_t){0};
    for (size_t i = 0; i < outputs->count; i++) {
        time_t changed = mix_file(hash, outputs->files[i].path);
        if (changed < 0)
            return -1;
        mix_data_files(hash, outputs->files[i].path);
        mix_text(hash, outputs->files[i].name);
        newest = changed > newest ? changed : newest;
    }
    return newest;
}

static XXH128_hash_t make_record(XXH128_hash_t inputs, XXH128_hash_t outputs) {
    mix(&inputs, &outputs, sizeof outputs);
    return inputs;
}

/* ---- Records ---- */

static void record_finished(struct resume *resume, const struct sample_outputs *outputs,
                            XXH128_hash_t record) {
    origins_add(&resume->origins, outputs, true);
    records_add_finished(resume->records, record);
    records_flush(resume->records);
}

size_t resume_refresh(struct resume *resume) {
    records_refresh(resume->records);
    return records_finished_count(resume->records);
}

static bool is_recorded(struct resume *resume, size_t sample, int patch_count) {
    struct sample_outputs outputs = outputs_for_patches(resume->batch, sample, patch_count);
    XXH128_hash_t record;
    int version = 0;
    if (hash_outputs(&outputs, &record) >= 0) {
        record = make_record(hash_inputs(resume, sample), record);
        version = records_finished_version(resume->records, record);
    }
    /* Version 1 names no input, but a match proves which it was. */
    if (version == 1 && !resume->batch->is_dry_run)
        record_finished(resume, &outputs, record);
    if (version > 0)
        resume->batch->items[sample].patch_count = patch_count;
    outputs_free(&outputs);
    return version > 0;
}

/* How many of a sample's patches exist, without a gap. */
static int count_patch_files(const struct batch *batch, size_t sample) {
    struct sample_outputs destinations = outputs_for_patches(batch, sample, 0);
    int count = 0;
    for (bool exists = batch->patch_count > 0 && destinations.count > 0; exists; count += exists) {
        char *path = path_of_patch(destinations.files[0].path, count);
        exists = access(path, F_OK) == 0;
        free(path);
    }
    outputs_free(&destinations);
    return count;
}

bool resume_is_current(struct resume *resume, size_t sample) {
    if (records_finished_count(resume->records) == 0)
        return false;
    int expected = resume->batch->items[sample].patch_count;
    if (is_recorded(resume, sample, expected))
        return true;
    int found = count_patch_files(resume->batch, sample);
    return found > 0 && found != expected && is_recorded(resume, sample, found);
}

int resume_check(struct resume *resume) {
    return origins_check(&resume->origins);
}

/* ---- Claims ---- */

/* False only if another run holds one. Where the file system has no locks, runs may repeat each
 * other's work, and each file is still whole. */
static bool set_locks(const struct resume *resume, const struct sample_outputs *outputs,
                      short type) {
    for (size_t i = 0; i < outputs->count; i++) {
        const char *name = outputs->files[i].name;
        struct flock range = {.l_type = type,
                              .l_whence = SEEK_SET,
                              .l_len = 1,
                              .l_start = (off_t)(XXH3_64bits(name, strlen(name)) >> 2)};
        if (fcntl(resume->lock, F_SETLK, &range) != 0 && (errno == EAGAIN || errno == EACCES))
            return false;
    }
    return true;
}

static bool is_done_elsewhere(struct resume *resume, const struct sample_outputs *outputs,
                              XXH128_hash_t inputs) {
    XXH128_hash_t written;
    if (!origins_is_recent(&resume->origins, hash_outputs(outputs, &written)))
        return false;
    XXH128_hash_t record = make_record(inputs, written);
    if (!records_finished_version(resume->records, record))
        records_refresh(resume->records);
    return records_finished_version(resume->records, record) > 0;
}

enum claim resume_claim(struct resume *resume, size_t sample, struct claim_terms *lease,
                        corelane_error *err) {
    struct sample_outputs outputs = outputs_list(resume->batch, sample);
    enum claim claim = CLAIM_TAKEN;
    *lease =
        (struct claim_terms){hash_inputs(resume, sample), resume->batch->items[sample].patch_count};
    if (!set_locks(resume, &outputs, F_WRLCK))
        claim = CLAIM_BUSY;
    else if (!resume->batch->is_forced && is_done_elsewhere(resume, &outputs, lease->inputs))
        claim = CLAIM_NEEDLESS;
    else if (!origins_allow(&resume->origins, &outputs, err))
        claim = CLAIM_REFUSED;
    if (claim == CLAIM_TAKEN) {
        origins_add(&resume->origins, &outputs, false);
        records_flush(resume->records);
    } else {
        set_locks(resume, &outputs, F_UNLCK);
    }
    outputs_free(&outputs);
    return claim;
}

void resume_release(struct resume *resume, size_t sample, const struct claim_terms *lease,
                    bool is_done) {
    struct sample_outputs outputs = outputs_list(resume->batch, sample);
    XXH128_hash_t written;
    if (is_done && hash_outputs(&outputs, &written) >= 0)
        record_finished(resume, &outputs, make_record(lease->inputs, written));
    if (lease->patch_count != resume->batch->items[sample].patch_count) {
        outputs_free(&outputs);
        outputs = outputs_for_patches(resume->batch, sample, lease->patch_count);
    }
    set_locks(resume, &outputs, F_UNLCK);
    outputs_free(&outputs);
}

int resume_open(struct batch *batch, struct resume **opened) {
    struct resume *resume = *opened = allocate(1, sizeof *resume);
    char *logs = path_join(batch->folder, ".corelane/resume");
    char *lock = path_join(batch->folder, ".corelane/lock");
    *resume = (struct resume){.batch = batch,
                              .recipe = hash_recipe(batch),
                              .folder = path_normal(batch->work.current, batch->folder),
                              .lock = -1};
    resume->records = records_open(logs, resume->recipe.low64);
    resume->origins = (struct origins){batch, resume->records, resume->folder, time(NULL)};
    if (!batch->is_dry_run && path_make_folders(logs))
        resume->lock = open(lock, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    bool is_open = batch->is_dry_run || resume->lock >= 0;
    if (!is_open)
        print_error("cannot write in %s: %s", batch->folder, strerror(errno));
    free(lock);
    free(logs);
    return is_open ? EXIT_DONE : EXIT_FAILED;
}

void resume_close(struct resume *resume) {
    if (!resume)
        return;
    if (resume->lock >= 0)
        close(resume->lock);
    records_close(resume->records);
    free(resume->folder);
    free(resume);
}

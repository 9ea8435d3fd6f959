#include "resume.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "output.h"
#include "outputs.h"
#include "path.h"
#include "text.h"

static const char log_header[] = "corelane-resume 1\n";

enum {
    RECORD_BYTES = 33,
    FIRST_SLOTS = 1024,
    CLOCK_SLACK_S = 5, /* between our clock and the file system's */
};

struct resume {
    const struct batch *batch;
    XXH128_hash_t recipe;
    char *outputs;        /* the output folder, absolute */
    char *folder;         /* of the logs */
    char prefix[18];      /* of the logs for this recipe */
    json_t *offsets;      /* how far each log has been read */
    XXH128_hash_t *slots; /* an open-addressed set; zero is empty */
    size_t slot_count, record_count;
    time_t start_time;
    int lock, log;
    bool cannot_record;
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

/* Returns the time of the file's last change, or -1 if it is missing. */
static time_t mix_file(XXH128_hash_t *hash, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return -1;
    int64_t facts[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    mix(hash, facts, sizeof facts);
    return status.st_mtim.tv_sec > 0 ? status.st_mtim.tv_sec : 0;
}

static XXH128_hash_t hash_recipe(const struct batch *batch) {
    const struct arguments *arguments = batch->arguments;
    XXH128_hash_t hash = {0};
    uint64_t settings[] = {arguments->seed, arguments->label};
    mix_text(&hash, batch->work.pipeline_text);
    mix(&hash, settings, sizeof settings);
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
    const struct input *inputs = dataset->inputs + dataset->samples[sample].first;
    XXH128_hash_t hash = resume->recipe;
    for (size_t i = 0; i < dataset->samples[sample].count; i++) {
        char *normal = path_normal(resume->batch->work.current, inputs[i].path);
        char *way = path_between(resume->outputs, normal), *partner = path_partner(inputs[i].path);
        mix_text(&hash, dataset->keys[inputs[i].slot.key].name);
        mix_text(&hash, way);
        mix_file(&hash, inputs[i].path);
        if (partner)
            mix_file(&hash, partner);
        free(partner);
        free(way);
        free(normal);
    }
    return hash;
}

/* Returns when the newest output changed, or -1 if one is missing. */
static time_t hash_outputs(const struct outputs *outputs, XXH128_hash_t *hash) {
    time_t newest = 0;
    *hash = (XXH128_hash_t){0};
    for (size_t i = 0; i < outputs->count; i++) {
        time_t changed = mix_file(hash, outputs->files[i].path);
        if (changed < 0)
            return -1;
        mix_text(hash, outputs->files[i].name);
        newest = changed > newest ? changed : newest;
    }
    return newest;
}

static XXH128_hash_t make_record(XXH128_hash_t inputs, XXH128_hash_t outputs) {
    mix(&inputs, &outputs, sizeof outputs);
    inputs.high64 |= 1;
    return inputs;
}

/* ---- The set of records ---- */

static XXH128_hash_t *find_slot(const struct resume *resume, XXH128_hash_t record) {
    size_t mask = resume->slot_count - 1, i = record.low64 & mask;
    while (resume->slots[i].high64 && !XXH128_isEqual(resume->slots[i], record))
        i = (i + 1) & mask;
    return &resume->slots[i];
}

static void remember(struct resume *resume, XXH128_hash_t record) {
    if (4 * resume->record_count >= 3 * resume->slot_count) {
        XXH128_hash_t *old = resume->slots;
        resume->slots = allocate(resume->slot_count *= 2, sizeof *old);
        for (size_t i = 0; i < resume->slot_count / 2; i++)
            if (old[i].high64)
                *find_slot(resume, old[i]) = old[i];
        free(old);
    }
    XXH128_hash_t *slot = find_slot(resume, record);
    resume->record_count += !slot->high64;
    *slot = record;
}

static bool is_recorded(const struct resume *resume, XXH128_hash_t record) {
    return find_slot(resume, record)->high64 != 0;
}

/* A line that is still being written, or was cut short, is left for the next look. A log in
 * another version gives nothing, so its samples are done again. */
static void read_log(struct resume *resume, const char *name) {
    char *path = path_join(resume->folder, name), line[RECORD_BYTES + 1] = "";
    FILE *file = fopen(path, "rbe");
    free(path);
    if (!file)
        return;
    if (fgets(line, sizeof line, file) && strcmp(line, log_header) == 0) {
        json_int_t count = json_integer_value(json_object_get(resume->offsets, name));
        bool is_placed = fseeko(file, count * RECORD_BYTES, SEEK_CUR) == 0;
        for (; is_placed && fread(line, RECORD_BYTES, 1, file) == 1; count++) {
            XXH128_hash_t record = {.low64 = strtoull(line + 16, NULL, 16)};
            line[16] = '\0';
            record.high64 = strtoull(line, NULL, 16);
            if (record.high64)
                remember(resume, record);
        }
        json_object_set_new_nocheck(resume->offsets, name, json_integer(count));
    }
    fclose(file);
}

size_t resume_refresh(struct resume *resume) {
    DIR *folder = opendir(resume->folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (strncmp(entry->d_name, resume->prefix, strlen(resume->prefix)) == 0)
            read_log(resume, entry->d_name);
    if (folder)
        closedir(folder);
    return resume->record_count;
}

static bool start_log(struct resume *resume) {
    uint64_t unique;
    if (getrandom(&unique, sizeof unique, 0) != sizeof unique)
        return false;
    char *path = text_format("%s/%s%016" PRIx64, resume->folder, resume->prefix, unique);
    resume->log = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    free(path);
    return resume->log >= 0 &&
           write(resume->log, log_header, strlen(log_header)) == (ssize_t)strlen(log_header);
}

static void append_record(struct resume *resume, XXH128_hash_t record) {
    char line[RECORD_BYTES + 1];
    snprintf(line, sizeof line, "%016" PRIx64 "%016" PRIx64 "\n", record.high64, record.low64);
    if (resume->cannot_record)
        return;
    errno = ENOSPC; /* a short write sets none */
    resume->cannot_record = (resume->log < 0 && !start_log(resume)) ||
                            write(resume->log, line, RECORD_BYTES) != RECORD_BYTES;
    if (resume->cannot_record)
        print_warning("cannot write in %s: %s; the next run will repeat some work", resume->folder,
                      strerror(errno));
}

/* ---- Claims ---- */

/* False only if another run holds one. Where the file system has no locks, runs may repeat each
 * other's work, and each file is still whole. */
static bool set_locks(const struct resume *resume, const struct outputs *outputs, short type) {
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

bool resume_is_current(struct resume *resume, size_t sample) {
    if (resume->record_count == 0)
        return false;
    struct outputs outputs = outputs_list(resume->batch, sample, true);
    XXH128_hash_t written;
    bool is_current = hash_outputs(&outputs, &written) >= 0 &&
                      is_recorded(resume, make_record(hash_inputs(resume, sample), written));
    outputs_free(&outputs);
    return is_current;
}

enum claim resume_claim(struct resume *resume, size_t sample, XXH128_hash_t *inputs) {
    struct outputs outputs = outputs_list(resume->batch, sample, true);
    enum claim claim = set_locks(resume, &outputs, F_WRLCK) ? CLAIM_TAKEN : CLAIM_BUSY;
    XXH128_hash_t written;
    *inputs = hash_inputs(resume, sample);
    if (claim == CLAIM_TAKEN && !resume->batch->is_forced &&
        hash_outputs(&outputs, &written) >= resume->start_time - CLOCK_SLACK_S) {
        XXH128_hash_t record = make_record(*inputs, written);
        if (!is_recorded(resume, record))
            resume_refresh(resume);
        claim = is_recorded(resume, record) ? CLAIM_NEEDLESS : claim;
    }
    if (claim != CLAIM_TAKEN)
        set_locks(resume, &outputs, F_UNLCK);
    outputs_free(&outputs);
    return claim;
}

void resume_release(struct resume *resume, size_t sample, const XXH128_hash_t *inputs) {
    struct outputs outputs = outputs_list(resume->batch, sample, true);
    XXH128_hash_t written;
    if (inputs && hash_outputs(&outputs, &written) >= 0)
        append_record(resume, make_record(*inputs, written));
    set_locks(resume, &outputs, F_UNLCK);
    outputs_free(&outputs);
}

int resume_open(const struct batch *batch, struct resume **opened) {
    struct resume *resume = *opened = allocate(1, sizeof *resume);
    *resume = (struct resume){
        .batch = batch,
        .recipe = hash_recipe(batch),
        .outputs = path_normal(batch->work.current, batch->folder),
        .folder = path_join(batch->folder, ".corelane/resume"),
        .offsets = json_object(),
        .slots = allocate(FIRST_SLOTS, sizeof *resume->slots),
        .slot_count = FIRST_SLOTS,
        .start_time = time(NULL),
        .lock = -1,
        .log = -1,
    };
    snprintf(resume->prefix, sizeof resume->prefix, "%016" PRIx64 "-", resume->recipe.low64);
    resume_refresh(resume);
    if (batch->is_dry_run)
        return EXIT_DONE;
    char *lock = path_join(batch->folder, ".corelane/lock");
    if (path_make_folders(resume->folder))
        resume->lock = open(lock, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (resume->lock < 0)
        print_error("cannot write in %s: %s", batch->folder, strerror(errno));
    free(lock);
    return resume->lock < 0 ? EXIT_FAILED : EXIT_DONE;
}

void resume_close(struct resume *resume) {
    if (!resume)
        return;
    if (resume->lock >= 0)
        close(resume->lock);
    if (resume->log >= 0)
        close(resume->log);
    json_decref(resume->offsets);
    free(resume->slots);
    free(resume->folder);
    free(resume->outputs);
    free(resume);
}

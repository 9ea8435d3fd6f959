#include "origins.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "output.h"
#include "path.h"
#include "pool.h"
#include "proto/os.h"
#include "text.h"

enum { CLOCK_SLACK_S = 5 }; /* between our clock and the file system's */

/* What lies where an output is to go. */
enum occupant {
    OCCUPANT_NONE,    /* nothing, or an older output of the same input */
    OCCUPANT_UNKNOWN, /* a file that no record accounts for */
    OCCUPANT_OTHER,   /* the output of another input */
};

struct file_state {
    uint64_t stamp; /* 0 if there is no file */
    time_t changed;
};

static struct file_state file_state(const char *path) {
    struct stat status;
    char folder[PATH_MAX];
    if (stat(path, &status) != 0 && !(os_path_choice(path, folder) && stat(folder, &status) == 0))
        return (struct file_state){0};
    int64_t facts[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    return (struct file_state){XXH3_64bits(facts, sizeof facts) | 1, status.st_mtim.tv_sec};
}

bool origins_is_recent(const struct origins *origins, time_t changed) {
    return changed >= origins->start_time - CLOCK_SLACK_S;
}

/* As the records spell it. The caller frees it. */
static char *way_to(const struct origins *origins, const char *input) {
    char *normal = path_normal(origins->batch->work.current, input);
    char *way = path_between(origins->folder, normal);
    free(normal);
    return way;
}

static uint64_t hash_lead(const struct origins *origins, const struct sample_output *file) {
    if (file->lead == file->input)
        return 0;
    char *way = way_to(origins, file->lead);
    uint64_t hash = XXH3_64bits(way, strlen(way)) | 1;
    free(way);
    return hash;
}

/* One atlas gives another output beside each image. */
static bool has_other_lead(const struct origins *origins, const struct sample_output *file,
                           const struct origin *origin) {
    return origin->lead && origin->lead != hash_lead(origins, file);
}

/* A file that is not as its record has it was put there by something else. An input that is gone,
 * but whose size and time ours has, was probably moved, though nothing proves it. */
static enum occupant compare_origin(const struct origins *origins, const struct sample_output *file,
                                    const struct origin *origin, uint64_t stamp) {
    char *recorded = path_normal(origins->folder, origin->input);
    char *ours = path_normal(origins->batch->work.current, file->input);
    enum occupant occupant = OCCUPANT_OTHER;
    bool is_spelt_alike = strcmp(recorded, ours) == 0;
    bool has_changed = (origin->output_stamp && origin->output_stamp != stamp) ||
                       (is_spelt_alike && has_other_lead(origins, file, origin));
    if (is_spelt_alike || path_is_same(recorded, file->input))
        occupant = has_changed ? OCCUPANT_UNKNOWN : OCCUPANT_NONE;
    else if (!file_state(recorded).stamp && file_state(file->input).stamp == origin->input_stamp)
        occupant = OCCUPANT_UNKNOWN;
    free(ours);
    free(recorded);
    return occupant;
}

static enum occupant find_occupant(struct origins *origins, const struct sample_output *file) {
    struct file_state state = file_state(file->path);
    if (!state.stamp)
        return OCCUPANT_NONE;
    const struct origin *origin = records_origin(origins->records, file->name);
    /* Another run may have written it since we read the records. */
    if (origins_is_recent(origins, state.changed) &&
        (!origin || origin->output_stamp != state.stamp)) {
        records_refresh(origins->records);
        origin = records_origin(origins->records, file->name);
    }
    return origin ? compare_origin(origins, file, origin, state.stamp) : OCCUPANT_UNKNOWN;
}

/* A wider root helps only if the other input lies outside the present one. */
static void describe_clash(struct origins *origins, const struct sample_output *file,
                           corelane_error *err) {
    const struct work *work = &origins->batch->work;
    char *other = path_normal(origins->folder, records_origin(origins->records, file->name)->input);
    char *root = text_copy(work->dataset.root);
    path_widen(root, other);
    char *word = text_quote_if_needed(path_below(work->current, root) ?: root);
    char *advice = strcmp(root, work->dataset.root) == 0
                       ? text_copy("choose another folder with -o")
                       : text_format("keep them apart by giving every run --root %s", word);
    error_format(err,
                 "%s is the output of %s, so the output of %s cannot go there; add --force to "
                 "replace it, or %s",
                 file->path, path_below(work->current, other) ?: other, file->input, advice);
    free(advice);
    free(word);
    free(root);
    free(other);
}

static void warn_of_unknown(struct origins *origins, const char *path, size_t count) {
    const char *verb = origins->batch->is_dry_run ? "would replace" : "replacing";
    if (count == 1)
        print_warning("%s %s, though no record says that it came from the same inputs", verb, path);
    else
        print_warning("%s %s and %zu more, though no record says that they came from the same "
                      "inputs",
                      verb, path, count - 1);
    origins->has_warned = true;
}

int origins_check(struct origins *origins) {
    const struct batch *batch = origins->batch;
    size_t counts[OCCUPANT_OTHER + 1] = {0};
    char *unknown = NULL;
    corelane_error clash;
    for (size_t sample = 0;
         !batch->is_forced && sample < batch->work.dataset.sample_count && !is_interrupted();
         sample++) {
        if (batch->items[sample].outcome != OUTCOME_PENDING)
            continue;
        struct sample_outputs outputs = outputs_list(batch, sample);
        for (const struct sample_output *file = outputs.files; file < outputs.files + outputs.count;
             file++) {
            enum occupant occupant = find_occupant(origins, file);
            if (counts[occupant]++ > 0)
                continue;
            if (occupant == OCCUPANT_UNKNOWN)
                unknown = text_copy(file->path);
            else if (occupant == OCCUPANT_OTHER)
                describe_clash(origins, file, &clash);
        }
        outputs_free(&outputs);
    }
    if (counts[OCCUPANT_OTHER])
        print_error("%s", clash.message);
    else if (unknown)
        warn_of_unknown(origins, unknown, counts[OCCUPANT_UNKNOWN]);
    if (counts[OCCUPANT_OTHER] > 1)
        print_error("in all, %zu outputs of other inputs are in the way", counts[OCCUPANT_OTHER]);
    free(unknown);
    return counts[OCCUPANT_OTHER] ? EXIT_USAGE : EXIT_DONE;
}

bool origins_allow(struct origins *origins, const struct sample_outputs *outputs,
                   corelane_error *err) {
    for (size_t i = 0; i < outputs->count; i++) {
        /* A forced run looks too, so that its own record outranks the newest. */
        enum occupant occupant = find_occupant(origins, &outputs->files[i]);
        if (origins->batch->is_forced)
            continue;
        if (occupant == OCCUPANT_OTHER) {
            describe_clash(origins, &outputs->files[i], err);
            return false;
        }
        if (occupant == OCCUPANT_UNKNOWN && !origins->has_warned)
            warn_of_unknown(origins, outputs->files[i].path, 1);
    }
    return true;
}

void origins_add(struct origins *origins, const struct sample_outputs *outputs, bool is_written) {
    for (const struct sample_output *file = outputs->files; file < outputs->files + outputs->count;
         file++) {
        uint64_t stamp = file_state(file->path).stamp;
        if (stamp && !is_written)
            continue;
        struct origin numbers = {.output_stamp = stamp,
                                 .input_stamp = file_state(file->input).stamp,
                                 .lead = hash_lead(origins, file)};
        char *way = way_to(origins, file->input);
        records_add_origin(origins->records, file->name, &numbers, way);
        free(way);
    }
}

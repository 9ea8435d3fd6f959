/* What `corelane stats` learns of a dataset. Workers read and count; here counts are only added. */
#pragma once

#include "dataset/work.h"
#include "describe.h"
#include "values.h"

#define STUDY_MAX_CHANNELS 16 /* that the operation `value_counts` counts */

/* A row of that operation's `summary`. */
struct summary {
    double count, non_finite_count, mean, deviation, low, high, is_exact;
};

/* One key of one sample. */
struct scan {
    const char *path; /* NULL if the sample lacks the key */
    corelane_dtype dtype;
    int ndim;
    int64_t shape[CORELANE_MAX_DIMS];
    struct geometry geometry;
    double millimetres; /* in one unit of the spacing; 0 if its file did not say */
    bool says_label;    /* as a DICOM SEG does, under any key */
    int mask;           /* for an image, the key of a label on its grid; or -1 */
    bool has_foreground;
    size_t channel_count; /* of the summaries; 0 unless its values have been counted */
    struct summary *summaries;
};

struct study_sample {
    char *error;    /* why it is left out, or NULL */
    char *off_grid; /* how a label is not on its image's grid, or NULL */
};

struct study_key {
    bool is_label;
    size_t channel_count;
    struct values values[STUDY_MAX_CHANNELS];
    int64_t *class_samples[STUDY_MAX_CHANNELS]; /* for a label, beside `whole` in its values */
};

struct study {
    struct work work;
    corelane_pool *pool;
    double percents[MAX_PERCENTILES];
    size_t percent_count;

    bool has_labels; /* the foreground is then where a label is not 0 */
    struct study_key *keys;
    struct study_sample *samples;
    struct scan *scans; /* all the keys of sample 0, then of sample 1, and so on */
};

static inline struct scan *study_scan(const struct study *study, size_t sample, size_t key) {
    return &study->scans[sample * study->work.dataset.key_count + key];
}

/* Fills the rest from the first four members. A sample that fails gets an `error`. Returns an exit
 * status; free the study either way. */
int study_measure(struct study *study);
void study_free(struct study *study);

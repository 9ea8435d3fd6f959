#include "study.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "dataset/sections.h"
#include "output.h"
#include "pool.h"
#include "progress.h"
#include "text.h"

enum { FLIGHTS_PER_WORKER = 4 };

/* In voxels. It only chooses among a sample's images; workers judge whether a label is off grid. */
#define SAME_GRID_TOLERANCE 0.05

enum study_pass {
    PASS_HEADERS,
    PASS_COUNTS,
    PASS_REFINE, /* counts again inside the bins that hold the percentiles */
};

#define ALL_KEYS UINT64_MAX

static size_t key_count(const struct study *study) {
    return study->work.dataset.key_count;
}

static const char *key_name(const struct study *study, size_t key) {
    return study->work.dataset.keys[key].name;
}

static char *respelt(const struct study *study, size_t sample, corelane_error err) {
    work_respell(&study->work, sample, err.message);
    return text_copy(err.message);
}

/* ---- Submitting ---- */

/* Takes `steps`. `keys` has a bit for each key that the job gets. */
static corelane_status submit(const struct study *study, size_t sample, uint64_t keys,
                              json_t *steps, corelane_job **job, corelane_error *err) {
    corelane_job_options options = {sizeof options, .context = &study->samples[sample],
                                    .dry_run = json_array_size(steps) == 0};
    json_t *sections = json_copy(study->work.sections), *labels = json_array();
    for (size_t key = 0; key < key_count(study); key++)
        if (study->keys[key].is_label && study_scan(study, sample, key)->path && keys >> key & 1)
            json_array_append_new(labels, json_from_text(key_name(study, key)));
    json_object_set_new(sections, "labels", labels);
    json_object_set_new(sections, "steps", steps);
    char *text = sections_text(sections);
    corelane_pipeline *pipeline = NULL;
    corelane_status status = corelane_pipeline_parse(text, "stats", &pipeline, err);
    if (status == CORELANE_OK)
        status =
            work_submit_keys(&study->work, pipeline, sample, keys, study->pool, &options, job, err);
    corelane_pipeline_release(pipeline);
    free(text);
    json_decref(sections);
    return status;
}

static bool needs_refining(const struct study *study, const struct scan *scan, size_t key) {
    for (size_t i = 0; !study->keys[key].is_label && i < scan->channel_count; i++)
        if (!scan->summaries[i].is_exact)
            return true;
    return false;
}

/* An exact channel has been counted already, so it gets one bin, whose counts are not used. */
static json_t *list_focuses(const struct study *study, const struct scan *scan, size_t key) {
    json_t *channels = json_array();
    for (size_t i = 0; i < scan->channel_count; i++) {
        const struct values *values = &study->keys[key].values[i];
        json_t *bins = scan->summaries[i].is_exact ? json_pack("[i]", 0) : json_array();
        for (size_t j = 0; !scan->summaries[i].is_exact && j < values->focus_count; j++)
            json_array_append_new(bins, json_real(values_of_focus(values, j)));
        json_array_append_new(channels, bins);
    }
    return channels;
}

/* The tables' keys start with a dot, so no input has them. */
struct table_key {
    char text[32];
};

static struct table_key table_key(const char *table, size_t key) {
    struct table_key name;
    snprintf(name.text, sizeof name.text, ".%s of %zu", table, key);
    return name;
}

/* Adds a step for the key, and the bits of the keys that it reads. */
static void add_step(const struct study *study, size_t sample, size_t key, enum study_pass pass,
                     json_t *steps, json_t *tables, uint64_t *keys) {
    const struct scan *scan = study_scan(study, sample, key);
    json_t *settings =
        json_pack("{s[o] ss ss}", "inputs", json_from_text(key_name(study, key)), "output",
                  table_key("counts", key).text, "summary", table_key("summary", key).text);
    json_array_append(tables, json_object_get(settings, "output"));
    json_array_append(tables, json_object_get(settings, "summary"));
    if (scan->mask >= 0)
        json_object_set_new(settings, "mask_key",
                            json_from_text(key_name(study, (size_t)scan->mask)));
    else if (!study->keys[key].is_label)
        json_object_set_new(settings, "nonzero", json_true());
    if (pass == PASS_REFINE)
        json_object_set_new(settings, "within", list_focuses(study, scan, key));
    json_array_append_new(steps, json_pack("{so}", "value_counts", settings));
    *keys |= (uint64_t)1 << key | (scan->mask >= 0 ? (uint64_t)1 << scan->mask : 0);
}

static bool is_counted(const struct study *study, size_t sample, size_t key, enum study_pass pass) {
    const struct scan *scan = study_scan(study, sample, key);
    if (pass == PASS_REFINE)
        return needs_refining(study, scan, key);
    return scan->path && scan->ndim > 0 &&
           (study->keys[key].is_label || !study->has_labels || scan->mask >= 0);
}

/* `*job` stays NULL if the sample has nothing to do in this pass. */
static corelane_status submit_pass(const struct study *study, size_t sample, enum study_pass pass,
                                   corelane_job **job, corelane_error *err) {
    if (pass == PASS_HEADERS)
        return submit(study, sample, ALL_KEYS, json_array(), job, err);
    json_t *steps = json_array(), *tables = json_array();
    uint64_t keys = 0;
    for (size_t key = 0; !study->samples[sample].error && key < key_count(study); key++)
        if (is_counted(study, sample, key, pass))
            add_step(study, sample, key, pass, steps, tables, &keys);
    json_array_append_new(steps, json_pack("{s{so}}", "select_items", "keys", tables));
    if (keys)
        return submit(study, sample, keys, steps, job, err);
    json_decref(steps);
    return CORELANE_OK;
}

/* ---- Headers ---- */

static void take_views(struct study *study, size_t sample, corelane_job *job,
                       corelane_view *views) {
    for (size_t i = 0; i < corelane_job_output_count(job); i++) {
        const char *name;
        corelane_tensor *tensor;
        if (corelane_job_output_at(job, i, &name, NULL, &tensor, NULL) != CORELANE_OK)
            continue;
        size_t key = (size_t)dataset_find_key(&study->work.dataset, name);
        views[key] = *corelane_tensor_view(tensor);
        study_scan(study, sample, key)->millimetres = describe_millimetres(job, name);
        corelane_tensor_release(tensor);
    }
}

/* If each key of a sample that failed can be planned alone, they do not fit together. */
static bool take_views_apart(struct study *study, size_t sample, corelane_view *views) {
    for (size_t key = 0; key < key_count(study); key++) {
        if (!study_scan(study, sample, key)->path)
            continue;
        corelane_job *job = NULL;
        corelane_error err;
        bool is_planned =
            submit(study, sample, (uint64_t)1 << key, json_array(), &job, &err) == CORELANE_OK &&
            pool_wait_silently(study->pool, job, &err) == CORELANE_OK;
        if (is_planned)
            take_views(study, sample, job, views);
        corelane_job_release(job);
        if (!is_planned)
            return false;
    }
    return true;
}

static double grid_distance(const corelane_view *one, const corelane_view *other) {
    double furthest = 0, voxel = describe_geometry(one).spacing[0];
    for (int row = 0; one->has_affine && other->has_affine && row < 3; row++) {
        double apart = fabs(one->affine[row][3] - other->affine[row][3]);
        for (int axis = 1; axis < one->ndim && axis <= 3; axis++)
            apart += fabs(one->affine[row][axis - 1] - other->affine[row][axis - 1]) *
                     (double)one->shape[axis];
        furthest = fmax(furthest, apart / voxel);
    }
    return furthest;
}

/* Makes the label the mask of each image on its grid that has none yet. */
static void pair_label(struct study *study, size_t sample, const corelane_view *views,
                       size_t label) {
    const struct scan *unfit = NULL;
    double nearest = INFINITY;
    for (size_t key = 0; key < key_count(study); key++) {
        if (study->keys[key].is_label || !study_scan(study, sample, key)->path)
            continue;
        if (have_one_spatial_shape(&views[key], &views[label]))
            nearest = fmin(nearest, grid_distance(&views[key], &views[label]));
        else if (!unfit)
            unfit = study_scan(study, sample, key);
    }
    for (size_t key = 0; key < key_count(study); key++) {
        struct scan *scan = study_scan(study, sample, key);
        if (!study->keys[key].is_label && scan->path && scan->mask < 0 &&
            have_one_spatial_shape(&views[key], &views[label]) &&
            grid_distance(&views[key], &views[label]) <= fmax(nearest, SAME_GRID_TOLERANCE))
            scan->mask = (int)label;
    }
    /* Workers compare only the values that have an affine. */
    if (unfit && isinf(nearest) && !study->samples[sample].off_grid) {
        char *shape = text_copy(figure_shape(&views[unfit - study_scan(study, sample, 0)]).text);
        study->samples[sample].off_grid = text_format(
            "%s and %s are on different grids: their shapes are %s and %s", unfit->path,
            study_scan(study, sample, label)->path, shape, figure_shape(&views[label]).text);
        free(shape);
    }
}

static void take_headers(struct study *study, size_t sample, corelane_job *job,
                         const corelane_error *failure) {
    corelane_view views[DATASET_MAX_KEYS] = {0};
    struct study_sample *outcome = &study->samples[sample];
    if (!failure) {
        take_views(study, sample, job, views);
    } else if (failure->status == CORELANE_INVALID && take_views_apart(study, sample, views)) {
        outcome->off_grid = respelt(study, sample, *failure);
    } else {
        outcome->error = respelt(study, sample, *failure);
        return;
    }
    for (size_t key = 0; key < key_count(study); key++) {
        struct scan *scan = study_scan(study, sample, key);
        scan->dtype = views[key].dtype;
        scan->says_label = views[key].is_label;
        scan->ndim = views[key].ndim;
        scan->geometry = describe_geometry(&views[key]);
        memcpy(scan->shape, views[key].shape, sizeof scan->shape);
        if (scan->path && study->keys[key].is_label && !failure)
            pair_label(study, sample, views, key);
    }
}

/* ---- Counts ---- */

/* Its data lives as long as the job. */
static corelane_view find_table(corelane_job *job, const char *table, size_t key) {
    corelane_tensor *tensor = NULL;
    corelane_view view = {0};
    if (corelane_job_output(job, table_key(table, key).text, &tensor, NULL) == CORELANE_OK &&
        corelane_tensor_wait(tensor, -1, NULL) == CORELANE_OK)
        view = *corelane_tensor_view(tensor);
    corelane_tensor_release(tensor);
    return view;
}

static void take_counts(struct study *study, size_t sample, size_t key, enum study_pass pass,
                        corelane_job *job) {
    struct scan *scan = study_scan(study, sample, key);
    struct study_key *totals = &study->keys[key];
    corelane_view counts = find_table(job, "counts", key),
                  summary = find_table(job, "summary", key);
    if (pass == PASS_COUNTS && summary.shape[0] > 0) {
        scan->channel_count = (size_t)summary.shape[0];
        scan->summaries = memcpy(allocate(scan->channel_count, sizeof *scan->summaries),
                                 summary.data, scan->channel_count * sizeof *scan->summaries);
        if (scan->channel_count > totals->channel_count)
            totals->channel_count = scan->channel_count;
    }
    const struct { double channel, value, count; } *rows = counts.data;
    for (int64_t i = 0; i < counts.shape[0] && rows[i].channel < (double)scan->channel_count; i++) {
        size_t channel = (size_t)rows[i].channel;
        bool is_exact = scan->summaries[channel].is_exact;
        scan->has_foreground |= rows[i].value != 0 || !totals->is_label;
        if (pass == PASS_REFINE && !is_exact)
            values_refine(&totals->values[channel], rows[i].value, (int64_t)rows[i].count);
        else if (pass == PASS_COUNTS)
            values_add(&totals->values[channel], rows[i].value, (int64_t)rows[i].count, is_exact);
        if (!totals->is_label || !is_exact)
            continue;
        if (!totals->class_samples[channel])
            totals->class_samples[channel] = allocate(VALUES_WHOLE_COUNT, sizeof(int64_t));
        totals->class_samples[channel][(int64_t)rows[i].value - VALUES_LEAST_WHOLE]++;
    }
}

/* ---- Passes ---- */

static void take_job(struct study *study, enum study_pass pass, corelane_job *job) {
    size_t sample = (size_t)((struct study_sample *)corelane_job_context(job) - study->samples);
    corelane_error err;
    bool is_done = corelane_job_wait(job, -1, &err) == CORELANE_OK;
    if (pass == PASS_HEADERS)
        take_headers(study, sample, job, is_done ? NULL : &err);
    else if (!is_done)
        study->samples[sample].error = respelt(study, sample, err);
    for (size_t key = 0; is_done && pass != PASS_HEADERS && key < key_count(study); key++)
        if (is_counted(study, sample, key, pass))
            take_counts(study, sample, key, pass, job);
    corelane_job_release(job);
}

static int run_pass(struct study *study, enum study_pass pass) {
    size_t total = study->work.dataset.sample_count, next = 0, flying = 0;
    size_t most = (size_t)corelane_pool_workers(study->pool) * FLIGHTS_PER_WORKER;
    struct progress_meter progress = progress_start(total);
    corelane_status status = CORELANE_OK;
    corelane_error err;
    while (status == CORELANE_OK && (next < total || flying > 0) && !is_interrupted()) {
        corelane_job *job = NULL;
        if (next < total && flying < most) {
            status = submit_pass(study, next++, pass, &job, &err);
            flying += job != NULL;
        } else if ((status = corelane_pool_next(study->pool, WAIT_SLICE_MS, &job, &err)) ==
                   CORELANE_OK) {
            take_job(study, pass, job);
            flying--;
        }
        status = status == CORELANE_AGAIN ? CORELANE_OK : status;
        progress_update(&progress, next - flying, 0);
    }
    print_status_line(NULL);
    return status == CORELANE_OK && !is_interrupted() ? EXIT_DONE : pool_failure(&err);
}

static void start_study(struct study *study) {
    const struct dataset *dataset = &study->work.dataset;
    study->keys = allocate(dataset->key_count, sizeof *study->keys);
    study->samples = allocate(dataset->sample_count, sizeof *study->samples);
    study->scans = allocate(dataset->sample_count * dataset->key_count, sizeof *study->scans);
    for (size_t key = 0; key < dataset->key_count; key++) {
        study->keys[key].is_label =
            dataset->keys[key].is_label || dataset_sounds_like_label(dataset->keys[key].name);
        study->has_labels |= study->keys[key].is_label;
    }
    for (size_t sample = 0; sample < dataset->sample_count; sample++) {
        const struct sample_input *inputs = dataset->inputs + dataset->samples[sample].first;
        for (size_t i = dataset->samples[sample].count; i-- > 0;)
            *study_scan(study, sample, (size_t)inputs[i].slot.key) =
                (struct scan){inputs[i].path, .mask = -1};
    }
}

int study_measure(struct study *study) {
    start_study(study);
    int status = run_pass(study, PASS_HEADERS);
    if (status == EXIT_DONE)
        status = run_pass(study, PASS_COUNTS);
    for (struct study_key *key = study->keys; key < study->keys + key_count(study); key++)
        for (size_t i = 0; !key->is_label && i < key->channel_count; i++)
            values_focus(&key->values[i], study->percents, study->percent_count);
    return status == EXIT_DONE ? run_pass(study, PASS_REFINE) : status;
}

void study_free(struct study *study) {
    for (size_t key = 0; study->keys && key < key_count(study); key++) {
        for (size_t i = 0; i < study->keys[key].channel_count; i++) {
            values_free(&study->keys[key].values[i]);
            free(study->keys[key].class_samples[i]);
        }
    }
    for (size_t sample = 0; study->samples && sample < study->work.dataset.sample_count; sample++) {
        for (size_t key = 0; key < key_count(study); key++)
            free(study_scan(study, sample, key)->summaries);
        free(study->samples[sample].error);
        free(study->samples[sample].off_grid);
    }
    free(study->keys);
    free(study->samples);
    free(study->scans);
    work_free(&study->work);
}

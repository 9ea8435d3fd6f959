#include "findings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "member.h"
#include "output.h"
#include "quantile.h"
#include "text.h"

/* An outlier is this many times as far from the median as this share of the samples is. For normal
 * values, that is 3.8 standard deviations. */
#define OUTLIER_FACTOR 3
#define USUAL_SHARE 0.8
/* A length or a spacing within this ratio of the median is never an outlier. */
#define USUAL_RATIO 1.25

/* One key's scans, without those of the samples that failed. */
struct key_scans {
    const struct study *study;
    size_t key, count;
    const struct scan **scans;
    double millimetres; /* in the unit that spacings are given in; 0 if no file states one */
    double *numbers;    /* one for each scan; NaN where it has none */
    json_t *outliers;
};

static json_t *json_number(double value) {
    if (!isfinite(value))
        return json_null();
    return value == trunc(value) && fabs(value) < 0x1p53 ? json_integer((json_int_t)value)
                                                         : json_real(value);
}

/* Takes the two values. */
static void add_outlier(const struct key_scans *column, const struct scan *scan, const char *what,
                        json_t *value, json_t *usual) {
    const char *key = column->study->work.dataset.keys[column->key].name;
    json_array_append_new(column->outliers,
                          json_pack("{so so ss so so}", "path", json_from_text(scan->path), "key",
                                    json_from_text(key), "what", what, "value", value, "usual",
                                    usual));
}

/* ---- Numbers ---- */

/* Sizes are compared by their ratios, and anything else by differences. */
static void find_outliers(const struct key_scans *column, const char *what, bool is_size,
                          double least_distance) {
    double median = quantile(column->numbers, column->count, 0.5, true);
    double *distances = allocate(column->count + 1, sizeof *distances);
    for (size_t i = 0; i < column->count; i++)
        distances[i] =
            fabs(is_size ? log(column->numbers[i] / median) : column->numbers[i] - median);
    double limit = fmax(OUTLIER_FACTOR * quantile(distances, column->count, USUAL_SHARE, false),
                        least_distance);
    for (size_t i = 0; i < column->count; i++)
        if (distances[i] > limit)
            add_outlier(column, column->scans[i], what, json_number(column->numbers[i]),
                        json_number(median));
    free(distances);
}

/* A file that states no unit is taken to have the usual one. */
static double usual_spacing(const struct key_scans *column, const struct scan *scan, int axis) {
    double ratio = scan->millimetres > 0 ? scan->millimetres / column->millimetres : 1;
    return scan->geometry.spacing[axis] * ratio;
}

/* The spread of the lengths or the spacings along each spatial axis. */
static json_t *describe_axes(const struct key_scans *column, bool is_spacing) {
    static const char *const names[] = {"min", "median", "max"};
    json_t *spread = json_pack("{s[] s[] s[]}", names[0], names[1], names[2]);
    for (int axis = 0; axis < CORELANE_MAX_DIMS; axis++) {
        bool is_used = false;
        for (size_t i = 0; i < column->count; i++) {
            const struct scan *scan = column->scans[i];
            bool has_axis = axis < (is_spacing ? scan->geometry.axis_count : scan->ndim - 1);
            column->numbers[i] = !has_axis    ? NAN
                                 : is_spacing ? usual_spacing(column, scan, axis)
                                              : (double)scan->shape[axis + 1];
            is_used |= has_axis;
        }
        if (!is_used)
            break;
        for (size_t i = 0; i < COUNT_OF(names); i++)
            json_array_append_new(
                json_object_get(spread, names[i]),
                json_number(quantile(column->numbers, column->count, (double)i / 2, true)));
        char *what = text_format("%s of axis %d", is_spacing ? "spacing" : "length", axis);
        if (column->outliers)
            find_outliers(column, what, true, log(USUAL_RATIO));
        free(what);
    }
    return spread;
}

/* ---- Kinds ---- */

enum kind { KIND_TYPE, KIND_CHANNELS, KIND_AXES, KIND_ORIENTATION };

static struct figure kind_of(const struct scan *scan, enum kind kind) {
    struct figure word;
    if (kind == KIND_TYPE)
        snprintf(word.text, sizeof word.text, "%s", corelane_dtype_name(scan->dtype));
    else if (kind == KIND_ORIENTATION)
        snprintf(word.text, sizeof word.text, "%s",
                 scan->geometry.axis_count ? scan->geometry.orientation : "none");
    else
        snprintf(word.text, sizeof word.text, "%lld",
                 (long long)(kind == KIND_CHANNELS ? scan->shape[0] : scan->ndim - 1));
    return word;
}

/* How many scans there are of each kind. With `what`, the rare kinds are outliers. */
static json_t *count_kinds(const struct key_scans *column, enum kind kind, const char *what) {
    json_t *counts = json_object();
    struct figure usual = {""};
    for (size_t i = 0; i < column->count; i++) {
        struct figure word = kind_of(column->scans[i], kind);
        json_object_set_new(counts, word.text, json_integer(member_integer(counts, word.text) + 1));
        usual =
            member_integer(counts, word.text) > member_integer(counts, usual.text) ? word : usual;
    }
    double most_rare = fmax(round((1 - USUAL_SHARE) * (double)column->count / 2), 1);
    for (size_t i = 0; what && column->outliers && i < column->count; i++) {
        struct figure word = kind_of(column->scans[i], kind);
        json_int_t count = member_integer(counts, word.text);
        if ((double)count <= most_rare && 2 * count <= member_integer(counts, usual.text))
            add_outlier(column, column->scans[i], what, json_string(word.text),
                        json_string(usual.text));
    }
    return counts;
}

/* The commonest unit that the files state. */
static double choose_unit(const struct key_scans *column) {
    json_t *counts = json_object();
    double usual = 0;
    int64_t most = 0;
    for (size_t i = 0; i < column->count; i++) {
        double unit = column->scans[i]->millimetres;
        if (unit == 0)
            continue;
        struct figure name = figure_unit(unit);
        int64_t count = member_integer(counts, name.text) + 1;
        json_object_set_new(counts, name.text, json_integer(count));
        usual = count > most ? unit : usual;
        most = count > most ? count : most;
    }
    json_decref(counts);
    return usual;
}

/* A step takes its lengths in each file's own unit, so every file in another one is named. */
static void find_other_units(const struct key_scans *column) {
    for (size_t i = 0; column->outliers && i < column->count; i++) {
        const struct scan *scan = column->scans[i];
        if (scan->millimetres > 0 && scan->millimetres != column->millimetres)
            add_outlier(column, scan, "unit", json_string(figure_unit(scan->millimetres).text),
                        json_string(figure_unit(column->millimetres).text));
    }
}

/* ---- Images ---- */

static const struct summary *summary_of(const struct scan *scan, size_t channel) {
    return channel < scan->channel_count ? &scan->summaries[channel] : NULL;
}

static void find_odd_intensities(const struct key_scans *column, size_t channel) {
    char *mean = text_format("mean of channel %zu", channel);
    char *non_finite = text_format("values of channel %zu that are not finite", channel);
    for (size_t i = 0; i < column->count; i++) {
        const struct summary *summary = summary_of(column->scans[i], channel);
        column->numbers[i] = summary ? summary->deviation : NAN;
        if (summary && summary->non_finite_count > 0)
            add_outlier(column, column->scans[i], non_finite,
                        json_number(summary->non_finite_count), json_integer(0));
    }
    double usual_deviation = quantile(column->numbers, column->count, 0.5, true);
    for (size_t i = 0; i < column->count; i++)
        column->numbers[i] =
            summary_of(column->scans[i], channel) ? column->scans[i]->summaries[channel].mean : NAN;
    find_outliers(column, mean, false, usual_deviation);
    free(mean);
    free(non_finite);
}

static json_t *describe_channel(const struct key_scans *column, size_t channel) {
    const struct study *study = column->study;
    double count = 0, mean = 0, squares = 0, low = NAN, high = NAN;
    for (size_t i = 0; i < column->count; i++) {
        const struct summary *more = summary_of(column->scans[i], channel);
        if (!more || more->count == 0)
            continue;
        double gap = more->mean - mean, share = more->count / (count + more->count);
        squares += more->deviation * more->deviation * more->count + gap * gap * count * share;
        mean += gap * share;
        count += more->count;
        low = fmin(low, more->low);
        high = fmax(high, more->high);
    }
    json_t *percentiles = json_object();
    for (size_t i = 0; i < study->percent_count; i++) {
        char name[32];
        snprintf(name, sizeof name, "%.15g", study->percents[i]);
        json_object_set_new(percentiles, name,
                            json_number(values_percentile(&study->keys[column->key].values[channel],
                                                          study->percents[i])));
    }
    find_odd_intensities(column, channel);
    return json_pack("{sI so so so so so so}", "channel", (json_int_t)channel, "voxels",
                     json_number(count), "mean", json_number(count > 0 ? mean : NAN), "std",
                     json_number(sqrt(squares / count)), "min", json_number(low), "max",
                     json_number(high), "percentiles", percentiles);
}

/* ---- Labels ---- */

static json_t *describe_classes(const struct key_scans *column) {
    const struct study_key *key = &column->study->keys[column->key];
    json_t *classes = json_array();
    for (size_t channel = 0; channel < key->channel_count; channel++) {
        const int64_t *voxels = key->values[channel].whole;
        for (int i = 0; voxels && i < VALUES_WHOLE_COUNT; i++)
            if (voxels[i] > 0)
                json_array_append_new(
                    classes, json_pack("{sI si sI sI}", "channel", (json_int_t)channel, "value",
                                       i + VALUES_LEAST_WHOLE, "voxels", (json_int_t)voxels[i],
                                       "samples", (json_int_t)key->class_samples[channel][i]));
    }
    for (size_t i = 0; i < column->count; i++) {
        const struct scan *scan = column->scans[i];
        bool is_whole = true;
        for (size_t channel = 0; channel < scan->channel_count; channel++)
            is_whole &=
                scan->summaries[channel].is_exact && scan->summaries[channel].non_finite_count == 0;
        if (!is_whole)
            add_outlier(column, scan, "classes", json_string("not whole numbers of 16 bits"),
                        json_null());
        else if (!scan->has_foreground)
            add_outlier(column, scan, "classes", json_string("only 0"), json_null());
    }
    return classes;
}

/* ---- The whole ---- */

static bool has_images(const struct study *study) {
    for (size_t key = 0; key < study->work.dataset.key_count; key++)
        if (!study->keys[key].is_label)
            return true;
    return false;
}

static json_t *describe_key(struct key_scans column) {
    const struct study *study = column.study;
    const struct study_key *key = &study->keys[column.key];
    json_t *facts = json_pack("{ss sI}", "kind", key->is_label ? "label" : "image", "samples",
                              (json_int_t)column.count);
    /* A label's grid is its image's, or else it is named as being off that. */
    struct key_scans grid = column;
    grid.millimetres = choose_unit(&column);
    grid.outliers = key->is_label && has_images(study) ? NULL : column.outliers;
    json_object_set_new(facts, "dtypes", count_kinds(&column, KIND_TYPE, NULL));
    json_object_set_new(facts, "channels", count_kinds(&column, KIND_CHANNELS, "channels"));
    json_object_set_new(facts, "axes", count_kinds(&grid, KIND_AXES, "spatial axes"));
    json_object_set_new(facts, "orientations", count_kinds(&grid, KIND_ORIENTATION, "orientation"));
    json_object_set_new(facts, "shape", describe_axes(&grid, false));
    json_object_set_new(facts, "spacing", describe_axes(&grid, true));
    if (grid.millimetres > 0)
        json_object_set_new(facts, "millimetres", json_real(grid.millimetres));
    find_other_units(&grid);
    if (key->is_label) {
        json_object_set_new(facts, "classes", describe_classes(&column));
        return facts;
    }
    for (size_t i = 0; i < column.count; i++)
        if (column.scans[i]->says_label)
            add_outlier(&column, column.scans[i], "kind", json_string("label"),
                        json_string("image"));
    json_t *intensities = json_array();
    for (size_t channel = 0; channel < key->channel_count; channel++)
        json_array_append_new(intensities, describe_channel(&column, channel));
    json_object_set_new(facts, "foreground", json_string(study->has_labels ? "label" : "nonzero"));
    json_object_set_new(facts, "intensities", intensities);
    return facts;
}

static json_t *list_faults(const struct study *study, bool is_off_grid) {
    const struct dataset *dataset = &study->work.dataset;
    json_t *list = json_array();
    for (size_t i = 0; i < dataset->sample_count; i++) {
        const char *text = is_off_grid ? study->samples[i].off_grid : study->samples[i].error;
        if (text)
            json_array_append_new(list, json_pack("{so so}", "path",
                                                  json_from_text(dataset_lead(dataset, i)->path),
                                                  "error", json_from_text(text)));
    }
    return list;
}

json_t *findings_make(const struct study *study) {
    const struct dataset *dataset = &study->work.dataset;
    json_t *keys = json_object();
    struct key_scans column = {
        study, .scans = allocate(dataset->sample_count, sizeof(struct scan *)),
        .numbers = allocate(dataset->sample_count, sizeof(double)), .outliers = json_array()};
    for (; column.key < dataset->key_count; column.key++) {
        column.count = 0;
        for (size_t i = 0; i < dataset->sample_count; i++)
            if (!study->samples[i].error && study_scan(study, i, column.key)->path)
                column.scans[column.count++] = study_scan(study, i, column.key);
        json_t *name = json_from_text(dataset->keys[column.key].name);
        json_object_set_new(keys, json_string_value(name), describe_key(column));
        json_decref(name);
    }
    free(column.scans);
    free(column.numbers);
    return json_pack("{si sI so so so so}", "version", 1, "samples",
                     (json_int_t)dataset->sample_count, "keys", keys, "outliers", column.outliers,
                     "off_grid", list_faults(study, true), "failed", list_faults(study, false));
}

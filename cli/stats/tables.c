#include "tables.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "member.h"
#include "output.h"
#include "study.h"
#include "text.h"

enum { MAX_LISTED = 50, MAX_CLASSES = 200 }; /* --json has the rest */

static struct figure figure_of(const json_t *value) {
    struct figure figure = {"-"};
    if (json_is_string(value))
        snprintf(figure.text, sizeof figure.text, "%s", json_string_value(value));
    else if (json_is_integer(value))
        snprintf(figure.text, sizeof figure.text, "%lld", json_integer_value(value));
    else if (json_is_real(value))
        snprintf(figure.text, sizeof figure.text, "%.5g", json_real_value(value));
    return figure;
}

static struct figure member_figure(const json_t *object, const char *name) {
    return figure_of(json_object_get(object, name));
}

static void print_counts(const char *title, json_t *counts) {
    const char *word, *joint = "";
    json_t *count;
    printf("  %-12s ", title);
    json_object_foreach(counts, word, count) {
        printf("%s%s", joint, word);
        if (json_object_size(counts) > 1)
            printf(" (%s)", figure_of(count).text);
        joint = ", ";
    }
    printf("\n");
}

static void print_spread(const char *title, json_t *spread) {
    const char *name;
    json_t *numbers;
    json_object_foreach(spread, name, numbers) {
        if (json_array_size(numbers) == 0)
            return;
        printf("  %-12s %-7s", title, name);
        for (size_t i = 0; i < json_array_size(numbers); i++)
            printf("%s%s", i ? " x " : "", figure_of(json_array_get(numbers, i)).text);
        printf("\n");
        title = "";
    }
}

static void print_intensities(const json_t *facts) {
    const json_t *channels = json_object_get(facts, "intensities");
    bool is_labelled = strcmp(member_text(facts, "foreground"), "label") == 0;
    printf("  %-12s where the %s is not 0\n", "foreground", is_labelled ? "label" : "image");
    const char *name;
    json_t *value;
    for (size_t i = 0; i < json_array_size(channels); i++) {
        const json_t *channel = json_array_get(channels, i);
        json_t *percentiles = json_object_get(channel, "percentiles");
        if (i == 0) {
            printf("    channel %12s %9s %9s %9s", "voxels", "mean", "std", "min");
            json_object_foreach(percentiles, name, value) printf(" %8s%%", name);
            printf(" %9s\n", "max");
        }
        printf("    %7zu %12s %9s %9s %9s", i, member_figure(channel, "voxels").text,
               member_figure(channel, "mean").text, member_figure(channel, "std").text,
               member_figure(channel, "min").text);
        json_object_foreach(percentiles, name, value) printf(" %9s", figure_of(value).text);
        printf(" %9s\n", member_figure(channel, "max").text);
    }
}

static void print_rest(const json_t *list, size_t shown) {
    if (json_array_size(list) > shown)
        printf("    and %zu more, which --json lists\n", json_array_size(list) - shown);
}

static void print_classes(const json_t *classes) {
    double totals[STUDY_MAX_CHANNELS] = {0};
    bool has_channels = false;
    for (size_t i = 0; i < json_array_size(classes); i++) {
        const json_t *class = json_array_get(classes, i);
        int64_t channel = member_integer(class, "channel");
        totals[channel] += member_number(class, "voxels");
        has_channels |= channel > 0;
    }
    printf("    %s%7s %14s %9s %8s\n", has_channels ? "channel " : "", "class", "voxels", "share",
           "samples");
    for (size_t i = 0; i < json_array_size(classes) && i < MAX_CLASSES; i++) {
        const json_t *class = json_array_get(classes, i);
        int64_t channel = member_integer(class, "channel");
        printf("    ");
        if (has_channels)
            printf("%7" PRId64 " ", channel);
        printf("%7s %14s %8.3f%% %8s\n", member_figure(class, "value").text,
               member_figure(class, "voxels").text,
               100 * member_number(class, "voxels") / totals[channel],
               member_figure(class, "samples").text);
    }
    print_rest(classes, MAX_CLASSES);
}

static void print_key(const char *name, json_t *facts) {
    size_t count = (size_t)member_integer(facts, "samples");
    print_line("%s: %zu %s%s", name, count, member_text(facts, "kind"), plural(count));
    if (count == 0)
        return;
    print_counts("type", json_object_get(facts, "dtypes"));
    print_counts("channels", json_object_get(facts, "channels"));
    print_counts("orientation", json_object_get(facts, "orientations"));
    print_spread("shape", json_object_get(facts, "shape"));
    print_spread("spacing", json_object_get(facts, "spacing"));
    if (json_object_get(facts, "millimetres"))
        printf("  %-12s %s\n", "unit", figure_unit(member_number(facts, "millimetres")).text);
    if (json_object_get(facts, "classes"))
        print_classes(json_object_get(facts, "classes"));
    else
        print_intensities(facts);
}

static void print_outliers(const json_t *outliers) {
    printf("Outliers:%s\n", json_array_size(outliers) ? "" : " none");
    for (size_t i = 0; i < json_array_size(outliers) && i < MAX_LISTED; i++) {
        const json_t *outlier = json_array_get(outliers, i);
        bool has_usual = !json_is_null(json_object_get(outlier, "usual"));
        print_line("  %s: %s: %s%s%s", member_text(outlier, "path"), member_text(outlier, "what"),
                   member_figure(outlier, "value").text, has_usual ? ", usually " : "",
                   has_usual ? member_figure(outlier, "usual").text : "");
    }
    print_rest(outliers, MAX_LISTED);
}

static void print_faults(const char *title, const json_t *faults) {
    if (json_array_size(faults) > 0)
        printf("\n%s:\n", title);
    for (size_t i = 0; i < json_array_size(faults) && i < MAX_LISTED; i++)
        print_line("  %s", member_text(json_array_get(faults, i), "error"));
    print_rest(faults, MAX_LISTED);
}

void tables_print(const json_t *findings) {
    const char *name;
    json_t *facts;
    json_object_foreach(json_object_get(findings, "keys"), name, facts) {
        print_key(name, facts);
        printf("\n");
    }
    print_outliers(json_object_get(findings, "outliers"));
    print_faults("Labels that are not on their image's grid",
                 json_object_get(findings, "off_grid"));
    print_faults("Left out", json_object_get(findings, "failed"));
}

#include "filter.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "output.h"
#include "path.h"
#include "proto/os.h"
#include "text.h"

/* A match may start at any name and takes all that is below it, so these marks add nothing. */
static char *trim_glob(const char *given) {
    while (strncmp(given, "./", 2) == 0 || strncmp(given, "**/", 3) == 0)
        given = strchr(given, '/') + 1;
    char *glob = text_copy(given);
    for (size_t length = strlen(glob); length > 1 && glob[length - 1] == '/';)
        glob[--length] = '\0';
    return glob;
}

struct filter filter_make(const struct arguments *arguments) {
    struct filter filter = {allocate(arguments->given_count, sizeof *filter.patterns)};
    for (size_t i = 0; i < arguments->given_count; i++) {
        const struct given_flag *given = &arguments->given[i];
        bool is_inclusion = strcmp(given->flag->name, "include") == 0;
        if (is_inclusion || strcmp(given->flag->name, "exclude") == 0)
            filter.patterns[filter.count++] =
                (struct pattern){given->value, trim_glob(given->value), !is_inclusion};
        filter.has_inclusions |= is_inclusion;
    }
    return filter;
}

void filter_free(struct filter *filter) {
    for (size_t i = 0; i < filter->count; i++)
        free(filter->patterns[i].glob);
    free(filter->patterns);
}

/* Whether the glob matches from the start of some name to the end of the path. */
static bool matches_end(const char *glob, const char *path) {
    const char *any_depth = strstr(glob, "/**/");
    for (const char *start = path; start; start = strchr(start, '/'), start += start != NULL)
        if (fnmatch(glob, start, strstr(glob, "**") ? 0 : FNM_PATHNAME) == 0)
            return true;
    if (!any_depth)
        return false;
    /* Any number of folders may be none. */
    char *direct = text_format("%.*s%s", (int)(any_depth - glob), glob, any_depth + 3);
    bool is_match = matches_end(direct, path);
    free(direct);
    return is_match;
}

/* A pattern such as *.dcm names a series by its slices. */
static bool matches_slice(const char *glob, const char *path) {
    char above[PATH_MAX];
    const char *folder = os_path_choice(path, above) ? above : path;
    DIR *listing = opendir(folder);
    bool is_match = false;
    for (const struct dirent *entry; listing && !is_match && (entry = readdir(listing));) {
        char *slice = path_join(folder, entry->d_name);
        is_match = matches_end(glob, slice);
        free(slice);
    }
    if (listing)
        closedir(listing);
    return is_match;
}

static bool matches(const char *glob, const char *path, const char *tail) {
    char *head = text_copy(path), *end = head + strlen(head);
    bool is_match = false;
    for (; !is_match && end && end > head + (tail - path); end = strrchr(head, '/')) {
        *end = '\0';
        is_match = matches_end(glob, head);
    }
    free(head);
    return is_match;
}

static bool pattern_matches(const struct pattern *pattern, const char *path, const char *tail) {
    return matches(pattern->glob, path, tail) ||
           (!pattern->is_exclusion && path_kind(pattern->glob) == FILE_SLICE &&
            matches_slice(pattern->glob, path));
}

void filter_mark(struct filter *filter, const char *path, const char *tail,
                 struct filter_marks *marks) {
    for (size_t i = 0; i < filter->count; i++) {
        struct pattern *pattern = &filter->patterns[i];
        bool is_match = pattern_matches(pattern, path, tail);
        pattern->has_matched |= is_match;
        *(pattern->is_exclusion ? &marks->is_excluded : &marks->is_included) |= is_match;
    }
}

bool filter_includes_by(const struct filter *filter, size_t index, const char *path,
                        const char *tail) {
    const struct pattern *pattern = &filter->patterns[index];
    return !pattern->is_exclusion && pattern_matches(pattern, path, tail);
}

bool filter_keeps(const struct filter *filter, struct filter_marks marks) {
    return !marks.is_excluded && (marks.is_included || !filter->has_inclusions);
}

bool filter_keeps_file(struct filter *filter, const char *path, const char *tail) {
    struct filter_marks marks = {0};
    filter_mark(filter, path, tail, &marks);
    return filter_keeps(filter, marks);
}

void filter_samples(struct filter *filter, struct dataset *dataset, size_t first,
                    const char *folder) {
    size_t end = dataset->sample_count, length = strlen(folder);
    dataset->input_count = dataset->samples[first].first;
    dataset->sample_count = first;
    for (size_t i = first; i < end; i++) {
        struct dataset_sample sample = dataset->samples[i];
        struct sample_input *inputs = dataset->inputs + sample.first;
        struct filter_marks marks = {0};
        for (size_t j = 0; j < sample.count; j++) {
            const char *path = inputs[j].path;
            bool is_below = strncmp(path, folder, length) == 0 && path[length] == '/';
            filter_mark(filter, path, is_below ? path + length + 1 : path, &marks);
        }
        if (!filter_keeps(filter, marks)) {
            for (size_t j = 0; j < sample.count; j++)
                free(inputs[j].path);
            free(sample.plain);
            continue;
        }
        sample.first = (uint32_t)dataset->input_count;
        memmove(dataset->inputs + sample.first, inputs, sample.count * sizeof *inputs);
        dataset->input_count += sample.count;
        dataset->samples[dataset->sample_count++] = sample;
    }
}

void filter_warn_of_unused(const struct filter *filter) {
    for (size_t i = 0; i < filter->count; i++)
        if (!filter->patterns[i].has_matched)
            print_warning("--%s '%s' matches no input",
                          filter->patterns[i].is_exclusion ? "exclude" : "include",
                          filter->patterns[i].given);
}

/* --include and --exclude. A pattern matches a whole name in a path, of the file or of a folder
 * above it, or with slashes several names in a row. `*` stays within a name, unless the pattern has
 * `**`. Each call takes a path, and the tail of it in which a match must end: the part that was
 * found in a folder or written in a manifest. */
#pragma once

#include "arguments.h"
#include "dataset.h"

struct filter {
    struct pattern {
        const char *given;
        char *glob;
        bool is_exclusion, has_matched;
    } * patterns;
    size_t count;
    bool has_inclusions;
};

/* What the files of one sample match. Start it at zero. */
struct filter_marks {
    bool is_included, is_excluded;
};

struct filter filter_make(const struct arguments *arguments);
void filter_free(struct filter *filter);

void filter_mark(struct filter *filter, const char *path, const char *tail,
                 struct filter_marks *marks);

/* Whether the pattern at this place is an inclusion that matches. */
bool filter_includes_by(const struct filter *filter, size_t index, const char *path,
                        const char *tail);

/* A sample is kept if no file is excluded and, where there are inclusions, some file has one. */
bool filter_keeps(const struct filter *filter, struct filter_marks marks);

/* Both for a sample of one file. */
bool filter_keeps_file(struct filter *filter, const char *path, const char *tail);

/* Drops the samples from `first` on that are not kept. Their tails are what lies below `folder`. */
void filter_samples(struct filter *filter, struct dataset *dataset, size_t first,
                    const char *folder);

/* Warns of each pattern that has matched nothing. */
void filter_warn_of_unused(const struct filter *filter);

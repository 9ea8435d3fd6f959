/* What a file's suffix says. The formats are those of the workers' catalogue, which the command
 * learns once, before it looks at any file's name. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

enum file_kind {
    FILE_OTHER,
    FILE_TENSOR,    /* a format that workers read */
    FILE_COMPANION, /* the data of a pair, such as the .img beside a .hdr */
    FILE_SLICE,     /* with the others in its folder it makes one tensor */
    FILE_FOREIGN,   /* an image in a format that workers refuse by name */
    FILE_MANIFEST,
};

struct suffix {
    const char *text; /* in lower case, with its dot; "" for an unknown one */
    enum file_kind kind;
    bool is_picture, is_written;
    bool is_primary;          /* beside such files, other formats in a folder count as strays */
    bool is_self_contained;   /* the file is all of its tensor */
    const json_t *partners;   /* for either half of a pair, the suffixes of the other half */
    const json_t *data_files; /* the suffixes that an output's data may have beside it, or NULL */
};

/* Each is the `formats` member of an entry of the catalogue. Only the first call counts. */
void suffixes_learn(json_t *loaded, json_t *saved);
bool suffixes_are_known(void);

/* The catalogue's formats for loading. */
const json_t *suffixes_formats(void);

/* The names of the files that mark a folder as a store. NULL ends them. */
const char *const *suffixes_markers(void);

/* The longest that the path ends in, in any letter case. */
const struct suffix *suffix_find(const char *path);

/* The suffix that --format names, with or without its dot; or prints why not and gives NULL. */
const char *suffix_parse_format(const char *word);

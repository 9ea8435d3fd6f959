/* The suffixes of one format's files. In a list of them, the last has no text. */
#pragma once

#include <limits.h>
#include <stdbool.h>

enum suffix_role {
    SUFFIX_WHOLE,  /* the file holds all of a tensor */
    SUFFIX_HEADER, /* its elements are in a file of the same stem, which has a SUFFIX_DATA */
    SUFFIX_DATA,
};

struct format_suffix {
    const char *text; /* in lower case, with its dot */
    enum suffix_role role;
    /* An output's elements go to a file of its stem with one of these suffixes; or they are NULL.
     */
    const char *written_data[2];
};

/* The longest that the path ends in, or NULL. */
const struct format_suffix *suffix_find(const struct format_suffix *suffixes, const char *path);

/* For a path whose suffix has `role`, finds the other file of the pair on disk. */
bool suffix_find_partner(const struct format_suffix *suffixes, const char *path,
                         enum suffix_role role, char partner[PATH_MAX]);

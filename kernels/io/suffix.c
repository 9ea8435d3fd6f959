#include "kernels/io/suffix.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "kernels/io/input.h"

const struct format_suffix *suffix_find(const struct format_suffix *suffixes, const char *path) {
    const struct format_suffix *found = NULL;
    for (const struct format_suffix *suffix = suffixes; suffix->text; suffix++)
        if (path_has_suffix(path, suffix->text) &&
            (!found || strlen(suffix->text) > strlen(found->text)))
            found = suffix;
    return found;
}

static bool exists_with_suffix(const char *path, size_t stem_length, const char *suffix,
                               bool is_upper_case, char other[PATH_MAX]) {
    if (snprintf(other, PATH_MAX, "%.*s%s", (int)stem_length, path, suffix) >= PATH_MAX)
        return false;
    for (char *letter = other + stem_length; is_upper_case && *letter; letter++)
        if (*letter >= 'a' && *letter <= 'z')
            *letter = (char)(*letter - 'a' + 'A');
    return access(other, F_OK) == 0;
}

bool suffix_find_partner(const struct format_suffix *suffixes, const char *path,
                         enum suffix_role role, char partner[PATH_MAX]) {
    const struct format_suffix *own = suffix_find(suffixes, path);
    if (!own || own->role != role)
        return false;
    enum suffix_role wanted = role == SUFFIX_HEADER ? SUFFIX_DATA : SUFFIX_HEADER;
    /* A partner in lower case comes first, and then one that is packed as this file is. */
    for (int choice = 0; choice < 4; choice++) {
        bool is_gzip = path_has_suffix(path, ".gz") != (choice & 1);
        for (const struct format_suffix *suffix = suffixes; suffix->text; suffix++)
            if (suffix->role == wanted && path_has_suffix(suffix->text, ".gz") == is_gzip &&
                exists_with_suffix(path, strlen(path) - strlen(own->text), suffix->text,
                                   choice >= 2, partner))
                return true;
    }
    return false;
}

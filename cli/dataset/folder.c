#include "folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "member.h"
#include "output.h"
#include "path.h"
#include "pool.h"
#include "series.h"
#include "text.h"

enum { MAX_SNIFFED = 32 };

struct folder_walk {
    const char *root;
    struct filter *filter;
    bool has_excluded_folder;
    struct listing *listing;
    struct stat closed[FOLDER_MAX_DEPTH + 2]; /* the skipped folder, then those above us */
    struct listing strays;                    /* of the formats that are not primary */
    /* The folders that seem to have slices, and those with files that only a worker could tell. */
    struct listing with_slices, with_unknown;
    size_t foreign_count;
    char *foreign; /* an example of what was left out */
    corelane_error *err;
};

/* ---- Folders that are one tensor ---- */

static bool is_store(int folder) {
    for (const char *const *name = suffixes_markers(); *name; name++)
        if (faccessat(folder, *name, F_OK, 0) == 0)
            return true;
    return false;
}

bool folder_is_store(const char *path) {
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return false;
    bool has_marker = is_store(folder);
    close(folder);
    return has_marker;
}

static bool has_signature(int folder, const char *name, off_t offset, const char *text) {
    char found[64];
    struct stat status;
    if (strlen(text) > sizeof found || fstatat(folder, name, &status, 0) != 0 ||
        !S_ISREG(status.st_mode))
        return false;
    int file = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    bool is_read = pread(file, found, strlen(text), offset) == (ssize_t)strlen(text);
    close(file);
    return is_read && memcmp(found, text, strlen(text)) == 0;
}

/* Scanners often write slices with no suffix. `sniffed` counts the files that were opened. */
static bool is_slice(int folder, const char *name, int *sniffed) {
    enum file_kind kind = path_kind(name);
    if (kind != FILE_OTHER || (*sniffed)++ >= MAX_SNIFFED)
        return kind == FILE_SLICE;
    const json_t *formats = suffixes_formats();
    for (size_t i = 0; i < json_array_size(formats); i++) {
        const json_t *signature = json_object_get(json_array_get(formats, i), "slice_signature");
        if (signature && has_signature(folder, name, member_integer(signature, "offset"),
                                       member_text(signature, "text")))
            return true;
    }
    return false;
}

bool folder_is_source(const char *path) {
    if (series_is_path(path))
        return true;
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool is_source = is_store(dirfd(folder));
    int sniffed = 0;
    for (const struct dirent *entry;
         !is_source && sniffed < MAX_SNIFFED && (entry = readdir(folder));)
        is_source = entry->d_name[0] != '.' && is_slice(dirfd(folder), entry->d_name, &sniffed);
    closedir(folder);
    return is_source;
}

/* ---- Walking ---- */

static void add_name(struct listing *listing, char *name) {
    listing->names = grow(listing->names, listing->count, sizeof *listing->names);
    listing->names[listing->count++] = name;
}

char *listing_path(const char *folder, const char *name) {
    return *name ? path_join(folder, name) : path_trim(text_copy(folder));
}

static struct filter_marks find_marks(const struct folder_walk *walk, const char *name) {
    struct filter_marks marks = {0};
    char *path = path_join(walk->root, name);
    filter_mark(walk->filter, path, path + strlen(path) - strlen(name), &marks);
    free(path);
    return marks;
}

static void note_file(struct folder_walk *walk, char *name) {
    enum file_kind kind = path_kind(name);
    if (kind == FILE_FOREIGN && !filter_keeps(walk->filter, find_marks(walk, name)))
        kind = FILE_OTHER; /* not wanted, so not worth a warning */
    walk->foreign_count += kind == FILE_FOREIGN;
    if (kind == FILE_TENSOR)
        add_name(suffix_find(name)->is_primary ? walk->listing : &walk->strays, name);
    else if (kind == FILE_FOREIGN && !walk->foreign)
        walk->foreign = name;
    else
        free(name);
}

/* A link back to a folder above would otherwise list its files for ever. */
static bool is_closed(struct folder_walk *walk, DIR *folder, size_t depth) {
    struct stat *self = &walk->closed[depth + 1];
    if (fstat(dirfd(folder), self) != 0)
        return false;
    for (size_t i = depth == 0; i <= depth; i++)
        if (walk->closed[i].st_dev == self->st_dev && walk->closed[i].st_ino == self->st_ino)
            return true;
    return false;
}

static bool is_folder(DIR *parent, const struct dirent *entry) {
    struct stat status;
    if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(parent), entry->d_name, &status, 0) == 0 && S_ISDIR(status.st_mode);
}

static bool walk_folder(struct folder_walk *walk, const char *relative, size_t depth) {
    char *path = *relative ? path_join(walk->root, relative) : text_copy(walk->root);
    DIR *folder = depth <= FOLDER_MAX_DEPTH ? opendir(path) : NULL;
    int problem = folder ? 0 : depth <= FOLDER_MAX_DEPTH ? errno : ELOOP;
    bool is_valid = true, is_open = folder && !is_closed(walk, folder, depth);
    bool is_whole = is_open && is_store(dirfd(folder)), has_slices = false;
    int sniffed = 0;
    while (is_open && is_valid && !is_whole) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            problem = errno;
            break;
        }
        if (entry->d_name[0] == '.')
            continue;
        char *name = path_join(relative, entry->d_name);
        if (is_folder(folder, entry)) {
            bool is_excluded = find_marks(walk, name).is_excluded;
            walk->has_excluded_folder |= is_excluded;
            is_valid = is_excluded || walk_folder(walk, name, depth + 1);
            free(name);
        } else {
            has_slices = has_slices || is_slice(dirfd(folder), entry->d_name, &sniffed);
            note_file(walk, name);
        }
    }
    if (is_whole || has_slices || sniffed > 0)
        add_name(is_whole     ? &walk->strays
                 : has_slices ? &walk->with_slices
                              : &walk->with_unknown,
                 text_copy(relative));
    if (problem)
        is_valid = refuse(walk->err, "cannot read the folder %s: %s", path, strerror(problem));
    if (folder)
        closedir(folder);
    free(path);
    return is_valid;
}

int listing_compare(const char *one, const char *other) {
    size_t first = (size_t)(path_suffix(one) - one), second = (size_t)(path_suffix(other) - other);
    int order = memcmp(one, other, first < second ? first : second);
    return order ? order : (first > second) - (first < second);
}

static int compare_names(const void *one, const void *other) {
    const char *first = *(char *const *)one, *second = *(char *const *)other;
    int order = listing_compare(first, second);
    return order ? order : strcmp(first, second);
}

/* ---- Series ---- */

/* Where there are no other inputs, files of no known kind may be slices without a signature. */
static void choose_folders(struct folder_walk *walk) {
    bool has_others =
        walk->listing->count > 0 || (walk->strays.count > 0 && !walk->with_slices.count);
    for (size_t i = 0; !has_others && i < walk->with_unknown.count; i++)
        add_name(&walk->with_slices, text_copy(walk->with_unknown.names[i]));
    listing_free(&walk->with_unknown);
    if (walk->with_slices.count > 0)
        qsort(walk->with_slices.names, walk->with_slices.count, sizeof(char *), compare_names);
}

struct series_seen {
    json_t *folders; /* for each series that has been found, its first folder */
    size_t pixelless_count;
    char *pixelless, *split; /* the start of a warning about each */
};

static void add_entries(struct folder_walk *walk, const struct listing_rules *rules,
                        const char *folder, const json_t *entries, struct series_seen *seen) {
    size_t chosen_count = 0;
    for (size_t i = 0; i < json_array_size(entries); i++)
        chosen_count += series_is_chosen(json_array_get(entries, i), rules->series);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const char *name = json_string_value(json_object_get(entry, "name"));
        const char *uid = member_text(entry, "uid");
        if (!series_is_chosen(entry, rules->series))
            continue;
        if (!name && seen->pixelless_count++ == 0)
            seen->pixelless = text_format("%s in %s", member_text(entry, "modality"),
                                          *folder ? folder : "the folder itself");
        if (!name)
            continue;
        bool is_folder = !*name || (rules->is_paired && rules->series && chosen_count == 1);
        add_name(&walk->strays, is_folder ? text_copy(folder) : path_join(folder, name));
        if (member_integer(entry, "files") == 1 || !*uid)
            continue;
        const char *first = json_string_value(json_object_get(seen->folders, uid));
        if (first && !seen->split)
            seen->split = text_format("%s and %s", *first ? first : ".", folder);
        json_object_set_new(seen->folders, uid, json_string_nocheck(folder));
    }
}

/* Makes each series a stray. A folder that cannot be listed stays whole, and fails as a sample. */
static void find_series(struct folder_walk *walk, const struct listing_rules *rules) {
    struct series_seen seen = {json_object()};
    bool is_wanted = walk->listing->count == 0 || walk->filter->count > 0;
    for (size_t i = 0; i < walk->with_slices.count && !is_interrupted(); i++) {
        const char *folder = walk->with_slices.names[i];
        char *path = listing_path(walk->root, folder);
        corelane_error ignored;
        json_t *entries = is_wanted ? series_ask(rules->pool, path, &ignored) : NULL;
        if (entries)
            add_entries(walk, rules, folder, entries, &seen);
        else
            add_name(&walk->strays, text_copy(folder));
        json_decref(entries);
        free(path);
    }
    if (seen.pixelless && !rules->is_paired)
        print_warning("%s: left out %zu DICOM series without pixels, such as the %s", walk->root,
                      seen.pixelless_count, seen.pixelless);
    if (seen.split)
        print_warning("%s: %s have files of one series, and each folder is read by itself; if they "
                      "are parts of one scan, put them in one folder",
                      walk->root, seen.split);
    free(seen.pixelless);
    free(seen.split);
    json_decref(seen.folders);
}

bool folder_find_slices(const char *folder, struct listing *folders, corelane_error *err) {
    struct listing others = {0};
    struct folder_walk walk = {folder, &(struct filter){0}, .listing = &others, .err = err};
    bool is_valid = walk_folder(&walk, "", 0);
    choose_folders(&walk);
    *folders = walk.with_slices;
    listing_free(&others);
    listing_free(&walk.strays);
    free(walk.foreign);
    return is_valid;
}

/* ---- Strays ---- */

/* A pattern that chooses among the primary files, such as a subject's folder, means only those,
 * unless it ends in the stray's own suffix. */
static bool is_named(const struct folder_walk *walk, const bool *has_primary, const char *name) {
    char *path = listing_path(walk->root, name);
    const char *tail = *name ? path + strlen(path) - strlen(name) : path;
    bool is_found = false;
    for (size_t i = 0; !is_found && i < walk->filter->count; i++) {
        const char *glob = walk->filter->patterns[i].glob;
        bool has_suffix = path_kind(glob) == FILE_SLICE ||
                          (*path_suffix(name) && path_kind(glob) == FILE_TENSOR &&
                           !suffix_find(glob)->is_primary);
        is_found = (!has_primary[i] || has_suffix || strcmp(glob, "*") == 0) &&
                   filter_includes_by(walk->filter, i, path, tail);
    }
    free(path);
    return is_found;
}

/* Whether the filter keeps any primary file. `has_primary` is set for each pattern that has one. */
static bool keeps_primary(const struct folder_walk *walk, bool *has_primary) {
    bool is_kept = false;
    for (size_t i = 0; i < walk->listing->count; i++) {
        const char *name = walk->listing->names[i];
        char *path = path_join(walk->root, name);
        for (size_t j = 0; j < walk->filter->count; j++)
            has_primary[j] =
                has_primary[j] ||
                filter_includes_by(walk->filter, j, path, path + strlen(path) - strlen(name));
        is_kept = is_kept || !find_marks(walk, name).is_excluded;
        free(path);
    }
    return is_kept;
}

static void settle_strays(struct folder_walk *walk) {
    bool *has_primary = allocate(walk->filter->count, sizeof *has_primary);
    bool are_strays = walk->strays.count > 0 && keeps_primary(walk, has_primary);
    struct listing unnamed = {0};
    for (size_t i = 0; i < walk->strays.count; i++) {
        char *name = walk->strays.names[i];
        if (!are_strays || is_named(walk, has_primary, name))
            add_name(walk->listing, name);
        else if (filter_keeps(walk->filter, find_marks(walk, name)))
            add_name(&unnamed, name);
        else
            free(name); /* not wanted, so not worth a warning */
    }
    if (unnamed.count > 0) {
        qsort(unnamed.names, unnamed.count, sizeof *unnamed.names, compare_names);
        const char *example = *unnamed.names[0] ? unnamed.names[0] : "the folder's own slices";
        print_warning("%s: left out %zu image%s in other formats, such as %s; to read %s, name %s "
                      "with --include",
                      walk->root, unnamed.count, plural(unnamed.count), example,
                      unnamed.count == 1 ? "it" : "them", unnamed.count == 1 ? "it" : "them");
    }
    listing_free(&unnamed);
    free(walk->strays.names);
    free(has_primary);
}

/* ---- The whole ---- */

/* "NIfTI, npy or PNG", for the caller to free. */
static char *name_formats(void) {
    const json_t *formats = suffixes_formats();
    char *names = text_copy("");
    for (size_t i = 0, count = json_array_size(formats); i < count; i++)
        text_append(&names, "%s%s", member_text(json_array_get(formats, i), "name"),
                    i + 2 < count    ? ", "
                    : i + 2 == count ? " or "
                                     : "");
    return names;
}

bool listing_read(const char *folder, const struct listing_rules *rules, struct listing *listing,
                  corelane_error *err) {
    struct folder_walk walk = {
        .root = folder, .filter = rules->filter, .listing = listing, .err = err};
    *listing = (struct listing){0};
    if (rules->skip && stat(rules->skip, &walk.closed[0]) != 0)
        walk.closed[0] = (struct stat){0};
    bool is_valid = walk_folder(&walk, "", 0);
    choose_folders(&walk);
    find_series(&walk, rules);
    settle_strays(&walk);
    char *formats = name_formats();
    if (is_valid && listing->count == 0 && rules->series && walk.with_slices.count > 0)
        is_valid =
            refuse(err, "%s has no series with the number or UID '%s'; `corelane info` lists them",
                   folder, rules->series);
    else if (is_valid && listing->count == 0 && !walk.has_excluded_folder)
        is_valid = refuse(err, "%s has no %s file", folder, formats);
    else if (is_valid && walk.foreign_count)
        print_warning("%s: left out %zu image%s in other formats, such as %s", folder,
                      walk.foreign_count, plural(walk.foreign_count), walk.foreign);
    if (is_valid && listing->count > 0)
        qsort(listing->names, listing->count, sizeof *listing->names, compare_names);
    free(formats);
    free(walk.foreign);
    listing_free(&walk.with_slices);
    return is_valid;
}

bool listing_has_itself(const struct listing *listing) {
    return listing->count > 0 && !*listing->names[0];
}

void listing_free(struct listing *listing) {
    for (size_t i = 0; i < listing->count; i++)
        free(listing->names[i]);
    free(listing->names);
}

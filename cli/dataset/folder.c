#include "folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "output.h"
#include "path.h"
#include "text.h"

enum { MAX_SNIFFED = 32 };

struct walk {
    const char *root;
    struct filter *filter;
    bool has_excluded_folder;
    struct listing *listing;
    struct stat closed[FOLDER_MAX_DEPTH + 2]; /* the skipped folder, then those above us */
    size_t foreign_count;
    char *foreign, *other; /* examples of what was left out */
    corelane_error *err;
};

static struct filter_marks find_marks(const struct walk *walk, const char *name) {
    struct filter_marks marks = {0};
    char *path = path_join(walk->root, name);
    filter_mark(walk->filter, path, path + strlen(path) - strlen(name), &marks);
    free(path);
    return marks;
}

static void note_file(struct walk *walk, char *name) {
    struct listing *listing = walk->listing;
    enum file_kind kind = path_kind(name);
    if (kind == FILE_FOREIGN && !filter_keeps(walk->filter, find_marks(walk, name)))
        kind = FILE_OTHER; /* not wanted, so not worth a warning */
    char **example = kind == FILE_FOREIGN ? &walk->foreign : &walk->other;
    walk->foreign_count += kind == FILE_FOREIGN;
    if (kind == FILE_TENSOR) {
        listing->names = grow(listing->names, listing->count, sizeof *listing->names);
        listing->names[listing->count++] = name;
    } else if (!*example) {
        *example = name;
    } else {
        free(name);
    }
}

/* A link back to a folder above would otherwise list its files for ever. */
static bool is_closed(struct walk *walk, DIR *folder, size_t depth) {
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

static bool walk_folder(struct walk *walk, const char *relative, size_t depth) {
    char *path = *relative ? path_join(walk->root, relative) : text_copy(walk->root);
    DIR *folder = depth <= FOLDER_MAX_DEPTH ? opendir(path) : NULL;
    int problem = folder ? 0 : depth <= FOLDER_MAX_DEPTH ? errno : ELOOP;
    bool is_valid = true, is_open = folder && !is_closed(walk, folder, depth);
    while (is_open && is_valid) {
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
            note_file(walk, name);
        }
    }
    if (problem)
        is_valid = refuse(walk->err, "cannot read the folder %s: %s", path, strerror(problem));
    if (folder)
        closedir(folder);
    free(path);
    return is_valid;
}

/* Scanners often write DICOM with no suffix. */
static bool is_dicom(const char *folder, const char *name) {
    char *path = path_join(folder, name), head[132];
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    bool has_mark =
        file && fread(head, sizeof head, 1, file) == 1 && memcmp(head + 128, "DICM", 4) == 0;
    if (file)
        fclose(file);
    free(path);
    return has_mark || strcasecmp(path_suffix(name), ".dcm") == 0;
}

bool folder_holds_dicom(const char *folder) {
    DIR *listing = opendir(folder);
    bool has_dicom = false;
    const struct dirent *entry;
    for (int i = 0; listing && !has_dicom && i < MAX_SNIFFED && (entry = readdir(listing)); i++)
        has_dicom = is_dicom(folder, entry->d_name);
    if (listing)
        closedir(listing);
    return has_dicom;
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

bool listing_read(const char *folder, const struct listing_rules *rules, struct listing *listing,
                  corelane_error *err) {
    struct walk walk = {.root = folder, .filter = rules->filter, .listing = listing, .err = err};
    *listing = (struct listing){0};
    if (rules->skip && stat(rules->skip, &walk.closed[0]) != 0)
        walk.closed[0] = (struct stat){0};
    bool is_valid = walk_folder(&walk, "", 0);
    const char *example = walk.foreign ? walk.foreign : walk.other;
    const char *advice =
        example && is_dicom(folder, example) ? "; convert DICOM to NIfTI with dcm2niix" : "";
    if (is_valid && listing->count == 0 && !walk.has_excluded_folder)
        is_valid = refuse(err, "%s has no NIfTI, npy, PNG or JPEG file%s", folder, advice);
    else if (is_valid && walk.foreign_count)
        print_warning("%s: left out %zu image%s in other formats, such as %s%s", folder,
                      walk.foreign_count, plural(walk.foreign_count), example, advice);
    if (is_valid && listing->count > 0)
        qsort(listing->names, listing->count, sizeof *listing->names, compare_names);
    free(walk.foreign);
    free(walk.other);
    return is_valid;
}

void listing_free(struct listing *listing) {
    for (size_t i = 0; i < listing->count; i++)
        free(listing->names[i]);
    free(listing->names);
}

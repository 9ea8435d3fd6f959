#include "files.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "output.h"
#include "path.h"
#include "text.h"

enum { MARK_WITHIN_BYTES = 256 };

static bool starts_with_mark(const char *path, const char *mark) {
    char head[MARK_WITHIN_BYTES];
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    size_t bytes = fread(head, 1, sizeof head, file);
    fclose(file);
    return memmem(head, bytes, mark, strlen(mark)) != NULL;
}

bool file_can_save(const char *path, const char *mark) {
    struct stat info = {0};
    if (!path[0] || (stat(path, &info) == 0 && !S_ISREG(info.st_mode))) {
        print_error("cannot write '%s': it is not a regular file", path);
        return false;
    }
    if (info.st_size > 0 && !starts_with_mark(path, mark)) {
        print_error("%s holds something else, so it is not replaced; choose another name", path);
        return false;
    }
    char *folder = path_folder(path);
    bool can = access(folder, W_OK | X_OK) == 0;
    if (!can)
        print_error("cannot write %s: %s", path, strerror(errno));
    free(folder);
    return can;
}

bool file_save(const char *path, const char *text) {
    char *part = text_format("%s.%d.part", path, (int)getpid());
    FILE *file = fopen(part, "wxe");
    bool is_saved = file && fputs(text, file) >= 0 && fflush(file) == 0 && fsync(fileno(file)) == 0;
    is_saved = file && fclose(file) == 0 && is_saved && rename(part, path) == 0;
    if (!is_saved)
        print_error("cannot write %s: %s", path, strerror(errno));
    if (!is_saved && file)
        unlink(part);
    free(part);
    return is_saved;
}

bool file_save_json(const char *path, const json_t *value) {
    char *text = json_dumps(value, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    if (!text) {
        print_error("cannot write %s: out of memory", path);
        return false;
    }
    text_append(&text, "\n");
    bool is_saved = file_save(path, text);
    free(text);
    return is_saved;
}

char *scratch_make(void) {
    char *folder = path_join(path_temporary_folder(), "corelane-XXXXXX");
    if (mkdtemp(folder))
        return folder;
    print_error("cannot make a folder in %s: %s", path_temporary_folder(), strerror(errno));
    free(folder);
    return NULL;
}

void scratch_clear(const char *folder) {
    DIR *listing = folder ? opendir(folder) : NULL;
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
}

void scratch_remove(char *folder) {
    scratch_clear(folder);
    if (folder)
        rmdir(folder);
    free(folder);
}

#include "kernels/io/dicom/index.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <zlib.h>

#include "kernels/io/grow.h"

#define MIN_INDEXED_FILES 2000
/* A file's time has coarse steps, so a change soon after the last one may not show in it. */
#define MIN_FILE_AGE_S 2

static struct folder_index kept;

static void index_clear(struct folder_index *index) {
    for (size_t i = 0; i < index->count; i++)
        free(index->entries[i].name);
    free(index->entries);
    *index = (struct folder_index){0};
}

void index_begin(struct folder_index *index, const char *folder) {
    *index = (struct folder_index){0};
    DIR *listing = opendir(folder);
    size_t count = 0;
    time_t now = time(NULL);
    for (const struct dirent *entry; listing && !index->is_unfit && (entry = readdir(listing));) {
        struct stat info;
        if (entry->d_name[0] == '.' || fstatat(dirfd(listing), entry->d_name, &info, 0) != 0 ||
            !S_ISREG(info.st_mode))
            continue;
        int64_t facts[] = {(int64_t)info.st_ino, info.st_size,        info.st_mtim.tv_sec,
                           info.st_mtim.tv_nsec, info.st_ctim.tv_sec, info.st_ctim.tv_nsec};
        /* A sum, since a folder lists its files in no fixed order. */
        index->stamp += crc32(index_hash(entry->d_name), (const Bytef *)facts, sizeof facts);
        index->is_unfit = fabs(difftime(now, info.st_mtim.tv_sec)) < MIN_FILE_AGE_S;
        count++;
    }
    if (listing)
        closedir(listing);
    index->is_unfit |= count < MIN_INDEXED_FILES;
}

const struct folder_index *index_find(const struct folder_index *begun) {
    return !begun->is_unfit && kept.count > 0 && kept.stamp == begun->stamp ? &kept : NULL;
}

void index_add(struct folder_index *index, const char *name, const struct dicom_file *file) {
    if (index->is_unfit)
        return;
    void *grown = grow_by_one(index->entries, index->count, sizeof *index->entries);
    index->entries = grown ?: index->entries;
    char *copy = grown ? strdup(name) : NULL;
    index->is_unfit = !copy;
    if (copy)
        index->entries[index->count++] = (struct index_entry){
            copy, file->has_series, index_hash(file->series_uid), file->series_number};
}

void index_end(struct folder_index *index, bool is_whole) {
    if (!is_whole || index->is_unfit) {
        index_clear(index);
        return;
    }
    index_clear(&kept);
    kept = *index;
}

uint32_t index_hash(const char *text) {
    return (uint32_t)crc32(0, (const Bytef *)text, (uInt)strlen(text));
}

bool index_entry_may_be(const struct index_entry *entry, uint32_t uid_hash, double number) {
    return !entry->has_series || entry->uid_hash == uid_hash || entry->number == number;
}

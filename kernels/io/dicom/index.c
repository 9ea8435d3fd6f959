#include "kernels/io/dicom/index.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <zlib.h>

#include "proto/clock.h"

#define MIN_INDEXED_FILES 2000
/* So a worker spends at most a fiftieth of its time on making it again. */
#define LIFE_IN_SCANS 50
/* A folder's time has coarse steps, so a change soon after the last one may not show in it. */
#define MIN_FOLDER_AGE_S 2

static struct folder_index kept;

static void index_clear(struct folder_index *index) {
    for (size_t i = 0; i < index->count; i++)
        free(index->entries[i].name);
    free(index->entries);
    *index = (struct folder_index){0};
}

const struct folder_index *index_find(const char *folder) {
    struct stat now;
    const struct stat *then = &kept.folder;
    if (clock_now_ns() >= kept.expiry_ns)
        index_forget();
    return kept.count > 0 && stat(folder, &now) == 0 && now.st_dev == then->st_dev &&
                   now.st_ino == then->st_ino && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
                   now.st_mtim.tv_nsec == then->st_mtim.tv_nsec
               ? &kept
               : NULL;
}

void index_forget(void) {
    index_clear(&kept);
}

void index_begin(struct folder_index *index, const char *folder) {
    *index = (struct folder_index){.start_ns = clock_now_ns()};
    index->is_unfit = stat(folder, &index->folder) != 0 ||
                      time(NULL) - index->folder.st_mtim.tv_sec < MIN_FOLDER_AGE_S;
}

void index_add(struct folder_index *index, const char *name, const struct dicom_file *file) {
    if (!index->is_unfit && (index->count & (index->count - 1)) == 0) {
        void *grown = realloc(index->entries, (2 * index->count + 1) * sizeof *index->entries);
        index->entries = grown ?: index->entries;
        index->is_unfit = !grown;
    }
    char *copy = index->is_unfit ? NULL : strdup(name);
    index->is_unfit = !copy;
    if (copy)
        index->entries[index->count++] = (struct index_entry){
            copy, file->has_series, index_hash(file->series_uid), file->series_number};
}

void index_end(struct folder_index *index, bool is_whole) {
    if (!is_whole || index->is_unfit || index->count < MIN_INDEXED_FILES) {
        index_clear(index);
        return;
    }
    index_forget();
    kept = *index;
    kept.expiry_ns = clock_now_ns() + LIFE_IN_SCANS * (clock_now_ns() - index->start_ns);
}

uint32_t index_hash(const char *uid) {
    return (uint32_t)crc32(0, (const Bytef *)uid, (uInt)strlen(uid));
}

bool index_entry_may_be(const struct index_entry *entry, uint32_t uid_hash, double number) {
    return !entry->has_series || entry->uid_hash == uid_hash || entry->number == number;
}

bool index_entry_is_stale(const struct index_entry *entry, const struct dicom_file *file) {
    return entry->has_series && (entry->uid_hash != index_hash(file->series_uid) ||
                                 islessgreater(entry->number, file->series_number));
}

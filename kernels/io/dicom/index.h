/* Remembers which file of a large folder has which series. Without it, a folder of many series
 * would be read in full once for each of them. It holds one folder, and one thread uses it at a
 * time. */
#pragma once

#include "kernels/io/dicom/file.h"

struct index_entry {
    char *name;
    bool has_series; /* else the file must be read whatever is chosen */
    uint32_t uid_hash;
    double number;
};

struct folder_index {
    struct index_entry *entries;
    size_t count;
    struct stat folder;
    uint64_t start_ns, expiry_ns;
    bool is_unfit; /* memory ran out, or the folder was still changing */
};

/* The index of that folder, if it is kept and the folder has gained or lost no name. A file that is
 * overwritten does not show in its folder, so an index also expires soon. */
const struct folder_index *index_find(const char *folder);
void index_forget(void);

/* Making one. It is kept only if it is whole and worth it. */
void index_begin(struct folder_index *index, const char *folder);
void index_add(struct folder_index *index, const char *name, const struct dicom_file *file);
void index_end(struct folder_index *index, bool is_whole);

uint32_t index_hash(const char *uid);
bool index_entry_may_be(const struct index_entry *entry, uint32_t uid_hash, double number);
bool index_entry_is_stale(const struct index_entry *entry, const struct dicom_file *file);

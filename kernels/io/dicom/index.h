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
    uint64_t stamp; /* of the names, sizes and times of all that is in the folder */
    bool is_unfit;  /* the folder is small or still changing, or memory ran out */
};

/* Starts an index of the folder as it is now. It looks at each file's status, and opens none. */
void index_begin(struct folder_index *index, const char *folder);

/* The index that is kept, if nothing has changed between it and the one just begun; or NULL. */
const struct folder_index *index_find(const struct folder_index *begun);

/* Otherwise, make the new one. It is kept only if it is whole and worth it. */
void index_add(struct folder_index *index, const char *name, const struct dicom_file *file);
void index_end(struct folder_index *index, bool is_whole);

uint32_t index_hash(const char *text);
bool index_entry_may_be(const struct index_entry *entry, uint32_t uid_hash, double number);

/* The cache in a folder, which any number of processes share.
 *
 * FOLDER/v1/HASH/ is an entry: 0.npy, 1.npy, ... and entry.json, which describes them. That is
 * written last, so an entry without it does not count. FOLDER/v1/usage holds the total size, and
 * its lock is held to change that or to evict.
 */
#pragma once

#include <limits.h>

#include "client/loader/items.h"

struct folder {
    char *path; /* absolute, with the version */
    uint64_t limit_bytes;
    uint64_t used_bytes;    /* when last looked at */
    struct timespec opened; /* entries used since then are not evicted */
    uint64_t refused_bytes; /* the smallest entry that there was no room for, or 0 */
};

/* A tensor of an entry. */
struct stored {
    const char *key;
    corelane_view view; /* with no data */
    struct origin origin;
};

/* Makes the folder if need be. A limit of 0 means half of the space that it has or could take. */
corelane_status folder_open(struct folder *folder, const char *path, uint64_t limit_bytes,
                            corelane_error *err);
void folder_close(struct folder *folder);

struct entry_path {
    char text[PATH_MAX];
};
struct entry_path folder_tensor_path(const struct folder *folder, XXH128_hash_t hash, size_t index);

/* Whether there is a whole entry with these keys, in this order. If so, fills in the rest. */
bool folder_find(struct folder *folder, XXH128_hash_t hash, struct stored *tensors, size_t count);

/* Writing an entry: reserve its size, evicting what no loader has used since this one opened; have
 * a worker write the tensors' files; commit. False if there is no room, or the folder refuses. */
bool folder_reserve(struct folder *folder, XXH128_hash_t hash, const struct stored *tensors,
                    size_t count);
bool folder_commit(struct folder *folder, XXH128_hash_t hash, const struct stored *tensors,
                   size_t count);

void folder_remove(struct folder *folder, XXH128_hash_t hash);

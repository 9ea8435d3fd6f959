/* The cache in a folder, which any number of processes share.
 *
 * FOLDER/v1/HASH/ is an entry: 0.npy, 1.npy, ... and entry.json, which describes them. That is
 * written last, so an entry without it does not count. FOLDER/v1/usage holds the total size, and
 * its lock is held to change that or to evict. A second line has the time that the folder had then.
 * If that is missing or the folder is newer, entries may have been deleted, and it is measured
 * again. All releases share this layout, so each one evicts what the others no longer use.
 */
#pragma once

#include <limits.h>

#include "client/loader/entry_record.h"
#include "client/loader/items.h"

struct folder {
    char *path; /* absolute, with the version */
    uint64_t limit_bytes;
    uint64_t used_bytes;    /* when last looked at */
    uint64_t modified_ns;   /* the folder's time then */
    struct timespec opened; /* entries used since then are not evicted */
    bool is_spent;          /* there is nothing left to evict */
    bool has_found_damage;  /* so the total may count files that are gone */
};

/* Makes the folder if need be. A limit of 0 means half of the space that it has or could take. */
corelane_status folder_open(struct folder *folder, const char *path, uint64_t limit_bytes,
                            corelane_error *err);
void folder_close(struct folder *folder);

struct entry_path {
    char text[PATH_MAX];
};
struct entry_path folder_tensor_path(const struct folder *folder, XXH128_hash_t hash, size_t index);

/* Whether there is a whole entry. If so, describes it in `zone`. */
bool folder_find(struct folder *folder, XXH128_hash_t hash, msgpack_zone *zone,
                 struct stored_sample *sample);

/* What the folder holds now, and the size of the largest entry that it may have room for. */
uint64_t folder_used_bytes(struct folder *folder);
uint64_t folder_room_bytes(struct folder *folder);

/* An upper bound on the size of an entry's files. */
uint64_t folder_entry_bytes(struct stored_sample sample);

/* Writing an entry: reserve its size, evicting what no loader has used since this one opened; have
 * a worker write the tensors' files; commit, or else remove it. Reserving makes a deleted folder
 * again. It gives CORELANE_BUSY if there is no room, CORELANE_AGAIN if the folder is being deleted,
 * and CORELANE_IO if it cannot be written. */
corelane_status folder_reserve(struct folder *folder, XXH128_hash_t hash, uint64_t bytes,
                               corelane_error *err);
corelane_status folder_commit(struct folder *folder, XXH128_hash_t hash,
                              struct stored_sample sample, corelane_error *err);

/* False if there was no such entry. */
bool folder_remove(struct folder *folder, XXH128_hash_t hash);

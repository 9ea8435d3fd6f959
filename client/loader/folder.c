#include "client/loader/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "proto/clock.h"
#include "proto/view.h"

#define VERSION_FOLDER "v1"
#define RECORD "entry.json"
#define USAGE_BYTES 64
#define HASH_DIGITS 32
#define NAME_BYTES 128      /* what an entry's files add to the folder's path, at most */
#define OVERHEAD_BYTES 2048 /* for each tensor: its npy header and its part of the record */
#define EVICTED_SHARE 16    /* an eviction frees this part of the limit more, so that it is rare */

static struct entry_path entry_file(const struct folder *folder, XXH128_hash_t hash,
                                    const char *name) {
    struct entry_path path;
    snprintf(path.text, sizeof path.text, "%s/%016" PRIx64 "%016" PRIx64 "/%s", folder->path,
             hash.high64, hash.low64, name);
    return path;
}

struct entry_path folder_tensor_path(const struct folder *folder, XXH128_hash_t hash,
                                     size_t index) {
    char name[32];
    snprintf(name, sizeof name, "%zu.npy", index);
    return entry_file(folder, hash, name);
}

/* ---- Size and eviction ---- */

struct entry {
    char name[HASH_DIGITS + 1];
    struct timespec used;
    uint64_t bytes;
    bool is_claimed;
};

static DIR *open_below(int parent, const char *name) {
    int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!listing && descriptor >= 0)
        close(descriptor);
    return listing;
}

static bool remove_entry(int parent, const char *name) {
    DIR *files = open_below(parent, name);
    if (!files)
        return false;
    unlinkat(dirfd(files), RECORD, 0);
    for (const struct dirent *file; (file = readdir(files));)
        unlinkat(dirfd(files), file->d_name, 0);
    closedir(files);
    unlinkat(parent, name, AT_REMOVEDIR);
    return true;
}

/* An entry that is being written has a claim in place of its files: an empty file named as the size
 * that it will have. A hidden file is another loader's copy, which is about to replace its twin. */
static bool measure_entry(int parent, const char *name, struct entry *entry) {
    *entry = (struct entry){0};
    DIR *files = open_below(parent, name);
    if (!files)
        return false;
    struct stat info;
    if (fstat(dirfd(files), &info) == 0)
        entry->used = info.st_mtim;
    uint64_t claimed = 0;
    for (const struct dirent *file; (file = readdir(files));) {
        if (strncmp(file->d_name, "claim-", strlen("claim-")) == 0)
            claimed = strtoull(file->d_name + strlen("claim-"), NULL, 10);
        else if (file->d_name[0] != '.' && fstatat(dirfd(files), file->d_name, &info, 0) == 0 &&
                 S_ISREG(info.st_mode))
            entry->bytes += (uint64_t)info.st_size;
    }
    entry->is_claimed = claimed > 0;
    entry->bytes = entry->is_claimed ? claimed : entry->bytes;
    closedir(files);
    return true;
}

static uint64_t measure_bytes(const struct folder *folder, XXH128_hash_t hash) {
    struct entry entry;
    measure_entry(AT_FDCWD, entry_file(folder, hash, "").text, &entry);
    return entry.bytes;
}

/* When an entry was last added or removed; 0 if the folder is gone. */
static uint64_t modified_ns(const struct folder *folder) {
    struct stat info;
    if (stat(folder->path, &info) != 0)
        return 0;
    return (uint64_t)info.st_mtim.tv_sec * NS_PER_S + (uint64_t)info.st_mtim.tv_nsec;
}

static int compare_times(struct timespec a, struct timespec b) {
    return a.tv_sec != b.tv_sec ? (a.tv_sec > b.tv_sec) - (a.tv_sec < b.tv_sec)
                                : (a.tv_nsec > b.tv_nsec) - (a.tv_nsec < b.tv_nsec);
}

static int compare_use(const void *a, const void *b) {
    return compare_times(((const struct entry *)a)->used, ((const struct entry *)b)->used);
}

/* Measures the folder, and if it holds more than `most_bytes` evicts the least recently used. */
static void measure_and_evict(struct folder *folder, uint64_t most_bytes) {
    folder->used_bytes = 0;
    folder->modified_ns = modified_ns(folder);
    folder->has_found_damage = false;
    DIR *listing = opendir(folder->path);
    if (!listing)
        return;
    struct writer list = {0};
    struct entry entry;
    for (const struct dirent *found; (found = readdir(listing));) {
        const char *name = found->d_name;
        if (strlen(name) != HASH_DIGITS || strspn(name, "0123456789abcdef") != HASH_DIGITS ||
            !measure_entry(dirfd(listing), name, &entry))
            continue;
        memcpy(entry.name, name, HASH_DIGITS);
        folder->used_bytes += entry.bytes;
        if (compare_times(entry.used, folder->opened) < 0)
            writer_add(&list, &entry, sizeof entry);
    }
    struct entry *entries = (struct entry *)list.data;
    size_t count = folder->used_bytes > most_bytes ? list.size / sizeof entry : 0;
    if (count > 0)
        qsort(entries, count, sizeof entry, compare_use);
    for (size_t i = 0; i < count && folder->used_bytes > most_bytes - most_bytes / EVICTED_SHARE;
         i++) {
        remove_entry(dirfd(listing), entries[i].name);
        folder->used_bytes -= entries[i].bytes;
    }
    writer_free(&list);
    closedir(listing);
}

/* Opens and locks the record of the total size, and reads that. A file system without locks can
 * only make the total inexact until it is next measured. */
static int usage_begin(struct folder *folder) {
    char path[PATH_MAX], text[USAGE_BYTES] = {0}, *end;
    snprintf(path, sizeof path, "%s/usage", folder->path);
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return -1;
    while (flock(descriptor, LOCK_EX) != 0 && errno == EINTR)
        continue;
    bool is_read = pread(descriptor, text, sizeof text - 1, 0) > 0;
    folder->used_bytes = strtoull(text, &end, 10);
    if (!is_read || *end != '\n' || modified_ns(folder) > strtoull(end, NULL, 10))
        measure_and_evict(folder, UINT64_MAX);
    return descriptor;
}

/* Takes -1. */
static void usage_end(struct folder *folder, int descriptor) {
    if (descriptor < 0)
        return;
    folder->modified_ns = modified_ns(folder);
    char text[USAGE_BYTES];
    int length = snprintf(text, sizeof text, "%020" PRIu64 "\n%020" PRIu64 "\n", folder->used_bytes,
                          folder->modified_ns);
    if (pwrite(descriptor, text, (size_t)length, 0) != length)
        folder->has_found_damage = true;
    /* A child that the host forks meanwhile would keep the lock that closing alone gives up. */
    flock(descriptor, LOCK_UN);
    close(descriptor);
}

static bool has_changed(const struct folder *folder) {
    return modified_ns(folder) != folder->modified_ns;
}

uint64_t folder_used_bytes(struct folder *folder) {
    int usage = usage_begin(folder);
    if (folder->has_found_damage || (usage < 0 && has_changed(folder)))
        measure_and_evict(folder, UINT64_MAX);
    usage_end(folder, usage);
    return folder->used_bytes;
}

uint64_t folder_room_bytes(struct folder *folder) {
    if (!folder->is_spent)
        return folder->limit_bytes;
    return minus_u64(folder->limit_bytes,
                     has_changed(folder) ? folder_used_bytes(folder) : folder->used_bytes);
}

bool folder_remove(struct folder *folder, XXH128_hash_t hash) {
    int usage = usage_begin(folder);
    struct entry_path path = entry_file(folder, hash, "");
    struct entry entry;
    bool is_there = measure_entry(AT_FDCWD, path.text, &entry) && remove_entry(AT_FDCWD, path.text);
    folder->has_found_damage |= is_there && !entry.is_claimed;
    folder->used_bytes = minus_u64(folder->used_bytes, entry.bytes);
    usage_end(folder, usage);
    return is_there;
}

static corelane_status make_folders(const char *whole, corelane_error *err) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", whole);
    for (char *slash = path; slash;) {
        if ((slash = strchr(slash + 1, '/')))
            *slash = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST && access(path, F_OK) != 0)
            return fail_errno(err, CORELANE_IO, "cannot make the cache folder %s", path);
        if (slash)
            *slash = '/';
    }
    return CORELANE_OK;
}

corelane_status folder_open(struct folder *folder, const char *path, uint64_t limit_bytes,
                            corelane_error *err) {
    char versioned[PATH_MAX];
    if (!path[0])
        return fail(err, CORELANE_INVALID, "the cache folder's path is empty");
    snprintf(versioned, sizeof versioned, "%s/" VERSION_FOLDER, path);
    TRY(make_folders(versioned, err));
    struct statvfs space;
    if (!(folder->path = realpath(versioned, NULL)) || statvfs(folder->path, &space) != 0)
        return fail_errno(err, CORELANE_IO, "cannot use the cache folder %s", path);
    if (strlen(folder->path) + NAME_BYTES > PATH_MAX)
        return fail(err, CORELANE_INVALID, "the cache folder's path is too long: %s", path);

    /* A folder that cannot be written is still read. */
    int usage = usage_begin(folder);
    struct stat info;
    /* The time comes from the file system, whose clock may not be this machine's. */
    if (usage >= 0 && futimens(usage, NULL) == 0 && fstat(usage, &info) == 0)
        folder->opened = info.st_mtim;
    folder->limit_bytes =
        limit_bytes ? limit_bytes : (space.f_bavail * space.f_frsize + folder->used_bytes) / 2;
    if (usage >= 0 && limit_bytes && folder->used_bytes > limit_bytes)
        measure_and_evict(folder, limit_bytes);
    usage_end(folder, usage);
    return CORELANE_OK;
}

void folder_close(struct folder *folder) {
    free(folder->path);
}

uint64_t folder_entry_bytes(struct stored_sample sample) {
    uint64_t bytes = 0;
    for (const struct stored *it = sample.tensors; it < sample.tensors + sample.count; it++)
        bytes += (uint64_t)view_bytes(&it->view) + strlen(it->key) + 2 * it->provenance.notes.size +
                 OVERHEAD_BYTES;
    return bytes;
}

static struct entry_path claim_path(const struct folder *folder, XXH128_hash_t hash,
                                    uint64_t bytes) {
    char name[32];
    snprintf(name, sizeof name, "claim-%" PRIu64, bytes);
    return entry_file(folder, hash, name);
}

static corelane_status fail_to_write(const struct folder *folder, corelane_error *err) {
    return fail_errno(err, errno == ENOENT ? CORELANE_AGAIN : CORELANE_IO,
                      "cannot write to the cache folder %s", folder->path);
}

static corelane_status claim(struct folder *folder, XXH128_hash_t hash, uint64_t bytes,
                             corelane_error *err) {
    if (!folder->is_spent && folder->used_bytes > folder->limit_bytes - bytes) {
        measure_and_evict(folder, folder->limit_bytes - bytes);
        folder->is_spent = folder->used_bytes > folder->limit_bytes - bytes;
    }
    struct entry_path path = entry_file(folder, hash, "");
    struct entry old;
    folder->has_found_damage |= measure_entry(AT_FDCWD, path.text, &old) && !old.is_claimed;
    uint64_t other_bytes = minus_u64(folder->used_bytes, old.bytes);
    if (other_bytes > folder->limit_bytes - bytes)
        return CORELANE_BUSY;
    if (mkdir(path.text, 0777) != 0 && errno != EEXIST)
        return fail_to_write(folder, err);
    int file = open(claim_path(folder, hash, bytes).text, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        return fail_to_write(folder, err);
    close(file);
    folder->used_bytes = other_bytes + bytes;
    return CORELANE_OK;
}

corelane_status folder_reserve(struct folder *folder, XXH128_hash_t hash, uint64_t bytes,
                               corelane_error *err) {
    if (bytes > folder->limit_bytes)
        return CORELANE_BUSY;
    if (access(folder->path, F_OK) != 0)
        TRY(make_folders(folder->path, err));
    int usage = usage_begin(folder);
    if (usage < 0)
        return fail_to_write(folder, err);
    corelane_status status = claim(folder, hash, bytes, err);
    usage_end(folder, usage);
    return status;
}

/* ---- Records ---- */

static int64_t file_bytes(const struct folder *folder, XXH128_hash_t hash, size_t index) {
    struct stat info;
    return stat(folder_tensor_path(folder, hash, index).text, &info) == 0 ? info.st_size : -1;
}

static json_t *read_json(const char *path) {
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    json_t *json = json_loadf(file, 0, NULL);
    fclose(file);
    return json;
}

bool folder_find(struct folder *folder, XXH128_hash_t hash, msgpack_zone *zone,
                 struct stored_sample *sample) {
    json_t *record = read_json(entry_file(folder, hash, RECORD).text);
    bool is_whole = entry_record_read(record, zone, sample);
    for (size_t i = 0; is_whole && i < sample->count; i++)
        is_whole = sample->tensors[i].file_bytes == file_bytes(folder, hash, i);
    json_decref(record);
    if (is_whole)
        utimensat(AT_FDCWD, entry_file(folder, hash, "").text, NULL, 0);
    return is_whole;
}

corelane_status folder_commit(struct folder *folder, XXH128_hash_t hash,
                              struct stored_sample sample, corelane_error *err) {
    for (size_t i = 0; i < sample.count; i++)
        sample.tensors[i].file_bytes = file_bytes(folder, hash, i);
    json_t *record = entry_record_make(sample);
    /* Whoever else writes this record writes the same bytes, and a part of it does not parse. */
    FILE *file = fopen(entry_file(folder, hash, RECORD).text, "we");
    bool is_written =
        file && record && json_dumpf(record, file, JSON_COMPACT | JSON_REAL_PRECISION(17)) == 0;
    is_written = file && fclose(file) == 0 && is_written;
    corelane_status status = is_written ? CORELANE_OK : fail_to_write(folder, err);
    json_decref(record);
    TRY(status);
    int usage = usage_begin(folder);
    uint64_t other_bytes = minus_u64(folder->used_bytes, measure_bytes(folder, hash));
    unlink(claim_path(folder, hash, folder_entry_bytes(sample)).text);
    folder->used_bytes = other_bytes + measure_bytes(folder, hash);
    usage_end(folder, usage);
    return CORELANE_OK;
}

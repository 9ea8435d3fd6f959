#include "client/loader/stamps.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "client/submit.h"
#include "client/wait.h"
#include "proto/os.h"
#include "proto/view.h"

/* A question waits until a worker is free, so each covers the next items too. */
#define MAX_ASKED_PATHS 128
#define MAX_MARKERS 32

struct known_source {
    struct table_entry link; /* by a hash of its path */
    XXH128_hash_t hash;      /* of a folder's files, or of a header when it was read */
    uint64_t round;          /* in which a folder was looked through */
    char others[];           /* the files that a header names; an empty string ends them */
};

/* ---- The formats ---- */

static bool learn_formats(struct stamps *stamps, const json_t *formats) {
    bool is_added = true;
    for (size_t i = 0; is_added && i < json_array_size(formats); i++) {
        json_t *format = json_array_get(formats, i), *both = json_array();
        is_added = json_array_append_new(stamps->pairs, both) == 0 &&
                   json_array_extend(both, json_object_get(format, "header_suffixes")) == 0 &&
                   json_array_extend(both, json_object_get(format, "data_suffixes")) == 0;
        json_t *markers = json_object_get(format, "folder_markers");
        is_added = is_added && (!markers || json_array_extend(stamps->markers, markers) == 0);
        if (is_added && json_is_true(json_object_get(format, "self_contained")))
            is_added =
                json_array_extend(stamps->self_contained, both) == 0 &&
                json_array_extend(stamps->self_contained, json_object_get(format, "suffixes")) == 0;
    }
    return is_added;
}

corelane_status stamps_init(struct stamps *stamps, corelane_pool *pool, const char *cache_folder,
                            corelane_error *err) {
    char *text;
    TRY(corelane_pool_report(pool, CORELANE_REPORT_OPERATIONS, &text, err));
    json_t *catalogue = json_loads(text, 0, NULL);
    corelane_free(text);
    *stamps = (struct stamps){pool, cache_folder ? strdup(cache_folder) : NULL, json_array(),
                              json_array(), json_array()};
    bool is_whole = catalogue && stamps->pairs && stamps->self_contained && stamps->markers &&
                    !cache_folder == !stamps->cache_folder;
    for (size_t i = 0; is_whole && i < json_array_size(catalogue); i++) {
        const json_t *operation = json_array_get(catalogue, i);
        const char *name = json_string_value(json_object_get(operation, "name"));
        if (name && strcmp(name, "load") == 0)
            is_whole = learn_formats(stamps, json_object_get(operation, "formats"));
    }
    json_decref(catalogue);
    return is_whole ? CORELANE_OK : fail_memory(err);
}

/* The length of the path without the last of the suffixes that it has; 0 if it has none. */
static size_t stem_length(const json_t *suffixes, const char *path) {
    size_t length = strlen(path), stem = 0;
    for (size_t i = 0; i < json_array_size(suffixes); i++) {
        const char *suffix = json_string_value(json_array_get(suffixes, i));
        if (length > strlen(suffix) && strcasecmp(path + length - strlen(suffix), suffix) == 0)
            stem = length - strlen(suffix);
    }
    return stem;
}

/* ---- Files ---- */

static void mix_status(XXH128_hash_t *hash, const struct stat *info) {
    int64_t facts[] = {info->st_size, info->st_mtim.tv_sec, info->st_mtim.tv_nsec,
                       info->st_ctim.tv_sec, info->st_ctim.tv_nsec};
    hash_mix(hash, facts, sizeof facts);
}

static void mix_file(XXH128_hash_t *hash, const char *path) {
    struct stat info;
    if (stat(path, &info) == 0)
        mix_status(hash, &info);
}

/* If the path has one of a pair's suffixes, mixes in its stem with each of them, in either case. */
static void mix_pair(XXH128_hash_t *hash, const json_t *suffixes, const char *path) {
    size_t stem = stem_length(suffixes, path);
    for (size_t i = 0; stem > 0 && stem < PATH_MAX && i < json_array_size(suffixes); i++) {
        char partner[PATH_MAX];
        snprintf(partner, sizeof partner, "%.*s%s", (int)stem, path,
                 json_string_value(json_array_get(suffixes, i)));
        mix_file(hash, partner);
        for (char *letter = partner + stem; *letter; letter++)
            if (*letter >= 'a' && *letter <= 'z')
                *letter = (char)(*letter - 'a' + 'A');
        mix_file(hash, partner);
    }
}

/* ---- What is remembered ---- */

static struct known_source *find_source(struct stamps *stamps, const char *path) {
    return (struct known_source *)table_find(&stamps->sources, XXH3_64bits(path, strlen(path)));
}

static void forget_source(struct table_entry *source, void *sources) {
    table_remove(sources, source);
    free(source);
}

/* It has room for that many bytes of paths. NULL if memory ran out. */
static struct known_source *renew_source(struct stamps *stamps, const char *path, size_t bytes) {
    struct known_source *source = find_source(stamps, path);
    if (source)
        forget_source(&source->link, &stamps->sources);
    if (!(source = calloc(1, sizeof *source + bytes + 1)))
        return NULL;
    source->link.id = XXH3_64bits(path, strlen(path));
    table_add(&stamps->sources, &source->link);
    return source;
}

void stamps_free(struct stamps *stamps) {
    table_each(&stamps->sources, forget_source, &stamps->sources);
    table_free(&stamps->sources);
    json_decref(stamps->pairs);
    json_decref(stamps->self_contained);
    json_decref(stamps->markers);
    free(stamps->cache_folder);
}

/* ---- Folders ---- */

void stamps_begin_round(struct stamps *stamps) {
    stamps->round++;
}

/* A sum, since a folder lists its files in no fixed order. */
static void add_file(void *context, const char *name, const struct stat *info) {
    XXH128_hash_t *sum = context, hash = XXH3_128bits(name, strlen(name));
    mix_status(&hash, info);
    sum->low64 += hash.low64;
    sum->high64 += hash.high64;
}

static corelane_status mix_folder(struct stamps *stamps, XXH128_hash_t *hash, const char *path,
                                  corelane_error *err) {
    struct known_source *folder = find_source(stamps, path);
    if (!folder || folder->round != stamps->round) {
        if (!(folder = renew_source(stamps, path, 0)))
            return fail_memory(err);
        folder->round = stamps->round;
        os_walk_files(path, stamps->cache_folder, add_file, &folder->hash);
        const char *markers[MAX_MARKERS + 1] = {0};
        for (size_t i = 0; i < MAX_MARKERS; i++)
            markers[i] = json_string_value(json_array_get(stamps->markers, i));
        os_walk_above(path, markers, add_file, &folder->hash);
    }
    hash_mix(hash, &folder->hash, sizeof folder->hash);
    return CORELANE_OK;
}

/* ---- Headers that name other files ---- */

struct question {
    corelane_param paths[MAX_ASKED_PATHS];
    XXH128_hash_t hashes[MAX_ASKED_PATHS]; /* of the headers, before they are read */
    size_t count;
};

static void question_add(struct question *question, const char *path, const struct stat *info) {
    question->paths[question->count] = corelane_text(NULL, path);
    question->hashes[question->count] = (XXH128_hash_t){0};
    mix_status(&question->hashes[question->count++], info);
}

static void question_add_later_items(struct question *question, struct stamps *stamps,
                                     const struct item *first, msgpack_zone *zone) {
    int64_t end = min_i64(first->record + MAX_ASKED_PATHS, first->owner->count);
    for (int64_t record = first->record; record < end && question->count < MAX_ASKED_PATHS;
         record++) {
        struct item item;
        if (items_get(first->owner, record, zone, &item, NULL) != CORELANE_OK)
            return;
        for (const struct ref *value = item.values; value < item.values + item.count; value++) {
            for (size_t i = 0; i < value->path_count && question->count < MAX_ASKED_PATHS; i++) {
                const char *path = value->paths[i];
                struct stat info;
                if (!stem_length(stamps->self_contained, path) && !find_source(stamps, path) &&
                    strcmp(path, question->paths[0].data) != 0 && stat(path, &info) == 0 &&
                    S_ISREG(info.st_mode))
                    question_add(question, path, &info);
            }
        }
    }
}

/* A header that could not be read is not remembered, since its data may yet arrive. */
static corelane_status take_answer(struct stamps *stamps, const struct question *question,
                                   const char *list, corelane_error *err) {
    for (size_t i = 0; i < question->count; i++, list++) {
        const char *path = question->paths[i].data, *first = list;
        size_t bytes = 0;
        for (; *list; list += strlen(list) + 1)
            bytes += strcmp(list, path) != 0 ? strlen(list) + 1 : 0;
        if (list == first)
            continue;
        struct known_source *header = renew_source(stamps, path, bytes);
        if (!header)
            return fail_memory(err);
        header->hash = question->hashes[i];
        for (char *to = header->others; first < list; first += strlen(first) + 1)
            to = strcmp(first, path) != 0 ? stpcpy(to, first) + 1 : to;
    }
    return CORELANE_OK;
}

static corelane_status ask(struct stamps *stamps, const struct question *question,
                           corelane_error *err) {
    corelane_param paths = corelane_list("paths", question->paths, question->count);
    corelane_job *job;
    TRY(submit_question(stamps->pool, "list_files", &paths, 1, &job, err));
    corelane_status status = job_wait(job, -1, err);
    if (status == CORELANE_OK)
        status = take_answer(stamps, question, job_results(job)->outputs[0].view.data, err);
    job_abandon(job);
    return status;
}

static corelane_status learn_header(struct stamps *stamps, const struct item *item,
                                    const char *path, const struct stat *info,
                                    corelane_error *err) {
    msgpack_zone zone;
    if (!msgpack_zone_init(&zone, ZONE_CHUNK_BYTES))
        return fail_memory(err);
    struct question question = {0};
    question_add(&question, path, info);
    question_add_later_items(&question, stamps, item, &zone);
    corelane_status status = ask(stamps, &question, err);
    /* A file that crashes its reader must fail only its own sample, which it will do later. */
    if (status == CORELANE_CRASHED && question.count > 1) {
        question.count = 1;
        status = ask(stamps, &question, err);
    }
    msgpack_zone_destroy(&zone);
    return status == CORELANE_CRASHED ? CORELANE_OK : status;
}

static corelane_status mix_named_files(struct stamps *stamps, XXH128_hash_t *hash,
                                       const struct item *item, const char *path,
                                       const struct stat *info, corelane_error *err) {
    XXH128_hash_t now = {0};
    mix_status(&now, info);
    const struct known_source *header = find_source(stamps, path);
    if (!header || !XXH128_isEqual(header->hash, now)) {
        TRY(learn_header(stamps, item, path, info, err));
        header = find_source(stamps, path);
    }
    for (const char *other = header ? header->others : ""; *other; other += strlen(other) + 1)
        mix_file(hash, other);
    return CORELANE_OK;
}

/* ---- Items ---- */

static corelane_status mix_source(struct stamps *stamps, XXH128_hash_t *hash,
                                  const struct item *item, const char *path, corelane_error *err) {
    struct stat info;
    char folder[PATH_MAX];
    if (stat(path, &info) != 0)
        return os_path_choice(path, folder) ? mix_folder(stamps, hash, folder, err) : CORELANE_OK;
    if (S_ISDIR(info.st_mode))
        return mix_folder(stamps, hash, path, err);
    mix_status(hash, &info);
    for (size_t i = 0; i < json_array_size(stamps->pairs); i++)
        mix_pair(hash, json_array_get(stamps->pairs, i), path);
    return stem_length(stamps->self_contained, path)
               ? CORELANE_OK
               : mix_named_files(stamps, hash, item, path, &info, err);
}

corelane_status stamps_of_item(struct stamps *stamps, const struct item *item, uint64_t *stamp,
                               corelane_error *err) {
    XXH128_hash_t hash = {0};
    for (size_t i = 0; i < item->count; i++)
        for (size_t j = 0; j < item->values[i].path_count; j++)
            TRY(mix_source(stamps, &hash, item, item->values[i].paths[j], err));
    *stamp = hash.low64;
    return CORELANE_OK;
}

#include "client/loader/stamps.h"

#include <limits.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>

static bool add_pairs(json_t *pairs, const json_t *formats) {
    bool is_added = true;
    for (size_t i = 0; is_added && i < json_array_size(formats); i++) {
        json_t *format = json_array_get(formats, i), *both = json_array();
        is_added = json_array_append_new(pairs, both) == 0 &&
                   json_array_extend(both, json_object_get(format, "header_suffixes")) == 0 &&
                   json_array_extend(both, json_object_get(format, "data_suffixes")) == 0;
    }
    return is_added;
}

corelane_status stamps_init(struct stamps *stamps, corelane_pool *pool, corelane_error *err) {
    char *text;
    TRY(corelane_pool_report(pool, CORELANE_REPORT_OPERATIONS, &text, err));
    json_t *catalogue = json_loads(text, 0, NULL);
    corelane_free(text);
    stamps->pairs = json_array();
    bool is_whole = catalogue && stamps->pairs;
    for (size_t i = 0; is_whole && i < json_array_size(catalogue); i++) {
        const json_t *operation = json_array_get(catalogue, i);
        const char *name = json_string_value(json_object_get(operation, "name"));
        if (name && strcmp(name, "load") == 0)
            is_whole = add_pairs(stamps->pairs, json_object_get(operation, "formats"));
    }
    json_decref(catalogue);
    return is_whole ? CORELANE_OK : fail_memory(err);
}

void stamps_free(struct stamps *stamps) {
    json_decref(stamps->pairs);
}

static void mix_file(XXH128_hash_t *hash, const char *path) {
    struct stat info;
    if (stat(path, &info) != 0)
        return;
    int64_t facts[] = {info.st_size, info.st_mtim.tv_sec, info.st_mtim.tv_nsec, info.st_ctim.tv_sec,
                       info.st_ctim.tv_nsec};
    hash_mix(hash, facts, sizeof facts);
}

/* If the path has one of a pair's suffixes, mixes in its stem with each of them, in either case. */
static void mix_pair(XXH128_hash_t *hash, const json_t *suffixes, const char *path) {
    size_t length = strlen(path), stem = 0, count = json_array_size(suffixes);
    for (size_t i = 0; i < count; i++) {
        const char *suffix = json_string_value(json_array_get(suffixes, i));
        if (length > strlen(suffix) && strcasecmp(path + length - strlen(suffix), suffix) == 0)
            stem = length - strlen(suffix);
    }
    for (size_t i = 0; stem > 0 && stem < PATH_MAX && i < count; i++) {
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

uint64_t stamps_of_item(const struct stamps *stamps, const struct item *item) {
    XXH128_hash_t hash = {0};
    for (size_t i = 0; i < item->count; i++) {
        for (size_t j = 0; j < item->values[i].path_count; j++) {
            mix_file(&hash, item->values[i].paths[j]);
            for (size_t k = 0; k < json_array_size(stamps->pairs); k++)
                mix_pair(&hash, json_array_get(stamps->pairs, k), item->values[i].paths[j]);
        }
    }
    return hash.low64;
}

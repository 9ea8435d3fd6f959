#include "records.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "member.h"
#include "output.h"
#include "path.h"
#include "text.h"

static const char *const headers[] = {[1] = "corelane-resume 1\n", [2] = "corelane-resume 2\n"};

enum {
    VERSION = 2,
    HASH_DIGITS = 32,
    MAX_LINE_BYTES = 16 * PATH_MAX, /* two paths, escaped, one of them with a way up in front */
    FIRST_SLOTS = 1024,
};

/* Open-addressed. A key's high half is never zero, which marks an empty slot. */
struct hash_table {
    struct hash_slot {
        XXH128_hash_t key;
        union {
            int version;
            struct origin *origin;
        };
    } * slots;
    size_t slot_count, count;
};

struct records {
    char *folder;
    char prefix[18]; /* of the logs for this recipe */
    json_t *offsets; /* how far each log has been read */
    struct hash_table finished, origins;
    bool wants_origins; /* a run with nothing to do never reads them */
    char *unlogged;     /* lines */
    int log;
    bool cannot_log;
};

/* ---- Tables ---- */

static struct hash_table hash_table_make(size_t slot_count) {
    return (struct hash_table){allocate(slot_count, sizeof(struct hash_slot)), slot_count};
}

static struct hash_slot *find_slot(const struct hash_table *table, XXH128_hash_t key) {
    size_t mask = table->slot_count - 1, i = key.low64 & mask;
    key.high64 |= 1;
    while (table->slots[i].key.high64 && !XXH128_isEqual(table->slots[i].key, key))
        i = (i + 1) & mask;
    return &table->slots[i];
}

static struct hash_slot *add_slot(struct hash_table *table, XXH128_hash_t key) {
    if (4 * table->count >= 3 * table->slot_count) {
        struct hash_table larger = hash_table_make(2 * table->slot_count);
        for (size_t i = 0; i < table->slot_count; i++)
            if (table->slots[i].key.high64)
                *find_slot(&larger, table->slots[i].key) = table->slots[i];
        larger.count = table->count;
        free(table->slots);
        *table = larger;
    }
    struct hash_slot *slot = find_slot(table, key);
    table->count += !slot->key.high64;
    slot->key = (XXH128_hash_t){.low64 = key.low64, .high64 = key.high64 | 1};
    return slot;
}

static void keep_origin(struct records *records, const char *output, const struct origin *numbers,
                        const char *input) {
    struct hash_slot *slot = add_slot(&records->origins, XXH3_128bits(output, strlen(output)));
    if (slot->origin && slot->origin->revision >= numbers->revision)
        return;
    free(slot->origin);
    slot->origin = allocate(1, sizeof *numbers + strlen(input) + 1);
    *slot->origin = *numbers;
    memcpy(slot->origin->input, input, strlen(input) + 1);
}

/* ---- Reading ---- */

static char *unescape(char *path) {
    char *to = path;
    for (const char *from = path; *from; to++) {
        bool is_escape = from[0] == '%' && from[1] && from[2];
        *to = (char)(is_escape ? strtol((char[]){from[1], from[2], '\0'}, NULL, 16) : *from);
        from += is_escape ? 3 : 1;
    }
    *to = '\0';
    return path;
}

static void read_origin(struct records *records, char *line) {
    char *fields[5];
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!(fields[i] = strsep(&line, "\t\n")))
            return;
    struct origin numbers = {strtoull(fields[0], NULL, 16), strtoull(fields[1], NULL, 16),
                             strtoull(fields[2], NULL, 16), line ? strtoull(line, NULL, 16) : 0};
    keep_origin(records, unescape(fields[3]), &numbers, unescape(fields[4]));
}

static void read_finished(struct records *records, char *line, int version) {
    XXH128_hash_t sample = {.low64 = strtoull(line + HASH_DIGITS / 2, NULL, 16)};
    line[HASH_DIGITS / 2] = '\0';
    sample.high64 = strtoull(line, NULL, 16);
    struct hash_slot *slot = add_slot(&records->finished, sample);
    slot->version = version > slot->version ? version : slot->version;
}

/* A line that is still being written, or was cut short, is left for the next look. A log in a later
 * version gives nothing, so its samples are done again. */
static void read_log(struct records *records, const char *name, bool is_this_recipe) {
    char *path = path_join(records->folder, name), line[MAX_LINE_BYTES];
    FILE *file = fopen(path, "rbe");
    free(path);
    if (!file)
        return;
    int version = fgets(line, sizeof line, file) ? VERSION : 0;
    while (version > 0 && strcmp(line, headers[version]) != 0)
        version--;
    json_int_t offset = member_integer(records->offsets, name);
    bool is_placed = version > 0 && fseeko(file, offset, SEEK_CUR) == 0;
    for (const char *end; is_placed && fgets(line, sizeof line, file) && (end = strchr(line, '\n'));
         offset += end + 1 - line) {
        bool is_origin = strchr(line, '\t') != NULL;
        if (is_origin && records->wants_origins)
            read_origin(records, line);
        else if (!is_origin && is_this_recipe && end - line == HASH_DIGITS)
            read_finished(records, line, version);
    }
    json_object_set_new_nocheck(records->offsets, name, json_integer(offset));
    fclose(file);
}

void records_refresh(struct records *records) {
    DIR *folder = opendir(records->folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        bool is_this_recipe = !strncmp(entry->d_name, records->prefix, strlen(records->prefix));
        if (is_this_recipe || (records->wants_origins && entry->d_name[0] != '.'))
            read_log(records, entry->d_name, is_this_recipe);
    }
    if (folder)
        closedir(folder);
}

size_t records_finished_count(const struct records *records) {
    return records->finished.count;
}

int records_finished_version(const struct records *records, XXH128_hash_t sample) {
    return find_slot(&records->finished, sample)->version;
}

const struct origin *records_origin(struct records *records, const char *output) {
    if (!records->wants_origins) {
        records->wants_origins = true;
        json_object_clear(records->offsets);
        records_refresh(records);
    }
    return find_slot(&records->origins, XXH3_128bits(output, strlen(output)))->origin;
}

/* ---- Writing ---- */

static void add_path(char **lines, const char *path, char end) {
    size_t plain;
    for (; path[plain = strcspn(path, "%\t\n")]; path += plain + 1)
        text_append(lines, "%.*s%%%02X", (int)plain, path, (unsigned)path[plain]);
    text_append(lines, "%s%c", path, end);
}

void records_add_origin(struct records *records, const char *output, const struct origin *numbers,
                        const char *input) {
    const struct origin *before = records_origin(records, output);
    struct origin next = *numbers;
    next.revision = before ? before->revision + 1 : 1;
    keep_origin(records, output, &next, input);
    text_append(&records->unlogged, "%" PRIx64 "\t%" PRIx64 "\t%" PRIx64 "\t", next.revision,
                next.output_stamp, next.input_stamp);
    add_path(&records->unlogged, output, '\t');
    add_path(&records->unlogged, input, next.lead ? '\t' : '\n');
    if (next.lead)
        text_append(&records->unlogged, "%" PRIx64 "\n", next.lead);
}

void records_add_finished(struct records *records, XXH128_hash_t sample) {
    text_append(&records->unlogged, "%016" PRIx64 "%016" PRIx64 "\n", sample.high64 | 1,
                sample.low64);
}

static bool write_text(int file, const char *text) {
    errno = ENOSPC; /* a short write sets none */
    return write(file, text, strlen(text)) == (ssize_t)strlen(text);
}

static bool start_log(struct records *records) {
    uint64_t unique;
    if (getentropy(&unique, sizeof unique) != 0)
        return false;
    char *path = text_format("%s/%s%016" PRIx64, records->folder, records->prefix, unique);
    records->log = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    free(path);
    return records->log >= 0 && write_text(records->log, headers[VERSION]);
}

void records_flush(struct records *records) {
    if (records->unlogged && !records->cannot_log &&
        !((records->log >= 0 || start_log(records)) &&
          write_text(records->log, records->unlogged))) {
        records->cannot_log = true;
        print_warning("cannot write in %s: %s; the next run will repeat some work", records->folder,
                      strerror(errno));
    }
    free(records->unlogged);
    records->unlogged = NULL;
}

struct records *records_open(const char *folder, uint64_t recipe) {
    struct records *records = allocate(1, sizeof *records);
    *records = (struct records){.folder = text_copy(folder),
                                .offsets = json_object(),
                                .finished = hash_table_make(FIRST_SLOTS),
                                .origins = hash_table_make(FIRST_SLOTS),
                                .log = -1};
    snprintf(records->prefix, sizeof records->prefix, "%016" PRIx64 "-", recipe);
    records_refresh(records);
    return records;
}

void records_close(struct records *records) {
    if (records->log >= 0)
        close(records->log);
    for (size_t i = 0; i < records->origins.slot_count; i++)
        free(records->origins.slots[i].origin);
    free(records->origins.slots);
    free(records->finished.slots);
    json_decref(records->offsets);
    free(records->folder);
    free(records);
}

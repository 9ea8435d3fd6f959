#include "manifest.h"

#include <ctype.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "path.h"
#include "text.h"

bool manifest_is_file(const char *value) {
    char *trimmed = *value && value[strlen(value) - 1] == '/' ? path_trim(text_copy(value)) : NULL;
    enum file_kind kind = path_kind(trimmed ?: value);
    free(trimmed);
    return kind != FILE_OTHER && kind != FILE_MANIFEST;
}

bool manifest_is_folder(const struct dataset_manifest *manifest, const char *key, const char *value,
                        bool has_image_file) {
    if (!manifest->is_source_folder || !*value ||
        (has_image_file && !(dataset_sounds_like_label(key) && strchr(value, '/'))))
        return false;
    char *path = path_join(manifest->folder, value);
    bool is_source = manifest->is_source_folder(path);
    free(path);
    return is_source;
}

bool manifest_slot(const struct dataset_manifest *manifest, const char *name, struct key_slot *slot,
                   corelane_error *err) {
    char *lower = text_copy(name);
    for (char *letter = lower; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    bool is_valid = dataset_slot(manifest->dataset, lower, slot, err);
    free(lower);
    return is_valid;
}

bool manifest_end_sample(const struct dataset_manifest *manifest, json_t *plain,
                         corelane_error *err) {
    struct dataset *dataset = manifest->dataset;
    bool is_valid = dataset_end_sample(dataset, err);
    if (is_valid && json_object_size(plain) > 0)
        dataset->samples[dataset->sample_count - 1].plain = json_dumps(plain, 0);
    json_decref(plain);
    return is_valid;
}

/* NULL for UTF-8. Spreadsheets on Windows save UTF-16 or the Western code page. */
static const char *guess_encoding(const char *bytes, size_t count) {
    if (count >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || (bytes[0] && !bytes[1])))
        return "UTF-16LE";
    if (count >= 2 && (memcmp(bytes, "\xfe\xff", 2) == 0 || (!bytes[0] && bytes[1])))
        return "UTF-16BE";
    for (size_t i = 0, length; i < count; i += length)
        if ((length = utf8_length(bytes + i, count - i)) == 0)
            return "WINDOWS-1252";
    return NULL;
}

bool manifest_is_utf16(const char *bytes, size_t count) {
    return count >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
}

char *manifest_decode(const char *bytes, size_t count) {
    const char *encoding = guess_encoding(bytes, count);
    size_t room = encoding ? 3 * count : count;
    char *text = allocate(room + 1, 1), *end = text;
    bool is_text = true;
    if (encoding) {
        iconv_t converter = iconv_open("UTF-8", encoding);
        bool is_open = (intptr_t)converter != -1;
        is_text = is_open && iconv(converter, (char **)&bytes, &count, &end, &room) != (size_t)-1;
        if (is_open)
            iconv_close(converter);
    } else if (count > 0) {
        end = mempcpy(text, bytes, count);
    }
    if (!is_text || strlen(text) != (size_t)(end - text)) {
        free(text);
        return NULL;
    }
    const char *start = text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    return memmove(text, start, strlen(start) + 1);
}
